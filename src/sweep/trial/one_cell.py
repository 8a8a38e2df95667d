"""One cell in this process, stage by stage. Nothing is guarded, so a method's exception reaches the debugger."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from sweep.arrays import Floats, Labels
from sweep.chain.settings import UNSCALED_WITH_EMPTY_COLUMNS, Algorithm, methods_of
from sweep.chain.stages import FilterStage, PreparationStage, SplitData, Stage, Value
from sweep.data.dataset import Dataset
from sweep.data.splits import Split
from sweep.methods.learners.base import Problem
from sweep.methods.method import Unsuited
from sweep.methods.selectors.base import Prototypes
from sweep.methods.space import handed_over
from sweep.metrics import DETECTION_METRICS, PREDICTION_METRICS, SELECTION_METRICS, RowCounts, are_probabilities
from sweep.plugins.sources import importable
from sweep.schema import RECORD_PREFIX
from sweep.trial.ahead import with_matrix
from sweep.trial.block import Cell, Design, SplitRows
from sweep.trial.cell_result import (
    LearnerResult,
    NoiseResult,
    SelectionResult,
    SpaceResult,
    SplitResult,
    TuningResult,
)
from sweep.trial.kept import Kept
from sweep.trial.outcomes import Skipped
from sweep.trial.steps import GuardedCache
from sweep.trial.tuning import Tuner


class _DebuggingCache(GuardedCache):
    """Keeps the outside estimator that the learner fits."""

    estimator: Any = None

    def __init__(self, split: SplitData) -> None:
        super().__init__(split, {}, watch=None)

    def _compute(self, stage: Stage[Value]) -> Value:
        value = super()._compute(stage)
        if isinstance(stage, PreparationStage):
            problem, prepared = cast(tuple[Problem, Any], value)
            return cast(Value, (replace(problem, on_fit=self._keep), prepared))
        return value

    def _keep(self, estimator: Any) -> None:
        self.estimator = estimator


@contextmanager
def as_on_a_worker(design: Design, cell: Cell) -> Iterator[None]:
    """With the cell's own modules importable, and its threads."""
    methods = methods_of([design.algorithms[cell.algorithm]], [design.noises[cell.noise]])
    threads = design.algorithms[cell.algorithm].threads
    with ExitStack() as stack:
        for code in dict.fromkeys(method.code for method in methods if method.code):
            stack.enter_context(importable(code.files))
        if torch := sys.modules.get("torch"):  # which keeps a count of its own
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        stack.enter_context(threadpool_limits(threads))
        yield


def stage_results(data: Dataset, design: Design, split: Split, cell: Cell) -> Iterator[tuple[str, Any]]:
    """The fields of a `CellResult`, each as soon as it is computed. Raises Unsuited if a run would skip the cell."""
    rows = SplitRows.of(data, design.splitter, split)
    rows = rows._replace(data=with_matrix(data, rows.train))
    cache, algorithm = _DebuggingCache(rows.split_data()), design.algorithm_on(data, cell)
    classes, file_rows, truth = cache.split.classes, data.source_rows[rows.train], data.target[rows.test]

    def named(codes: Labels) -> NDArray[Any]:
        return np.array(data.classes, object)[codes] if data.classes else codes

    def selected(method: str, kept: Prototypes, n_given: int) -> SelectionResult:
        kept_rows = None if kept.are_generated else file_rows[kept.space.rows[kept.rows]]
        labels = named(classes.to_dataset(kept.space.labels(noisy.y)[kept.rows]))
        return SelectionResult(
            method, kept_rows, handed_over(kept.inputs), labels, n_given, kept.weights, kept.suspicion
        )

    test_rows = data.source_rows[rows.test]
    yield "split", SplitResult(file_rows, test_rows, named(data.target[rows.train]), named(truth), data.classes)

    chain, *others = design.chains(data, cell, len(rows.train))
    cache.expect([chain, *others])
    noisy = cache[chain.noises[0]]
    yield "noise", NoiseResult(named(classes.to_dataset(noisy.y)), noisy.inputs, file_rows[noisy.hit])

    if algorithm.tune:
        picks, unpicked = Tuner(cache, rows, design, [[cell]]).picks([cell])
        if cell not in picks:
            raise Unsuited(cast(Skipped[Cell], unpicked[0]).reason)
        chain = [chain, *others][picks[cell].position]
        yield "tuning", TuningResult(algorithm.picked(picks[cell].position), 1 + len(others))

    selection = chain.preparation.selection
    left = selection.space
    space = cache[left.source if isinstance(left, FilterStage) else left]
    yield (
        "space",
        SpaceResult(_steps(algorithm, data), handed_over(space.held.train), handed_over(space.held.test), space),
    )

    if algorithm.filter:
        filtered = cache[left.kept] if isinstance(left, FilterStage) else Prototypes.all_rows(cache[left])
        yield "filter", selected(algorithm.filter.name, filtered, len(file_rows))

    yield "selector", selected(algorithm.selector.name, cache[selection], cache[left].n_train)

    values, split_scores, record = cache[chain]
    predicted, class_scores = classes.to_dataset(values[0]), None
    if split_scores is not None:
        class_scores = np.zeros((len(truth), len(data.classes)))
        class_scores[:, classes.dataset_codes] = split_scores[0]
    yield "learner", LearnerResult(algorithm.learner.name, named(predicted), class_scores, cache.estimator)

    found = Kept.of(cache, chain.preparation).values(noisy, cache.split.y) | {"n_train": len(file_rows)}
    numbers = np.array([[found.get(f"n_{name}", -1)] for name in RowCounts._fields], float)
    scores = _scores(
        data, algorithm, truth, predicted, class_scores, RowCounts(*np.where(numbers < 0, np.nan, numbers))
    )
    scores |= {name: found[name] for name in DETECTION_METRICS if name in found}
    yield "scores", scores | {RECORD_PREFIX + name: value for name, value in record.items()}


def _steps(algorithm: Algorithm, data: Dataset) -> tuple[str, ...]:
    scale, transform, distance, reduction = algorithm.space
    steps = {
        "scale": "none" if scale == UNSCALED_WITH_EMPTY_COLUMNS else scale or data.scale,
        "transform": transform and transform.name,
        "distance": distance.name if distance else data.distance,
        "hubness_reduction": reduction and reduction.name,
    }
    return tuple(f"{key} = {name}" for key, name in steps.items() if name)


def _scores(
    data: Dataset, algorithm: Algorithm, truth: Labels, predicted: Labels, by_class: Floats | None, counts: RowCounts
) -> dict[str, float]:
    given = {"predictions": predicted[None]}
    if by_class is not None:
        given["class scores"] = by_class[None]
        if not algorithm.learner.method.raw_outputs and are_probabilities(by_class[None]).all():
            given["probabilities"] = by_class[None]
    with np.errstate(all="ignore"):  # an undefined score is NaN
        scores = {
            name: metric.score(truth, given[metric.needs])
            for name, metric in PREDICTION_METRICS.items()
            if metric.task == data.task and metric.needs in given
        }
        scores |= {
            name: np.divide(*metric.quotient(counts))
            for name, metric in SELECTION_METRICS.items()
            if not any(metric.undefined(counts).values())
        }
    return {name: float(values[0]) for name, values in scores.items() if not np.isnan(values[0])}
