"""A cell as a chain of stages. Sweeps, their estimates and `sweep.estimators` all follow from it."""
