"""Finding outside code that does not repeat itself, by making a few of its calls twice."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import stored_values
from sweep.chain.stages import DistanceStage, MethodStage, PreparationStage, Stage, Value
from sweep.methods.selectors.base import Prototypes
from sweep.methods.space import Space
from sweep.trial.steps import GuardedCache, Step

# What a process may spend on the second calls of one method: so many seconds, and this share of the method's own.
_FREE_SECONDS, _SHARE = 0.2, 0.05
_ROUNDING = 1e-6  # of the largest value
_EFFECTS = ("os.mkdir", "os.system", "socket.connect", "sqlite3.connect", "subprocess.Popen")


class _Record:
    """Of a process, which serves one run. Methods go by their identities."""

    def __init__(self) -> None:
        self.repeated: set[str] = set()  # the keys of stages
        self.allowance: dict[str, float] = defaultdict(lambda: _FREE_SECONDS)
        self.unrepeatable: set[str] = set()
        self.had_effects = False
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EFFECTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            self.had_effects |= "__pycache__" not in str(arguments[0])


_record = cache(_Record)


def unrepeatable() -> frozenset[str]:
    """The methods that this process has found out."""
    return frozenset(_record().unrepeatable)


class RepeatingCache(GuardedCache):
    """Computes each stage of outside code a second time, on one split, as far as the method's allowance goes.

    A call that has written a file or started a program may not be safe to make again, and so is not.
    """

    def _compute(self, stage: Stage[Value]) -> Value:
        if not isinstance(stage, MethodStage) or isinstance(stage, PreparationStage) or not stage.method.code:
            return super()._compute(stage)
        record, identity, started = _record(), stage.method.identity, time.perf_counter()
        record.had_effects = False
        value: Value = super()._compute(stage)
        seconds = time.perf_counter() - started
        record.allowance[identity] += _SHARE * seconds
        is_open = stage.key not in record.repeated and identity not in record.unrepeatable
        if is_open and not record.had_effects and seconds <= record.allowance[identity]:
            record.repeated.add(stage.key)
            record.allowance[identity] -= seconds
            if self._differs(stage, value):
                record.unrepeatable.add(identity)
        return value

    def _differs(self, stage: MethodStage[Any], value: Any) -> bool:
        """Whatever becomes of the second call, the cells keep the value of the first."""
        step = Step(("again", stage.key), stage.name, stage.limited)
        if step.key in self.failures:  # it hung or crashed, for which the machine may be to blame
            return False
        assert self.watch
        self.watch(step)
        try:
            with _silenced():
                first, second = _arrays(stage, value), _arrays(stage, stage.compute(self))
            return len(first) != len(second) or not all(map(_are_equal, first, second))
        except (MemoryError, OSError):
            return False
        except BaseException:
            return True
        finally:
            self.watch(None)


def _arrays(stage: MethodStage[Any], value: Any) -> list[NDArray[Any]]:
    if isinstance(value, Space):
        return [value.train, value.test] if isinstance(stage, DistanceStage) else list(map(stored_values, value.held))
    if isinstance(value, Prototypes):
        space = value.space  # a record may hold seconds, which never repeat
        chosen = stored_values(value.inputs) if space.is_generated else value.rows
        value = chosen, space.own_labels, space.weights, value.suspicion
    return [part for part in value if isinstance(part, np.ndarray)]


def _are_equal(first: NDArray[Any], second: NDArray[Any]) -> bool:
    slack = _ROUNDING * np.abs(first).max(initial=0, where=np.isfinite(first)) if first.dtype.kind == "f" else 0
    return first.shape == second.shape and bool(np.allclose(first, second, rtol=0, atol=slack))


@contextmanager
def _silenced() -> Iterator[None]:
    with open(os.devnull, "wb") as nowhere, ExitStack() as stack:  # noqa: PTH123
        for descriptor in (1, 2):
            stack.callback(os.close, kept := os.dup(descriptor))
            stack.callback(os.dup2, kept, descriptor)
            os.dup2(nowhere.fileno(), descriptor)
        yield
