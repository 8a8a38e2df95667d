"""What the robustness tables show beside their verdicts, which a large family of tests leaves mostly at ties."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sweep.errors import counted
from sweep.reporting.curves import spoken
from sweep.stats.rounding import TOLERANCE


def direction(tables: list[pd.DataFrame]) -> str:
    """Each table is of one metric."""
    losses = np.concatenate([own["loss"].dropna() for own in tables])
    base = "clean {}" if tables[0].attrs["against"] == "clean" else "{} under uniform noise"
    sizes = [
        f"{shares.median():z.1%} of the {base.format(spoken(own['metric'].iloc[0]))} "
        f"(range {shares.min():z.1%} to {shares.max():z.1%})"
        for own in tables
        if len(shares := own["relative_loss"].dropna())
    ]
    size = f"; the median loss is {' and '.join(sizes)}" * bool(sizes)
    return f"Significant or not, the estimate is a loss in {(losses > 0).sum():,} of {len(losses):,}{size}."


def extremes(tables: list[pd.DataFrame]) -> Iterator[str]:
    """The most and the least robust algorithm, over the datasets and noise settings that all of them have."""
    parts = []
    for table in tables:
        shares = table.pivot_table("relative_loss", ["dataset", "noise"], "algorithm", sort=False).dropna()
        medians = shares.median()
        if medians.max() - medians.min() > TOLERANCE:
            least, most = (_at(medians, end) for end in (medians.min(), medians.max()))
            parts.append(f"in {spoken(table['metric'].iloc[0])}, the smallest for {least} and the largest for {most}")
    if parts:
        yield (
            f"The median relative loss to noise is, {'; '.join(parts)}. "
            "This order of robustness is untested, and an algorithm that starts worse has less to lose."
        )


def _at(medians: "pd.Series[float]", end: float) -> str:
    first, *level = medians.index[(medians - end).abs() <= TOLERANCE]
    others = f", level with {counted(len(level), 'other')}" * bool(level)
    return f"{first} ({end:z.1%}{others})"
