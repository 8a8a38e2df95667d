"""What a run can tell before it starts: cells that are skipped, that will fail, or whose scores will mislead."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sweep.arrays import Task, column_ranges, stored_values
from sweep.chain.settings import Configured, ConfiguredLearner, ConfiguredTransform
from sweep.data.dataset import Dataset
from sweep.errors import InputError, choices, listing, warn
from sweep.grid import Grid, algorithm_skips, why_noise_is_unsuited
from sweep.methods import sequences
from sweep.metrics import DEFAULT_METRIC, PREDICTION_METRICS
from sweep.plugins.class_parameters import Translator, UnknownClass
from sweep.plugins.estimators import built, moved_columns
from sweep.schema import SkipReason

Places = dict[str, list[str]]  # by reason, the datasets concerned
_EVERYWHERE = "everywhere"


def check_grid(grid: Grid) -> None:
    _refuse_impossible_noise(grid)
    _refuse_impossible_timing(grid)
    _warn_of_skips(grid)
    _check_named_classes(grid)
    _warn_of_negative_inputs(grid)
    _refuse_moved_columns(grid)
    _warn_of_unused_tune_metrics(grid)
    _pass_on_cautions(grid)


def _refuse_impossible_timing(grid: Grid) -> None:
    if grid.spec.timed and (names := [data.name for data in grid.datasets if data.distance in sequences.DISTANCES]):
        raise InputError(
            f"timed = true cannot time {listing(names)}: its distances (dtw or levenshtein) are computed once for all "
            "cells, so no cell's time would include them. Run such datasets from a spec without `timed`."
        )


def _check_named_classes(grid: Grid) -> None:
    """Refuses a parameter that names a class of no dataset. If some have the class, the cells of the others fail."""
    datasets = [data for data in grid.datasets if data.classes]
    methods: list[Configured] = [noise.model for noise in grid.spec.noises]
    for algorithm in grid.spec.algorithms:
        methods += [*algorithm.selectors, *algorithm.learners, *filter(None, [algorithm.space.transform])]
    by_code: dict[str, dict[str, Configured]] = defaultdict(dict)
    for method in methods:
        if datasets and method.code and "classification" in method.code.tasks:
            by_code[method.identity][method.key] = method
    for settings in by_code.values():
        code = next(method.code for method in settings.values() if method.code)
        path = code.path
        with code.imported() as target:
            problems = [_unknown_classes(method, target, datasets) for method in settings.values()]
        for by_dataset in filter(None, problems):
            name, problem = next(iter(by_dataset.items()))
            if len(by_dataset) == len(datasets):
                raise InputError(f"{path} on dataset {name!r}: {problem}. Name classes as the file does.")
            warn(f"{path} will fail on {listing(by_dataset, 5)}. On {name}, {problem}.")


def _unknown_classes(method: Configured, target: object, datasets: list[Dataset]) -> dict[str, UnknownClass]:
    assert method.code
    problems = {}
    for data in datasets:
        translator = Translator(data.classes)
        try:
            if method.code.is_made or isinstance(method, ConfiguredLearner | ConfiguredTransform):
                built(method.code, target, method.params, translator)
            else:
                method.code.arguments(method.params, translator)
        except UnknownClass as error:
            problems[data.name] = error
    return problems


def _warn_of_negative_inputs(grid: Grid) -> None:
    for i, data in enumerate(grid.datasets):
        by_scale: dict[str, dict[str, None]] = defaultdict(dict)
        for a, algorithm in enumerate(grid.spec.algorithms):
            first = algorithm.space.transform or algorithm.learner  # to get the scaled inputs
            if (
                first.code
                and first.code.positive_only
                and not first.needs.raw_inputs
                and grid.applies[i, :, :, a].any()
            ):
                by_scale[algorithm.space.scale or data.scale][first.name] = None
        for scale, names in by_scale.items():
            negative = (stored_values(data.inputs) < 0).any()
            if scale == "zscore" or (negative and scale == "none"):
                choices = '"minmax"' if negative else '"none" or "minmax"'
                place = "for that dataset" if scale == data.scale else "in its `space`"
                warn(
                    f"{listing(names, 5)} will fail on {data.name}: it takes no negative inputs, and with "
                    f'scale = "{scale}" there are some. Set scale = {choices} {place}.'
                )


def _refuse_moved_columns(grid: Grid) -> None:
    for a, algorithm in enumerate(grid.spec.algorithms):
        first = algorithm.space.transform or algorithm.learner
        if first.code and first.code.picks_columns == "position" and first.needs.inputs and not first.needs.raw_inputs:
            for data in (data for i, data in enumerate(grid.datasets) if grid.applies[i, :, :, a].any()):
                moved = [*data.categories, *np.flatnonzero(np.equal(*column_ranges(data.inputs)))]
                if moved and min(moved) <= first.code.last_position:
                    raise InputError(f"On {data.name}, {moved_columns(first.code, data.reading.inputs[min(moved)])}.")


def _warn_of_unused_tune_metrics(grid: Grid) -> None:
    unmatched: dict[Task, list[str]] = defaultdict(list)
    for a, algorithm in enumerate(grid.spec.algorithms):
        tasks = {data.task for i, data in enumerate(grid.datasets) if grid.applies[i, :, :, a].any()}
        if algorithm.tune_metrics and tasks.isdisjoint(
            PREDICTION_METRICS[name].task for name in algorithm.tune_metrics
        ):
            for task in tasks:
                unmatched[task].append(algorithm.label)
    for task, labels in unmatched.items():
        warn(f"{listing(labels, 5)}: tune_metric is not for {task}, so the tuning goes by {DEFAULT_METRIC[task]}.")


def _pass_on_cautions(grid: Grid) -> None:
    cautions: dict[str, dict[str, None]] = defaultdict(dict)
    for a, algorithm in enumerate(grid.spec.algorithms):
        for variant in algorithm.variants if grid.applies[:, :, :, a].any() else ():
            if caution := variant.selector.method.caution(variant.selector.params, variant.learner.params):
                cautions[caution][algorithm.label] = None
    for caution, labels in cautions.items():
        warn(f"{listing(labels, 5)}: {caution}")


def _refuse_impossible_noise(grid: Grid) -> None:
    """A setting that objects to the classes of every split of every dataset that it suits is a mistake in the spec."""
    for position, noise in enumerate(grid.spec.noises):
        if noise.column and not any(noise.column in data.other_labels for data in grid.datasets):
            known = [name for data in grid.datasets for name in (*data.reading.left_out, *data.reading.inputs)]
            raise InputError(f"Noise {noise.label}: no dataset has this column. {choices(noise.column, known)}")
        suited = [i for i, data in enumerate(grid.datasets) if not why_noise_is_unsuited(noise, data)]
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


def _warn_of_skips(grid: Grid) -> None:
    """One warning for each reason and place. That a method does not run on the other task goes without saying."""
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
