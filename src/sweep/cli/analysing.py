"""The commands that make tables of a cube's scores."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweep.cli.formats import Format, StoreArgument
from sweep.cli.plots import check_plot, save_plot
from sweep.errors import InputError

if TYPE_CHECKING:
    from sweep.analysis.results import TableResult
    from sweep.api.analysing import Analyses

_SUFFIXES = {
    ".csv": Format.csv,
    ".json": Format.json,
    ".md": Format.markdown,
    ".tex": Format.latex,
    ".txt": Format.table,
    "": Format.table,
}

MetricOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="M",
        help="From `sweep list metrics`, or module:function. Default: accuracy for classes, mse for numbers.",
    ),
]
WhereOption = Annotated[
    list[str] | None, typer.Option(metavar="K=V", help="Such as ratio=0.2, k=1,3 or noise_rate=0.1..0.3.")
]
TestOption = Annotated[str, typer.Option(metavar="T", help="corrected, student, welch, paired, wilcoxon or bayes.")]
CorrectionOption = Annotated[str, typer.Option(metavar="C", help="holm, over the whole table, or none.")]
AlphaOption = Annotated[float, typer.Option(metavar="A", help="The level of the tests, and 1 − that of the intervals.")]
RopeOption = Annotated[
    float | None,
    typer.Option(
        metavar="R", help="For bayes: gaps within ±R are none; for errors, R × the reference's. Default: 0.01."
    ),
]
BetterOption = Annotated[str | None, typer.Option(metavar="higher|lower", help="For a metric that does not say.")]
EffectsOption = Annotated[
    bool, typer.Option("--long", help="A row for each comparison, with interval and effect size.")
]
AcrossOption = Annotated[
    bool,
    typer.Option("--across-ratios", help="Set each algorithm at each ratio, as ALGORITHM@RATIO, against the rest."),
]
Shape = Annotated[Format | None, typer.Option("--format", help="Default: table, or as the suffix of --out says.")]
OutOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the table, with its command and runs.")]


def _format(format: Format | None, out: Path | None) -> Format:
    suffix = out.suffix.lower() if out else ""
    if not format and suffix not in _SUFFIXES:
        known = ", ".join(filter(None, _SUFFIXES))
        raise InputError(f"--out {out}: no format has the suffix {suffix}. Use one of {known}, or add --format.")
    return format or _SUFFIXES[suffix]


def _analyses(store: str, metric: MetricOption, where: WhereOption, better: BetterOption = None) -> "Analyses":
    from sweep.api.analysing import Analyses  # not for `--help`

    return Analyses(store, metric, where, better)


def _show(result: "TableResult", format: Format, out: Path | None, effects: bool = False) -> None:
    from sweep.cli.tables import show_result

    result.command += f" --long --format {format}" if effects else f" --format {format}"
    show_result(result, format, out, effects)


def query(
    store: StoreArgument,
    metric: MetricOption = None,
    where: WhereOption = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="DIM", help="Keep only these, and average over the rest.")
    ] = None,
    pivot: Annotated[str | None, typer.Option(metavar="DIM", help="Spread this over the columns.")] = None,
    splits: Annotated[bool, typer.Option("--splits", help="Keep each split as a row of its own.")] = False,
    long: Annotated[bool, typer.Option("--long", help="Every cell with its value and status; no means.")] = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Print mean, sd and n over splits."""
    format = _format(format, out)
    if long and (by or pivot):
        raise InputError("--long gives every cell as it is. To group or pivot single splits, use --splits.")
    analyses = _analyses(store, metric, where)
    _show(analyses.cells() if long else analyses.query(by, splits, pivot), format, out)


def compare(
    store: StoreArgument,
    reference: Annotated[str | None, typer.Option(metavar="ALGORITHM", help="The one to compare with.")] = None,
    reference_at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="K=V",
            help="Take the reference from, say, ratio=1. Alone: each algorithm against itself, also at space=baseline.",
        ),
    ] = None,
    across_ratios: AcrossOption = False,
    metric: MetricOption = None,
    where: WhereOption = None,
    test: TestOption = "corrected",
    correction: CorrectionOption = "holm",
    alpha: AlphaOption = 0.05,
    rope: RopeOption = None,
    better: BetterOption = None,
    long: EffectsOption = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Test each algorithm against one, on each dataset."""
    from sweep.analysis.contrasts import Testing

    format = _format(format, out)
    testing = Testing(test, correction, alpha, rope)
    comparison = _analyses(store, metric, where, better).compare(reference, reference_at, testing, across_ratios)
    _show(comparison, format, out, long)


def rank(
    store: StoreArgument,
    metric: MetricOption = None,
    where: WhereOption = None,
    across_ratios: AcrossOption = False,
    posthoc: Annotated[str, typer.Option(metavar="T", help="nemenyi, or wilcoxon with Holm's correction.")] = "nemenyi",
    alpha: AlphaOption = 0.05,
    pairs: Annotated[bool, typer.Option("--pairs", help="Print the test of each pair instead.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the critical-difference diagram, as .png, .svg or .pdf.")
    ] = None,
    better: BetterOption = None,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Rank all algorithms across datasets."""
    format = _format(format, out)
    check_plot(plot)
    ranking = _analyses(store, metric, where, better).rank(posthoc, alpha, pairs, across_ratios)
    if plot:
        from sweep.api.presenting import diagram_of

        save_plot(diagram_of(ranking, store), plot)
    _show(ranking, format, out)


def tradeoff(
    store: StoreArgument,
    metric: MetricOption = None,
    where: WhereOption = None,
    per_dataset: Annotated[
        bool, typer.Option("--per-dataset", help="Each dataset's front, not the overall one.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")] = None,
    better: BetterOption = None,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Set the score against the share of rows kept, and find the Pareto front."""
    format = _format(format, out)
    check_plot(plot)
    result = _analyses(store, metric, where, better).tradeoff(per_dataset)
    if plot:
        from sweep.api.presenting import figure_of_tradeoff

        save_plot(figure_of_tradeoff(result, store), plot)
    _show(result, format, out)


def robustness(
    store: StoreArgument,
    against: Annotated[
        str,
        typer.Option(
            metavar="clean|uniform|control",
            help="control: each model against the control that it declares; uniform: only if that is uniform noise.",
        ),
    ] = "clean",
    metric: MetricOption = None,
    where: WhereOption = None,
    test: TestOption = "corrected",
    correction: CorrectionOption = "holm",
    alpha: AlphaOption = 0.05,
    rope: RopeOption = None,
    better: BetterOption = None,
    long: EffectsOption = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Test what noise costs each algorithm."""
    from sweep.analysis.contrasts import Testing

    format = _format(format, out)
    testing = Testing(test, correction, alpha, rope)
    _show(_analyses(store, metric, where, better).robustness(against, testing), format, out, long)
