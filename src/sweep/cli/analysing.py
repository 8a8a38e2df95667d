"""The commands that make tables and reports of a cube's scores."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sweep
from sweep.cli.options import Format, Option, flag, repeated, takes
from sweep.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SUFFIXES = {".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex", ".txt": "table", "": "table"}
_SCORES = "STORE metric where spec pooled"
_TESTS = "test correction alpha rope better"
_SHAPE = Option("Default: table, or as the suffix of --out says.", kind=Format)


def _print(
    make: Callable[..., "pd.DataFrame"],
    format: str | None = None,
    out: Path | None = None,
    plot: Path | None = None,
    long: bool = False,
    **options: Any,
) -> None:
    """The table of a public function, and its figure."""
    from sweep.cli.tables import check_plot, save_plot, show_result
    from sweep.reporting.tables.notebook import result_behind

    suffix = out.suffix.lower() if out else ""
    if not format and suffix not in _SUFFIXES:
        known = ", ".join(filter(None, _SUFFIXES))
        raise InputError(f"--out {out}: no format has the suffix {suffix}. Use one of {known}, or add --format.")
    check_plot(plot)
    table = make(**options)
    if plot:
        from sweep.reporting.page.single_figures import of_table

        save_plot(of_table(table, options["store"]), plot)
    result = result_behind(table)
    assert result is not None
    show_result(result, format or _SUFFIXES[suffix], out, long)


@takes(
    f"{_SCORES} by pivot splits long out",
    by=repeated("Keep only these, and average over the rest.", "DIM"),
    pivot=Option("Spread this over the columns.", "DIM"),
    splits=flag("Keep each split as a row of its own."),
    long=flag("Every cell with its value and status; no means."),
    format=_SHAPE,
)
def query(long: bool, splits: bool, **options: Any) -> None:
    """Print mean, sd and n over splits."""
    if not long:
        _print(sweep.query, splits=splits, **options)
    elif "by" in options or "pivot" in options:
        raise InputError("--long gives every cell as it is. To group or pivot single splits, use --splits.")
    else:
        _print(sweep.cells, **options)


@takes(f"{_SCORES} across_ratios better out", format=_SHAPE)
def table(**options: Any) -> None:
    """Print datasets by algorithms, with the best marked, mean ranks and wins."""
    _print(sweep.table, **options)


@takes(f"{_SCORES} reference reference_at across_ratios {_TESTS} long out", format=_SHAPE)
def compare(pooled: bool, **options: Any) -> None:
    """Test each algorithm against one, on each dataset."""
    if pooled:
        from sweep.cell_table.pooling import NO_TEST

        raise InputError(NO_TEST)
    _print(sweep.compare, **options)


@takes(
    f"{_SCORES} across_ratios reference {_TESTS} posthoc pairs plot out",
    test=Option("With --reference: wilcoxon (the default) or bayes.", "T"),
    plot=Option("Draw the critical-difference diagram, as .png, .svg or .pdf.", "FILE", Path),
    format=_SHAPE,
)
def rank(**options: Any) -> None:
    """Rank all algorithms across datasets, or test each against one."""
    if "plot" in options and "reference" in options:
        raise InputError("--plot draws the ranks of all algorithms. Leave it out, or leave out --reference.")
    _print(sweep.rank, **options)


@takes(
    f"{_SCORES} against across_datasets reference posthoc pairs across_ratios {_TESTS} long out",
    against=Option(
        "Default: clean. control: each model against the control that it declares; uniform: if that is uniform noise.",
        "clean|uniform|control",
    ),
    across_datasets=flag("Rank the algorithms by how little they lose, with a test."),
    reference=Option("Test each other algorithm against this one, across datasets.", "ALGORITHM"),
    test=Option(
        "corrected (the default), student, welch, paired, wilcoxon or bayes; with --reference, the last two.", "T"
    ),
    format=_SHAPE,
)
def robustness(**options: Any) -> None:
    """Test what noise costs each algorithm, or who loses least."""
    if options["long"] and (options["across_datasets"] or "reference" in options):
        raise InputError("--long is for the tests on each dataset. Leave it out.")
    _print(sweep.robustness, **options)


@takes(
    f"{_SCORES} per_dataset better plot out",
    per_dataset=flag("Each dataset's front, not the overall one."),
    format=_SHAPE,
)
def tradeoff(**options: Any) -> None:
    """Set the score against the share of rows kept, and find the Pareto front."""
    _print(sweep.tradeoff, **options)


@takes(
    f"{_SCORES} factor reference by shares correction alpha better plot out",
    factor=repeated("An axis or a coordinate. Default: all that vary.", "F"),
    reference=repeated("Default: none or clean labels, the largest ratio, or the first level.", "F=LEVEL"),
    by=repeated("At each level of this factor, with a test of dependence.", "G"),
    shares=flag("Each factor's share of the variance instead."),
    correction=Option("holm (the default), within each factor, or none.", "C"),
    format=_SHAPE,
)
def effects(**options: Any) -> None:
    """Estimate what each factor does across datasets, with intervals."""
    if "plot" in options and options["shares"]:
        raise InputError("--plot draws effects. Leave it out, or leave out --shares.")
    _print(sweep.effects, **options)


@takes(
    f"STORE out metric where spec ratio noise reference reference_at {_TESTS} posthoc",
    out=Option("The folder. An earlier report in it is replaced.", "DIR", Path, ...),
    metric=repeated("Default: accuracy and mse; on a page of few views, every stored metric.", "M"),
    ratio=Option("The ratio of the opening view and the files. Default: the smallest.", "R", float),
    noise=Option("The noise of the opening view and the files. Default: none.", "LABEL"),
    reference=Option("The one to compare with. Default: the cube's first.", "ALGORITHM"),
    reference_at=repeated("Take the reference from, say, ratio=1.", "K=V"),
)
def report(**options: Any) -> None:
    """Write one HTML page, with figures and LaTeX tables beside it."""
    print(sweep.report(**options))
