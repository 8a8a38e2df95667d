"""A report's items as the data that the page's script shows."""

import base64
import gzip
import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from sweep.analysis.results import Comparison, ReferenceRanking, ResultsTable, TableResult
from sweep.reporting.figures.charts import Chart, Point
from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.page.item import ReportItem
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.tables.across_datasets import from_the_reference
from sweep.reporting.tables.display import DisplayTable, Names, TableCell, printable, records_of, text_of
from sweep.reporting.tables.latex import latex_parts
from sweep.reporting.tables.text_formats import csv_lines

_MOST_COLUMNS = 7
_PANEL_LENGTH = 210  # as in figures.js


def packed(content: Any) -> str:
    """As text that can stand in a script element. `unpacked` in page.js reads it."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False, ensure_ascii=False)
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), compresslevel=5, mtime=0)).decode()


def upright(table: DisplayTable, result: TableResult) -> DisplayTable:
    """Where a table has a column for each of many algorithms, they take the rows."""
    is_wide = len(table.header) - 1 > max(_MOST_COLUMNS, len(table.rows))
    if not (is_wide and isinstance(result, Comparison | ResultsTable) and all(table.right[1:])):
        return table
    header, *rows = map(list, zip(map(TableCell, table.header), *table.rows, *table.footer, strict=True))
    headings, right = ["algorithm", *(cell.text for cell in header[1:])], [False] + [True] * (len(header) - 1)
    return replace(table, header=headings, rows=rows, right=right, footer=[], best_of=table.best_of and "column")


def block(report: ReportTables, item: ReportItem) -> dict[str, Any]:
    """What is missing and the cube's own remarks are left out, as the page says them once, at its top."""

    def texts(templates: Sequence[str]) -> list[str]:
        return [printable(report.titles.in_sentence(template.strip())) for template in templates if template]

    notes, warnings = (item.result.notes, item.result.warnings) if item.result else ([], [])
    cautions = [*(note for note in notes if note.kind != "remark"), *warnings]
    legend: list[str] = []
    found: dict[str, Any] = {"kind": "text"}
    match item.content:
        case DisplayTable():
            assert item.result is not None
            table = upright(item.content, item.result)
            # A layout's notes are its legend, and then those of its result.
            legend = table.all_notes()[: len(table.all_notes()) - len(notes)]
            found = {"kind": "table", "content": _table(table, item.result)}
        case Diagram():
            legend, found = [item.content.caption], {"kind": "sketch", "content": _rounded(item.content)}
        case list(charts):
            found = {"kind": "charts", "content": [_chart(report, chart) for chart in charts]}
    return found | {
        "name": item.name,
        "key": "-".join([*item.metrics, item.name]).replace("/", "-"),
        "stem": item.stem,
        "title": text_of(item.title),
        "notes": texts([*legend, *(note.template for note in item.notes if note.kind != "gap")]),
        "cautions": texts([note.template for note in cautions if note.kind not in ("gap", "stored")]),
        "method": texts([note.template for note in notes if note.kind == "remark"]),
        "command": item.result.command if item.result else item.command,
    }


def _table(table: DisplayTable, result: TableResult) -> dict[str, Any]:
    """With its LaTeX by cell and its CSV by line, so that the script can save the part that it shows, in its order."""
    frame, names, first = result.frame, Names(result), table.header[0]
    if isinstance(result, ReferenceRanking):
        frame = pd.DataFrame(map(from_the_reference, records_of(frame)))
    places = list(range(len(frame)))
    if len(frame) != len(table.rows):  # a row has several results
        row_of = {row[0].text: i for i, row in enumerate(table.rows)}
        places = [row_of.get(names.in_column(first, label), -1) for label in frame[first].tolist()]
    datasets = list(map(names, frame["dataset"].tolist())) if "dataset" in frame else [""] * len(frame)
    heading, *lines = csv_lines(frame)
    return {
        "header": table.header,
        "rows": [[[cell.text, cell.detail, int(cell.bold)] for cell in row] for row in (*table.rows, *table.footer)],
        "length": len(table.rows),
        "right": table.right,
        "datasets": list(dict.fromkeys(filter(None, datasets))),
        "latex": latex_parts(table)._asdict(),
        "csv": {"heading": heading, "lines": list(zip(places, datasets, lines, strict=True))},
    }


def _short(value: float, digits: int = 4) -> float | None:
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None


def _finer(value: float) -> float | None:
    return float(f"{value:.12g}") if math.isfinite(value) else None


def _chart(report: ReportTables, chart: Chart) -> list[Any]:
    # Four digits, as in the tables, are enough for the eye unless the whole axis lies within the last of them.
    low, high = chart.y.limits
    unit = 10.0 ** (math.floor(math.log10(max(abs(low), abs(high)))) - 3)
    short = _short if high - low > 100 * unit and chart.y.scale != "shortfall" else _finer

    x_digits = 3 if chart.x.label.startswith("milliseconds") else 4

    def point(point: Point) -> list[Any]:
        dataset = [text_of(report.titles(point.dataset))] if chart.scatter else []
        return [_short(point.x, x_digits), short(point.y), short(point.low), short(point.high), point.n, *dataset]

    panels = [
        [
            text_of(chart.heading(panel, report.titles).replace("\n", " " if chart.scatter else ", ")),
            [[name, list(map(point, line))] for name, line in panel.series.items()],
        ]
        for panel in chart.panels
    ]
    x, y = (
        [
            text_of(axis.label),
            axis.scale,
            list(map(_finer, axis.limits)),
            [[_finer(at), text] for at, text in axis.ticks],
        ]
        for axis in (chart.x.across(_PANEL_LENGTH), chart.y)
    )
    front = [[_short(share), short(score)] for share, score in chart.front]
    return [chart.dataset, x, y, panels, _short(chart.dodge), chart.baseline, front, chart.scatter]


def _rounded(diagram: Diagram) -> list[Any]:
    def rounded(values: Sequence[float]) -> list[float]:
        return [round(float(value), 1) for value in values]

    return [
        *rounded(diagram[:2]),
        [[rounded(line.x), rounded(line.y), *line[2:]] for line in diagram.lines],
        [[*rounded(label[:2]), printable(label.text), label.anchor] for label in diagram.annotations],
        [[*rounded(marker[:2]), marker.algorithm] for marker in diagram.markers],
    ]
