"""The report's one HTML file."""

import base64
import gzip
import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from sweep.analysis import cell_details
from sweep.errors import counted
from sweep.metrics import metric_title
from sweep.reporting.figures.charts import Chart, Point
from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.figures.drawing import marker_size
from sweep.reporting.figures.styles import Style
from sweep.reporting.page.items import ReportItem
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.tables.display import DisplayTable, TableCell, text_of
from sweep.schema import DIMENSIONS, Status

# Each section's heading, and what it says when it has nothing to show.
_SECTIONS = {
    "scores": ("Scores", "No cell has this setting."),
    "ratio": ("Against K/N", "No result for this setting at more than one ratio."),
    "tradeoff": ("Score against size", "No result for this setting."),
    "learning": ("Learning curves", "No result of a sample for this setting."),
    "noise": ("Against noise", "No result with label noise for this setting."),
    "robustness": ("Robustness", "This needs results with both clean and noisy labels."),
    "ranks": ("Ranks", "No cell has this setting."),
    "spaces": ("Spaces", "No algorithm has a result in two spaces for this setting."),
    "hubness": ("Hubness", "The cube holds no diagnostics for this setting."),
    "time": ("Time against quality", "No result for this setting."),
    "failures": ("Progress and failures", ""),
}
_MOST_PANELS = 24  # with more in one section, the page opens at a single dataset


def page(report: ReportTables, items: Sequence[ReportItem], metrics: list[tuple[str, ...]], **text: Any) -> str:
    """`metrics` are the choices of that switch, the first being the one to open with."""
    cube = report.cube
    tasks = dict(zip(cube["dataset"].values.tolist(), cube["task"].values.tolist(), strict=True))
    fits = {measure.name: measure.tasks for measure in report.measures}
    usable = {
        dataset: [i for i, names in enumerate(metrics) if any(tasks[dataset] in fits[name] for name in names)]
        for dataset in report.datasets
    }
    datasets = [dataset for dataset in report.datasets if usable[dataset]]
    data = {
        "looks": [[name, _marker_paths(style)] for name, style in report.styles.items()],
        "datasets": [
            {"name": None, "metrics": list(range(len(metrics)))},
            *({"name": text_of(dataset), "metrics": usable[dataset]} for dataset in datasets),
        ],
        "blocks": [_item(report, item, metrics, [usable[name] for name in datasets]) for item in items],
    }
    # Base64 cannot close its script element, whatever the names inside.
    packed = gzip.compress(json.dumps(data, separators=(",", ":"), allow_nan=False).encode(), 6, mtime=0)
    panels = [
        sum(len(chart.panels) for chart in item.content)
        for item in items
        if isinstance(item.content, list) and item.belongs_to(report.view)
    ]
    first = next((i + 1 for i, dataset in enumerate(datasets) if 0 in usable[dataset]), 0)
    switches = {
        "dataset": (["all", *datasets], first if max(panels, default=0) > _MOST_PANELS else 0),
        "metric": ([" and ".join(map(metric_title, names)) for names in metrics], 0),
        "ratio": ([f"{ratio:g}" for ratio in report.ratios], report.ratios.index(report.view.ratio)),
        "noise": (report.noises, report.noises.index(report.view.noise)),
    }
    noisy = not all(map(report.clean, report.noises))
    in_grid = {"ratio": len(report.ratios) > 1, "noise": noisy, "robustness": noisy}
    in_grid |= {key: any(item.section == key for item in items) for key in ("tradeoff", "learning", "spaces")}
    runs = cube["run"].to_numpy()[cube["status"].to_numpy() == Status.DONE]
    environment = Environment(loader=PackageLoader("sweep.reporting.page"), autoescape=True, undefined=StrictUndefined)
    environment.filters["json"] = lambda value: json.dumps(value, indent=2, ensure_ascii=False)
    return environment.get_template("page.html").render(
        text,
        name=cube.attrs["runs"][-1]["name"],
        sizes=[counted(cube.sizes[axis], axis.replace("noise", "noise setting")) for axis in DIMENSIONS],
        setting=report.setting(*report.view),
        switches=switches,
        own_sizes=bool(report.own_shares(report.view.noise)),
        sections={key: texts for key, texts in _SECTIONS.items() if in_grid.get(key, True)},
        causes=cell_details.failures(cube).to_dict("records"),
        runs=list(zip(cube.attrs["runs"], np.bincount(runs, minlength=len(cube.attrs["runs"])).tolist(), strict=True)),
        protocol=cube.attrs["protocol"]["definition"],
        definitions={
            label["label"]: label["definition"] for label in cube.attrs["labels"]["dataset"] if label["label"] in tasks
        },
        data=base64.b64encode(packed).decode(),
    )


