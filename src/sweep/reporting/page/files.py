"""All the files of a report."""

from collections.abc import Iterator, Sequence

from matplotlib import style

from sweep.analysis.measures import Measure
from sweep.reporting.figures.charts import Chart
from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.figures.drawing import draw, draw_diagram, picture
from sweep.reporting.page.findings import findings, incompleteness
from sweep.reporting.page.folder import file_name
from sweep.reporting.page.html import page
from sweep.reporting.page.items import ReportItem, report_items
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.tables.display import DisplayTable
from sweep.reporting.tables.latex import latex
from sweep.reporting.tables.text_formats import as_csv, with_source

# As much as fits on a printed page.
_MOST_PANELS = 12


def report_files(report: ReportTables, exported: Sequence[str], command: str, version: str) -> dict[str, bytes]:
    """By path in the folder. Figures and tables are those of the opening view, for the `exported` metrics."""
    together: list[Measure] = []  # the first for each task
    for measure in report.measures:
        if measure.name in exported and all(set(other.tasks).isdisjoint(measure.tasks) for other in together):
            together.append(measure)
    opening = tuple(measure.name for measure in together)
    metrics = list(dict.fromkeys([opening, *((measure.name,) for measure in report.measures)]))
    every = list(report_items(report, together))
    in_view = [item for item in every if item.belongs_to(report.view) and set(item.metrics) <= set(exported)]
    files: dict[str, bytes] = {}
    with style.context("default"):  # whatever the user's matplotlibrc says
        for item in in_view:
            for path, content in _files(report, item):
                while path in files:  # two of the user's metrics whose names differ only in punctuation
                    path = "-again.".join(path.rsplit(".", 1))
                files[path] = content
    listed: dict[str, list[str]] = {}
    for stem, suffix in (path.rsplit(".", 1) for path in sorted(files)):
        listed.setdefault(stem, []).append(suffix)
    sentences = findings(report, [item for item in in_view if set(item.metrics) <= set(opening) and not item.alone])
    text = page(
        report,
        every,
        metrics,
        findings=sentences,
        missing=incompleteness(report),
        files=listed,
        command=command,
        version=version,
    )
    return files | {"index.html": text.encode(errors="replace")}


def _files(report: ReportTables, item: ReportItem) -> Iterator[tuple[str, bytes]]:
    view = [word for key in ("ratio", "noise") if (label := getattr(item, key)) is not None for word in (key, label)]
    stem = file_name(*item.metrics, item.name, *(f"{word:g}" if isinstance(word, float) else word for word in view))
    figures = {}
    if isinstance(item.content, DisplayTable):
        assert item.result is not None
        yield f"tables/{stem}.tex", f"{latex(item.content)}\n".encode(errors="replace")
        yield f"tables/{stem}.csv", f"{as_csv(with_source(item.result))}\n".encode(errors="replace")
    elif isinstance(item.content, Diagram):
        figures[stem] = draw_diagram(item.content, report.styles)
    elif item.content:
        pages = _pages(item.content)
        for i, charts in enumerate(pages):
            name = f"{stem}-part-{i + 1}" if len(pages) > 1 else stem
            figures[name] = draw(charts, report.styles, item.title, item.notes[0], report.titles)
    for name, figure in figures.items():
        for format in ("png", "pdf"):
            yield f"figures/{name}.{format}", picture(figure, format)


def _pages(charts: list[Chart]) -> list[list[Chart]]:
    size = max(1, _MOST_PANELS // max(len(chart.panels) for chart in charts))
    size = -(-len(charts) // -(-len(charts) // size))  # as even as can be
    return [charts[start : start + size] for start in range(0, len(charts), size)]
