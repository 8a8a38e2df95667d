"""`run` and `resume`: the summary, the next command and the exit code."""

import sys
from types import EllipsisType
from typing import Any

from sweep.analysis.rerun_hints import shell_command
from sweep.api import launching
from sweep.errors import RunError
from sweep.streams import best_effort

_MOST_COLUMNS = 5


def launch(given: str | EllipsisType, store: str | None, progress: bool, **options: Any) -> None:
    sys.stdout = best_effort(sys.stdout)  # a run's result is its store, and its summary may be lost
    again = shell_command(*sys.argv[1:])
    try:
        spec, store, counts, summary = launching.launch(given, store, progress, command=again, **options)
    except KeyboardInterrupt as interrupt:
        print(f"{str(interrupt) or launching.INTERRUPTED} To go on:\n  {again}", file=sys.stderr)
        sys.exit(130)
    except RunError as error:
        raise RunError(f"{error} To go on:\n  {again}") from error
    print(summary)
    if counts.pending_outside_spec:
        from sweep.execution.leftovers import left_behind_advice  # xarray takes longer to import than a small run

        if advice := left_behind_advice(store):
            print(advice)
    if counts.failed:
        print(f"The causes, each with the command that reruns one cell:\n  {shell_command('status', store)}")
        print("To try those cells again, add --retry-failed.")
        sys.exit(1)
    if "shard" in options:
        print(f"For all shards:\n  {shell_command('status', store)}")
        return
    filters = ["--where", f"ratio={spec.ratios[0]:.12g}"] if len(spec.ratios) > 1 else []
    filters += ["--where", f"noise={spec.noises[0].label}"] if len(spec.noises) > 1 else []
    for axis, points in (("algorithm", spec.algorithms), ("dataset", spec.sources)):
        if 1 < len(points) <= _MOST_COLUMNS:
            filters += ["--pivot", axis]
            break
    print(f"Next:\n  {shell_command('query', store, *filters)}")
