"""Telling before a run which algorithms and noise settings are skipped, where, and why.

A method that is skipped on the datasets of the other task, and runs on some, goes without saying.
"""

from collections import defaultdict
from collections.abc import Sequence

from sweep.chain.settings import Algorithm, Configured
from sweep.errors import InputError, counted, listing, warn
from sweep.grid import Grid, ratios_that_suit, why_algorithm_is_unsuited, why_unsuited
from sweep.methods.selectors.base import prototype_count

Places = dict[str, list[str]]  # by reason, the datasets concerned
_EVERYWHERE = "everywhere"


def refuse_impossible_noise(grid: Grid) -> None:
    """A setting that objects to every split of every dataset of its task is a mistake in the spec."""
    for position, noise in enumerate(grid.spec.noises):
        datasets = [i for i, data in enumerate(grid.datasets) if not why_unsuited(noise.model, data)]
        if datasets and all(len(grid.noise_objections[i][position]) == _n_splits(grid, i) for i in datasets):
            data = grid.datasets[datasets[0]]
            split, reason = next(iter(grid.noise_objections[datasets[0]][position].items()))
            training = grid.training_classes(data, split)
            counts = listing((f"{count:,} of {name!r}" for name, count in zip(*training, strict=True)), 10)
            raise InputError(
                f"Noise {noise.label} can run nowhere. On dataset {data.name!r}, {reason}. "
                f"The training rows of split {grid.spec.splits[split].label} are {counts}."
            )


def why_cell_is_skipped(grid: Grid, position: tuple[int, ...]) -> str | None:
    """None if the cell applies."""
    if grid.applies[position]:
        return None
    dataset, split, ratio, algorithm_position, noise = position
    data, (n_train, _) = grid.datasets[dataset], grid.sizes[dataset][split]
    algorithm, model = grid.spec.algorithms[algorithm_position], grid.spec.noises[noise].model
    if not n_train:
        return f"{data.name} has no split {grid.spec.splits[split].label}"
    if reason := why_algorithm_is_unsuited(algorithm, data) or why_unsuited(model, data):
        return reason
    if reason := grid.noise_objections[dataset][noise].get(split):
        return reason
    if n_train < model.needs.least_rows:
        return f"{model.name} needs {model.needs.least_rows:,} training rows or more"
    if not algorithm.selector.method.runs_at(grid.spec.ratios[ratio]):
        return f"selector {algorithm.selector.name} runs at ratio 1 only"
    if n_train < algorithm.space.least_rows:
        return f"its hubness reduction needs {algorithm.space.least_rows:,} training rows or more"
    if algorithm.tune:
        return "the training rows are too few to tune on, or this ratio leaves too few prototypes for any candidate"
    kept = counted(prototype_count(grid.spec.ratios[ratio], n_train), "prototype")
    return f"this ratio leaves {kept}, and {algorithm.learner.name} needs {algorithm.learner.needs.least_rows:,}"


def warn_of_skips(grid: Grid) -> None:
    """One warning for each reason and place."""
    labels: dict[tuple[str, str], list[str]] = defaultdict(list)
    for position, algorithm in enumerate(grid.spec.algorithms):
        for place_and_reason in _algorithm_skips(grid, position):
            labels[place_and_reason].append(algorithm.label)
    for position, noise in enumerate(grid.spec.noises):
        for place_and_reason in _noise_skips(grid, position):
            labels[place_and_reason].append(noise.label)
    for (place, reason), skipped in labels.items():
        warn(f"Skipped {place}: {listing(skipped, 5)}, since {reason}.")
    if not labels and not grid.applies.any():
        warn("Every cell is skipped: no noise setting suits a dataset that an algorithm suits.")


def _algorithm_skips(grid: Grid, position: int) -> list[tuple[str, str]]:
    algorithm = grid.spec.algorithms[position]
    runs_on = [bool(cells[:, :, position].any()) for cells in grid.applies]
    if reason := _why_no_dataset(grid, algorithm.methods):
        return [(_EVERYWHERE, reason)]
    if not any(map(algorithm.selector.method.runs_at, grid.spec.ratios)):
        reason = f"selector {algorithm.selector.name} runs at ratio 1 only. Add that ratio, or name another `selector`"
        return [(_EVERYWHERE, reason)]
    places: Places = defaultdict(list)
    for i, data in enumerate(grid.datasets):
        is_of_its_task = all(data.task in method.tasks for method in algorithm.methods)
        if is_of_its_task and not runs_on[i] and (reason := _why_algorithm_is_skipped(grid, algorithm, i)):
            places[reason].append(data.name)
    return _worded(places, any(runs_on))


def _why_algorithm_is_skipped(grid: Grid, algorithm: Algorithm, dataset: int) -> str | None:
    """None if it is only for want of a noise setting."""
    data, (n_train, _) = grid.datasets[dataset], max(grid.sizes[dataset])
    if reason := why_algorithm_is_unsuited(algorithm, data):
        return reason
    if any(ratios_that_suit(algorithm, grid.spec.ratios, data, n_train)):
        return None
    if n_train < algorithm.space.least_rows:
        return f"its hubness reduction needs {algorithm.space.least_rows:,} training rows or more"
    if algorithm.tune:
        return "the training rows are too few to tune on, or no ratio leaves enough prototypes for any candidate"
    return "no ratio leaves enough prototypes for its k"


def _noise_skips(grid: Grid, position: int) -> list[tuple[str, str]]:
    model = grid.spec.noises[position].model
    if reason := _why_no_dataset(grid, [model]):
        return [(_EVERYWHERE, reason)]
    places: Places = defaultdict(list)
    runs_somewhere = False
    for i, data in enumerate(grid.datasets):
        if data.task not in model.tasks:
            continue
        if reason := why_unsuited(model, data):
            places[reason].append(data.name)
            continue
        by_split = dict(grid.noise_objections[i][position])
        for split, (n_train, _) in enumerate(grid.sizes[i]):
            if 0 < n_train < model.needs.least_rows:
                by_split[split] = f"{model.name} needs {model.needs.least_rows:,} training rows or more"
        runs_somewhere |= len(by_split) < _n_splits(grid, i)
        for reason in dict.fromkeys(by_split.values()):
            splits = [grid.spec.splits[split].label for split in sorted(by_split) if by_split[split] == reason]
            some = f" (in {listing(splits, 3)})" if len(splits) < _n_splits(grid, i) else ""
            places[reason].append(data.name + some)
    return _worded(places, runs_somewhere)


def _why_no_dataset(grid: Grid, methods: Sequence[Configured]) -> str | None:
    tasks = {data.task for data in grid.datasets}
    for method in methods:
        if tasks.isdisjoint(method.tasks):
            hint = ". Its parameter `bins` opens it to numbers" if "bins" in method.method.parameters else ""
            return f"{method.name} is for {method.tasks[0]}, and no dataset is{hint}"
    if not any(all(task in method.tasks for method in methods) for task in tasks):
        restricted = [f"{method.name} is for {method.tasks[0]}" for method in methods if len(method.tasks) == 1]
        return " and ".join(restricted)
    return None


def _worded(places: Places, runs_somewhere: bool) -> list[tuple[str, str]]:
    if len(places) == 1 and not runs_somewhere:
        return [(_EVERYWHERE, reason) for reason in places]
    return [(f"on {listing(datasets, 5)}", reason) for reason, datasets in places.items()]


def _n_splits(grid: Grid, dataset: int) -> int:
    """A dataset may lack some of the ready-made folds."""
    return sum(n_train > 0 for n_train, _ in grid.sizes[dataset])
