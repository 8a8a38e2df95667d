"""One metric's means and intervals over splits, as charts against the ratio, noise, time and a sample's size."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from sweep.analysis.learning_curves import learning_curves
from sweep.analysis.notes import names
from sweep.analysis.options import Testing
from sweep.analysis.results import Robustness
from sweep.analysis.robustness import noise_series
from sweep.analysis.settings import Settings
from sweep.arrays import Floats, Mask
from sweep.cell_table.entrants import ratios_entered
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import off_ratio, rows_behind, share_kept
from sweep.cell_table.scoring import of_its_tasks, score
from sweep.cell_table.table import Cells
from sweep.errors import counted
from sweep.metrics import metric_title
from sweep.reporting.figures.charts import SHARE_KEPT, Chart, Panel, Point, panels, points_of
from sweep.reporting.figures.scales import ChartAxis, Scale, measured_axis, settings_axis
from sweep.reporting.figures.styles import Style, with_learning_curves
from sweep.schema import TOTAL_TIME
from sweep.stats.descriptive import moments
from sweep.stats.differences import TESTS, Pairs

_LEARNING_DODGE, _MOST_SPREAD = 0.005, 0.12  # of the axis, whose margins must hold the outermost series
_MILLISECONDS = "milliseconds"


def _noise_families(cells: Cells) -> dict[str, list[int]]:
    """The positions of the noise settings that differ only in rate, by rising rate. Those without one are in none."""
    series, families = noise_series(cells), dict[str, list[int]]()
    labels, models, rates = map(cells.coordinate, ("noise", "noise_model", "noise_rate"))
    for i in np.argsort(rates, kind="stable").tolist():
        if models[i] != "none" and not np.isnan(rates[i]):
            families.setdefault(f"{series[labels[i]]} noise", []).append(i)
    return families


def _against_settings(dataset: str, label: str, y: ChartAxis, parts: list[Panel]) -> Chart:
    """With ratios or rates on x, at each of which the series stand side by side."""
    x = settings_axis(label, (point.x for panel in parts for points in panel.series.values() for point in points))
    settings = sorted({point.x for point in points_of(parts)})
    gap = min(np.diff(settings), default=(span := x.limits[1] - x.limits[0]))
    most = max(len(panel.series) for panel in parts)
    return Chart(dataset, x, y, parts, float(min(min(0.3 * gap, _MOST_SPREAD * span) / most, 0.016 * span)))


class Curves:
    """Intervals have the level 1 − α, and allow for the overlap of splits if the test does.

    An algorithm that runs at one ratio only is in the charts of every ratio.
    """

    def __init__(self, cells: Cells, measure: Measure, testing: Testing) -> None:
        self.measure, self._cells, self._styles = measure, cells, with_learning_curves(cells)
        self._datasets, self._algorithms, self._noises = (
            cells.coordinate(axis).tolist() for axis in ("dataset", "algorithm", "noise")
        )
        self._entered = cache(partial(ratios_entered, cells))
        # A point for each setting that was tried, even if no split was left. All arrays below have a row for each.
        rows = cells.tried & cells.within({"dataset": of_its_tasks(cells, measure)})
        self._settings = settings = Settings.of(cells, rows)
        scores = self._by_split(score(cells, measure, rows & cells.done).values)
        self._scored = ~np.isnan(scores)
        share = self._mean_of("n_test") / self._mean_of("n_train")
        n_rows = settings.by_split(rows_behind(cells, measure.metric))
        pairs = Pairs(scores, np.zeros_like(scores), share, n_rows, measure.counts_rows)
        overlap = testing.method.allows_for_overlap
        interval = TESTS["corrected" if overlap else "paired"].run(pairs, testing.alpha)
        bounds = measure.metric.bounds if measure.metric else (-math.inf, math.inf)
        columns = [pairs.subject.mean, *np.clip([interval.low, interval.high], *bounds), pairs.subject.n]
        self._points = np.stack(columns, axis=-1)
        self._n_wanted = settings.by_split(cells.expected, False).sum(axis=-1)
        self._intervals = f"{testing.level} t intervals " + (
            "that allow for the overlap of the splits" if overlap else "that take the splits as independent"
        )

    def meaning(self, n_splits: int) -> str:
        if n_splits < 2:
            return "Scores of a single split, so there are no intervals."
        return f"Means over the finished splits, {n_splits} at most, with {self._intervals}."

    def _by_split(self, values: Floats) -> Floats:
        return self._settings.by_split(np.where(self._cells.done & np.isfinite(values), values, np.nan))

    def _mean_of(self, variable: str) -> Floats:
        return moments(self._by_split(self._cells.numbers(variable))).mean

    def _at(self, ratio: float | None, noise: str | None) -> Mask:
        """The points at this ratio and noise. None stands for all."""
        points = np.ones(len(self._settings), bool)
        if ratio is not None:
            points &= self._settings.labels("ratio") == self._entered(ratio)[self._settings["algorithm"]]
        return points if noise is None else points & (self._settings["noise"] == self._noises.index(noise))

    def _by_dataset(self, points: Mask) -> dict[int, list[int]]:
        datasets = self._settings["dataset"]
        return {d: np.flatnonzero(points & (datasets == d)).tolist() for d in np.unique(datasets[points]).tolist()}

    def gaps(self, ratio: float | None, noise: str | None, only: Sequence[str] = ()) -> str:
        """Whose points are missing, or lack some splits. A line without any point is in no chart."""
        algorithms, n = self._settings.labels("algorithm"), self._points[:, -1]
        shown = (
            self._at(ratio, noise) & np.isin(self._algorithms, only or self._algorithms)[self._settings["algorithm"]]
        )
        partial = shown & (n > 0) & (n < self._n_wanted)
        return gaps_note(algorithms[shown & (n == 0)].tolist(), algorithms[partial].tolist())

    def charts(self, ratio: float | None, noise: str | None) -> Iterator[Chart]:
        """Against the one that is None, or against time if both are given."""
        if ratio is None:
            assert noise is not None
            return self._by_ratio(noise)
        if noise is None:
            return self._by_noise(ratio)
        return self._by_time(ratio, noise)

    def _by_ratio(self, noise: str) -> Iterator[Chart]:
        kept, own_size = self._shares_kept
        for d, rows in self._by_dataset(self._at(None, noise)).items():
            if not (series := self._series(rows, kept, self._settings.labels("ratio"))):
                continue
            parts = panels(self._datasets[d], series, self._styles)
            if own_size[rows].any():  # x is a result, so nothing stands beside it
                x = measured_axis(SHARE_KEPT, [point.x for point in points_of(parts)], zero=True)
                yield Chart(self._datasets[d], x, self._y(parts), parts)
            else:
                yield _against_settings(self._datasets[d], "K/N", self._y(parts), parts)

    @cached_property
    def _shares_kept(self) -> tuple[Floats, Mask]:
        """For each point its ratio, or else the mean share that it kept in its splits; and where it is the latter."""
        own_size = np.asarray((self._settings.by_split(off_ratio(self._cells), False) & self._scored).any(axis=-1))
        shares = np.where(self._scored, self._by_split(share_kept(self._cells)), np.nan)
        return np.where(own_size, moments(shares).mean, self._settings.labels("ratio")), own_size

    def described(self, charts: Sequence[Chart], ratio: float | None = None, noise: str | None = "") -> str:
        """What the points are. It also holds for any one of the charts."""
        text = self.meaning(max(point.n for chart in charts for point in points_of(chart.panels)))
        off_its_ratio = self._shares_kept[1] | (self._settings.labels("ratio") != ratio)
        if any(chart.x.label == SHARE_KEPT for chart in charts):
            text += " An algorithm that chooses its own size is drawn at the mean share of rows kept."
        elif ratio is not None and (self._at(ratio, None) & off_its_ratio).any():
            text += " An algorithm that does not follow K/N keeps its own share of the rows."
        rateless = self._cells.coordinate("noise")[np.isnan(self._cells.coordinate("noise_rate"))].tolist()
        return text + (_rateless_note(rateless) if noise is None else "")

    def learning_charts(self, ratio: float, noise: str) -> Iterator[Chart]:
        """Against the number of training rows that a sample leaves."""
        curves, n_train = learning_curves(self._cells), self._by_split(self._cells.numbers("n_train"))
        for d, of_dataset in self._by_dataset(self._at(ratio, noise)).items():
            dataset, points, series = self._datasets[d], self._series(of_dataset), {}
            row_of = {self._algorithms[self._settings["algorithm"][row]]: row for row in of_dataset}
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
        noises, families = self._settings["noise"], _noise_families(self._cells)
        rates, clean = self._cells.coordinate("noise_rate")[noises], self._cells.coordinate("noise_model") == "none"
        for d, rows in self._by_dataset(self._at(ratio, None)).items():
            parts = []
            for family, members in families.items():
                if self._series(noisy := [row for row in rows if noises[row] in members]):
                    series = self._series([row for row in rows if clean[noises[row]]] + noisy, rates, rates)
                    parts += panels(f"{self._datasets[d]}\n{family}", series, self._styles)
            if parts:
                yield _against_settings(self._datasets[d], "noise rate", self._y(parts), parts)

    def _by_time(self, ratio: float, noise: str) -> Iterator[Chart]:
        for d, rows in self._by_dataset(self._at(ratio, noise) & np.isfinite(self._milliseconds)).items():
            if series := self._series(rows, self._milliseconds):
                parts = [Panel(self._datasets[d], series)]
                x = measured_axis(_MILLISECONDS, [point.x for point in points_of(parts)], wide="log", zero=True)
                yield Chart(self._datasets[d], x, self._y(parts), parts)

    def scores(self, dataset: str, ratio: float, noise: str) -> dict[str, Point]:
        rows = self._by_dataset(self._at(ratio, noise))[self._datasets.index(dataset)]
        return {name: point for name, (point,) in self._series(rows).items()}

    @cached_property
    def _milliseconds(self) -> Floats:
        """NaN for a point that was not timed."""
        if not self._cells.has(TOTAL_TIME):
            return np.full(len(self._points), np.nan)
        return 1000 * self._mean_of(TOTAL_TIME)

    def untimed(self, ratio: float, noise: str) -> str:
        """Whose points have a score and no time."""
        lacking = self._at(ratio, noise) & self._scored.any(axis=-1) & np.isnan(self._milliseconds)
        untimed = names(self._settings.labels("algorithm")[lacking], 6)
        return untimed and f"Left out where they were run without timed = true: {untimed}."

    def _series(self, rows: list[int], x: Floats | None = None, order: Floats | None = None) -> dict[str, list[Point]]:
        """Of these points, the line of each algorithm that has a result. `x` and `order` are for all points."""
        lines: dict[int, list[Point]] = {}
        for row in rows if order is None else sorted(rows, key=order.__getitem__):
            y, low, high, n_splits = self._points[row].tolist()
            point = Point(0 if x is None else float(x[row]), y, low, high, int(n_splits))
            lines.setdefault(int(self._settings["algorithm"][row]), []).append(point)
        return {self._algorithms[a]: lines[a] for a in sorted(lines) if any(math.isfinite(one.y) for one in lines[a])}

    def _y(self, parts: list[Panel]) -> ChartAxis:
        points = points_of(parts)
        wide: Scale = "linear" if self.measure.higher_is_better else "log"
        if self.measure.name == "r2" and min(point.y for point in points) < -1:
            wide = "shortfall"
        ends = [end for point in points for end in (point.low, point.high)]
        return measured_axis(metric_title(self.measure.name), [point.y for point in points], ends, wide)


def _rateless_note(noises: Sequence[str]) -> str:
    return f" Not drawn, as they have no rate: {names(noises, 6)}." if noises else ""


def gaps_note(absent: Sequence[str], partial: Sequence[str]) -> str:
    """From the algorithm of each point without a result, and of each point that lacks some splits."""
    text = ""
    if absent:
        text += f" {counted(len(absent), 'point')} left out, as results are missing ({names(absent, 6)})."
    if partial:
        text += f" Splits are missing in {counted(len(partial), 'point')} ({names(partial, 6)})."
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
            title = f"{dataset}\n{noise} noise"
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
    unpaired = dict.fromkeys(note.template for result in results for note in result.warnings if note.kind == "omission")
    hurts = "the noise hurts" + ("" if results[0].against == "clean" else f" more than {results[0].baseline}")
    estimate, level = results[0].testing.method.estimate, results[0].testing.level
    meaning = f"A point is {estimate} of the paired losses, with its unadjusted {level} interval. Above 0, {hurts}."
    return " ".join([meaning + gaps, *unpaired])
