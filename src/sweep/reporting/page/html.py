"""The report's one HTML file."""

import json
from collections.abc import Sequence
from itertools import product
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from sweep.analysis.failures import failures
from sweep.analysis.method_logs import warning_notes
from sweep.analysis.notes import named, without_advice
from sweep.analysis.rerun_hints import IN_MEMORY
from sweep.errors import counted
from sweep.methods.learners import LEARNERS
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS
from sweep.metrics import metric_title
from sweep.reporting.figures.drawing import marker_size
from sweep.reporting.figures.styles import Style
from sweep.reporting.page.blocks import block, packed
from sweep.reporting.page.findings import gathered
from sweep.reporting.page.folder import file_name
from sweep.reporting.page.gaps import incompleteness
from sweep.reporting.page.item import Finding, metrics_in_words
from sweep.reporting.page.report_tables import ReportTables, View
from sweep.reporting.page.sections import QUESTIONS, Recipe, recipes
from sweep.reporting.tables.display import text_of
from sweep.reporting.tables.latex import escape
from sweep.schema import AXIS_NOUNS

_FAMILIES: dict[str, dict[str, Any]] = {
    "learner": LEARNERS,
    "selector": SELECTORS,
    "filter": SELECTORS,
    "space_hubness_reduction": REDUCTIONS,
    "noise_model": NOISE_MODELS,
}


class _Blocks:
    """Each item is computed and packed once, however many views have it."""

    def __init__(self, report: ReportTables) -> None:
        self._report, self._known = report, dict[Recipe, int | None]()
        self._findings: list[list[Finding]] = []
        self.packed: list[str] = []
        self.titles: list[str] = []

    def view(self, metrics: tuple[str, ...], view: View) -> dict[str, Any]:
        sections: dict[str, list[int]] = {}
        for recipe in recipes(self._report, metrics, view):
            if (number := self._number(recipe)) is not None:
                sections.setdefault(recipe.section, []).append(number)
        findings = gathered(
            one for numbers in sections.values() for number in numbers for one in self._findings[number]
        )
        titled = [(topic, text_of(self._report.titles.in_sentence(text))) for topic, text in findings]
        return {"sections": sections, "findings": titled}

    def _number(self, recipe: Recipe) -> int | None:
        if recipe not in self._known:
            item = recipe.item(self._report)
            self._known[recipe] = len(self.packed) if item else None
            if item:
                self.packed.append(packed(block(self._report, item)))
                self._findings.append(item.findings)
                self.titles.append(item.title)
        return self._known[recipe]


def page(report: ReportTables, files: Sequence[str], out: str, version: str) -> str:
    cells, titles, blocks, choices = report.cells, report.titles, _Blocks(report), _choices(report)
    views = {
        f"{metric['value']}\n{ratio:.12g}\n{noise}": blocks.view(metric["metrics"], View(ratio, noise))
        for ratio, noise, metric in product(report.ratios, report.noises, choices["metric"])
    }
    opening = {
        "metric": choices["metric"][0]["value"],
        "ratio": f"{report.view.ratio:.12g}",
        "noise": report.view.noise,
    }
    first, asked = views["\n".join(opening.values())], {key for view in views.values() for key in view["sections"]}
    looks = [[name, _marker_paths(style)] for name, style in report.styles.items()]
    listed: dict[str, list[str]] = {}
    for stem, suffix in (path.rsplit(".", 1) for path in files):
        listed.setdefault(stem, []).append(suffix)
    environment = Environment(loader=PackageLoader("sweep.reporting.page"), autoescape=True, undefined=StrictUndefined)
    environment.filters["json"] = lambda value: json.dumps(value, indent=2, ensure_ascii=False)
    environment.filters |= {"titled": titles.in_sentence, "counted": counted}
    return environment.get_template("page.html").render(
        name=cells.attrs["runs"][-1]["name"],
        sizes=list(map(counted, cells.shape, AXIS_NOUNS)),
        setting=report.setting(*report.view),
        choices=choices,
        opening=opening | {"dataset": ""},
        headlines=[blocks.titles[number] for number in first["sections"]["best"]],
        findings=first["findings"],
        missing=without_advice(incompleteness(cells, with_failed=False)),
        causes=failures(cells, None if report.store == IN_MEMORY else report.store, named).to_dict("records"),
        remarks=[
            *(without_advice(note.template) for note in warning_notes(cells)),
            *(note.template for note in report.remarks),
        ],
        questions={key: question for key, question in QUESTIONS.items() if key in asked},
        parts=_parts_of_names(report),
        meanings=_meanings(report),
        is_chosen=bool(report.options.reference),
        references={
            titles(label): report.command(f"{out}/{file_name('against', label)}", label) for label in report.algorithms
        },
        runs=cells.attrs["runs"],
        protocol=cells.attrs["protocol"]["definition"],
        datasets=dict(zip(cells.coordinate("dataset"), cells.definitions("dataset"), strict=True)),
        titles=titles,
        files=listed,
        command=report.command(out, report.options.reference),
        version=version,
        settings=packed({"looks": looks, "choices": choices, "views": views}),
        blocks=blocks.packed,
    )


def _choices(report: ReportTables) -> dict[str, list[dict[str, Any]]]:
    """For each switch. A choice has a `value` for the address, and a `text` for the reader."""
    tasks = dict(zip(report.cells.coordinate("dataset"), report.cells.coordinate("task"), strict=True))
    every, datasets = [measure.name for measure in report.measures], []
    for dataset in report.datasets:
        if metrics := [measure.name for measure in report.measures if tasks[dataset] in measure.tasks]:
            text = text_of(report.titles(dataset))
            datasets.append({"value": dataset, "text": text, "latex": escape(text), "metrics": metrics})
    groups = dict.fromkeys([report.together, *((name,) for name in every)])
    return {
        "dataset": [{"value": "", "text": "all", "metrics": every}, *datasets],
        "metric": [{"value": ",".join(names), "text": metrics_in_words(names), "metrics": names} for names in groups],
        "ratio": [{"value": f"{ratio:.12g}", "text": f"{ratio:g}"} for ratio in report.ratios],
        "noise": [{"value": noise, "text": report.titles(noise)} for noise in report.noises],
    }


def _parts_of_names(report: ReportTables) -> dict[str, str]:
    """For each algorithm and noise setting, its coordinates."""
    return {
        label["label"]: ", ".join(
            f"{key} = {value}"
            for key, value in label["coordinates"].items()
            if not pd.isna(value) and (key, value) != ("k", 0)  # which stand for none
        )
        for axis in ("algorithm", "noise")
        for label in report.cells.attrs["labels"][axis]
        if label["label"] in report.cells.labels[axis].index
    }


def _meanings(report: ReportTables) -> dict[str, str]:
    """Of the built-in methods and metrics in use."""
    methods = {
        name: family[name].description
        for key, family in _FAMILIES.items()
        for name in (report.cells.coordinate(key) if key in report.cells.axes else ())
        if name in family and name != "none"
    }
    return methods | {metric_title(one.name): one.metric.description for one in report.measures if one.metric}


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
