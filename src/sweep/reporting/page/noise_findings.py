"""What the robustness tables show beside their verdicts, which a large family of tests leaves mostly at ties."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sweep.analysis.duplicates import counted_once
from sweep.analysis.notes import named
from sweep.analysis.results import Robustness
from sweep.errors import counted, listing
from sweep.metrics import metric_title
from sweep.stats.descriptive import TOLERANCE, competing


def direction(results: list[Robustness]) -> str:
    """Each result is of one metric."""
    losses = np.concatenate([counted_once(result.frame, result.originals)["loss"] for result in results])
    n_estimates = int((~np.isnan(losses)).sum())
    text = f"Significant or not, the estimate is a loss in {(losses > 0).sum():,} of {n_estimates:,}"
    if n_estimates < len(losses):
        text += f" ({len(losses) - n_estimates:,} more without an estimate)"
    sizes = [_size(result) for result in results if result.frame["relative_loss"].notna().any()]
    return f"{text}; the median loss is {' and '.join(sizes)}." if sizes else f"{text}."


def _size(result: Robustness) -> str:
    table = result.frame
    metric, shares = metric_title(table["metric"].iloc[0]), table["relative_loss"]
    base = f"clean {metric}" if result.against == "clean" else f"{metric} under uniform noise"
    details = f"range {shares.min():z.1%} to {shares.max():z.1%}"
    if n_undefined := int((table["loss"].notna() & shares.isna()).sum()):
        details += f", without {n_undefined:,} where that is 0"
    median = np.nanmedian(_copies_as_one(_by_place(table, "relative_loss"), result))
    return f"{median:z.1%} of the {base} ({details})"


def extremes(results: list[Robustness]) -> Iterator[str]:
    """The most and the least robust algorithm, and what is left out of that order."""
    parts, omissions = [], []
    for result in results:
        table = result.frame
        metric = metric_title(table["metric"].iloc[0])
        shares, left_out = _comparable_shares(table)
        if shares.empty or shares.shape[1] < 2:
            if table["algorithm"].nunique() > 1:
                omissions.append(f"In {metric}, too few algorithms have all their results for an order of robustness.")
            continue
        medians = _copies_as_one(shares, result).median()
        if medians.max() - medians.min() > TOLERANCE:
            least, most = (_at(medians, end) for end in (medians.min(), medians.max()))
            parts.append(f"in {metric}, the smallest for {least} and the largest for {most}")
        if left_out:
            omissions.append(f"Left out of the order in {metric}, as results are missing: {listing(left_out, 12)}.")
    if parts:
        yield (
            f"The median relative loss to noise is, {'; '.join(parts)}. "
            "These medians were not tested for significance, and an algorithm that starts worse has less to lose."
        )
    yield from omissions


def _by_place(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """A row for each dataset and noise setting, and a column for each algorithm in the table's order."""
    wide = table.pivot(index=["dataset", "noise"], columns="algorithm", values=column)
    return wide.reindex(columns=table["algorithm"].unique())


def _copies_as_one(shares: pd.DataFrame, result: Robustness) -> pd.DataFrame:
    """Datasets of the same data weigh as one, with the mean of their shares."""
    return shares.rename(index=result.originals, level="dataset").groupby(["dataset", "noise"]).mean()


def _comparable_shares(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Relative losses without a gap, and the algorithms and places that had to go.

    An algorithm with gaps goes, so that it takes no dataset from the others. Only if that leaves no two
    algorithms, as in a cube that is still filling, do the places with gaps go instead.
    """
    every_share, n_pairs = _by_place(table, "relative_loss"), _by_place(table, "n_pairs")
    rivals = competing(every_share.to_numpy(), n_pairs.fillna(0).to_numpy())
    shares = every_share.where(~np.isnan(rivals)).dropna(how="all")
    complete = shares.dropna(axis=1)
    if complete.shape[1] < 2:
        complete = shares.dropna(axis=1, how="all").dropna()
    algorithms = [named(name) for name in every_share if name not in complete]
    places = [
        f"{named(dataset)} with {named(noise)}" for dataset, noise in every_share.index.difference(complete.index)
    ]
    return complete, algorithms + places


def _at(medians: "pd.Series[float]", end: float) -> str:
    first, *level = medians.index[(medians - end).abs() <= TOLERANCE]
    others = f", level with {counted(len(level), 'other')}" if level else ""
    return f"{named(first)} ({end:z.1%}{others})"
