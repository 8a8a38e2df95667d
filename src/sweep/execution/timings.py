"""How long cells take: as measured in any split, or else as guessed and corrected by the cells that were measured."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.trial.pace import StageSeconds

_TINY = 1e-6
_SETTING = [0, 2, 3, 4]  # the axes but the split


class Timings:
    """Its tables are by dataset, ratio, algorithm and noise. `guess` gives one of seconds that add up."""

    def __init__(self, shape: tuple[int, ...], guess: Callable[[], Floats]) -> None:
        self._guess = guess
        self._count, self._spent, self._own = np.zeros((3, *np.take(shape, _SETTING)))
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

    def expected(self, measured: Floats | None = None) -> Floats:
        """A guess is off by a factor for its dataset times one for its algorithm, unless their pair has its own."""
        measured, guessed = self.measured if measured is None else measured, self._guess() + _TINY
        is_known = ~np.isnan(measured)
        found, thought = (np.where(is_known, table, 0).sum(axis=(1, 3)) for table in (measured, guessed))
        has = thought > 0
        logs = np.log((found + _TINY) / (thought + _TINY))
        factors = np.full(has.shape, logs[has].mean() if has.any() else 0.0)
        for axis in (1, 0) * 3:
            factors += (has * (logs - factors)).sum(axis, keepdims=True) / has.sum(axis, keepdims=True).clip(1)
        return np.where(is_known, measured, guessed * np.exp(np.where(has, logs, factors))[:, None, :, None])
