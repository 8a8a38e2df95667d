"""All the files of a report: the page, and what a paper needs of its opening view."""

from collections.abc import Iterator

from matplotlib import style

from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.figures.drawing import draw, draw_diagram, picture
from sweep.reporting.page.blocks import upright
from sweep.reporting.page.html import page
from sweep.reporting.page.item import ReportItem
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.page.sections import Recipe, recipes, results
from sweep.reporting.tables.display import DisplayTable, printable
from sweep.reporting.tables.latex import escape, latex
from sweep.reporting.tables.text_formats import as_csv, with_source

_MOST_PANELS = 12  # as much as fits on a printed page


def report_files(report: ReportTables, out: str, version: str) -> dict[str, bytes]:
    """By path in the folder `out`."""
    groups = dict.fromkeys([report.together, *((name,) for name in report.exported if name not in report.together)])
    wanted = [recipe for metrics in groups for recipe in recipes(report, metrics, report.view)]
    wanted += [Recipe("", results, (metric, report.view)) for metric in report.exported]
    files: dict[str, bytes] = {}
    with style.context("default"):  # whatever the user's matplotlibrc says
        for item in filter(None, (recipe.item(report) for recipe in dict.fromkeys(wanted))):
            for path, content in _files(report, item):
                while path in files:  # two of the user's metrics whose names differ only in punctuation
                    path = "-again.".join(path.rsplit(".", 1))
                files[path] = content
    return files | {"index.html": page(report, sorted(files), out, version).encode(errors="replace")}


def _files(report: ReportTables, item: ReportItem) -> Iterator[tuple[str, bytes]]:
    content = item.for_paper or item.content
    if isinstance(content, DisplayTable):
        assert item.result is not None
        yield f"tables/{item.stem}.tex", f"{latex(upright(content, item.result))}\n".encode(errors="replace")
        yield f"tables/{item.stem}.csv", f"{as_csv(with_source(item.result))}\n".encode(errors="replace")
        return
    if isinstance(content, Diagram):
        figure = draw_diagram(content, report.styles)
    elif content and sum(len(chart.panels) for chart in content) <= _MOST_PANELS:
        figure = draw(content, report.styles, item.caption, report.titles)
    else:
        return
    for format in ("png", "pdf"):
        yield f"figures/{item.stem}.{format}", picture(figure, format)
    yield f"figures/{item.stem}.tex", f"\\caption{{{escape(printable(figure.caption))}}}\n".encode(errors="replace")
