"""Experiment sweeps on Dask, with every result in one xarray cube in Zarr."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sweep.errors import InputError, RunError, SweepError, SweepWarning

if TYPE_CHECKING:
    from sweep.api.analysing import (
        cells,
        compare,
        effects,
        query,
        rank,
        robustness,
        table,
        to_latex,
        to_markdown,
        tradeoff,
    )
    from sweep.api.checking import unpack, verify
    from sweep.api.copying import copy, export
    from sweep.api.datasets import hubness, hubness_figure, init
    from sweep.api.inventory import list as list
    from sweep.api.presenting import (
        diagnostics_figure,
        effects_figure,
        learning_figure,
        noise_figure,
        rank_figure,
        ratio_figure,
        report,
        robustness_figure,
        space_figure,
        time_figure,
        tradeoff_figure,
    )
    from sweep.api.reading import (
        corrupted,
        diagnostics,
        failures,
        log,
        predictions,
        prototypes,
        status,
        suspicions,
        tuned,
    )
    from sweep.api.reading import open as open
    from sweep.api.running import CellResult, cell, plan, resume, run
    from sweep.api.steering import stop, submit
    from sweep.methods.selectors.base import Selection

__version__ = "0.1.0"
# `open` and `list` are public too, but `import *` must not hide the built-ins of those names.
__all__ = [
    "CellResult",
    "InputError",
    "RunError",
    "Selection",
    "SweepError",
    "SweepWarning",
    "cell",
    "cells",
    "compare",
    "copy",
    "corrupted",
    "diagnostics",
    "diagnostics_figure",
    "effects",
    "effects_figure",
    "export",
    "failures",
    "hubness",
    "hubness_figure",
    "init",
    "learning_figure",
    "log",
    "noise_figure",
    "plan",
    "predictions",
    "prototypes",
    "query",
    "rank",
    "rank_figure",
    "ratio_figure",
    "report",
    "resume",
    "robustness",
    "robustness_figure",
    "run",
    "space_figure",
    "status",
    "stop",
    "submit",
    "suspicions",
    "table",
    "time_figure",
    "to_latex",
    "to_markdown",
    "tradeoff",
    "tradeoff_figure",
    "tuned",
    "unpack",
    "verify",
]
_NAMES_IN = {
    "api.analysing": "cells compare effects query rank robustness table to_latex to_markdown tradeoff",
    "api.checking": "unpack verify",
    "api.copying": "copy export",
    "api.datasets": "hubness hubness_figure init",
    "api.inventory": "list",
    "api.reading": "corrupted diagnostics failures log open predictions prototypes status suspicions tuned",
    "api.running": "CellResult cell plan resume run",
    "api.steering": "stop submit",
    "methods.selectors.base": "Selection",
}
_HOMES = {name: "api.presenting" for name in __all__ if name == "report" or name.endswith("_figure")}
_HOMES |= {name: module for module, names in _NAMES_IN.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    # Workers and `sweep --help` import this package, and must not pay for xarray and Zarr.
    if name in _HOMES:
        return getattr(import_module(f"sweep.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'sweep' has no attribute {name!r}")


def __dir__() -> tuple[str, ...]:
    return (*globals(), *_HOMES)
