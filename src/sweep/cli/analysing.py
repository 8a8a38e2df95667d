"""The commands that make tables and reports of a cube's scores."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sweep
from sweep.cli.options import (
    AlphaOption,
    BetterOption,
    CorrectionOption,
    Format,
    RopeOption,
    SpecOption,
    StoreArgument,
    TestOption,
    WhereOption,
    check_plot,
    save_plot,
)
from sweep.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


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
EffectsOption = Annotated[
    bool, typer.Option("--long", help="A row for each comparison, with interval and effect size.")
]
AcrossOption = Annotated[
    bool,
    typer.Option("--across-ratios", help="Set each algorithm at each ratio, as ALGORITHM@RATIO, against the rest."),
]
PosthocOption = Annotated[
    str | None, typer.Option(metavar="T", help="nemenyi (the default), or wilcoxon with Holm's correction.")
]
PairsOption = Annotated[bool, typer.Option("--pairs", help="Print the test of each pair of algorithms instead.")]
ControlOption = Annotated[
    str | None,
    typer.Option(
        "--reference", metavar="ALGORITHM", help="Test each other algorithm against this one, across datasets."
    ),
]
PooledOption = Annotated[
    bool,
    typer.Option("--pooled", help="Score the joined predictions of each repeat's folds. Not for tests on one dataset."),
]
Shape = Annotated[Format | None, typer.Option("--format", help="Default: table, or as the suffix of --out says.")]
OutOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the table, with its command and runs.")]


def _format(format: Format | None, out: Path | None) -> Format:
    suffix = out.suffix.lower() if out else ""
    if not format and suffix not in _SUFFIXES:
        known = ", ".join(filter(None, _SUFFIXES))
        raise InputError(f"--out {out}: no format has the suffix {suffix}. Use one of {known}, or add --format.")
    return format or _SUFFIXES[suffix]


def _print(table: "pd.DataFrame", format: Format, out: Path | None, effects: bool = False) -> None:
    from sweep.cli.tables import show_result
    from sweep.reporting.tables.notebook import result_behind

    result = result_behind(table)
    assert result is not None
    show_result(result, format, out, effects)


def _plot(table: "pd.DataFrame", store: str, plot: Path | None) -> None:
    if plot:
        from sweep.reporting.page.single_figures import of_table

        save_plot(of_table(table, store), plot)


def query(
    store: StoreArgument,
    metric: MetricOption = None,
    where: WhereOption = None,
    spec: SpecOption = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="DIM", help="Keep only these, and average over the rest.")
    ] = None,
    pivot: Annotated[str | None, typer.Option(metavar="DIM", help="Spread this over the columns.")] = None,
    splits: Annotated[bool, typer.Option("--splits", help="Keep each split as a row of its own.")] = False,
    long: Annotated[bool, typer.Option("--long", help="Every cell with its value and status; no means.")] = False,
    pooled: PooledOption = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Print mean, sd and n over splits."""
    format = _format(format, out)
    if long and (by or pivot):
        raise InputError("--long gives every cell as it is. To group or pivot single splits, use --splits.")
    if long:
        _print(sweep.cells(store, metric, where, pooled=pooled, spec=spec), format, out)
    else:
        _print(sweep.query(store, metric, where, by, splits=splits, pivot=pivot, pooled=pooled, spec=spec), format, out)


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
    spec: SpecOption = None,
    test: TestOption = "corrected",
    correction: CorrectionOption = "holm",
    alpha: AlphaOption = 0.05,
    rope: RopeOption = None,
    better: BetterOption = None,
    long: EffectsOption = False,
    pooled: PooledOption = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Test each algorithm against one, on each dataset."""
    format = _format(format, out)
    if pooled:
        from sweep.cell_table.pooling import NO_TEST

        raise InputError(NO_TEST)
    comparison = sweep.compare(
        store,
        reference,
        metric,
        where,
        reference_at=reference_at,
        across_ratios=across_ratios,
        test=test,
        correction=correction,
        alpha=alpha,
        rope=rope,
        better=better,
        spec=spec,
    )
    _print(comparison, format, out, long)


def rank(
    store: StoreArgument,
    metric: MetricOption = None,
    where: WhereOption = None,
    spec: SpecOption = None,
    across_ratios: AcrossOption = False,
    reference: ControlOption = None,
    test: Annotated[
        str | None, typer.Option(metavar="T", help="With --reference: wilcoxon (the default) or bayes.")
    ] = None,
    correction: CorrectionOption = "holm",
    rope: RopeOption = None,
    posthoc: PosthocOption = None,
    alpha: AlphaOption = 0.05,
    pairs: PairsOption = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the critical-difference diagram, as .png, .svg or .pdf.")
    ] = None,
    better: BetterOption = None,
    pooled: PooledOption = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Rank all algorithms across datasets, or test each against one."""
    format = _format(format, out)
    if plot and reference is not None:
        raise InputError("--plot draws the ranks of all algorithms. Leave it out, or leave out --reference.")
    check_plot(plot)
    ranking = sweep.rank(
        store,
        metric,
        where,
        reference=reference,
        posthoc=posthoc,
        alpha=alpha,
        pairs=pairs,
        across_ratios=across_ratios,
        test=test,
        correction=correction,
        rope=rope,
        better=better,
        pooled=pooled,
        spec=spec,
    )
    _plot(ranking, store, plot)
    _print(ranking, format, out)


