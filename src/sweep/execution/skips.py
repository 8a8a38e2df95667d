"""Telling before a run which algorithms and noise settings are skipped, where, and why.

A method that is skipped on the datasets of the other task, and runs on some, goes without saying.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sweep.chain.settings import Configured
from sweep.errors import InputError, listing, warn
from sweep.grid import Grid, algorithm_skips, why_noise_is_unsuited
from sweep.schema import SkipReason

Places = dict[str, list[str]]  # by reason, the datasets concerned
_EVERYWHERE = "everywhere"


def refuse_impossible_noise(grid: Grid) -> None:
    """A setting that objects to the classes of every split of every dataset that it suits is a mistake in the spec."""
    for position, noise in enumerate(grid.spec.noises):
        suited = [i for i, data in enumerate(grid.datasets) if not why_noise_is_unsuited(noise.model, data)]
        if not (noise.model.method.objection and suited):
            continue
        if all(len(grid.noise_skips[i][position]) == _n_splits(grid, i) for i in suited):
            data = grid.datasets[suited[0]]
            split, reason = next(iter(grid.noise_skips[suited[0]][position].items()))
            training = grid.training_classes(data, split)
            counts = listing((f"{count:,} of {name!r}" for name, count in zip(*training, strict=True)), 10)
            raise InputError(
                f"Noise {noise.label} can run nowhere. On dataset {data.name!r}, {reason.text}. "
                f"The training rows of split {grid.spec.splits[split].label} are {counts}."
            )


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
    algorithm, ratios = grid.spec.algorithms[position], grid.spec.ratios
    if text := _why_no_dataset(grid, algorithm.methods):
        return [(_EVERYWHERE, text)]
    if not any(map(algorithm.selector.method.runs_at, ratios)):
        text = SkipReason.at_ratio_one(algorithm.selector.name).text
        return [(_EVERYWHERE, f"{text}. Add that ratio, or name another `selector`")]
    places: Places = defaultdict(list)
    runs_on = grid.applies[:, :, :, position].any(axis=(1, 2, 3))
    for i in np.flatnonzero(~runs_on):
        # What holds for the most rows and prototypes holds for all. There is no reason if only the noise is at fault.
        (reason,) = algorithm_skips(algorithm, [max(ratios)], grid.datasets[i], max(grid.sizes[i])[0])
        if reason and reason.kind != "task":
            places[reason.text].append(grid.datasets[i].name)
    return _worded(places, bool(runs_on.any()))


def _noise_skips(grid: Grid, position: int) -> list[tuple[str, str]]:
    if text := _why_no_dataset(grid, [grid.spec.noises[position].model]):
        return [(_EVERYWHERE, text)]
    places: Places = defaultdict(list)
    runs_somewhere = False
    for i, data in enumerate(grid.datasets):
        by_split = grid.noise_skips[i][position]
        runs_somewhere |= len(by_split) < _n_splits(grid, i)
        for reason in dict.fromkeys(reason for reason in by_split.values() if reason.kind != "task"):
            splits = [grid.spec.splits[split].label for split in by_split if by_split[split] == reason]
            some = f" (in {listing(splits, 3)})" if len(splits) < _n_splits(grid, i) else ""
            places[reason.text].append(data.name + some)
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
