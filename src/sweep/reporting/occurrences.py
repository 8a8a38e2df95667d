"""The distribution of N_k, for all rows and for those with a high error (after Fig. 2 of Buza et al.)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sweep.errors import counted

_OTHERS, _HUBS, _BAD_HUBS = "#a6a6a6", "#0072b2", "#d55e00"
_MOST_BARS = 60


def occurrence_figure(rows: pd.DataFrame, dataset: str, k: int) -> Figure:
    """`rows` has the columns ``occurrences``, ``high_error``, ``hub`` and ``bad_hub``."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    figure.suptitle(f"{dataset}: how often a row is among the {k} nearest of the others", parse_math=False)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    kinds = {
        "not a hub": (~rows["hub"], _OTHERS),
        f"hub ($N_{{{k}}}$ > {2 * k})": (rows["hub"] & ~rows["bad_hub"], _HUBS),
        "bad hub (and a high error)": (rows["bad_hub"], _BAD_HUBS),
    }
    top = max(int(rows["occurrences"].max()), 2 * k + 1)
    width = -(-top // _MOST_BARS)
    # One edge lies on the hubs' threshold, so that no bar straddles it.
    edges = np.arange(-(-(2 * k + 1) % width), top + width + 1, width) - 0.5
    high = rows["high_error"]
    titles = f"All {counted(len(rows), 'row')}", f"The {counted(int(high.sum()), 'row')} with an error above the mean"
    for axes, shown, title in zip(panels, (True, high), titles, strict=True):
        stack = [rows["occurrences"][own & shown].to_numpy() for own, _ in kinds.values()]
        axes.hist(stack, edges.tolist(), stacked=True, rwidth=0.9, color=[colour for _, colour in kinds.values()])
        axes.axvline(2 * k + 0.5, color="black", linewidth=0.8, linestyle=":")
        axes.set_title(title, fontsize="medium")
        axes.set_xlabel(f"$N_{{{k}}}$")
        axes.spines[["top", "right"]].set_visible(False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    panels[0].set_ylabel("rows")
    handles = [Patch(color=colour, label=label) for label, (_, colour) in kinds.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    return figure
