"""A report's items as the data that the page's script shows."""

import base64
import gzip
import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sweep.analysis.notes import filled
from sweep.analysis.results import TableResult
from sweep.errors import listing
from sweep.reporting.figures.charts import Chart, Point
from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.page.best import with_best_marked
from sweep.reporting.page.item import ReportItem, ratio_text
from sweep.reporting.page.items import Part, part_items
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.tables.display import DisplayTable, Names, TableCell, printable, source_of, text_of
from sweep.reporting.tables.export import in_format
from sweep.reporting.tables.latex import latex
from sweep.reporting.tables.text_formats import as_csv

_MOST_COLUMNS = 7
_LONG = ("loss", "hubs-or-uniform", "beyond-uniform", "spaces")  # tables with many rows for each dataset


def packed_part(report: ReportTables, part: Part) -> str:
    return packed_items(report, list(part_items(report, part)))


def packed_items(report: ReportTables, items: Sequence[ReportItem]) -> str:
    """Their blocks, and after a space their tables' files, which the page unpacks only when one is saved."""
    # Those that are alike compress better side by side.
    alike = sorted(enumerate(items), key=lambda placed: (placed[1].name, placed[1].metrics, placed[1].result is None))
    blocks = [{"place": place, **_block(report, item)} for place, item in alike]
    files = {
        place: _table_files(item.result, item.printed or item.content)
        for place, item in alike
        if item.result is not None and isinstance(item.content, DisplayTable)
    }
    return f"{packed(blocks)} {packed(files)}"


def packed(content: Any) -> str:
    """As text that can stand in a script element. `unpacked` in page.js reads it."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False, ensure_ascii=False)
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), compresslevel=5, mtime=0)).decode()


def _table_files(result: TableResult, layout: DisplayTable) -> dict[str, str]:
    """By suffix, what the table's command prints."""
    printed = replace(layout, source=source_of(in_format(result, "latex")))
    return {"tex": f"{latex(printed)}\n", "csv": f"{as_csv(result.frame)}\n"}


def upright(table: DisplayTable) -> tuple[DisplayTable, bool]:
    """With many algorithms, they take the rows. Returns whether the table was turned."""
    if table.header[1:2] == ["metric"] and not table.right[1]:  # the title has it
        rows = [[row[0], *row[2:]] for row in table.rows]
        table = replace(table, header=[table.header[0], *table.header[2:]], rows=rows, right=[False, *table.right[2:]])
    if len(table.header) - 1 <= max(_MOST_COLUMNS, len(table.rows)) or table.right[1:].count(False):
        return table, False
    header, *rows = map(list, zip(map(TableCell, table.header), *table.rows, *table.footer, strict=True))
    turned = replace(
        table,
        header=["algorithm", *(cell.text for cell in header[1:])],
        rows=rows,
        right=[False] + [True] * (len(header) - 1),
        footer=[],
        best_of=table.best_of and "column",
    )
    return turned, True


def by_algorithm(item: ReportItem) -> bool:
    """Whether its table has a column for each algorithm."""
    return item.name in ("results", "compare", "scores", "editing")


def _block(report: ReportTables, item: ReportItem) -> dict[str, Any]:
    block: dict[str, Any] = {
        "section": item.section,
        "name": item.name,
        "metrics": item.metrics,
        "ratio": ratio_text(item.ratio),
        "noise": item.noise,
        "alone": item.alone,
        "datasets": item.datasets,
        "title": text_of(item.title),
        "notes": [printable(report.titles.in_sentence(note)) for note in item.notes],
        "command": item.command,
    }
    match item.content:
        case DisplayTable():
            block |= _table(report, item, item.content)
        case Diagram():
            block |= {"kind": "sketch", "content": _rounded(item.content), "stem": item.stem}
        case list(charts):
            block |= {"kind": "charts", "content": [_chart(report, chart) for chart in charts], "stem": item.stem}
    return {key: value for key, value in block.items() if value}


def _table(report: ReportTables, item: ReportItem, layout: DisplayTable) -> dict[str, Any]:
    assert item.result is not None
    sign = next((measure.sign() for measure in report.measures if measure.name in item.metrics), 1)
    table, turned = with_best_marked(layout, item.result, sign), False
    if by_algorithm(item):
        table, turned = upright(table)
    rows = [*table.rows, *table.footer]
    long, names = item.name in _LONG, Names(item.result)
    # The findings have these once, for the whole page.
    remarks = [filled(note.template, names) for note in item.result.notes if note.kind == "stored"]
    notes = [note for note in table.all_notes() if note not in remarks]
    content = {
        "header": table.header,
        "columns": [list(map(_cell, column)) for column in zip(*rows, strict=True)],
        "length": len(table.rows),
        "right": list(map(int, table.right)),
        "long": long,
        "turned": turned,
    }
    return {
        "kind": "table",
        "content": content,
        "stem": item.stem,
        "lead": [printable(report.titles.in_sentence(note)) for note in item.notes],
        # Where a long table has one algorithm or one kind of noise, only its title names them.
        "notes": [table.title, *notes] if long else notes,
        "warnings": table.warnings,
        "command": item.result.command,
        "reference": _reference(report, item),
    }


def _reference(report: ReportTables, item: ReportItem) -> str:
    if item.name not in ("compare", "reference") or item.result is None:
        return ""
    names = Names(item.result)
    return listing(names.in_column("reference", name) for name in item.result.frame["reference"].unique())


def _cell(cell: TableCell) -> str:
    """A cell's text has no tab or newline of its own."""
    return ("\t" if cell.bold else "") + cell.text + (cell.detail and f"\n{cell.detail}")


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
        for axis in (chart.x, chart.y)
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