def _item(
    report: ReportTables, item: ReportItem, metrics: list[tuple[str, ...]], usable: list[list[int]]
) -> dict[str, Any]:
    """`when` has the positions of the switches at which it shows. `usable` has each dataset's metrics."""
    when = {}
    if len(item.metrics) == 1:  # only with the datasets of its task
        when["dataset"] = [0, *(i + 1 for i, fitting in enumerate(usable) if metrics.index(item.metrics) in fitting)]
    if item.metrics:
        within = [i for i, names in enumerate(metrics) if set(item.metrics) <= set(names)]
        when["metric"] = [i for i in within if metrics[i] == item.metrics or not item.alone]
    if item.ratio is not None:
        when["ratio"] = [report.ratios.index(item.ratio)]
    if item.noise is not None:
        when["noise"] = [report.noises.index(item.noise)]
    found = {"section": item.section, "when": when, "title": item.title, "notes": item.notes, "warnings": []}
    match item.content:
        case DisplayTable(header, rows, right, title, footer) as table:
            long = item.section in ("robustness", "spaces")
            content = {"header": header, "rows": _cells(rows), "footer": _cells(footer), "right": right, "long": long}
            # Where a long table has one algorithm or one kind of noise, only its title names them.
            notes = [title, *table.all_notes()] if long else table.all_notes()
            remarks = {"notes": notes, "warnings": table.warnings, "source": item.result and item.result.command}
            return found | {"kind": "table", "content": content, **remarks}
        case Diagram():
            return found | {"kind": "sketch", "content": _rounded(item.content)}
        case list(charts):
            return found | {"kind": "charts", "content": list(map(_chart, charts))}
    return found | {"kind": "text"}


def _cells(rows: list[list[TableCell]]) -> list[list[Any]]:
    return [[(text, int(bold), detail) for text, bold, detail in row] for row in rows]


def _short(value: float) -> float | None:
    return float(f"{value:.5g}") if math.isfinite(value) else None


def _chart(chart: Chart) -> list[Any]:
    # Five digits are enough for the eye, unless the whole axis lies within the fifth.
    low, high = chart.y.limits
    short = _short if high - low > 0.01 * abs(high) and chart.y.scale != "shortfall" else _exact

    def packed(point: Point) -> list[Any]:
        dataset = [text_of(point.dataset)] if chart.scatter else []
        return [_short(point.x), *map(short, point[1:4]), point.n, *dataset]

    panels = [
        [title, [[name, list(map(packed, line))] for name, line in series.items()]] for title, series in chart.panels
    ]
    return [text_of(chart.dataset), chart.x, chart.y, panels, chart.dodge, chart.baseline, chart.front, chart.scatter]


def _exact(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _rounded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_rounded, value))
    return round(value, 1) if isinstance(value, float) else value


def _marker_paths(style: Style) -> dict[str, Any]:
    """The marker's outline and its inked part as SVG paths, taken from Matplotlib so that both draw the same."""
    size = marker_size(style)

    def outline(fill: Any) -> str:
        marker = MarkerStyle(style.shape, fill)
        path = marker.get_path().transformed(marker.get_transform() + Affine2D().scale(size, -size))
        letters = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE4: "C"}
        return "".join(
            letters[code] + " ".join(f"{place:.2f}" for place in places) if code in letters else "Z"
            for places, code in path.iter_segments(simplify=False)
        )

    inked = "" if style.fill == "none" else outline(style.fill)
    return {"colour": style.colour, "dashes": style.dashes, "outline": outline("full"), "inked": inked}
