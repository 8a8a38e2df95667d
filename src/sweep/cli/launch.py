"""`run` and `resume`: the progress bar, the summary and the exit code."""

import os
import shlex
import sys
import time
from contextlib import closing
from typing import Any

from sweep.cli.progress import ProgressBar
from sweep.errors import RunError, counted
from sweep.execution.driver import Options, default_store, execute
from sweep.spec.load import Spec
from sweep.streams import best_effort

_MOST_COLUMNS = 5


def command(*words: str) -> str:
    return shlex.join([os.environ.get("SWEEP_COMMAND", "sweep"), *words])


def launch(spec: Spec, store: str | None, **options: Any) -> None:
    sys.stdout = best_effort(sys.stdout)  # a run's result is its store, and its summary may be lost
    store, started = store or default_store(spec), time.monotonic()
    again = command(*sys.argv[1:])
    try:
        with closing(ProgressBar()) as bar:
            outcome = execute(spec, store, Options(listener=bar, **options))
    except KeyboardInterrupt:
        print(f"Interrupted. What had finished is saved. To go on:\n  {again}", file=sys.stderr)
        sys.exit(130)
    except RunError as error:
        raise RunError(f"{error} To go on:\n  {again}") from error
    parts = [counted(outcome.computed, "cell")] if outcome.computed else []
    if outcome.diagnosed:
        parts.append(f"the diagnostics of {counted(outcome.diagnosed, 'done cell')}")
    work = f"computed {' and '.join(parts)} in {time.monotonic() - started:.1f} s"
    skipped = f"{outcome.skipped:,} skipped" + ("" if outcome.skip_reasons else " (do not apply)")
    print(
        f"{store}: {work if parts else 'nothing computed'}; "
        f"{outcome.already_done:,} already done, {outcome.failed:,} failed, {skipped}."
    )
    for reason, count in outcome.skip_reasons.most_common():
        print(f"  {counted(count, 'cell')} skipped: {reason}")
    if outcome.skip_reasons and (others := outcome.skipped - outcome.skip_reasons.total()):
        print(f"  {counted(others, 'cell')} skipped: {'does' if others == 1 else 'do'} not apply")
    if outcome.pending:
        print(f"Stopped at the first failure, with {counted(outcome.pending, 'cell')} pending.")
    if outcome.failed:
        print(f"The causes:\n  {command('status', store)}\nTo try those cells again, add --retry-failed.")
        sys.exit(1)
    filters = ["--where", f"ratio={spec.ratios[0]:.12g}"] if len(spec.ratios) > 1 else []
    filters += ["--where", f"noise={spec.noises[0].label}"] if len(spec.noises) > 1 else []
    for axis, points in (("algorithm", spec.algorithms), ("dataset", spec.sources)):
        if 1 < len(points) <= _MOST_COLUMNS:
            filters += ["--pivot", axis]
            break
    print(f"Next:\n  {command('query', store, *filters)}")
