"""The `sweep` command. Commands import what they need when called, so `--help` is quick."""

import gc
import io
import os
import signal
import sys
import warnings
from copy import copy
from typing import Any

from sweep.errors import InputError, RunError, SweepWarning
from sweep.streams import best_effort, fill_closed_descriptors


def main() -> None:
    # Imports make many objects and little garbage. Collecting it often, and again at exit, takes half a second.
    gc.set_threshold(100_000)
    fill_closed_descriptors()
    sys.stderr = best_effort(sys.stderr)
    from sweep.cli.commands import app

    # Typer builds every command that it knows, which takes longer than some of them run.
    named, words = copy(app), sys.argv[1:2]
    named.registered_commands = [
        one for one in app.registered_commands if (one.name or getattr(one.callback, "__name__", "")) in words
    ] or app.registered_commands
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
        named(prog_name=os.environ.get("SWEEP_COMMAND", "sweep"))
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()
