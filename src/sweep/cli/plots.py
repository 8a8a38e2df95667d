"""The `--plot` option of several commands."""

from pathlib import Path
from typing import TYPE_CHECKING

from sweep.errors import InputError, listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf")


def check_plot(plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in _SUFFIXES:
        raise InputError(f"--plot {plot}: the name should end in one of {listing(_SUFFIXES)}.")


def save_plot(figure: "Figure", plot: Path) -> None:
    from sweep.reporting.figures.drawing import picture

    try:
        plot.write_bytes(picture(figure, plot.suffix.lower()[1:]))
    except OSError as error:
        raise InputError(f"--plot {plot}: cannot write it: {error.strerror}.") from None