def effects(
    store: StoreArgument,
    factor: Annotated[
        list[str] | None, typer.Option(metavar="F", help="An axis or a coordinate. Default: all that vary.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="F=LEVEL", help="Default: none or clean labels, the largest ratio, or the first level."),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="G", help="At each level of this factor, with a test of dependence.")
    ] = None,
    shares: Annotated[bool, typer.Option("--shares", help="Each factor's share of the variance instead.")] = False,
    metric: MetricOption = None,
    where: WhereOption = None,
    spec: SpecOption = None,
    correction: Annotated[str, typer.Option(metavar="C", help="holm, within each factor, or none.")] = "holm",
    alpha: AlphaOption = 0.05,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw them, as .png, .svg or .pdf.")] = None,
    better: BetterOption = None,
    pooled: PooledOption = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Estimate what each factor does across datasets, with intervals."""
    format = _format(format, out)
    if plot and shares:
        raise InputError("--plot draws effects. Leave it out, or leave out --shares.")
    check_plot(plot)
    found = sweep.effects(
        store,
        metric,
        where,
        factor=factor,
        reference=reference,
        by=by,
        shares=shares,
        correction=correction,
        alpha=alpha,
        better=better,
        pooled=pooled,
        spec=spec,
    )
    _plot(found, store, plot)
    _print(found, format, out)


def table(
    store: StoreArgument,
    metric: MetricOption = None,
    where: WhereOption = None,
    spec: SpecOption = None,
    across_ratios: AcrossOption = False,
    better: BetterOption = None,
    pooled: PooledOption = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Print datasets by algorithms, with the best marked, mean ranks and wins."""
    format = _format(format, out)
    _print(
        sweep.table(store, metric, where, across_ratios=across_ratios, better=better, pooled=pooled, spec=spec),
        format,
        out,
    )


def tradeoff(
    store: StoreArgument,
    metric: MetricOption = None,
    where: WhereOption = None,
    spec: SpecOption = None,
    per_dataset: Annotated[
        bool, typer.Option("--per-dataset", help="Each dataset's front, not the overall one.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")] = None,
    better: BetterOption = None,
    pooled: PooledOption = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Set the score against the share of rows kept, and find the Pareto front."""
    format = _format(format, out)
    check_plot(plot)
    front = sweep.tradeoff(store, metric, where, per_dataset=per_dataset, better=better, pooled=pooled, spec=spec)
    _plot(front, store, plot)
    _print(front, format, out)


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
    spec: SpecOption = None,
    across_datasets: Annotated[
        bool, typer.Option("--across-datasets", help="Rank the algorithms by how little they lose, with a test.")
    ] = False,
    reference: ControlOption = None,
    posthoc: PosthocOption = None,
    pairs: PairsOption = False,
    across_ratios: AcrossOption = False,
    test: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            help="corrected (the default), student, welch, paired, wilcoxon or bayes; with --reference, the last two.",
        ),
    ] = None,
    correction: CorrectionOption = "holm",
    alpha: AlphaOption = 0.05,
    rope: RopeOption = None,
    better: BetterOption = None,
    long: EffectsOption = False,
    pooled: PooledOption = False,
    format: Shape = None,
    out: OutOption = None,
) -> None:
    """Test what noise costs each algorithm, or who loses least."""
    format = _format(format, out)
    if long and (across_datasets or reference is not None):
        raise InputError("--long is for the tests on each dataset. Leave it out.")
    losses = sweep.robustness(
        store,
        metric,
        where,
        against=against,
        across_datasets=across_datasets,
        reference=reference,
        posthoc=posthoc,
        pairs=pairs,
        across_ratios=across_ratios,
        test=test,
        correction=correction,
        alpha=alpha,
        rope=rope,
        better=better,
        pooled=pooled,
        spec=spec,
    )
    _print(losses, format, out, long)


def report(
    store: StoreArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder. An earlier report in it is replaced.")],
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="M", help="Default: accuracy and mse; on a page of few views, every stored metric."),
    ] = None,
    where: WhereOption = None,
    spec: SpecOption = None,
    ratio: Annotated[
        float | None,
        typer.Option(metavar="R", help="The ratio of the opening view and the files. Default: the smallest."),
    ] = None,
    noise: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The noise of the opening view and the files. Default: none.")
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
