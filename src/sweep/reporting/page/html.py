"""The report's one HTML file."""

import json
import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from sweep.analysis.failures import failures
from sweep.cell_table.measures import Measure
from sweep.cell_table.scoring import are_timed
from sweep.errors import counted
from sweep.metrics import metric_title
from sweep.reporting.figures.drawing import marker_size
from sweep.reporting.figures.styles import Style
from sweep.reporting.page.absences import incompleteness
from sweep.reporting.page.blocks import packed
from sweep.reporting.page.findings import findings
from sweep.reporting.page.glossary import algorithm_in_words, metric_in_words, noise_in_words
from sweep.reporting.page.item import ReportItem, metrics_in_words, ratio_text
from sweep.reporting.page.items import Part
from sweep.reporting.page.report_tables import ReportTables
from sweep.reporting.tables.display import text_of
from sweep.schema import AXIS_NOUNS

# Each section's heading, and what it says when it has nothing to show.
_SECTIONS = {
    "results": ("Results", "This view has no result."),
    "ranks": ("Ranks", "This view has no result to rank."),
    "reference": ("Against the reference", "A test across datasets needs two datasets and two algorithms."),
    "scores": ("On each dataset", "This view has no result."),
    "ratio": ("Against K/N", "This metric and noise have no result at any ratio."),
    "tradeoff": ("Score against size", "There is no score to set against the size."),
    "learning": ("Learning curves", "No sample has a result for this metric and noise."),
    "noise": ("Against noise", "This metric and ratio have no result under noise."),
    "robustness": ("Robustness", "A loss needs results with both clean and noisy data."),
    "spaces": ("Spaces", "No algorithm has a result in two spaces in this view."),
    "hubness": ("Hubness", "The cube holds no diagnostics for this noise."),
    "time": ("Time against quality", "No result in this view was timed."),
    "failures": ("Progress and failures", ""),
}
_PLACEHOLDERS = {
    "STORE": "STORE stands for a store of just the cells that Python held in memory",
    "SPEC": "SPEC stands for a file with the spec that Python held as a dict",
}


def page(
    report: ReportTables,
    together: Sequence[Measure],
    in_view: Sequence[ReportItem],
    parts: Sequence[tuple[Part, str]],
    files: Sequence[str],
    command: str,
    version: str,
) -> str:
    """The page opens with the metrics `together`, and the items `in_view`. `parts` come with their packed items."""
    cells, titles = report.cells, report.titles
    opening = tuple(measure.name for measure in together)
    shown = [item for item in in_view if set(item.metrics) <= set(opening) and not item.alone]
    runs = cells.values("run")[cells.done]
    listed: dict[str, list[str]] = {}
    for stem, suffix in (path.rsplit(".", 1) for path in files):
        listed.setdefault(stem, []).append(suffix)
    choices = _choices(report, opening)
    settings = {
        "looks": [[name, _marker_paths(style)] for name, style in report.styles.items()],
        "choices": choices,
        "clean": list(filter(report.clean, report.noises)),
    }
    absent = _absent_sections(report)
    store = None if report.store == "STORE" else report.store
    environment = Environment(loader=PackageLoader("sweep.reporting.page"), autoescape=True, undefined=StrictUndefined)
    environment.filters["json"] = lambda value: json.dumps(value, indent=2, ensure_ascii=False)
    environment.filters["ratio"] = ratio_text
    environment.filters["titled"] = titles.in_sentence
    return environment.get_template("page.html").render(
        name=cells.attrs["runs"][-1]["name"],
        sizes=list(map(counted, cells.shape, AXIS_NOUNS)),
        setting=report.setting(*report.view),
        choices=choices,
        opening={
            "dataset": "",
            "metric": ",".join(opening),
            "ratio": ratio_text(report.view.ratio),
            "noise": report.view.noise,
        },
        answers=[item for item in shown if item.section == "answer"],
        missing=incompleteness(cells),
        findings=findings(report, shown),
        own_sizes=bool(report.own_shares(report.view.noise)),
        sections={key: texts for key, texts in _SECTIONS.items() if key not in absent},
        absent={_SECTIONS[key][0]: reason for key, reason in absent.items() if reason},
        glossary=_glossary(report),
        reference=report.options.reference and titles(report.options.reference),
        references={titles(label): _with_reference(command, label) for label in cells.coordinate("algorithm")},
        causes=failures(cells, store).to_dict("records"),
        runs=list(
            zip(cells.attrs["runs"], np.bincount(runs, minlength=len(cells.attrs["runs"])).tolist(), strict=True)
        ),
        protocol=cells.attrs["protocol"]["definition"],
        definitions=dict(zip(cells.coordinate("dataset"), cells.definitions("dataset"), strict=True)),
        titles=titles,
        files=listed,
        command=_with_reference(command, report.options.reference),
        placeholders=[meaning for word, meaning in _PLACEHOLDERS.items() if word in shlex.split(command)],
        version=version,
        settings=packed(settings),
        parts=parts,
    )


