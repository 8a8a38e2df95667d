"""The commands with which a reviewer checks a cube."""

from pathlib import Path
from typing import Annotated

import typer

import sweep
from sweep.cli.options import Format, FormatOption, StoreArgument, WhereOption
from sweep.cli.running import ClusterOption, Workers


def verify(
    store: StoreArgument,
    cells: Annotated[int, typer.Option(metavar="N", help="How many cells to compute again.")] = 20,
    where: WhereOption = None,
    spec: Annotated[
        str | None, typer.Option("--spec", metavar="SPEC", help="Take its cells, and the code and data beside it.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="Of the sample.")] = 0,
    workers: Workers = None,
    cluster: ClusterOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Compute a sample of cells again, and say what differs. Runs the study's code."""
    from sweep.cli.tables import show

    differences = sweep.verify(store, cells, where, spec=spec, seed=seed, workers=workers, cluster=cluster)
    if differences.empty and format == Format.table:
        print("\n".join(differences.attrs["notes"]))
    else:
        show(differences, format)
    raise typer.Exit(0 if differences.empty else 1)


def unpack(
    store: StoreArgument, to: Annotated[Path, typer.Option("--to", metavar="DIR", help="A new or empty folder.")]
) -> None:
    """Write out the spec, own code and requirements that a cube keeps. Runs none of them."""
    from sweep.cli.tables import show

    show(sweep.unpack(store, to), Format.table)
