"""What a run can tell before it starts: cells that will fail, or whose scores will mislead."""

from collections import defaultdict

import numpy as np

from sweep.data.dataset import Dataset
from sweep.errors import InputError, listing, warn
from sweep.grid import Grid
from sweep.methods.outside.class_parameters import Translator, UnknownClass
from sweep.methods.outside.code import imported
from sweep.methods.outside.estimators import built
from sweep.methods.selectors.base import prototype_count
from sweep.spec.settings import LearnerUse, Use


def check_methods_against_data(grid: Grid) -> None:
    _check_named_classes(grid)
    _warn_of_negative_inputs(grid)
    _warn_of_underdetermined_networks(grid)


def _check_named_classes(grid: Grid) -> None:
    """Refuses a parameter that names a class of no dataset. If some have the class, the cells of the others fail."""
    datasets = [data for data in grid.datasets if data.classes]
    uses: list[Use] = [noise.model for noise in grid.spec.noises]
    for algorithm in grid.spec.algorithms:
        uses += [algorithm.selector, *(algorithm.candidates or [algorithm.learner])]
    by_path: dict[str, dict[str, Use]] = defaultdict(dict)
    for use in uses:
        if datasets and use.code and "classification" in use.code.tasks:
            by_path[use.name][use.key] = use
    for path, settings in by_path.items():
        code = next(use.code for use in settings.values() if use.code)
        with imported(path, code.files) as target:
            problems = [_unknown_classes(use, target, datasets) for use in settings.values()]
        for by_dataset in filter(None, problems):
            name, problem = next(iter(by_dataset.items()))
            if len(by_dataset) == len(datasets):
                raise InputError(f"{path} on dataset {name!r}: {problem}. Name classes as the file does.")
            warn(f"{path} will fail on {listing(by_dataset, 5)}. On {name}, {problem}.")


def _unknown_classes(use: Use, target: object, datasets: list[Dataset]) -> dict[str, UnknownClass]:
    assert use.code
    problems = {}
    for data in datasets:
        translator = Translator(data.classes)
        try:
            if isinstance(use, LearnerUse):
                built(use.code, target, use.params, translator)
            else:
                use.code.arguments(use.params, translator)
        except UnknownClass as error:
            problems[data.name] = error
    return problems


def _warn_of_negative_inputs(grid: Grid) -> None:
    for i, data in enumerate(grid.datasets):
        learners = {
            algorithm.learner.name: None
            for a, algorithm in enumerate(grid.spec.algorithms)
            if algorithm.learner.code and algorithm.learner.code.positive_only and grid.applies[i, :, :, a].any()
        }
        if not learners or data.scale == "minmax":
            continue
        negative = (data.inputs < 0).any()
        if negative or data.scale == "zscore":
            choices = '"minmax"' if negative else '"none" or "minmax"'
            warn(
                f"{listing(learners, 5)} will fail on {data.name}: it takes no negative inputs, and with "
                f'scale = "{data.scale}" there are some. Set scale = {choices} for that dataset.'
            )


def _warn_of_underdetermined_networks(grid: Grid) -> None:
    biased = [
        a
        for a, algorithm in enumerate(grid.spec.algorithms)
        if algorithm.learner.name == "rbfn"
        and not algorithm.selector.method.chooses_size
        and any(use.params["bias"] for use in algorithm.candidates or [algorithm.learner])
    ]
    affected = np.zeros(len(biased), bool)
    for i, data in enumerate(grid.datasets):
        if biased and data.task == "regression":
            n_train = max(grid.sizes[i])[0]
            keeps_all = [prototype_count(ratio, n_train) == n_train for ratio in grid.spec.ratios]
            affected |= grid.applies[i][:, keeps_all][:, :, biased].any(axis=(0, 1, 3))
    if affected.any():
        labels = listing((grid.spec.algorithms[a].label for a in np.compress(affected, biased)), 5)
        warn(
            f"{labels}: with a bias and every training row as a centre, the network has more weights than rows. "
            "The pseudo-inverse then keeps the bias small, so the error can grow with the target's distance from 0. "
            "Use a ratio below 1, or centre the target."
        )
