"""The options that commands in several files take."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweep.errors import InputError, listing

if TYPE_CHECKING:
    from sweep.reporting.figures.drawing import NotebookFigure

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the table.")]
KeepResults = Annotated[
    bool, typer.Option("--keep-results", help="Accept a change of code, library or revision as harmless.")
]
StoreArgument = Annotated[str, typer.Argument(metavar="STORE", help="A cube, such as store/demo.zarr.")]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        metavar="K=V",
        help="Such as ratio=0.2, k=1,3, noise_rate=0.1..0.3, 'dataset!=iris' or 'algorithm=knn-*'.",
    ),
]
SpecOption = Annotated[
    str | None, typer.Option("--spec", metavar="SPEC", help="Keep only the cells that this spec or preset asks for.")
]
TestOption = Annotated[str, typer.Option(metavar="T", help="corrected, student, welch, paired, wilcoxon or bayes.")]
CorrectionOption = Annotated[str, typer.Option(metavar="C", help="holm, over the whole table, or none.")]
AlphaOption = Annotated[float, typer.Option(metavar="A", help="The level of the tests, and 1 − that of the intervals.")]
RopeOption = Annotated[
    float | None,
    typer.Option(
        metavar="R", help="For bayes: gaps within ±R are none. For errors such as mse, R is a share. Default: 0.01."
    ),
]
BetterOption = Annotated[str | None, typer.Option(metavar="higher|lower", help="For a metric that does not say.")]


def check_plot(plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"--plot {plot}: the name should end in one of {listing(_PLOT_SUFFIXES)}.")


def save_plot(figure: "NotebookFigure", plot: Path) -> None:
    from sweep.reporting.figures.drawing import picture

    try:
        plot.write_bytes(picture(figure, plot.suffix.lower()[1:]))
    except OSError as error:
        raise InputError(f"--plot {plot}: cannot write it: {error.strerror}.") from None
    print(f"Caption for {plot}: {figure.caption}", file=sys.stderr)
