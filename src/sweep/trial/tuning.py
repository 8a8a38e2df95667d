"""Picking parameters by cross-validation within the noisy training rows."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from sweep.arrays import Ints, Labels, Mask, by_first_appearance
from sweep.data.splits import Splitter
from sweep.seeds import Seed, shuffled
from sweep.spec.settings import TUNING_FOLDS, Algorithm
from sweep.trial.block import Design, Rows
from sweep.trial.compute import Trial
from sweep.trial.ground import FoldGround, SplitGround
from sweep.trial.outcomes import Cell, Failed, Outcome, Predicted, Skipped

# Losses this close are tied, and the earlier candidate wins.
_TIE = 1e-9


@dataclass
class _Score:
    loss: float = 0.0  # summed over the inner test rows: squared errors, or wrong classes
    seconds: float = 0.0
    setbacks: list[Failed | Skipped] = field(default_factory=list)


class Tuning:
    """Appends each candidate to the design as an algorithm of its own, and maps its cells back."""

    def __init__(self, design: Design, todo: Mask) -> None:
        algorithms = list(design.algorithms)
        self._owners: dict[int, tuple[int, int]] = {}  # a candidate's algorithm, and its place among those
        self._candidates: dict[int, list[int]] = defaultdict(list)
        for owner, algorithm in enumerate(design.algorithms):
            for place, learner in enumerate(algorithm.candidates):
                self._owners[len(algorithms)] = owner, place
                self._candidates[owner].append(len(algorithms))
                algorithms.append(Algorithm(algorithm.label, learner, algorithm.selector))
        self.design = replace(design, algorithms=algorithms)
        self.todo = np.concatenate([todo, np.zeros_like(todo[:, [0] * len(self._owners)])], axis=1)
        self._seconds: dict[Cell, float] = {}

    def pick(self, ground: SplitGround) -> list[Outcome]:
        """Move each tuned cell of `todo` to its best candidate. Returns the cells that have none."""
        tuned = [Cell(*cell) for cell in np.argwhere(self.todo).tolist() if cell[1] in self._candidates]
        rivals = {cell: [cell._replace(algorithm=own) for own in self._candidates[cell.algorithm]] for cell in tuned}
        scores = self._scores(ground, [rival for cell in tuned for rival in rivals[cell]]) if tuned else {}
        ran = bool(scores)  # else the training rows allow no inner fold
        lost: list[Outcome] = []
        for cell in tuned:
            self.todo[cell] = False
            failures = [own for rival in rivals[cell] for own in scores[rival].setbacks if isinstance(own, Failed)]
            losses = {rival: scores[rival].loss for rival in rivals[cell] if not scores[rival].setbacks}
            if failures or not losses or not ran:
                lost.append(Failed([cell], failures[0].cause) if failures else Skipped([cell]))
                continue
            best = next(rival for rival, loss in losses.items() if loss <= min(losses.values()) * (1 + _TIE))
            self.todo[best] = True
            self._seconds[best] = sum(scores[rival].seconds for rival in rivals[cell])
        return lost

    def _scores(self, ground: SplitGround, cells: list[Cell]) -> dict[Cell, _Score]:
        todo = np.zeros_like(self.todo)
        todo[tuple(np.transpose(cells))] = True
        scores: dict[Cell, _Score] = defaultdict(_Score)
        for fold, (train, test) in enumerate(inner_folds(ground.rows, self.design.splitter, ground.seed)):
            inner = FoldGround(ground, fold, train, test)
            for outcome in Trial(inner, self.design, todo).outcomes():
                for cell in outcome.cells:
                    if not isinstance(outcome, Predicted):
                        scores[cell].setbacks.append(outcome)
                        continue
                    y, predicted = ground.labels(cell.noise).value, outcome.predictions.values
                    scores[cell].loss += _loss(y, test, predicted[list(outcome.labels).index(cell.noise)])
                    scores[cell].seconds += outcome.values["time_own"] + outcome.values["time_shared"]
        return scores

    def restored(self, outcome: Outcome) -> Outcome:
        """With the cells of candidates under their tuned algorithms again."""
        if not any(cell.algorithm in self._owners for cell in outcome.cells):
            return outcome
        owners = [self._owners.get(cell.algorithm, (cell.algorithm, -1)) for cell in outcome.cells]
        if isinstance(outcome, Predicted):
            k = self.design.algorithms[outcome.cells[0].algorithm].learner.params.get("k")
            outcome.values |= {
                "tuned": [place for _, place in owners],
                "tuned_k": [k if place >= 0 and type(k) is int and abs(k) < 2**31 else -1 for _, place in owners],
                "time_tune": [self._seconds.get(cell, np.nan) for cell in outcome.cells],
            }
        outcome.cells = [cell._replace(algorithm=owner) for cell, (owner, _) in zip(outcome.cells, owners, strict=True)]
        return outcome


def inner_folds(rows: Rows, splitter: Splitter, seed: Seed) -> list[tuple[Ints, Ints]]:
    """Positions among the training rows. Groups and the order of time count as they do in the outer splits."""
    everyone = np.arange(len(rows.train))
    units = everyone if rows.data.groups is None else by_first_appearance(rows.data.groups[rows.train])[0]
    if splitter.kind == "forward":
        folds = [replace(splitter, folds=TUNING_FOLDS).forward(units, fold) for fold in range(TUNING_FOLDS)]
    else:
        drawn = shuffled(units.max() + 1, seed.child("tuning").rng())[units] % TUNING_FOLDS
        folds = [(everyone[drawn != fold], everyone[drawn == fold]) for fold in range(TUNING_FOLDS)]
    return [(train, test) for train, test in folds if len(train) and len(test)]


def _loss(y: Labels, tested: Ints, predicted: Labels) -> float:
    if y.dtype.kind != "f":
        return float((predicted != y[tested]).sum())
    return float(np.square((predicted - y[tested]) / (np.ptp(y) or 1.0)).sum())
