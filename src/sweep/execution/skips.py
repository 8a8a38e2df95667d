"""Saying why an algorithm or a noise setting runs nowhere, which is more likely a slip than a wish."""

from collections import defaultdict

from sweep.errors import listing, warn
from sweep.grid import Grid
from sweep.spec.settings import Algorithm, Use


def warn_of_idle_labels(grid: Grid) -> None:
    idle: dict[str, list[str]] = defaultdict(list)
    for i, algorithm in enumerate(grid.spec.algorithms):
        if not grid.applies[..., i, :].any() and (reason := _algorithm_reason(grid, algorithm)):
            idle[reason].append(algorithm.label)
    for noise in grid.spec.noises:
        if reason := _task_reason(grid, noise.model):
            idle[reason].append(noise.label)
    for reason, labels in idle.items():
        warn(f"Skipped everywhere: {listing(labels, 5)}, since {reason}.")
    if not idle and not grid.applies.any():
        warn("Every cell is skipped: no noise setting suits a dataset that an algorithm suits.")


def _task_reason(grid: Grid, use: Use) -> str | None:
    if any(data.task in use.method.tasks for data in grid.datasets):
        return None
    return f"{use.name} is for {use.method.tasks[0]}, and no dataset is"


def _algorithm_reason(grid: Grid, algorithm: Algorithm) -> str | None:
    learner, selector = algorithm.learner, algorithm.selector
    if reason := _task_reason(grid, learner) or _task_reason(grid, selector):
        return reason
    if selector.method.only_at_ratio_one and 1 not in grid.spec.ratios:
        return f"selector {selector.name} runs at ratio 1 only. Add that ratio, or name another `selector`"
    if learner.method.needs_inputs and not any(data.inputs.shape[1] for data in grid.datasets):
        return f"{learner.name} needs input columns, and the datasets have only distances"
    if grid.applies.any() or learner.method.least_prototypes(learner.params) > 1:
        return "no dataset suits it, or no ratio leaves enough prototypes for its k"
    return None
