"""The score against the share of rows kept, with the Pareto front as a staircase."""

import pandas as pd

from sweep.analysis.notes import names, split_count
from sweep.analysis.results import Tradeoff
from sweep.errors import counted
from sweep.metrics import metric_title
from sweep.reporting.figures.charts import ALL_DATASETS, SHARE_KEPT, Chart, Panel, Point, points_of
from sweep.reporting.figures.scales import measured_axis

_STAIRCASE = "The grey staircase is the Pareto front of the means, not a significance test."


def overall_charts(result: Tradeoff) -> list[Chart]:
    """One for each metric that has an overall front."""
    charts = []
    for metric, rows in result.overall.groupby("metric", sort=False):
        label, n_datasets = metric_title(str(metric)), int(rows["n_datasets"].iloc[0])
        if rows["combined"].iloc[0] != "mean":
            label += " over the best (geometric mean)"
        points = rows.assign(mean=rows["score"], n=n_datasets)
        charts.append(_chart(result, points, ALL_DATASETS, f"over {counted(n_datasets, 'dataset')}", label))
    return charts


def dataset_charts(result: Tradeoff) -> list[Chart]:
    return [
        _chart(result, rows, str(dataset), str(dataset), metric_title(str(metric)))
        for (metric, dataset), rows in result.per_dataset.groupby(["metric", "dataset"], sort=False)
    ]


def _chart(result: Tradeoff, rows: pd.DataFrame, dataset: str, title: str, score_label: str) -> Chart:
    """`rows` are of one metric, by rising share kept. A line joins one algorithm's ratios."""
    series: dict[str, list[Point]] = {}
    for row in rows.to_dict("records"):
        series.setdefault(result.labels[row["algorithm"]], []).append(Point(row["kept"], row["mean"], n=row["n"]))
    parts = [Panel(title, series)]
    points, higher_is_better = points_of(parts), result.higher_is_better[rows["metric"].iloc[0]]
    x = measured_axis(SHARE_KEPT, [point.x for point in points], wide="log", zero=True)
    y = measured_axis(score_label, [point.y for point in points], wide="linear" if higher_is_better else "log")
    front = rows[rows["front"]]
    shares, scores = front["kept"].tolist(), front["mean"].tolist()
    corners = [
        corner
        for start, end, score in zip(shares, [*shares[1:], x.limits[1]], scores, strict=False)
        for corner in ((start, score), (end, score))
    ]
    return Chart(dataset, x, y, parts, front=corners)


def overall_note(result: Tradeoff) -> str:
    """Names the front, since a marker does not show its ratio."""
    table, sentences = result.overall, [_STAIRCASE]
    for metric, rows in table[table["front"].astype(bool)].groupby("metric", sort=False):
        sentences.append(f"On the front in {metric_title(str(metric))}, from the left: {names(rows['algorithm'], 8)}.")
    return " ".join(sentences) + _twins_note(result)


def front_gaps(result: Tradeoff) -> str:
    left_out = names((name for own in result.left_out.values() for name in own), 6)
    return left_out and f" Left out, as results are missing or unusable: {left_out}."


def datasets_note(result: Tradeoff) -> str:
    table = result.per_dataset
    sentences = [f"Means over {split_count(table['n'].to_numpy())}.", _STAIRCASE]
    if short := table["algorithm"][table["flag"] != ""].tolist():
        sentences.append(f"Kept off the front of a dataset on which they lack splits: {names(short, 6)}.")
    if result.without_scores:
        sentences.append(f"Left out where they have no result: {names(result.without_scores, 6)}.")
    return " ".join(sentences) + _twins_note(result)


def _twins_note(result: Tradeoff) -> str:
    return f" Not drawn, as another algorithm keeps the same rows: {names(result.twins, 3)}." if result.twins else ""
