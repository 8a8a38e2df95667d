"""Computing stages under watch: each one's time is kept, and so is its failure."""

import errno
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from sweep.chain.cache import StageCache
from sweep.chain.stages import AnyStage, ImportStage, SplitData, Stage, Value
from sweep.methods.method import Unsuited
from sweep.schema import Cause
from sweep.trial.causes import cause_of
from sweep.trial.usage import METER, Usage

_MACHINE_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.ENFILE)
_PROCESS_SHORTAGES = (errno.ENOMEM, errno.EMFILE, errno.EAGAIN)


class Step(NamedTuple):
    """A stage at work, as a child process reports it."""

    key: Hashable
    name: str
    limited: bool = False  # the spec's timeout applies


Failures = Mapping[Hashable, tuple[Cause, Usage]]  # by the key of a step


class StageFailed(Exception):
    def __init__(self, cause: Cause) -> None:
        super().__init__(cause.error)
        self.cause = cause


class Exhausted(Exception):
    """A step ran out of what earlier steps may have used up, so it deserves a try in a fresh process."""

    def __init__(self, step: Step, cause: Cause, usage: Usage) -> None:
        super().__init__(step, cause, usage)
        self.step, self.cause, self.usage = step, cause, usage


class MachineTrouble(Exception):
    """A block cannot be computed, through no fault of its methods. Its cells stay pending."""


def _raise_if_short(step: Step, cause: Cause, usage: Usage, error: BaseException) -> None:
    """Libraries wrap errors in their own, so the one that this was raised from counts too."""
    for reason in (error, error.__cause__):
        number = reason.errno if isinstance(reason, OSError) else None
        if number in _MACHINE_SHORTAGES:
            raise MachineTrouble(f"{step.name}: {cause.error}") from None
        no_thread = isinstance(reason, RuntimeError) and reason.args == ("can't start new thread",)
        if isinstance(reason, MemoryError) or number in _PROCESS_SHORTAGES or no_thread:
            raise Exhausted(step, cause, usage) from None


class GuardedCache(StageCache):
    """A stage that fails raises StageFailed from then on; a shortage raises Exhausted or MachineTrouble.

    `failures` are those of an earlier attempt. `watch` hears of each step as it starts, and None as it ends.
    Without a `watch`, nothing is guarded: a stage's exception propagates as it is, for a debugger.
    """

    def __init__(
        self,
        split: SplitData,
        failures: Failures,
        watch: Callable[[Step | None], None] | None,
        fold: int | None = None,
    ) -> None:
        super().__init__(split)
        self.failures, self.watch, self.fold = dict(failures), watch, fold
        self.seconds: dict[tuple[int | None, str], float] = defaultdict(float)  # by step, without its inputs'
        self.usage = {key: usage for key, (_, usage) in failures.items()}  # likewise, of its last computing
        self._unsuited: dict[str, Unsuited] = {}
        self.took: dict[str, float] = {}  # the seconds of each stage in this cache alone, but for imports
        self.folds: list[GuardedCache] = []  # the caches that tuning keeps
        self.seconds_ahead = 0.0  # of tuning, for cells that have not begun
        self.imports: set[str] = set()  # the keys of stages that cost a process time only once

    def held_seconds(self) -> float:
        """What it took to compute the values that are held now."""
        own = sum(self.took.get(key, 0) for key in self._values)
        return own + self.seconds_ahead + sum(fold.held_seconds() for fold in self.folds)

    def steps_of(self, chain: AnyStage) -> list[Hashable]:
        return [(self.fold, stage.key) for stage in chain.lineage]

    def used_by(self, steps: Iterable[Hashable]) -> Usage:
        return Usage.total([self.usage[step] for step in dict.fromkeys(steps) if step in self.usage])

    def _compute(self, stage: Stage[Value]) -> Value:
        if self.watch is None:
            return stage.compute(self)
        step = Step((self.fold, stage.key), stage.name, stage.limited)
        if stage.key in self._unsuited:
            raise self._unsuited[stage.key].with_traceback(None)
        if step.key not in self.failures:
            if isinstance(stage, ImportStage):
                self.imports.add(stage.key)
            self.watch(step)
            started = time.perf_counter()
            try:
                with METER.measuring(self.usage, step.key):
                    value = stage.compute(self)
                if stage.key in self.imports:  # only the first cell in a process would be charged
                    del self.usage[step.key]
                else:
                    self.took[stage.key] = time.perf_counter() - started
                return value
            except Unsuited as error:
                self._unsuited[stage.key] = error
                raise
            except BaseException as error:  # no Ctrl-C comes here, and a method may raise anything
                failure = cause_of(step.name, error), self.usage.get(step.key, Usage())
                _raise_if_short(step, *failure, error)
                self.failures[step.key] = failure
            finally:
                self.seconds[self.fold, stage.key] += time.perf_counter() - started
                self.watch(None)
        raise StageFailed(self.failures[step.key][0])