def _with_reference(command: str, reference: str | None) -> str:
    return f"{command} --reference {shlex.quote(reference)}" if reference else command


def _choices(report: ReportTables, opening: tuple[str, ...]) -> dict[str, list[dict[str, Any]]]:
    """For each switch. A choice has a `value` for the address, and a `text` for the reader."""
    tasks = dict(zip(report.cells.coordinate("dataset"), report.cells.coordinate("task"), strict=True))
    every = [measure.name for measure in report.measures]
    datasets = [
        {"value": dataset, "text": text_of(report.titles(dataset)), "metrics": metrics}
        for dataset in report.datasets
        if (metrics := [measure.name for measure in report.measures if tasks[dataset] in measure.tasks])
    ]
    groups = dict.fromkeys([opening, *((name,) for name in every)])
    return {
        "dataset": [{"value": "", "text": "all", "metrics": every}, *datasets],
        "metric": [{"value": ",".join(names), "text": metrics_in_words(names), "metrics": names} for names in groups],
        "ratio": [{"value": ratio_text(ratio), "text": f"{ratio:g}"} for ratio in report.ratios],
        "noise": [{"value": noise, "text": report.titles(noise)} for noise in report.noises],
    }


def _absent_sections(report: ReportTables) -> dict[str, str]:
    """Those that no view has, with the reason if a reader may miss them."""
    absent = {}
    if len(report.datasets) < 2:
        absent["reference"] = "it has one dataset"
    if len(report.ratios) < 2:
        absent["ratio"] = "it has one ratio"
        if not any(map(report.own_shares, report.noises)):
            absent["tradeoff"] = "all its algorithms keep the same share of the rows"
    if all(map(report.clean, report.noises)):
        absent["noise"] = absent["robustness"] = "it has no noise"
    if not are_timed(report.cells).any():
        absent["time"] = "it was run without timed = true"
    if not report.sampled()[1]:
        absent["learning"] = ""
    if not report.has_spaces:
        absent["spaces"] = ""
    return absent


def _glossary(report: ReportTables) -> dict[str, list[tuple[str, str, str]]]:
    """Under each heading, the name on the page, the name to type and the meaning."""

    def entries(axis: str, in_words: Any) -> list[tuple[str, str, str]]:
        labelled = zip(report.cells.coordinate(axis), report.cells.definitions(axis), strict=True)
        return [(report.titles(label), label, in_words(definition)) for label, definition in labelled if definition]

    return {
        "Algorithms": entries("algorithm", algorithm_in_words),
        "Noise": entries("noise", noise_in_words),
        "Metrics": [(metric_title(one.name), one.name, metric_in_words(one)) for one in report.measures],
    }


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
    return {
        "title": text_of(style.title),
        "colour": style.colour,
        "dashes": style.dashes,
        "outline": outline("full"),
        "inked": inked,
    }
