"""Each dataset's hubness diagnostics, side by side."""

import pandas as pd
import xarray as xr

from sweep.analysis.findings import diagnostics
from sweep.analysis.scores import split_count
from sweep.errors import listing
from sweep.methods.hubness import DIAGNOSTICS
from sweep.reporting.sheet import Cell, Sheet, text_of
from sweep.reporting.sketches import Sketch, Stroke, Words, room_for
from sweep.schema import Status

_SHOWN = {
    "hubness_skewness": ("skewness", "{:z.2f}"),
    "hub_share": ("hubs", "{:.1%}"),
    "antihub_share": ("anti-hubs", "{:.1%}"),
    "bad_hub_share": ("bad hubs", "{:.1%}"),
}
_ALL = _SHOWN | {"robin_hood": ("Robin Hood index", "{:.3f}"), "duplicate_share": ("duplicates", "{:.1%}")}
_BAR, _COLUMN, _ROW = 66, 108, 13


def mean_diagnostics(cube: xr.Dataset) -> pd.DataFrame:
    """For each noise setting and dataset, the means over its `n` splits."""
    groups = diagnostics(cube).groupby(["noise", "dataset"], sort=False)
    table = groups[list(DIAGNOSTICS)].mean().assign(n=groups.size())
    table.insert(0, "hubness_k", groups["hubness_k"].first().astype(int))
    return table.reset_index()


def without_diagnostics(cube: xr.Dataset, means: pd.DataFrame) -> list[str]:
    """The datasets that have cells at the noise setting of these rows of `mean_diagnostics`, but no row."""
    status = cube["status"].sel(noise=means["noise"].iloc[0])
    has_cells = (status < Status.SKIPPED).any(["split", "ratio", "algorithm"]).to_numpy()
    return [name for name in cube["dataset"].to_numpy()[has_cells] if name not in set(means["dataset"])]


def hub_sketch(means: pd.DataFrame, setting: str) -> Sketch:
    """From the rows of `mean_diagnostics` for one noise setting. The three shares have one scale."""
    k, splits = listing(means["hubness_k"].unique()), split_count(means["n"].to_numpy())
    title = f"Training rows at k = {k}, {setting}; means over {splits}"
    left = room_for(means["dataset"]) + 14
    width, rows = max(left + _COLUMN * len(_SHOWN), room_for([title])), [42 + _ROW * i for i in range(len(means))]
    words = [Words(width / 2, 9, title)]
    words += [Words(left - 8, y, name, "end") for y, name in zip(rows, means["dataset"], strict=True)]
    strokes = []
    for i, (name, (heading, form)) in enumerate(_SHOWN.items()):
        scale = means[list(_SHOWN)[1:] if i else [name]].to_numpy()
        low, high = min(scale.min(), 0), max(scale.max(), 0)
        unit = _BAR / (high - low or 1)
        zero = left + i * _COLUMN - low * unit
        words.append(Words(left + i * _COLUMN, 27, heading, "start"))
        for y, value in zip(rows, means[name], strict=True):
            strokes.append(Stroke([zero, zero + value * unit], [y, y], 8, "#7a8794", name))
            words.append(Words(zero + max(value, 0) * unit + 3, y, form.format(value).replace("-", "−"), "start"))
        strokes.append(Stroke([zero, zero], [rows[0] - 7, rows[-1] + 7]))
    return Sketch(width, rows[-1] + 12, strokes, words, [])


def hub_sheet(means: pd.DataFrame) -> Sheet:
    columns = {"hubness_k": ("k", "{}"), **_ALL, "n": ("splits", "{}")}
    rows = [
        [Cell(text_of(own["dataset"])), *(Cell(form.format(own[name])) for name, (_, form) in columns.items())]
        for own in means.to_dict("records")
    ]
    notes = [
        "Means over splits. The skewness is that of the number of training rows that have a row among their k nearest.",
        "For a hub that number is above 2k, and for an anti-hub it is 0. A bad hub has an error above the mean.",
        "Only the bad hubs depend on the noise.",
    ]
    header = ["dataset", *(heading for heading, _ in columns.values())]
    return Sheet(
        header, rows, [False] + [True] * len(columns), f"Noise {text_of(means['noise'].iloc[0])}.", notes=notes
    )
