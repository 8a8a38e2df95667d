"""The functions behind `sweep.run`, `sweep.query` and the rest. The commands call the same ones."""
