"""One metric's means and intervals over splits, as charts against the ratio, noise, time and a sample's size."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.cell_values import array_of, stored_values
from sweep.analysis.contrasts import Testing, by_split, settings_of
from sweep.analysis.learning_curves import learning_curves
from sweep.analysis.measures import Measure
from sweep.analysis.noise_effects import noise_series
from sweep.analysis.results import Robustness, compared_noise
from sweep.analysis.scores import split_count
from sweep.analysis.selection_scores import rows_behind
from sweep.analysis.sizes import off_ratio, size_is_open
from sweep.analysis.skipped_cells import skips_by_reason
from sweep.analysis.summary import SETTINGS
from sweep.arrays import Floats, Mask
from sweep.errors import counted, listing
from sweep.metrics import metric_title
from sweep.reporting.figures.charts import SHARE_KEPT, Chart, Panel, Point, panels, points_of
from sweep.reporting.figures.scales import ChartAxis, Scale, measured_axis, settings_axis
from sweep.reporting.figures.styles import Style, with_learning_curves
from sweep.schema import TOTAL_TIME, Status
from sweep.stats.descriptive import moments
from sweep.stats.differences import TESTS, Pairs

_LEARNING_DODGE = 0.005  # of the axis
_MILLISECONDS = "milliseconds"


def noise_families(cube: xr.Dataset) -> dict[str, list[int]]:
    """The positions of the noise settings that differ only in rate, by rising rate. Those without one are in none."""
    series, families = noise_series(cube), dict[str, list[int]]()
    for i in np.argsort(cube["noise_rate"].to_numpy(), kind="stable").tolist():
        if cube["noise_model"].to_numpy()[i] != "none" and not np.isnan(cube["noise_rate"].to_numpy()[i]):
            families.setdefault(f"{series[cube['noise'].to_numpy()[i]]} noise", []).append(i)
    return families


def _against_settings(dataset: str, label: str, y: ChartAxis, parts: list[Panel]) -> Chart:
    """With ratios or rates on x, at each of which the series stand side by side."""
    x = settings_axis(label, (point.x for panel in parts for points in panel.series.values() for point in points))
    settings = sorted({point.x for point in points_of(parts)})
    gap = min(np.diff(settings), default=x.limits[1] - x.limits[0])
    most = max(len(panel.series) for panel in parts)
    return Chart(dataset, x, y, parts, float(min(0.3 * gap / most, 0.016 * (x.limits[1] - x.limits[0]))))


class Curves:
    """Intervals have the level 1 − α, and allow for the overlap of splits if the test does."""

    def __init__(self, cube: xr.Dataset, measure: Measure, testing: Testing) -> None:
        self.measure, self._styles = measure, with_learning_curves(cube)
        self._cube = cube = cube.isel(dataset=np.isin(cube["task"], measure.tasks))
        self._datasets, self._ratios, self._algorithms, self._noises = (cube[axis].values.tolist() for axis in SETTINGS)
        status = array_of(cube, "status")
        wanted = status < Status.SKIPPED
        for skipped in skips_by_reason(cube, np.ones_like(status, bool)).values():
            wanted |= skipped  # tried, and so missed even if no split was left
        # The positions of each point's dataset, ratio, algorithm and noise. All arrays below have a row for each point.
        self._settings = settings_of(wanted)
        self._rows: dict[tuple[int, int, int], dict[str, int]] = {}  # by dataset, ratio and noise, then by algorithm
        for row, (d, r, a, n) in enumerate(self._settings.T.tolist()):
            self._rows.setdefault((d, r, n), {})[self._algorithms[a]] = row
        self._done = by_split(status, self._settings) == Status.DONE
        assert measure.variable is not None
        scores = self._values(measure.variable)
        self._scored = ~np.isnan(scores)
        share = moments(self._values("n_test")).mean / moments(self._values("n_train")).mean
        n_rows = by_split(rows_behind(cube, measure.metric), self._settings)
        pairs = Pairs(scores, np.zeros_like(scores), share, n_rows, measure.counts_rows)
        overlap = testing.method.allows_for_overlap
        interval = TESTS["corrected" if overlap else "paired"].run(pairs, testing.alpha)
        bounds = measure.metric.bounds if measure.metric else (-math.inf, math.inf)
        columns = [pairs.subject.mean, *np.clip([interval.low, interval.high], *bounds), pairs.subject.n]
        self._points = np.stack(columns, axis=-1)
        self._n_wanted = (by_split(status, self._settings) < Status.SKIPPED).sum(axis=-1)
        self.intervals = f"{testing.level} t intervals " + (
            "that allow for the overlap of the splits" if overlap else "that take the splits as independent"
        )

    def _values(self, name: str) -> Floats:
        values = by_split(stored_values(self._cube, name), self._settings)
        return np.where(self._done & np.isfinite(values), values, np.nan)

    def gaps(self, ratio: float | None, noise: str | None, only: Sequence[str] = ()) -> tuple[list[str], list[str]]:
        """The algorithm of each point without a result, and of each that lacks some splits. None stands for all."""
        (_, ratios, algorithms, noises), n = self._settings, self._points[:, -1]
        shown = np.isin(self._algorithms, only or self._algorithms)[algorithms]
        if ratio is not None:
            shown &= np.equal(self._ratios, ratio)[ratios]
        if noise is not None:
            shown &= (np.array(self._noises) == noise)[noises]
        absent, partial = shown & (n == 0), shown & (n > 0) & (n < self._n_wanted)
        names = np.array(self._algorithms, object)
        return names[algorithms[absent]].tolist(), names[algorithms[partial]].tolist()

    def charts(self, ratio: float | None, noise: str | None) -> Iterator[Chart]:
        """Against the one that is None, or against time if both are given."""
        if ratio is None:
            assert noise is not None
            return self._by_ratio(noise)
        if noise is None:
            return self._by_noise(ratio)
        return self.side_by_side(ratio, noise, self._milliseconds, _MILLISECONDS)

    def _by_ratio(self, noise: str) -> Iterator[Chart]:
        n, order = self._noises.index(noise), np.argsort(self._ratios).tolist()
        (datasets, _, _, noises), (kept, own_size) = self._settings, self._shares_kept
        for d, dataset in self._datasets_of(noises == n):
            series = self._series(d, [(kept, r, n) for r in order])
            if not series:
                continue
            parts = panels(dataset, series, self._styles)
            if own_size[(datasets == d) & (noises == n)].any():  # x is a result then, and nothing may stand beside it
                x = measured_axis(SHARE_KEPT, [point.x for point in points_of(parts)], zero=True)
                yield Chart(dataset, x, self._y(parts), parts)
            else:
                yield _against_settings(dataset, "K/N", self._y(parts), parts)

    @cached_property
    def _shares_kept(self) -> tuple[Floats, Mask]:
        """For each point its ratio, or else the mean share that it kept in its splits; and where it is the latter."""
        own_size = np.asarray((by_split(off_ratio(self._cube), self._settings) & self._scored).any(axis=-1))
        shares = np.where(self._scored, self._values("n_prototypes") / self._values("n_train"), np.nan)
        return np.where(own_size, moments(shares).mean, np.array(self._ratios)[self._settings[1]]), own_size

    def has_own_sizes(self, ratio: float) -> bool:
        return bool(self._shares_kept[1][self._settings[1] == self._ratios.index(ratio)].any())

    def at_ratio_one_only(self, ratio: float) -> list[str]:
        """The algorithms whose size is a result, and which charts at this ratio lack."""
        if 1 not in self._ratios:
            return []
        (_, ratios, algorithms, _), every = self._settings, np.arange(len(self._algorithms))
        here, at_one = (np.isin(every, algorithms[ratios == self._ratios.index(one)]) for one in (ratio, 1))
        return list(np.array(self._algorithms, object)[at_one & ~here & size_is_open(self._cube)])

    @property
    def noise_without_rate(self) -> list[str]:
        return list(self._cube["noise"].to_numpy()[self._cube["noise_rate"].isnull()])

    def learning_charts(self, ratio: float, noise: str) -> Iterator[Chart]:
        """Against the number of training rows that a sample leaves."""
        r, n, curves = self._ratios.index(ratio), self._noises.index(noise), learning_curves(self._cube)
        n_train = self._values("n_train")
        for d, dataset in self._datasets_of((self._settings[1] == r) & (self._settings[3] == n)):
            points, row_of, series = self._series(d, [(0, r, n)]), self._rows[d, r, n], {}
            for name, shares in curves.items():
                line = []
                for label, share in shares.items():
                    if label in points:
                        rows = np.round(share * n_train[row_of[label]][self._scored[row_of[label]]]).clip(1)
                        line.append(points[label][0]._replace(x=float(rows.mean())))
                    elif label in row_of:
                        line.append(Point(math.nan, math.nan))
                if any(label in points for label in shares if label != name):
                    series[name] = line
            if series:
                parts = panels(dataset, series, self._styles)
                x = measured_axis("training rows", [point.x for point in points_of(parts)], wide="log", zero=True)
                dodge = _LEARNING_DODGE * (x.limits[1] - x.limits[0]) if x.scale == "linear" else 0
                yield Chart(dataset, x, self._y(parts), parts, dodge)

    def _by_noise(self, ratio: float) -> Iterator[Chart]:
        r, rates = self._ratios.index(ratio), self._cube["noise_rate"].values.tolist()
        clean, families = np.flatnonzero(self._cube["noise_model"] == "none").tolist(), noise_families(self._cube)
        for d, dataset in self._datasets_of(self._settings[1] == r):
            parts = []
            for family, noises in families.items():
                if self._series(d, [(rates[n], r, n) for n in noises]):
                    series = self._series(d, [(rates[n], r, n) for n in clean + noises])
                    parts += panels(f"{dataset}\n{family}", series, self._styles)
            if parts:
                yield _against_settings(dataset, "noise rate", self._y(parts), parts)

    def side_by_side(self, ratio: float, noise: str, x: float | Floats = 0.0, label: str = "") -> Iterator[Chart]:
        """For each dataset, each algorithm's score as its only point, unless its x is NaN."""
        r, n = self._ratios.index(ratio), self._noises.index(noise)
        for d, dataset in self._datasets_of((self._settings[1] == r) & (self._settings[3] == n)):
            series = {name: line for name, line in self._series(d, [(x, r, n)]).items() if math.isfinite(line[0].x)}
            if series:
                parts = [Panel(dataset, series)]
                axis = measured_axis(label, [point.x for point in points_of(parts)], wide="log", zero=True)
                yield Chart(dataset, axis, self._y(parts), parts)

    @cached_property
    def _milliseconds(self) -> Floats:
        """NaN for a point that was not timed."""
        if TOTAL_TIME not in self._cube:
            return np.full(len(self._points), np.nan)
        return 1000 * moments(self._values(TOTAL_TIME)).mean

    def untimed(self, ratio: float, noise: str) -> list[str]:
        """The algorithm of each point that has a score and no time."""
        _, ratios, algorithms, noises = self._settings
        shown = (ratios == self._ratios.index(ratio)) & (noises == self._noises.index(noise))
        lacking = shown & self._scored.any(axis=-1) & np.isnan(self._milliseconds)
        return [self._algorithms[a] for a in algorithms[lacking]]

    def _datasets_of(self, points: Mask) -> list[tuple[int, str]]:
        return [(d, self._datasets[d]) for d in np.unique(self._settings[0][points]).tolist()]

    def _series(self, d: int, places: Sequence[tuple[float | Floats, int, int]]) -> Mapping[str, list[Point]]:
        """Each algorithm with a result at any of the places.

        A place is x, for all points or for each, then the positions of the ratio and the noise.
        """
        lines: dict[int, list[Point]] = {}
        for x, r, n in places:
            for row in self._rows.get((d, r, n), {}).values():
                y, low, high, n_splits = self._points[row].tolist()
                point = Point(float(x[row] if isinstance(x, np.ndarray) else x), y, low, high, int(n_splits))
                lines.setdefault(int(self._settings[2][row]), []).append(point)
        return {self._algorithms[a]: lines[a] for a in sorted(lines) if any(math.isfinite(one.y) for one in lines[a])}

    def _y(self, parts: list[Panel]) -> ChartAxis:
        points = points_of(parts)
        wide: Scale = "linear" if self.measure.higher_is_better else "log"
        if self.measure.name == "r2" and min(point.y for point in points) < -1:
            wide = "shortfall"
        ends = [end for point in points for end in (point.low, point.high)]
        return measured_axis(metric_title(self.measure.name), [point.y for point in points], ends, wide)


