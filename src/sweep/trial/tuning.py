"""Picking parameters by cross-validation: the candidates' chains, run on inner folds of the noisy training rows."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import numpy as np

from sweep.arrays import Ints, Labels, Task, by_first_appearance
from sweep.chain.settings import TUNING_FOLDS, Algorithm
from sweep.chain.stages import (
    AnyStage,
    GivenRowsStage,
    LearnerStage,
    NoiseStage,
    NoisyData,
    RawInputsStage,
    SpaceStage,
    Stage,
    Value,
    given_rows,
)
from sweep.data.splits import Splitter
from sweep.methods.learners.base import Learner, Predictions
from sweep.methods.method import Unsuited
from sweep.methods.raw_inputs import RawInputs
from sweep.methods.space import Space
from sweep.metrics import PREDICTION_METRICS, are_probabilities
from sweep.schema import Cause
from sweep.seeds import shuffled
from sweep.trial.block import Cell, Design, SplitRows
from sweep.trial.outcomes import Failed, Outcome, Predicted, Skipped, run_chains
from sweep.trial.steps import GuardedCache, StageFailed

# Losses this close are tied, and the earlier candidate wins.
_TIE = 1e-9


class Pick(NamedTuple):
    position: int  # among the algorithm's candidates
    k: int  # −1 if it has none that the cube can hold


@dataclass
class _Score:
    truth: list[Labels] = field(default_factory=list)  # by fold
    predictions: list[Predictions] = field(default_factory=list)
    skipped: str = ""  # why
    cause: Cause | None = None


class _FoldCache(GuardedCache):
    """An inner fold keeps the split's noise and scaling. It fits its own transform, reduction and all that follows."""

    makes_noise = False

    def __init__(self, outer: GuardedCache, fold: int, train: Ints, test: Ints) -> None:
        whole = outer.split
        groups, rows = (None if values is None else values[train] for values in (whole.groups, whole.rows))
        split = replace(whole, y=whole.y[train], seed=whole.seed.child("inner fold", fold), groups=groups, rows=rows)
        super().__init__(split, outer.failures, outer.watch, fold)
        self._outer, self._train, self._test = outer, train, test
        self.seconds, self.imports, self.usage = outer.seconds, outer.imports, outer.usage
        outer.folds.append(self)

    def _evaluate(self, stage: Stage[Value]) -> Value:
        if isinstance(stage, SpaceStage | RawInputsStage) and stage.serves_inner_folds:
            whole: Space | RawInputs = self._outer[cast(AnyStage, stage)]
            return cast(Value, whole.inner_split(self._train, self._test))
        if isinstance(stage, NoiseStage):
            noisy = self._outer[stage]
            hit = np.flatnonzero(np.isin(self._train, noisy.hit))
            return cast(Value, NoisyData(noisy.y[self._train], None, hit))
        return super()._evaluate(stage)


class _Fold(NamedTuple):
    cache: _FoldCache
    test: Ints
    chains: dict[Cell, list[LearnerStage]]  # of the candidates
    uses: Counter[str]  # of each stage, by the candidates that are still to come


class Tuner:
    """Tunes a block's cells a few at a time. If it `keeps`, each fold holds what later cells share with them."""

    def __init__(self, cache: GuardedCache, rows: SplitRows, design: Design, cells: list[Cell], keeps: bool) -> None:
        self._cache, self._rows, self._design, self._cells, self._keeps = cache, rows, design, cells, keeps
        self._folds: dict[str, list[_Fold]] = {}  # by the key of the given rows
        self.steps: dict[Cell, list[Hashable]] = defaultdict(list)  # in the folds

    def picks(self, cells: list[Cell]) -> tuple[dict[Cell, Pick], list[Outcome[Cell]]]:
        """Each cell's best candidate, and what becomes of the cells that have none."""
        scores: dict[Cell, dict[int, _Score]] = defaultdict(lambda: defaultdict(_Score))
        for key, (given, alike) in _by_given_rows(self._design, cells).items():
            try:
                seen = self._cache[given].rows if given else np.arange(len(self._rows.train))
            except (StageFailed, Unsuited) as error:
                failed = _Score(cause=error.cause) if isinstance(error, StageFailed) else _Score(skipped=str(error))
                scores |= {cell: {0: failed} for cell in alike}
                continue
            if not self._keeps or key not in self._folds:
                sharing = _by_given_rows(self._design, self._cells)[key][1] if self._keeps else alike
                self._folds[key] = list(self._new_folds(seen, sharing))
            for fold in self._folds[key]:
                self._score(fold, alike, scores)
        return _best(self._design, self._rows.data.task, cells, scores)

    def _new_folds(self, seen: Ints, cells: list[Cell]) -> Iterator[_Fold]:
        """Of the rows that the cells may see."""
        rows, design = self._rows, self._design
        for number, parts in enumerate(inner_folds(rows._replace(train=rows.train[seen]), design.splitter)):
            train, test = seen[parts[0]], seen[parts[1]]
            n_train = round(len(train) * len(rows.train) / len(seen))  # a ratio counts the rows before any filter
            cache = _FoldCache(self._cache, number, train, test)
            chains = {cell: design.chains(rows.data, cell, n_train) for cell in cells}
            every = [chain for candidates in chains.values() for chain in candidates]
            cache.expect(every)
            yield _Fold(cache, test, chains, Counter(stage.key for chain in every for stage in chain.lineage))

    def _score(self, fold: _Fold, cells: list[Cell], scores: dict[Cell, dict[int, _Score]]) -> None:
        """Add to `scores` what the candidates predict."""
        design, cache, test, uses = self._design, self._cache, fold.test, fold.uses
        chains = {(cell, i): chain for cell in cells for i, chain in enumerate(fold.chains[cell])}
        keys = [stage.key for chain in chains.values() for stage in chain.lineage]
        uses.subtract(keys)
        for (cell, _), chain in chains.items():
            self.steps[cell] += fold.cache.steps_of(chain)
        for outcome in run_chains(fold.cache, chains, later={key for key in keys if uses[key]}):
            for number, (cell, candidate) in enumerate(outcome.cells):
                score = scores[cell][candidate]
                if isinstance(outcome, Predicted):
                    (values, by_class, _), own = outcome.predictions, [outcome.label_sets[number]]
                    if not design.algorithms[cell.algorithm].tune_metrics:
                        by_class = None
                    score.truth.append(cache[chains[cell, candidate].noises[0]].y[test])
                    score.predictions.append(Predictions(values[own], None if by_class is None else by_class[own]))
                elif isinstance(outcome, Failed):
                    score.cause = score.cause or outcome.cause
                else:
                    score.skipped = score.skipped or outcome.reason


