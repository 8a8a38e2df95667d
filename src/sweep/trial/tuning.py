"""Picking parameters by cross-validation: the candidates' chains, run on inner folds of the noisy training rows."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple, cast

import numpy as np

from sweep.arrays import Ints, Labels, Task, by_first_appearance
from sweep.chain.settings import TUNING_FOLDS, Algorithm
from sweep.chain.stages import (
    AllRowsStage,
    AnyStage,
    DistanceStage,
    GivenRowsStage,
    LearnerStage,
    MatrixStage,
    NoiseStage,
    NoisyData,
    RawInputsStage,
    ReductionStage,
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
_MOST_FOLD_FLOATS = 5e6  # in the inputs and the matrix of a split whose folds are all held at once
_MOST_REPEATED, _LEAST_SECONDS = 0.25, 0.05  # of a larger fold's time, and the seconds that such work counts at least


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
    """Tunes a block's cells in `turns`, each of one algorithm and one call of its learner.

    Small folds keep what later turns share. Large ones are held one at a time, so a turn takes the next ones along
    for as long as much of the time goes into stages that they would have to repeat.
    """

    def __init__(self, cache: GuardedCache, rows: SplitRows, design: Design, turns: list[list[Cell]]) -> None:
        self._cache, self._rows, self._design, self._turns = cache, rows, design, turns
        chains = (chain for turn in turns for chain in design.chains(rows.data, turn[0], len(rows.train)))
        stages = (stage for chain in chains for stage in chain.lineage)
        has_matrix = any(isinstance(stage, MatrixStage | DistanceStage | ReductionStage) for stage in stages)
        self._keeps = len(rows.train) * (rows.data.encoded_width + has_matrix * len(rows.train)) <= _MOST_FOLD_FLOATS
        self._folds: dict[str, list[_Fold]] = {}  # by the key of the given rows
        self._scores: dict[Cell, dict[int, _Score]] = defaultdict(lambda: defaultdict(_Score))
        self.steps: dict[Cell, list[Hashable]] = defaultdict(list)  # in the folds

    def picks(self, cells: list[Cell]) -> tuple[dict[Cell, Pick], list[Outcome[Cell]]]:
        """Of the next turn: each cell's best candidate, and what becomes of the cells that have none."""
        if cells[0] not in self._scores:
            self._tune(cells)
        scores = {cell: self._scores.pop(cell, {}) for cell in cells}
        self._cache.seconds_ahead *= bool(self._scores)
        return _best(self._design, self._rows.data.task, scores)

    def _given(self, cells: list[Cell]) -> tuple[str, GivenRowsStage | None]:
        given = given_rows(self._design.algorithms[cells[0].algorithm], self._design.noises[cells[0].noise])
        return given.key if given else "", given

    def _tune(self, cells: list[Cell]) -> None:
        (key, given), started = self._given(cells), time.perf_counter()
        try:
            seen = self._cache[given].rows if given else np.arange(len(self._rows.train))
        except (StageFailed, Unsuited) as error:
            failed = _Score(cause=error.cause) if isinstance(error, StageFailed) else _Score(skipped=str(error))
            self._scores |= {cell: {0: failed} for cell in cells}
            return
        if key not in self._folds:
            turns = [turn for turn in self._turns[self._turns.index(cells) :] if self._given(turn)[0] == key]
            if not self._keeps:
                self._score_fold_by_fold(seen, list(takewhile(self._shares, turns)) or [cells])
                self._cache.seconds_ahead = time.perf_counter() - started
                return
            self._folds[key] = list(self._new_folds(seen, turns))
            self._cache.folds += [fold.cache for fold in self._folds[key]]
        for fold in self._folds[key]:
            self._score(fold, cells)

    def _score_fold_by_fold(self, seen: Ints, turns: list[list[Cell]]) -> None:
        """The first fold shows how many of the `turns` go together. The others are made for those alone."""
        for fold in self._new_folds(seen, turns):
            for n_scored, turn in enumerate(turns, 1):
                self._score(fold, turn)
                seconds = sum(fold.cache.took.values())
                if not fold.cache.fold and _MOST_REPEATED * seconds > max(_LEAST_SECONDS, fold.cache.held_seconds()):
                    del turns[n_scored:]

    def _shares(self, cells: list[Cell]) -> bool:
        """Whether a fold computes more for them than their learner's fit."""
        chain = self._design.chains(self._rows.data, cells[0], len(self._rows.train))[0]
        selection = chain.preparation.selection
        is_plain = isinstance(selection, AllRowsStage) and selection.space.serves_inner_folds
        return chain.method.method.batched or not is_plain

    def _new_folds(self, seen: Ints, turns: list[list[Cell]]) -> Iterator[_Fold]:
        """Of the rows that the cells may see."""
        rows, design = self._rows, self._design
        for number, parts in enumerate(inner_folds(rows._replace(train=rows.train[seen]), design.splitter)):
            train, test = seen[parts[0]], seen[parts[1]]
            n_train = round(len(train) * len(rows.train) / len(seen))  # a ratio counts the rows before any filter
            cache = _FoldCache(self._cache, number, train, test)
            chains = {cell: design.chains(rows.data, cell, n_train) for turn in turns for cell in turn}
            every = [chain for candidates in chains.values() for chain in candidates]
            cache.expect(every)
            yield _Fold(cache, test, chains, Counter(stage.key for chain in every for stage in chain.lineage))

    def _score(self, fold: _Fold, cells: list[Cell]) -> None:
        """Add to their scores what the candidates predict."""
        design, cache, test, uses = self._design, self._cache, fold.test, fold.uses
        chains = {(cell, i): chain for cell in cells for i, chain in enumerate(fold.chains[cell])}
        keys = [stage.key for chain in chains.values() for stage in chain.lineage]
        uses.subtract(keys)
        for (cell, _), chain in chains.items():
            self.steps[cell] += fold.cache.steps_of(chain)
        for outcome in run_chains(fold.cache, chains, later={key for key in keys if uses[key]}):
            for number, (cell, candidate) in enumerate(outcome.cells):
                score = self._scores[cell][candidate]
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


def _best(
    design: Design, task: Task, scores: dict[Cell, dict[int, _Score]]
) -> tuple[dict[Cell, Pick], list[Outcome[Cell]]]:
    picks: dict[Cell, Pick] = {}
    unpicked: list[Outcome[Cell]] = []
    for cell, by_candidate in scores.items():  # empty if the training rows allow no inner fold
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
