"""A cube with a report's options, and its tables at any ratio and noise setting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple

import numpy as np

from sweep.analysis.comparison import compare
from sweep.analysis.learning_curves import learning_curves
from sweep.analysis.left_out import left_behind
from sweep.analysis.log import Log, opening_log, stored_remarks
from sweep.analysis.notes import titles_of
from sweep.analysis.options import Testing, check_posthoc
from sweep.analysis.query import pivoted, summarise
from sweep.analysis.ranking import rank
from sweep.analysis.reference_ranking import rank_against
from sweep.analysis.results import (
    Comparison,
    Ranking,
    ReferenceRanking,
    Result,
    ResultsTable,
    Robustness,
    SpaceComparison,
    Summary,
    Tradeoff,
    command_line,
)
from sweep.analysis.results_table import results_table
from sweep.analysis.robustness import robustness
from sweep.analysis.settings import own_shares
from sweep.analysis.space_comparison import BASELINE, compare_spaces, names_a_space
from sweep.analysis.spaces import spaces_of
from sweep.analysis.tradeoffs import tradeoff
from sweep.analysis.usable import applicable
from sweep.arrays import Ints, Mask
from sweep.cell_table.conditions import Where, conditions
from sweep.cell_table.entrants import names_an_entrant
from sweep.cell_table.in_memory import require_described
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import size_is_open
from sweep.cell_table.scoring import of_its_tasks, with_scores
from sweep.cell_table.selecting import axis_of, masks, select
from sweep.cell_table.table import Cells
from sweep.errors import InputError, choices, listing
from sweep.metrics import DEFAULT_METRIC
from sweep.reporting.figures.styles import with_learning_curves

_MOST_COMPLETE_VIEWS = 100
_ACROSS: dict[str, Any] = {"across_datasets": True, "against": "clean"}
_BY_VIEW = ("ratio", "noise", "dataset", "algorithm")
_CUTS_KEPT = 6


class View(NamedTuple):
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


@dataclass(frozen=True)
class Deferred(Generic[Result]):
    """A table that is not computed yet. A large page shows only the command for some."""

    command: str
    compute: Callable[[], Result]  # raises an InputError where the cube holds too little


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
        self.remarks = stored_remarks(self.cells)
        self.ratios: list[float] = sorted(self.cells.named(self.cells.expected, "ratio").tolist())
        self.noises: list[str] = self.cells.named(self.cells.expected, "noise").tolist()
        self.datasets: list[str] = self.cells.named(self.cells.expected, "dataset").tolist()
        self._wanted = self.cells.present(self.cells.expected, *_BY_VIEW)
        self._n_done = np.zeros(self._wanted.shape, np.int32)
        np.add.at(self._n_done, tuple(map(self.cells.values, _BY_VIEW)), self.cells.done)
        self.view = self._opening()
        # With so many views, some tables are in a few of them only.
        self.is_large = len(self.measures) * len(self.ratios) * len(self.noises) > _MOST_COMPLETE_VIEWS
        # The metrics that get files.
        self.exported = [one.name for one in self.measures if one.named or one.name in DEFAULT_METRIC.values()]
        self.has_spaces = any(spaces_of(self.cells))
        if names_a_space(options.reference_at):
            raise InputError(
                "A report compares spaces in a section of its own. Give a space to `compare --reference-at`."
            )
        if options.reference or options.reference_at:  # a wrong one is refused now, not passed over in each view
            unnamed = [replace(measure, named=False) for measure in self.measures]
            compare(self._whole, unnamed, self._where, Log(), options.reference, options.reference_at, self.testing)

    def first_of_each_task(self) -> list[Measure]:
        """Of the exported metrics. All datasets are ranked by them at once."""
        together: list[Measure] = []
        for measure in self.measures:
            if measure.name in self.exported and all(set(other.tasks).isdisjoint(measure.tasks) for other in together):
                together.append(measure)
        return together

    def _opening(self) -> View:
        """Unless told, clean labels and the smallest ratio, where selectors differ most; with results, if any has."""
        asked = {"ratio": self.options.ratio, "noise": self.options.noise}
        allowed: dict[str, list[Any]] = {"ratio": self.ratios, "noise": self.noises}
        for axis, value in asked.items():
            if value is not None and value not in allowed[axis]:
                labels = [f"{label:g}" if axis == "ratio" else label for label in allowed[axis]]
                raise InputError(f"--{axis} {value}: not among the selected cells. {choices(value, labels)}")
        needs_noise = all(measure.needs_noise for measure in self.measures)
        views = [
            View(ratio, noise)
            for noise in sorted(self.noises, key=lambda label: self.clean(label) == needs_noise)
            for ratio in self.ratios
            if asked["ratio"] in (None, ratio) and asked["noise"] in (None, noise)
        ]
        if left := left_behind(self.cells):  # the ratios and noise that the spec has dropped come last
            views.sort(key=lambda view: any(at in left.labels.get(axis, ()) for axis, at in view._asdict().items()))
        return next((view for view in views if self._n_done[self._position(view)].any()), views[0])

    def clean(self, noise: str) -> bool:
        return bool(self._whole.coordinate("noise_model")[self._whole.coordinate("noise") == noise][0] == "none")

    def _position(self, view: View) -> tuple[int, ...]:
        """Among the selected cells."""
        return tuple(self.cells.coordinate(axis).tolist().index(label) for axis, label in view._asdict().items())

    def covers(self, measure: Measure, view: View) -> Mask:
        """For each selected dataset and algorithm, whether the view has cells for it."""
        return np.asarray(self._wanted[self._position(view)] & of_its_tasks(self.cells, measure)[:, None])

    def only_at_ratio_one(self, view: View, own_size: bool = True) -> list[str]:
        """The algorithms that the view lacks since they run at ratio 1: those whose size is a result, or the rest."""
        if 1 not in self.ratios:
            return []
        here, at_one = (
            np.any([self.covers(measure, View(ratio, view.noise)) for measure in self.measures], axis=(0, 1))
            for ratio in (view.ratio, 1.0)
        )
        return list(self.cells.coordinate("algorithm")[at_one & ~here & (size_is_open(self.cells) == own_size)])

    def own_shares(self, noise: str) -> dict[str, float]:
        """Rising, the mean share of rows that an algorithm keeps, where that is not its ratio."""
        shares = own_shares(self.cells, self.cells.within({"noise": self.cells.coordinate("noise") == noise}))
        return dict(sorted(shares.items(), key=lambda named: named[1]))

    def sampled(self) -> tuple[list[str], list[float]]:
        """The algorithms of the learning curves, and the ratios at which a selected sample has cells."""
        curves, labels = learning_curves(self.cells), self.cells.coordinate("algorithm")
        samples = np.isin(labels, [label for name, curve in curves.items() for label in curve if label != name])
        ratios = self.cells.coordinate("ratio")[self._wanted[..., samples].any(axis=(1, 2, 3))]
        return [label for curve in curves.values() for label in curve], sorted(ratios.tolist())

    def setting(self, ratio: float | None = None, noise: str | None = None) -> str:
        """Such as "K/N = 0.2, clean labels"."""
        parts = [] if ratio is None else [f"K/N = {ratio:g}"]
        if noise is not None:
            title = self.titles(noise)
            parts.append(title if title != noise else "clean labels" if self.clean(noise) else f"noise {noise}")
        return listing(parts)

    def reference(self, measures: Sequence[Measure], view: View) -> str:
        """By default the first with the most finished cells. A winner picked afterwards would bias every test.

        That of the opening view stays wherever it has results on as many datasets.
        """
        if self.options.reference:
            return self.options.reference
        best, n_datasets = self._most_finished(measures, view)
        opening, n_at_opening = self._most_finished(measures, self.view)
        stays = n_at_opening.any() and n_datasets[opening] >= max(n_datasets[best], 1)
        return str(self.cells.coordinate("algorithm")[opening if stays else best])

    def _most_finished(self, measures: Sequence[Measure], view: View) -> tuple[int, Ints]:
        """That algorithm's position, and for each algorithm the number of datasets on which it has a result."""
        covered = np.any([self.covers(measure, view) for measure in measures], axis=0)
        done = self._n_done[self._position(view)] * covered
        return int(np.lexsort((-covered.sum(axis=0), -done.sum(axis=0)))[0]), (done > 0).sum(axis=0)

    def _table(
        self,
        name: str,
        make: Callable[[Cells, list[Measure], Where, Log], Result],
        measures: Sequence[Measure],
        at: dict[str, Any],
        free: Sequence[str] = (),
        first: dict[str, Any] | None = None,
        **options: Any,
    ) -> Deferred[Result]:
        """`at` fixes some axes. The cells are cut down to them for speed, but references lie along the `free` ones.

        The options are in the order in which the command itself gives them: `first` precede the metric.
        """
        where = {key: values for key, values in self._where.items() if axis_of(self._whole, key) not in at}
        where |= {axis: labels if isinstance(labels, list) else [labels] for axis, labels in at.items()}
        metric = [one.function if one.function and ":" not in one.name else one.name for one in measures]
        undirected = name != "query" and any(measure.metric is None for measure in measures)
        better = self.options.better if undirected else None
        command = command_line(name, self.store, **first or {}, metric=metric, where=where, **options, better=better)

        def compute() -> Result:
            labels = {axis: [label] for axis, label in at.items() if axis not in free}
            cells = self._cut(self._whole, labels)
            if name == "robustness" and "noise" in at:
                cells = self._cut(cells, labels | {"noise": self._with_controls(at["noise"])})
            log = Log(command, [*self._opening_log.notes], [*self._opening_log.warnings])
            return make(cells, [replace(measure, named=True) for measure in measures], where, log)

        return Deferred(command, compute)

    def _cut(self, cells: Cells, labels: dict[str, list[Any]]) -> Cells:
        """The last few are kept, since every metric and table asks for the same."""
        if (cut := self._cuts.pop(key := repr(labels), None)) is None:
            cut = cells.cut({axis: np.isin(cells.coordinate(axis), kept) for axis, kept in labels.items()})
        self._cuts = dict([*self._cuts.items(), (key, cut)][-_CUTS_KEPT:])
        return cut

    def _with_controls(self, noise: str) -> list[str]:
        """The noise settings that this one can be compared with, and itself."""
        labels, rates = self._whole.coordinate("noise"), self._whole.coordinate("noise_rate")
        return list(labels[np.isin(rates, [0, *rates[labels == noise]]) | (labels == noise)])

    def summary(self, measure: Measure, view: View) -> Deferred[Summary]:
        def make(cells: Cells, measures: list[Measure], where: Where, log: Log) -> Summary:
            cells = select(cells, where)
            log.notes = stored_remarks(cells)  # `query` has only those on what it shows
            return pivoted(summarise(cells, measures, ["dataset", "algorithm"], log), "algorithm")

        return self._table("query", make, [measure], view._asdict(), by=["dataset"], pivot="algorithm")

    def comparison(self, measure: Measure, view: View) -> Deferred[Comparison]:
        at = self.options.reference_at
        return self._compared(measure, view, self.options.reference if at else self.reference([measure], view), at)

    def editing(self, measure: Measure, view: View) -> Deferred[Comparison]:
        """Each algorithm against itself at the largest ratio."""
        return self._compared(measure, view, None, {"ratio": self.ratios[-1]})

    def _compared(self, measure: Measure, view: View, reference: str | None, at: Where) -> Deferred[Comparison]:
        free = [axis_of(self._whole, key) for key, _ in conditions(at)]
        if names_an_entrant(self._whole, None, reference):
            free.append("ratio")
        make = partial(compare, reference=reference, at=at, testing=self.testing)
        first = {"reference": reference, "reference_at": at}
        return self._table("compare", make, [measure], view._asdict(), free, first, **vars(self.testing))

    def spaces(self, measure: Measure, view: View) -> Deferred[SpaceComparison]:
        """Each algorithm against itself in its baseline space."""
        make, first = partial(compare_spaces, at=BASELINE, testing=self.testing), {"reference_at": BASELINE}
        return self._table("compare", make, [measure], view._asdict(), (), first, **vars(self.testing))

    def results(self, measures: Sequence[Measure], view: View) -> Deferred[ResultsTable]:
        return self._table("table", results_table, measures, view._asdict())

    def tradeoff(self, measure: Measure, noise: str) -> Deferred[Tradeoff]:
        return self._table("tradeoff", tradeoff, [measure], {"noise": noise})

    @property
    def _of_ranks(self) -> dict[str, Any]:
        return {"posthoc": self.options.posthoc, "alpha": self.testing.alpha}

    def ranks(self, measures: Sequence[Measure], view: View) -> Deferred[Ranking]:
        return self._table("rank", partial(rank, **self._of_ranks), measures, view._asdict(), **self._of_ranks)

    def ranks_across(self, measures: Sequence[Measure], view: View) -> Deferred[Ranking]:
        """Of the algorithms at the view's ratio, together with those at ratio 1."""
        options, at = {"across_ratios": True, **self._of_ranks}, {"ratio": [view.ratio, 1.0], "noise": view.noise}
        return self._table("rank", partial(rank, **options), measures, at, ["ratio"], **options)

    def loss_ranks(self, measure: Measure, ratio: float, noise: str | None) -> Deferred[Ranking]:
        """Who loses least to one noise setting, or to all."""
        make = partial(rank, **self._of_ranks, against="clean")
        return self._table("robustness", make, [measure], _at(ratio, noise), ["noise"], _ACROSS, **self._of_ranks)

    @property
    def _testing_across_datasets(self) -> Testing:
        return self.testing if self.testing.bayes else replace(self.testing, test="wilcoxon")

    def against_reference(self, measures: Sequence[Measure], view: View) -> Deferred[ReferenceRanking]:
        """Across datasets."""
        reference, testing = self.reference(measures, view), self._testing_across_datasets
        make, free = partial(rank_against, reference=reference, testing=testing), self._axes_of(reference, view)
        return self._table("rank", make, measures, view._asdict(), free, {"reference": reference}, **vars(testing))

    def losses_against_reference(self, measure: Measure, ratio: float, noise: str | None) -> Deferred[ReferenceRanking]:
        view = View(ratio, noise or next(filter(self.clean, self.noises), self.noises[0]))
        reference, testing = self.reference([measure], view), self._testing_across_datasets
        make = partial(rank_against, reference=reference, testing=testing, against="clean")
        free, first = ["noise", *self._axes_of(reference, view)], _ACROSS | {"reference": reference}
        return self._table("robustness", make, [measure], _at(ratio, noise), free, first, **vars(testing))

    def _axes_of(self, reference: str, view: View) -> list[str]:
        """The ratio, if the reference or the advice on one that is absent needs the other ratios."""
        is_here = self._n_done[self._position(view)][:, self.cells.coordinate("algorithm") == reference].any()
        return [] if is_here else ["ratio"]

    def robustness(
        self, measure: Measure, ratio: float, against: str, noise: str | None = None
    ) -> Deferred[Robustness]:
        """Of one noise setting, or of all."""
        make, first = partial(robustness, against=against, testing=self.testing), {"against": against}
        return self._table("robustness", make, [measure], _at(ratio, noise), ["noise"], first, **vars(self.testing))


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
    return cells.without_store(), usable


def _at(ratio: float, noise: str | None) -> dict[str, Any]:
    return {"ratio": ratio} if noise is None else {"ratio": ratio, "noise": noise}
