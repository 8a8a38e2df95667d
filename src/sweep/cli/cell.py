"""The command that computes one cell in its own process, for debugging."""

import faulthandler
import sys
import traceback
from typing import Any

from sweep.cli.options import argument, flag, repeated, takes
from sweep.errors import SweepError


@takes(
    "spec where pdb",
    spec=argument("SPEC", "A TOML file, a preset, or a store."),
    where=repeated("Conditions that leave one cell, such as split=r0-f0.", "K=V"),
    pdb=flag("Open the debugger at an exception, or at Ctrl-C."),
)
def cell(spec: str, pdb: bool, where: list[str] | None = None) -> None:
    """Compute one cell in this process, where breakpoint() works, and print each stage. Stores nothing."""
    from bdb import BdbQuit

    from sweep.analysis.rerun_hints import RerunHint
    from sweep.execution.single_cell import compute_cell
    from sweep.trial.causes import passes_through_user_code
    from sweep.trial.cell_result import stage_in_words

    def show(name: str, value: Any) -> None:
        print(stage_in_words(name, value), flush=True)

    faulthandler.enable(2)  # a method that crashes the process still leaves its traceback
    try:
        compute_cell(spec, where, RerunHint(spec, "file"), show)
    except BdbQuit:
        sys.exit(1)
    except SweepError as error:
        if isinstance(error.__cause__, BdbQuit):
            sys.exit(1)
        # A module that fails as it is imported, or a constructor, is refused with the spec.
        if pdb and error.__cause__ and passes_through_user_code(error.__cause__):
            _examine(error.__cause__, pdb)
        raise
    except BrokenPipeError:
        raise  # the reader has had enough, as `head` does
    except BaseException as error:
        _examine(error, pdb)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)


def _examine(error: BaseException, debug: bool) -> None:
    from sweep.trial.causes import from_outside_code

    frames = from_outside_code(error.__traceback__)
    traceback.print_exception(type(error), error, frames)
    if debug:
        import pdb

        pdb.post_mortem(frames)
    else:
        print("To look around in it, add --pdb.", file=sys.stderr)
