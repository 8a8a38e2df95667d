"""A breakpoint in a run, whose methods have no terminal and run from a copy of their files."""

import os
import pdb
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sweep.errors import InputError

BREAKPOINT_ADVICE = "Breakpoint: a run cannot stop for a debugger. Use `sweep cell`, or sweep.cell in Python."


class BreakpointInRun(BaseException):
    """No `except Exception` in a method hides it."""


def _refuse(*args: object, **options: object) -> None:
    raise BreakpointInRun


@contextmanager
def breakpoints_refused() -> Iterator[None]:
    """One that no cell answers for, as in a constructor that is called to check the spec, becomes an InputError."""
    before = sys.breakpointhook, pdb.set_trace
    if not os.environ.get("PYTHONBREAKPOINT"):  # which may turn them off, or name a remote debugger
        sys.breakpointhook = pdb.set_trace = _refuse
    try:
        yield
    except BreakpointInRun as error:
        frame = traceback.extract_tb(error.__traceback__)[-2]
        raise InputError(f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}: {BREAKPOINT_ADVICE}") from None
    finally:
        sys.breakpointhook, pdb.set_trace = before
