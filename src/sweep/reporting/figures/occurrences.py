"""The distribution of N_k, for all rows and for those with a high error."""

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sweep.analysis.dataset_hubness import DatasetHubness
from sweep.errors import InputError, counted
from sweep.reporting.figures.arrangement import WIDTH
from sweep.reporting.figures.drawing import NotebookFigure
from sweep.reporting.figures.styles import FONT

_OTHERS, _HUBS, _BAD_HUBS = "#a6a6a6", "#0072b2", "#d55e00"
_MOST_BARS = 60
# Beside a taller bar, a single hub would not show on a linear scale.
_TALLEST_LINEAR = 200


def occurrence_figure(found: DatasetHubness) -> NotebookFigure:
    dataset, k, summary, rows = found
    if len(summary) > 1:
        raise InputError(f"The figure shows one space, not {len(summary):,}. Give one scale, distance and reduction.")
    counts, high, hub = (rows[name].to_numpy() for name in ("occurrences", "high_error", "hub"))
    kinds = {
        "bad hub: a hub with an error above the mean": (hub & high, _BAD_HUBS),
        f"other hub: $N_{{{k}}}$ > {2 * k}": (hub & ~high, _HUBS),
        "not a hub": (~hub, _OTHERS),
    }
    top = max(int(counts.max()), 2 * k + 1)
    width = -(-top // _MOST_BARS)
    edges = (np.arange(0, top + width + 1, width) - 0.5).tolist()
    figure = NotebookFigure(figsize=(WIDTH, 3), layout="constrained")
    figure.caption = f"How often a row of {dataset} is among the {k} nearest of the others."
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    titles = f"All {counted(len(rows), 'row')}", f"The {counted(int(high.sum()), 'row')} with an error above the mean"
    for axes, shown, title in zip(panels, (np.ones_like(high), high), titles, strict=True):
        stack = [counts[of_kind & shown] for of_kind, _ in kinds.values()]
        axes.hist(stack, edges, stacked=True, rwidth=0.9, color=[colour for _, colour in kinds.values()])
        axes.axvline(2 * k + 0.5, color="black", linewidth=0.8, linestyle=":")
        axes.set_title(title, fontsize=FONT)
        axes.set_xlabel(f"$N_{{{k}}}$", fontsize=FONT)
        axes.tick_params(labelsize=FONT - 1)
        axes.yaxis.label.set_fontsize(FONT)
        axes.spines[["top", "right"]].set_visible(False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    panels[0].set_ylabel("rows")
    if (tallest := np.histogram(counts, edges)[0].max()) > _TALLEST_LINEAR:
        panels[0].set(yscale="log", ylim=(0.5, 1.5 * tallest), ylabel="rows (log scale)")
    handles = [Patch(color=colour, label=label) for label, (_, colour) in kinds.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False, fontsize=FONT)
    return figure
