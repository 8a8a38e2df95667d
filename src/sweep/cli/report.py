"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

import sweep
from sweep.cli.analysing import AlphaOption, BetterOption, CorrectionOption, RopeOption, TestOption
from sweep.cli.formats import StoreArgument
from sweep.cli.selection import SpecOption, WhereOption


def report(
    store: StoreArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder. An earlier report in it is replaced.")],
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="M", help="Default: every stored metric on the page, accuracy and mse in the files."),
    ] = None,
    where: WhereOption = None,
    spec: SpecOption = None,
    ratio: Annotated[
        float | None, typer.Option(metavar="R", help="The ratio of the findings and files. Default: the smallest.")
    ] = None,
    noise: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The noise of the findings and files. Default: none.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="ALGORITHM", help="The one to compare with. Default: the cube's first.")
    ] = None,
    reference_at: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="Take the reference from, say, ratio=1.")
    ] = None,
    test: TestOption = "corrected",
    correction: CorrectionOption = "holm",
    alpha: AlphaOption = 0.05,
    rope: RopeOption = None,
    posthoc: Annotated[str, typer.Option(metavar="T", help="For ranks: nemenyi or wilcoxon.")] = "nemenyi",
    better: BetterOption = None,
) -> None:
    """Write one HTML page, with figures and LaTeX tables beside it."""
    page = sweep.report(
        store,
        out,
        metric,
        where,
        ratio=ratio,
        noise=noise,
        reference=reference,
        reference_at=reference_at,
        test=test,
        correction=correction,
        alpha=alpha,
        rope=rope,
        posthoc=posthoc,
        better=better,
        spec=spec,
    )
    print(page)
