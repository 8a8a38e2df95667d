"""All the files of a report."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

import cloudpickle
import numpy as np
from joblib import Parallel, cpu_count, delayed
from matplotlib import style
from numpy.typing import NDArray

from sweep.reporting.figures.arrangement import arrange
from sweep.reporting.figures.charts import Chart
from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.figures.drawing import draw_diagram, picture
from sweep.reporting.figures.flat import draw_flat
from sweep.reporting.page.blocks import by_algorithm, packed_items, packed_part, upright
from sweep.reporting.page.html import page
from sweep.reporting.page.item import ReportItem
from sweep.reporting.page.items import Part, part_items, report_parts
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.tables.display import DisplayTable
from sweep.reporting.tables.latex import latex
from sweep.reporting.tables.text_formats import as_csv, with_source

_MOST_PANELS = 12  # as much as fits on a printed page
# A process takes about as long to start as these views of one metric take to compute.
_VIEWS_FOR_A_PROCESS, _MOST_PROCESSES = 40, 8


def report_files(report: ReportTables, command: str, version: str) -> dict[str, bytes]:
    """By path in the folder. Figures and tables are those of the opening view, for the exported metrics.

    `command` writes the report again, but for its reference.
    """
    together, exported = report.first_of_each_task(), report.exported
    parts = report_parts(report, together)
    opening = [part for part in parts if part.has_files(exported, report.view)]
    others = [part for part in parts if part not in opening]
    computed = _packed_meanwhile(report, others)

    items = {part: list(part_items(report, part)) for part in opening}
    in_view = [
        item
        for of_part in items.values()
        for item in of_part
        if item.belongs_to(report.view) and set(item.metrics) <= set(exported)
    ]
    files: dict[str, bytes] = {}
    with style.context("default"):  # whatever the user's matplotlibrc says
        for item in in_view:
            for path, content in _files(report, item):
                while path in files:  # two of the user's metrics whose names differ only in punctuation
                    path = "-again.".join(path.rsplit(".", 1))
                files[path] = content
    data = {part: packed_items(report, of_part) for part, of_part in items.items()}
    data |= zip(others, computed, strict=True)
    text = page(report, together, in_view, [(part, data[part]) for part in parts], sorted(files), command, version)
    return files | {"index.html": text.encode(errors="replace")}


def _packed_meanwhile(report: ReportTables, parts: Sequence[Part]) -> Iterable[str]:
    """If there are many, other processes compute them while this one draws."""
    n_processes = _n_processes(report, parts)
    if n_processes == 1:
        return (packed_part(report, part) for part in parts)
    # Left to joblib, a thread would pickle the report while this one fills its caches. An array is sent only once.
    pickled = np.frombuffer(cloudpickle.dumps(report), np.uint8)
    computing = Parallel(n_processes, return_as="generator", batch_size=1, pre_dispatch="all")
    return cast(Iterable[str], computing(delayed(_packed_elsewhere)(pickled, part) for part in parts))


def _packed_elsewhere(pickled: NDArray[np.uint8], part: Part) -> str:
    gc.set_threshold(100_000)  # tables are many small objects and no garbage
    return packed_part(cloudpickle.loads(pickled), part)


def _n_processes(report: ReportTables, parts: Sequence[Part]) -> int:
    if any(measure.function for measure in report.measures):  # another process may be unable to import it
        return 1
    n_views = sum(len(part.metrics) * len(report.noises) for part in parts if part.ratio is not None)
    return int(max(1, min(n_views // _VIEWS_FOR_A_PROCESS, cpu_count(), _MOST_PROCESSES)))


def _files(report: ReportTables, item: ReportItem) -> Iterator[tuple[str, bytes]]:
    stem, figures = item.stem, {}
    if isinstance(item.content, DisplayTable):
        assert item.result is not None
        table = upright(item.content)[0] if by_algorithm(item) else item.content
        yield f"tables/{stem}.tex", f"{latex(table)}\n".encode(errors="replace")
        yield f"tables/{stem}.csv", f"{as_csv(with_source(item.result))}\n".encode(errors="replace")
    elif isinstance(item.content, Diagram):
        figures[stem] = draw_diagram(item.content, report.styles)
    elif item.content:
        pages = _pages(item.content)
        for i, charts in enumerate(pages):
            name = f"{stem}-part-{i + 1}" if len(pages) > 1 else stem
            arrangement = arrange(charts, report.styles, item.title, item.notes[0], report.titles)
            figures[name] = draw_flat(arrangement, report.styles)
    for name, figure in figures.items():
        for format in ("png", "pdf"):
            yield f"figures/{name}.{format}", picture(figure, format)


def _pages(charts: list[Chart]) -> list[list[Chart]]:
    size = max(1, _MOST_PANELS // max(len(chart.panels) for chart in charts))
    size = -(-len(charts) // -(-len(charts) // size))  # as even as can be
    return [charts[start : start + size] for start in range(0, len(charts), size)]