def curves_note(
    curves: Sequence[Curves], charts: Sequence[Chart], ratio: float | None, noise: str | None, only: Sequence[str] = ()
) -> str:
    """What the points of these charts are, and whose are missing. A line without any point is in no chart."""
    n = np.array([point.n for chart in charts for point in points_of(chart.panels)])
    gaps = [one.gaps(ratio, noise, only) for one in curves]
    missing = gaps_note([name for absent, _ in gaps for name in absent], [name for _, part in gaps for name in part])
    if any(chart.x.label == SHARE_KEPT for chart in charts):
        missing = f" An algorithm that chooses its own size is drawn at the mean share of rows kept.{missing}"
    elif ratio is not None and not only and any(one.has_own_sizes(ratio) for one in curves):
        missing = f" Some algorithms decide for themselves how many of the rows they keep.{missing}"
    if ratio is not None and not only and (others := [name for one in curves for name in one.at_ratio_one_only(ratio)]):
        missing += f" Not drawn, as they choose their size and run at K/N = 1: {listing(dict.fromkeys(others), 6)}."
    if noise is None:
        missing += _rateless_note(curves[0].noise_without_rate)
    is_by_time = any(chart.x.label.startswith(_MILLISECONDS) for chart in charts)
    if is_by_time and ratio and noise and (untimed := [name for one in curves for name in one.untimed(ratio, noise)]):
        missing += f" Left out where they were run without timed = true: {listing(dict.fromkeys(untimed), 6)}."
    if n.max(initial=0) < 2:
        return f"Scores of a single split, so there are no intervals.{missing}"
    return f"Means over {split_count(n)}, with {curves[0].intervals}.{missing}"


