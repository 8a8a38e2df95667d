"""What a run can tell before it starts: cells that are skipped, that will fail, or whose scores will mislead."""

from collections import defaultdict

import numpy as np

from sweep.arrays import Task, column_ranges, stored_values
from sweep.chain.settings import Configured, ConfiguredLearner, ConfiguredTransform
from sweep.data.dataset import Dataset
from sweep.errors import InputError, listing, warn
from sweep.execution.skips import refuse_impossible_noise, warn_of_skips
from sweep.grid import Grid
from sweep.methods import sequences
from sweep.methods.outside.class_parameters import Translator, UnknownClass
from sweep.methods.outside.estimators import built, moved_columns
from sweep.metrics import DEFAULT_METRIC, PREDICTION_METRICS


def check_grid(grid: Grid) -> None:
    refuse_impossible_noise(grid)
    _refuse_impossible_timing(grid)
    warn_of_skips(grid)
    _check_named_classes(grid)
    _warn_of_negative_inputs(grid)
    _refuse_moved_columns(grid)
    _warn_of_unused_tune_metrics(grid)
    _pass_on_cautions(grid)


def _refuse_impossible_timing(grid: Grid) -> None:
    if grid.spec.timed and (names := [data.name for data in grid.datasets if data.distance in sequences.PACKAGES]):
        raise InputError(
            f"timed = true cannot time {listing(names)}: dtw and levenshtein are computed once for all cells, so they "
            "would count for none. Run such datasets from a spec without `timed`."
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
