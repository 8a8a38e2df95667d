"""How long cells take: as measured in any split, or else as guessed and corrected by the cells that were measured."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.grid import Grid
from sweep.trial.pace import StageSeconds

_TINY = 1e-6
_SETTING = [0, 2, 3, 4]  # the axes but the split


class Timings:
    """Its tables are by dataset, ratio, algorithm and noise. `guess` gives one of seconds that add up."""

    def __init__(self, grid: Grid, guess: Callable[[], Floats]) -> None:
        self._grid, self._guess = grid, guess
        self._count, self._spent, self._own = np.zeros((3, *np.take(grid.shape, _SETTING)))
        self.stages: dict[int, StageSeconds] = defaultdict(dict)  # by dataset, where a worker has told them
        self.version = 0  # rises with each measurement

    def add(self, cells: Ints, spent: Floats, own: Floats) -> None:
        """`own` is the learner's part of the seconds `spent`, or NaN."""
        for table, values in ((self._count, 1.0), (self._spent, spent), (self._own, np.fmin(own, spent))):
            np.add.at(table, tuple(cells[_SETTING]), np.asarray(values, np.float64))
        self.version += bool(len(spent))

    @property
    def measured(self) -> Floats:
        """The mean; NaN where there is none."""
        return np.asarray(self._spent / np.where(self._count, self._count, np.nan))

    @property
    def own_share(self) -> Floats:
        return np.asarray(self._own / np.where(self._spent, self._spent, np.nan))

    @cached_property
    def _shared_settings(self) -> Ints:
        """For each two algorithms, how many coordinates they agree in."""
        described = [label["coordinates"] for label in self._grid.labels["algorithm"]]
        shared = np.zeros((len(described), len(described)), np.int16)
        for name in set().union(*described):
            codes = np.unique([repr(one.get(name)) for one in described], return_inverse=True)[1]
            shared += codes[:, None] == codes
        return np.asarray(shared)

    def expected(self, measured: Floats | None = None) -> Floats:
        """A guess is off by a factor for its dataset times one for its algorithm, unless their pair has its own.

        An algorithm without any time takes after those that have the most settings in common with it.
        """
        measured, guessed = self.measured if measured is None else measured, self._guess() + _TINY
        is_known = ~np.isnan(measured)
        found, thought = (np.where(is_known, table, 0).sum(axis=(1, 3)) for table in (measured, guessed))
        has = thought > 0
        logs = np.log((found + _TINY) / (thought + _TINY))
        by_dataset, by_algorithm = np.zeros((len(has), 1)), np.zeros(has.shape[1])
        for _ in range(4):
            by_algorithm = (has * (logs - by_dataset)).sum(axis=0) / has.sum(axis=0).clip(1)
            by_dataset = (has * (logs - by_algorithm)).sum(axis=1, keepdims=True) / has.sum(axis=1)[:, None].clip(1)
        if (timed := has.any(axis=0)).any() and not timed.all():
            shared = self._shared_settings[np.ix_(~timed, timed)]
            nearest = shared == shared.max(axis=1, keepdims=True)
            by_algorithm[~timed] = np.log(nearest @ np.exp(by_algorithm[timed]) / nearest.sum(axis=1))
        factors = by_dataset + by_algorithm
        return np.where(is_known, measured, guessed * np.exp(np.where(has, logs, factors))[:, None, :, None])
