"""A cube with a report's options, and its tables at any ratio and noise setting."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.analysis.comparison import compare
from sweep.analysis.effects import effects
from sweep.analysis.learning_curves import learning_curves
from sweep.analysis.left_out import left_behind
from sweep.analysis.log import Log, opening_log, stored_remarks
from sweep.analysis.notes import NoTable, titles_of
from sweep.analysis.options import Testing, check_posthoc
from sweep.analysis.ranking import rank
from sweep.analysis.reference_ranking import rank_against
from sweep.analysis.results import (
    Comparison,
    Effects,
    Ranking,
    ReferenceRanking,
    Result,
    ResultsTable,
    Robustness,
    SpaceComparison,
    Tradeoff,
    command_line,
)
from sweep.analysis.results_table import results_table
from sweep.analysis.robustness import robustness
from sweep.analysis.space_comparison import BASELINE, compare_spaces, names_a_space
from sweep.analysis.spaces import spaces_of
from sweep.analysis.tradeoffs import tradeoff
from sweep.analysis.usable import applicable
from sweep.arrays import Ints, Mask
from sweep.cell_table.conditions import Where, conditions
from sweep.cell_table.entrants import entrant_name, names_an_entrant, ratios_entered
from sweep.cell_table.in_memory import require_described
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import off_ratio
from sweep.cell_table.scoring import of_its_tasks, score, with_scores
from sweep.cell_table.selecting import axis_of, masks, select
from sweep.cell_table.table import Cells
from sweep.errors import InputError, choices, listing
from sweep.metrics import DEFAULT_METRIC
from sweep.reporting.figures.curves import Curves
from sweep.reporting.figures.styles import with_learning_curves

_MOST_VIEWS = 200  # with more, a metric that was not asked for has only the opening view
_BY_VIEW = ("noise", "dataset", "ratio", "algorithm")
_CUTS_KEPT = 6


class View(NamedTuple):
    """It has every algorithm: one that runs at a single ratio is in the views of all ratios."""

    ratio: float
    noise: str


@dataclass(frozen=True)
class ReportOptions:
    testing: Testing
    where: Where = None
    ratio: float | None = None
    noise: str | None = None
    reference: str | None = None
    reference_at: Where = None
    posthoc: str = "nemenyi"
    better: str | None = None


class ReportTables:
    """A report has hundreds of tables, so their warnings stand under them and are not issued."""

    def __init__(self, cells: Cells, measures: list[Measure], options: ReportOptions, store: str) -> None:
        self.options, self.testing, self.store = options, options.testing, store
        if not all(cells.shape):
            raise InputError("This cube has no cells yet.")
        check_posthoc(options.posthoc)
        self._where, self._cuts = dict(conditions(options.where)), dict[str, Cells]()
        self._opening_log = opening_log(cells, self._where, "")
        self.titles, self.spec_warnings = titles_of(cells), self._opening_log.warnings
        self._whole, self.measures = _with_scores(cells, measures, self._where)
        self.cells, self.styles = select(self._whole, self._where), with_learning_curves(self._whole)
        require_described(self.cells, ("algorithm", "noise"))
        self.remarks = [*self.spec_warnings, *stored_remarks(self.cells)]
        self.ratios: list[float] = sorted(self.cells.named(self.cells.expected, "ratio").tolist())
        self.noises: list[str] = self.cells.named(self.cells.expected, "noise").tolist()
        self.datasets: list[str] = self.cells.named(self.cells.expected, "dataset").tolist()
        self.algorithms: list[str] = self.cells.named(self.cells.expected, "algorithm").tolist()
        self._wanted = self.cells.present(self.cells.expected, *_BY_VIEW)
        self._entered = {ratio: ratios_entered(self.cells, ratio) for ratio in self.ratios}
        self._curves, self._effects = dict[str, Curves](), dict[str, Effects]()
        # The metrics that get files.
        self.exported = [one.name for one in self.measures if one.named or one.name in DEFAULT_METRIC.values()]
        is_large = len(self.measures) * len(self.ratios) * len(self.noises) > _MOST_VIEWS
        self.in_one_view = [one.name for one in self.measures if is_large and one.name not in self.exported]
        self._n_scored = {measure.name: _n_scored(self.cells, measure) for measure in self.measures}
        self.view = self._opening()
        self.has_spaces, self.has_own_sizes = any(spaces_of(self.cells)), bool(off_ratio(self.cells).any())
        if names_a_space(options.reference_at):
            raise InputError(
                "A report compares spaces in a section of its own. Give a space to `compare --reference-at`."
            )
        if options.reference or options.reference_at:  # a wrong one is refused now, not passed over in each view
            unnamed = [replace(measure, named=False) for measure in self.measures]
            where = {key: values for key, values in self._where.items() if key not in ("algorithm", "algorithm!")}
            with suppress(NoTable):
                compare(self._whole, unnamed, where, Log(), options.reference, options.reference_at, self.testing)

    @cached_property
    def together(self) -> tuple[str, ...]:
        """The metrics that the page opens with: of the exported ones, the first for each task."""
        found: list[Measure] = []
        for measure in map(self.measure, self.exported):
            if all(set(other.tasks).isdisjoint(measure.tasks) for other in found):
                found.append(measure)
        return tuple(measure.name for measure in found)

    def measure(self, metric: str) -> Measure:
        return next(measure for measure in self.measures if measure.name == metric)

    def curves(self, metric: str) -> Curves:
        if metric not in self._curves:
            self._curves[metric] = Curves(self.cells, self.measure(metric), self.testing)
        return self._curves[metric]

    def command(self, out: str, reference: str | None) -> str:
        """That writes this report into `out`, against this reference."""
        chosen = {key: value for key, value in vars(self.options).items() if key != "testing"}
        metric = [_typed(measure) for measure in self.measures if measure.named]
        options = chosen | vars(self.testing) | {"reference": reference}
        return command_line("report", self.store, out=out, metric=metric, **options)

    def _opening(self) -> View:
        """Unless told, clean labels, and the smallest ratio at which the most algorithms have results."""
        asked = {"ratio": self.options.ratio, "noise": self.options.noise}
        allowed: dict[str, list[Any]] = {"ratio": self.ratios, "noise": self.noises}
        for axis, value in asked.items():
            if value is not None and value not in allowed[axis]:
                labels = [f"{label:g}" if axis == "ratio" else label for label in allowed[axis]]
                raise InputError(f"--{axis} {value}: not among the selected cells. {choices(value, labels)}")
        needs_noise = all(measure.needs_noise for measure in self.measures)
        left = left_behind(self.cells)
        dropped = left.labels if left else {}

        def merit(view: View) -> tuple[Any, ...]:
            has_results = np.any([self.n_scored(measure.name, view) for measure in self.measures], axis=0)
            is_current = not any(label in dropped.get(axis, ()) for axis, label in view._asdict().items())
            suits = has_results.any(), is_current, self.clean(view.noise) != needs_noise
            # At ratio 1 every selector keeps all rows. Below it, a rank needs results on every dataset.
            return *suits, has_results.any(axis=0).sum(), view.ratio < 1, has_results.sum()

        views = [View(ratio, noise) for noise in self.noises for ratio in self.ratios]
        return max(
            (one for one in views if all(asked[axis] in (None, at) for axis, at in one._asdict().items())), key=merit
        )

    def clean(self, noise: str) -> bool:
        return bool(self._whole.coordinate("noise_model")[self._whole.coordinate("noise") == noise][0] == "none")

    def _in_view(self, values: NDArray[Any], view: View) -> NDArray[Any]:
        """From values by noise, dataset, ratio and algorithm, to those by dataset and algorithm."""
        ratios = self.cells.labels["ratio"].index.get_indexer(pd.Index(self._entered[view.ratio]))
        of_noise = values[self.cells.labels["noise"].index.get_loc(view.noise)]
        return np.asarray(of_noise[:, ratios, np.arange(len(ratios))])

    def covers(self, metric: str, view: View) -> Mask:
        """For each selected dataset and algorithm, whether the view has cells for it."""
        return np.asarray(self._in_view(self._wanted, view) & of_its_tasks(self.cells, self.measure(metric))[:, None])

    def elsewhere(self, metric: str, view: View) -> list[str]:
        """The algorithms that have this metric in other views only."""
        anywhere = self._wanted[:, of_its_tasks(self.cells, self.measure(metric))].any(axis=(0, 1, 2))
        return list(self.cells.coordinate("algorithm")[anywhere & ~self.covers(metric, view).any(axis=0)])

    def n_scored(self, metric: str, view: View) -> Ints:
        return self._in_view(self._n_scored[metric], view)

    def place(self, ratio: float, noise: str | None = None) -> dict[str, Any]:
        """The conditions that choose a view's cells, under one noise setting or all."""
        runs = self._wanted.any(axis=(0, 1))
        labels, ratios = self.cells.coordinate("algorithm"), self._entered[ratio]
        entered = (runs & (self.cells.coordinate("ratio")[:, None] == ratios)).any(axis=0)
        at: dict[str, Any] = {"ratio": ratio}
        if (ratios[entered] != ratio).any():
            entrants = list(map(entrant_name, labels[entered], ratios[entered]))
            at = {"ratio": sorted(set(ratios[entered].tolist())), "algorithm": entrants}
        return at if noise is None else at | {"noise": noise}

    def sampled(self) -> tuple[list[str], list[float]]:
        """The algorithms of the learning curves, and the ratios at which a selected sample has cells."""
        curves, labels = learning_curves(self.cells), self.cells.coordinate("algorithm")
        samples = np.isin(labels, [label for name, curve in curves.items() for label in curve if label != name])
        ratios = self.cells.coordinate("ratio")[self._wanted[..., samples].any(axis=(0, 1, 3))]
        return [label for curve in curves.values() for label in curve], sorted(ratios.tolist())

    def setting(self, ratio: float | None = None, noise: str | None = None) -> str:
        """Such as "K/N = 0.2, clean labels"."""
        parts = [] if ratio is None else [f"K/N = {ratio:g}"]
        if noise is not None:
            title = self.titles(noise)
            parts.append(title if title != noise else "clean labels" if self.clean(noise) else f"noise {noise}")
        return listing(parts)

    def reference(self, metric: str, view: View) -> str:
        """The chosen one where it has results, or else the first with the most finished cells.

        A winner picked afterwards would bias every test. That of the opening view stays where it has as many datasets.
        """
        labels, done, chosen = self.cells.coordinate("algorithm"), self.n_scored(metric, view), self.options.reference
        if chosen and (chosen not in labels or done[:, labels == chosen].any()):
            return chosen
        best, opening = (int(own.sum(axis=0).argmax()) for own in (done, self.n_scored(metric, self.view)))
        n_datasets = (done > 0).sum(axis=0)
        return str(labels[opening if n_datasets[opening] >= n_datasets[best] else best])

    def _reference_in(self, metric: str, view: View, at: dict[str, Any]) -> str:
        """As the command takes it, which across ratios is with its ratio."""
        reference = self.reference(metric, view)
        ratios = ratios_entered(self._whole, view.ratio)[self._whole.coordinate("algorithm") == reference]
        if len(ratios) and (ratios[0] != view.ratio or names_an_entrant(self._whole, self._where | at)):
            return entrant_name(reference, ratios[0])
        return reference

    def _table(
        self,
        name: str,
        make: Callable[[Cells, list[Measure], Where, Log], Result],
        metrics: Sequence[str],
        at: dict[str, Any],
        free: Sequence[str] = (),
        first: dict[str, Any] | None = None,
        **options: Any,
    ) -> Result:
        """`at` fixes some axes. The cells are cut down to them for speed, but references lie along the `free` ones.

        The options are in the order in which the command itself gives them: `first` precede the metric.
        """
        where = {key: values for key, values in self._where.items() if axis_of(self._whole, key) not in at}
        where |= {axis: labels if isinstance(labels, list) else [labels] for axis, labels in at.items()}
        measures, first = [replace(self.measure(metric), named=True) for metric in metrics], first or {}
        better = self.options.better if any(measure.metric is None for measure in measures) else None
        typed = list(map(_typed, measures))
        command = command_line(name, self.store, **first, metric=typed, where=where, **options, better=better)
        if names_an_entrant(self._whole, where, first.get("reference")):  # whose name depends on all its ratios
            free = [*free, "ratio"]
        cells = self._cut({axis: where[axis] for axis in ("ratio", "noise") if axis in at and axis not in free})
        return make(cells, measures, where, Log(command, [*self._opening_log.notes]))

    def _cut(self, labels: dict[str, list[Any]]) -> Cells:
        """The last few are kept, since every metric and table asks for the same."""
        if (cut := self._cuts.pop(key := repr(labels), None)) is None:
            cut = self._whole.cut({axis: np.isin(self._whole.coordinate(axis), kept) for axis, kept in labels.items()})
        self._cuts = dict([*self._cuts.items(), (key, cut)][-_CUTS_KEPT:])
        return cut

    def comparison(self, metric: str, view: View) -> Comparison:
        reference, reference_at, at = self.options.reference, self.options.reference_at, view._asdict()
        if not reference_at:
            at = self.place(*view)
            reference = self._reference_in(metric, view, at)
        free = [axis_of(self._whole, key) for key, _ in conditions(reference_at)]
        make = partial(compare, reference=reference, at=reference_at, testing=self.testing)
        first = {"reference": reference, "reference_at": reference_at}
        return self._table("compare", make, [metric], at, free, first, **vars(self.testing))

    def spaces(self, metric: str, view: View) -> SpaceComparison:
        """Each algorithm against itself in its baseline space."""
        make, first = partial(compare_spaces, at=BASELINE, testing=self.testing), {"reference_at": BASELINE}
        return self._table("compare", make, [metric], self.place(*view), (), first, **vars(self.testing))

    def results(self, metric: str, view: View) -> ResultsTable:
        return self._table("table", results_table, [metric], self.place(*view))

    def tradeoff(self, metric: str, noise: str) -> Tradeoff:
        return self._table("tradeoff", tradeoff, [metric], {"noise": noise})

    def effects(self, metric: str, at: dict[str, Any], *factors: str) -> Effects:
        options: dict[str, Any] = {"correction": self.testing.correction, "alpha": self.testing.alpha}
        make = partial(effects, factors=factors, testing=Testing("wilcoxon", **options))
        if (key := repr((metric, at, factors))) not in self._effects:  # the views of all its levels have it
            self._effects[key] = self._table("effects", make, [metric], at, (), {"factor": list(factors)}, **options)
        return self._effects[key]

    @property
    def _of_ranks(self) -> dict[str, Any]:
        return {"posthoc": self.options.posthoc, "alpha": self.testing.alpha}

    def ranks(self, metrics: Sequence[str], view: View) -> Ranking:
        return self._table("rank", partial(rank, **self._of_ranks), metrics, self.place(*view), **self._of_ranks)

    def loss_ranks(self, metric: str, ratio: float, noise: str | None) -> Ranking:
        """Who loses least to one noise setting, or to all."""
        make, first = partial(rank, **self._of_ranks, against="clean"), {"across_datasets": True, "against": "clean"}
        return self._table("robustness", make, [metric], self.place(ratio, noise), ["noise"], first, **self._of_ranks)

    def against_reference(self, metric: str, view: View) -> ReferenceRanking:
        """Across datasets."""
        testing, at = self.testing if self.testing.bayes else replace(self.testing, test="wilcoxon"), self.place(*view)
        reference = self._reference_in(metric, view, at)
        make = partial(rank_against, reference=reference, testing=testing)
        return self._table("rank", make, [metric], at, (), {"reference": reference}, **vars(testing))

    def robustness(self, metric: str, ratio: float, against: str) -> Robustness:
        make = partial(robustness, against=against, testing=self.testing)
        return self._table("robustness", make, [metric], self.place(ratio), (), {"against": against})


