"""The commands that show how far a cube is, and that copy and check it."""

import sys
import warnings
from pathlib import Path
from typing import Any

import sweep
from sweep.cli.options import Format, Option, argument, flag, takes


@takes("STORE failures format where spec", failures=flag("Print only the failures, with tracebacks."))
def status(store: str, failures: bool, format: str, where: list[str] | None = None, spec: str | None = None) -> None:
    """Show progress, failures grouped by cause, and the cells and jobs that run now."""
    from sweep.analysis.failures import describe_failures
    from sweep.cell_table.selecting import within_spec
    from sweep.cli.tables import show

    chosen = within_spec(where, spec)
    with warnings.catch_warnings(action=None if failures else "ignore"):  # the table's notes say the same
        causes = sweep.failures(store, chosen)
    if failures and format != Format.table:
        show(causes, format)
    elif failures:
        print("\n".join(describe_failures(causes, tracebacks=True)) or "No cell has failed.")
    else:
        show(sweep.status(store, chosen), format, describe_failures(causes))


@takes(
    "STORE most format where spec",
    most=Option("Print at most so many logs. The other formats have all.", kind=int, default=20, least=1),
)
def log(most: int, format: str, **options: Any) -> None:
    """Show what the cells' methods printed and warned. Works during a run."""
    from sweep.analysis.method_logs import describe_logs
    from sweep.cli.tables import show

    logs = sweep.log(**options)
    if format == Format.table:
        print("\n".join(describe_logs(logs, most)))
    else:
        show(logs, format)


@takes(
    "stores to where spec keep_results format",
    stores=argument("STORE...", "One cube, or several to merge.", list[str]),
    to=Option("The new cube: a folder, or s3://bucket/prefix.", "NEW", str, ...),
)
def copy(stores: list[str], format: str, **options: Any) -> None:
    """Write a new cube from others: a backup, a trimmed cube or a merger. Works during a run."""
    from sweep.cli.tables import show

    show(sweep.copy(stores, **options), format)


@takes(
    "STORE cells where spec seed workers cluster progress format",
    cells=Option("How many cells to compute again. Default: 20.", "N", int),
    spec=Option("Take its cells, and the code and data beside it.", "SPEC"),
    seed=Option("Of the sample. Default: 0.", "S", int),
)
def verify(format: str, **options: Any) -> None:
    """Compute a sample of cells again, and say what differs. Runs the study's code."""
    from sweep.cli.tables import show

    differences = sweep.verify(**options)
    if differences.empty and format == Format.table:
        print("\n".join(differences.attrs["notes"]))
    else:
        show(differences, format)
    if not differences.empty:
        sys.exit(1)


@takes("STORE", to=Option("A new or empty folder.", "DIR", Path, ...))
def unpack(store: str, to: Path) -> None:
    """Write out the spec, own code and requirements that a cube keeps. Runs none of them."""
    from sweep.cli.tables import show

    show(sweep.unpack(store, to), Format.table)
