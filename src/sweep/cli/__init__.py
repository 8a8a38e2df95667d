"""The `sweep` command. Commands import what they need when called, so `--help` is quick."""

import gc
import io
import os
import signal
import sys
import warnings
from typing import Any

from sweep.errors import InputError, RunError, SweepWarning
from sweep.streams import best_effort, fill_closed_descriptors


def main() -> None:
    # Imports make many objects and little garbage. Collecting it often, and again at exit, takes half a second.
    gc.set_threshold(100_000)
    fill_closed_descriptors()
    sys.stderr = best_effort(sys.stderr)
    from sweep.cli.commands import app

    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
        if issubclass(category, SweepWarning):
            print(f"warning: {message}", file=sys.stderr)
        else:
            show_others(message, category, *rest, **more)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = show
    warnings.simplefilter("default", SweepWarning)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name=os.environ.get("SWEEP_COMMAND", "sweep"))
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()