def _n_scored(cells: Cells, measure: Measure) -> Ints:
    """By noise, dataset, ratio and algorithm, the splits in which the metric is defined."""
    rows = cells.done & cells.within({"dataset": of_its_tasks(cells, measure)})
    rows &= np.isfinite(score(cells, measure, rows).values)
    shape = list(map(cells.size, _BY_VIEW))
    places = np.ravel_multi_index([cells.values(axis)[rows] for axis in _BY_VIEW], shape)
    return np.bincount(places, minlength=math.prod(shape)).reshape(shape)


def _typed(measure: Measure) -> Any:
    """As `command_line` takes it."""
    return measure.function if measure.function and ":" not in measure.name else measure.name


def _with_scores(cells: Cells, measures: list[Measure], where: Where) -> tuple[Cells, list[Measure]]:
    """The measures that the selection has cells for. What must be computed is computed once, here."""
    keep = masks(cells, where)
    usable = [measure for measure, _ in applicable(cells, measures, keep, Log())]
    if not usable:
        raise InputError("No cell here has a result: all are skipped or were never requested. Widen --where.")
    for measure in usable:
        measure.sign()
        # A reference may lie outside the selection, but never on another dataset or split.
        rows = cells.within({"dataset": keep["dataset"] & of_its_tasks(cells, measure), "split": keep["split"]})
        cells = with_scores(cells, measure, rows & cells.done)
    return cells, usable