def _rateless_note(noises: Sequence[str]) -> str:
    return f" Not drawn, as they have no rate: {listing(dict.fromkeys(noises), 6)}." if noises else ""


def gaps_note(absent: Sequence[str], partial: Sequence[str]) -> str:
    """From the algorithm of each point without a result, and of each point that lacks some splits."""
    text = ""
    if absent:
        text += f" {counted(len(absent), 'point')} left out for want of results ({listing(dict.fromkeys(absent), 6)})."
    if partial:
        text += f" Splits are missing in {counted(len(partial), 'point')} ({listing(dict.fromkeys(partial), 6)})."
    return text


def loss_charts(result: Robustness, styles: Mapping[str, Style]) -> Iterator[Chart]:
    """The losses against the noise rate."""
    table, clean = result.frame.dropna(subset="noise_rate"), result.against == "clean"
    found: dict[tuple[str, str], dict[str, dict[str, list[Point]]]] = {}
    keys = ["dataset", "metric", "noise_series", "algorithm", "noise_rate", "loss", "ci_low", "ci_high", "n_pairs"]
    for dataset, metric, noise, algorithm, *point in zip(*(table[key].tolist() for key in keys), strict=True):
        found.setdefault((dataset, metric), {}).setdefault(noise, {}).setdefault(algorithm, []).append(Point(*point))
    for (dataset, metric), kinds in found.items():
        parts = []
        for noise, series in kinds.items():
            title = f"{dataset}\n{noise} noise" if len(kinds) > 1 or clean or len(result.models) > 1 else dataset
            parts += panels(title, {name: sorted(line) for name, line in series.items()}, styles)
        if points := points_of(parts):
            label = f"{'loss' if clean else 'extra loss'} in {metric_title(metric)}"
            ends = [end for point in points for end in (point.low, point.high)]
            y = measured_axis(label, [point.y for point in points], ends, zero=True)
            yield _against_settings(dataset, "noise rate", y, parts)._replace(baseline=True)


def loss_note(results: Sequence[Robustness]) -> str:
    """For a figure of these losses: what its points are, and which are missing."""
    rows = pd.concat([result.frame for result in results], ignore_index=True)
    absent = rows["loss"].isna()
    partial = ~absent & (rows["n_pairs"] < rows.groupby("dataset")["n_pairs"].transform("max"))
    gaps = gaps_note(rows["algorithm"][absent].tolist(), rows["algorithm"][partial].tolist())
    gaps += _rateless_note(rows["noise"][rows["noise_rate"].isna()].tolist())
    unpaired = dict.fromkeys(note.text for result in results for note in result.warnings if note.kind == "unpaired")
    hurts = "the noise hurts" if results[0].against == "clean" else f"{compared_noise(results)} hurts more"
    estimate, level = results[0].testing.method.estimate, results[0].testing.level
    meaning = f"A point is {estimate} of the paired losses, with its unadjusted {level} interval. Above 0, {hurts}."
    return " ".join([meaning + gaps, *unpaired])