def tune(
    cache: GuardedCache, rows: SplitRows, design: Design, cells: list[Cell]
) -> tuple[dict[Cell, Pick], list[Outcome[Cell]]]:
    return Tuner(cache, rows, design, cells, keeps=False).picks(cells)


def _best(
    design: Design, task: Task, cells: list[Cell], scores: dict[Cell, dict[int, _Score]]
) -> tuple[dict[Cell, Pick], list[Outcome[Cell]]]:
    picks: dict[Cell, Pick] = {}
    unpicked: list[Outcome[Cell]] = []
    for cell in cells:
        by_candidate = scores.get(cell, {})  # empty if the training rows allow no inner fold
        causes = [score.cause for _, score in sorted(by_candidate.items()) if score.cause]
        algorithm = design.algorithms[cell.algorithm]
        losses = {} if causes else _losses(by_candidate, algorithm, task)
        if not losses:
            unpicked.append(Failed([cell], causes[0]) if causes else Skipped([cell], _why_no_candidate(by_candidate)))
            continue
        least = min(losses.values())
        best = min(position for position, loss in losses.items() if loss <= least + abs(least) * _TIE)
        k = algorithm.candidates[best].learner.params.get("k")
        storable_k = k if type(k) is int and abs(k) < 2**31 else -1
        picks[cell] = Pick(best, storable_k)
    return picks, unpicked


def _why_no_candidate(by_candidate: dict[int, _Score]) -> str:
    if not by_candidate:
        return "the training rows allow no inner fold"
    return f"no candidate runs in every inner fold: {by_candidate[min(by_candidate)].skipped}"


def _by_given_rows(design: Design, cells: list[Cell]) -> dict[str, tuple[GivenRowsStage | None, list[Cell]]]:
    groups: dict[str, tuple[GivenRowsStage | None, list[Cell]]] = {}
    for cell in cells:
        given = given_rows(design.algorithms[cell.algorithm], design.noises[cell.noise])
        groups.setdefault(given.key if given else "", (given, []))[1].append(cell)
    return groups


def inner_folds(rows: SplitRows, splitter: Splitter) -> list[tuple[Ints, Ints]]:
    """Positions among the training rows. Groups and the order of time count as they do in the outer splits."""
    positions = np.arange(len(rows.train))
    groups = rows.data.groups if rows.data.inner_groups is None else rows.data.inner_groups
    units = positions if groups is None else by_first_appearance(groups[rows.train])[0]
    if splitter.kind == "forward":
        folds = [replace(splitter, folds=TUNING_FOLDS).forward(units, fold) for fold in range(TUNING_FOLDS)]
    else:
        drawn = shuffled(units.max() + 1, rows.seed.child("tuning").rng())[units] % TUNING_FOLDS
        folds = [(positions[drawn != fold], positions[drawn == fold]) for fold in range(TUNING_FOLDS)]
    return [(train, test) for train, test in folds if len(train) and len(test)]


def _losses(by_candidate: dict[int, _Score], algorithm: Algorithm, task: Task) -> dict[int, float]:
    """Of the candidates that have one. The others are marked as skipped."""
    name = next((name for name in algorithm.tune_metrics if PREDICTION_METRICS[name].task == task), None)
    losses = {}
    for position, score in by_candidate.items():
        if not score.skipped:
            try:
                losses[position] = _metric_loss(name, score, algorithm.learner.method) if name else _default_loss(score)
            except Unsuited as error:
                score.skipped = str(error)
    return losses


def _default_loss(score: _Score) -> float:
    truth, predicted = np.concatenate(score.truth), np.concatenate([fold.values[0] for fold in score.predictions])
    if truth.dtype.kind != "f":
        return float((predicted != truth).sum())
    return float(np.square((predicted - truth) / (np.ptp(truth) or 1.0)).sum())


def _metric_loss(name: str, score: _Score, learner: Learner) -> float:
    """Of all folds' predictions together: a fold by itself may lack a rare class."""
    metric = PREDICTION_METRICS[name]
    by_fold = [fold.values if metric.needs == "predictions" else fold.scores for fold in score.predictions]
    given = [values for values in by_fold if values is not None]
    predicted = np.concatenate(given, axis=1) if len(given) == len(by_fold) else None
    is_proper = predicted is not None and metric.needs == "probabilities" and are_probabilities(predicted).all()
    if predicted is None or (metric.needs == "probabilities" and (learner.raw_outputs or not is_proper)):
        raise Unsuited(f'tune_metric = "{name}" needs {metric.needs}, and the learner gives none')
    with np.errstate(invalid="ignore", divide="ignore"):
        value = float(metric.score(np.concatenate(score.truth), predicted)[0])
    if np.isnan(value):
        raise Unsuited(f'tune_metric = "{name}" is undefined on the training rows')
    return -value if metric.higher_is_better else value
