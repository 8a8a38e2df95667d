"""A run as its user sees it, from the command and from Python: progress while it goes, and a summary at its end."""

import os
import time
from contextlib import closing
from dataclasses import replace

from sweep.analysis.rerun_hints import RerunHint
from sweep.cube.storage import StoreLike
from sweep.errors import counted
from sweep.execution.collecting import CellCounts
from sweep.execution.driver import Options, execute
from sweep.execution.progress import Progress, Quiet, current_screen
from sweep.spec.load import Spec

INTERRUPTED = "Interrupted. What had finished is saved."


def execute_in_view(spec: Spec, store: StoreLike, options: Options, progress: bool) -> tuple[CellCounts, str]:
    """The counts, and their summary."""
    name, started = os.fspath(store), time.monotonic()
    with closing(current_screen()) as screen:
        listener = Progress(screen, RerunHint(name, options.spec_form)) if progress else Quiet(screen)
        counts = execute(spec, store, replace(options, listener=listener))
    return counts, _summary(name, counts, time.monotonic() - started)


def _summary(store: str, counts: CellCounts, seconds: float) -> str:
    parts = [counted(counts.computed, "cell")] if counts.computed else []
    if counts.diagnosed:
        parts.append(f"the diagnostics of {counted(counts.diagnosed, 'done cell')}")
    work = f"computed {' and '.join(parts)} in {seconds:.1f} s" if parts else "nothing computed"
    skipped = f"{counts.skipped:,} skipped" + ("" if counts.skip_reasons else " (do not apply)")
    lines = [f"{store}: {work}; {counts.already_done:,} already done, {counts.failed:,} failed, {skipped}."]
    for reason, count in counts.skip_reasons.most_common():
        lines.append(f"  {counted(count, 'cell')} skipped: {reason}")
    if counts.skip_reasons and (others := counts.skipped - counts.skip_reasons.total()):
        lines.append(f"  {counted(others, 'cell')} skipped: {'does' if others == 1 else 'do'} not apply")
    if counts.pending:
        lines.append(f"Stopped at the first failure, with {counted(counts.pending, 'cell')} pending.")
    return "\n".join(lines)
