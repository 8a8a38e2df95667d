"""What a report's findings say of spaces: for each change, its verdicts and what it did to the hubness."""

from collections.abc import Iterator

import pandas as pd

from sweep.analysis.duplicates import counted_once
from sweep.analysis.notes import names
from sweep.analysis.results import SpaceComparison
from sweep.analysis.space_comparison import gains
from sweep.analysis.spaces import at_which_k
from sweep.errors import counted, listing
from sweep.metrics import metric_title

_MOST_CHANGES = 8
_LEAST_DATASETS_CORRELATED = 5


def space_changes(result: SpaceComparison) -> Iterator[str]:
    """The result is of one metric."""
    metric = metric_title(result.frame["metric"].iloc[0])
    changes = list(gains(result).groupby("change", sort=False))
    for change, rows in changes[:_MOST_CHANGES]:
        # Datasets of the same data weigh as one.
        by_dataset = rows.dropna(subset=["fall", "gain"]).groupby(rows["dataset"].map(result.originals))
        means = by_dataset[["reference_skewness", "skewness", "fall", "gain"]].mean()
        verdicts = _verdicts(counted_once(rows, result.originals), metric, result.testing.bayes)
        yield f"With {change}, {verdicts}.{_hubness(means, rows)}"
    if rest := [str(change) for change, _ in changes[_MOST_CHANGES:]]:
        yield f"Spaces has {counted(len(rest), 'more change')} for {metric}: {listing(rest, 4)}."


def _verdicts(rows: pd.DataFrame, metric: str, bayes: bool) -> str:
    better, worse = (int((rows["verdict"] == verdict).sum()) or "none" for verdict in ("better", "worse"))
    n_untested = int(rows["verdict"].isin(["untested", "degenerate"]).sum())
    untested = f" ({n_untested:,} cannot be tested)" if n_untested else ""
    return (
        f"{metric} is {'probably' if bayes else 'significantly'} better in {better} and worse in {worse} of "
        f"{counted(len(rows), 'comparison')} with the same algorithm without that change{untested}"
    )


def _hubness(means: pd.DataFrame, rows: pd.DataFrame) -> str:
    """`means` has a row for each dataset."""
    if means.empty:
        return ""
    before, after = means["reference_skewness"].median(), means["skewness"].median()
    known = rows.dropna(subset=["fall", "gain"])
    subject = f" The skewness{at_which_k(known) if known['hubness_k'].nunique() > 1 else ''}"
    if unknown := [name for name in rows["dataset"].unique() if name not in set(known["dataset"])]:
        subject += f", which is unknown for {names(unknown, 4)},"
    if len(means) == 1:
        return f"{subject} goes from {before:z.2f} to {after:z.2f}."
    text = (
        f"{subject} falls on {(means['fall'] > 0).sum()} of {len(means)} datasets, "
        f"and its median goes from {before:z.2f} to {after:z.2f}."
    )
    if len(means) >= _LEAST_DATASETS_CORRELATED and means[["fall", "gain"]].nunique().min() > 1:
        correlation = means["fall"].rank().corr(means["gain"].rank())
        text += f" Across them, the rank correlation of that fall with the gain is {correlation:z.2f} (not tested for significance)."
    return text
