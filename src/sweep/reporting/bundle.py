"""All the files of a report."""

from collections.abc import Iterator, Sequence

from matplotlib import style

from sweep.analysis.measures import Measure
from sweep.reporting.blocks import Block, blocks
from sweep.reporting.charts import Chart
from sweep.reporting.drawing import draw
from sweep.reporting.findings import findings, missing
from sweep.reporting.folder import file_name
from sweep.reporting.latex import latex
from sweep.reporting.page import page
from sweep.reporting.pictures import picture
from sweep.reporting.records import as_csv, with_source
from sweep.reporting.sheet import Sheet
from sweep.reporting.sketches import Sketch, draw_sketch
from sweep.reporting.study import Study

# As much as fits on a printed page.
_MOST_PANELS = 12


def bundle(study: Study, exported: Sequence[str], command: str, version: str) -> dict[str, bytes]:
    """By path in the folder. Figures and tables are those of the opening view, for the `exported` metrics."""
    together: list[Measure] = []  # the first for each task
    for measure in study.measures:
        if measure.name in exported and all(set(own.tasks).isdisjoint(measure.tasks) for own in together):
            together.append(measure)
    opening = tuple(own.name for own in together)
    metrics = list(dict.fromkeys([opening, *((own.name,) for own in study.measures)]))
    every = list(blocks(study, together))
    in_view = [block for block in every if block.belongs_to(study.view) and set(block.metrics) <= set(exported)]
    files: dict[str, bytes] = {}
    with style.context("default"):  # whatever the user's matplotlibrc says
        for block in in_view:
            for path, content in _files(study, block):
                while path in files:  # two of the user's metrics whose names differ only in punctuation
                    path = "-again.".join(path.rsplit(".", 1))
                files[path] = content
    listed: dict[str, list[str]] = {}
    for stem, suffix in (path.rsplit(".", 1) for path in sorted(files)):
        listed.setdefault(stem, []).append(suffix)
    sentences = findings(study, [own for own in in_view if set(own.metrics) <= set(opening) and not own.alone])
    text = page(
        study,
        every,
        metrics,
        findings=sentences,
        missing=missing(study),
        files=listed,
        command=command,
        version=version,
    )
    return files | {"index.html": text.encode(errors="replace")}


def _files(study: Study, block: Block) -> Iterator[tuple[str, bytes]]:
    view = [word for key in ("ratio", "noise") if (label := getattr(block, key)) is not None for word in (key, label)]
    stem = file_name(*block.metrics, block.name, *(f"{own:g}" if isinstance(own, float) else own for own in view))
    figures = {}
    if isinstance(block.content, Sheet):
        assert block.table is not None
        yield f"tables/{stem}.tex", f"{latex(block.content)}\n".encode(errors="replace")
        yield f"tables/{stem}.csv", f"{as_csv(with_source(block.table))}\n".encode(errors="replace")
    elif isinstance(block.content, Sketch):
        figures[stem] = draw_sketch(block.content, study.looks)
    elif block.content:
        pages = _pages(block.content)
        for i, charts in enumerate(pages):
            figures[stem + f"-part-{i + 1}" * (len(pages) > 1)] = draw(charts, study.looks, block.title, block.notes[0])
    for name, figure in figures.items():
        for format in ("png", "pdf"):
            yield f"figures/{name}.{format}", picture(figure, format)


def _pages(charts: list[Chart]) -> list[list[Chart]]:
    size = max(1, _MOST_PANELS // max(len(chart.panels) for chart in charts))
    size = -(-len(charts) // -(-len(charts) // size))  # as even as can be
    return [charts[start : start + size] for start in range(0, len(charts), size)]
