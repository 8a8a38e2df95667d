"""A cube with a report's options, and its tables at any ratio and noise setting."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.analysis import comparison, noise_effects, ranking, tradeoffs
from sweep.analysis.contrasts import Testing
from sweep.analysis.entrants import entrant_name, names_an_entrant
from sweep.analysis.filters import Where, conditions, coordinate, crossed, masks, select
from sweep.analysis.learning_curves import learning_curves
from sweep.analysis.leftovers import left_behind
from sweep.analysis.measures import Measure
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
from sweep.analysis.scores import Scores
from sweep.analysis.sizes import off_ratio, share_kept, size_is_open
from sweep.analysis.space_comparison import BASELINE, compare_spaces, names_a_space
from sweep.analysis.spaces import spaces_of
from sweep.analysis.summary import pivoted, summarise
from sweep.analysis.titles import titles_of
from sweep.errors import InputError, choices, listing
from sweep.metrics import ALL_METRICS, DEFAULT_METRIC
from sweep.reporting.figures.styles import with_learning_curves
from sweep.schema import Status
from sweep.stats.descriptive import moments

_MOST_COMPLETE_VIEWS = 100
_LOSSES = partial(noise_effects.losses_to_noise, "clean")
_ACROSS: dict[str, Any] = {"across_datasets": True, "against": "clean"}
_CUTS_KEPT = 4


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


class ReportTables:
    """The methods that give tables raise an InputError where the cube holds too little for one.

    A report has hundreds of tables, so their warnings stand under them and are not issued.
    """

    def __init__(self, scores: Scores, options: ReportOptions, store: str) -> None:
        self.options, self.testing, self.store = options, options.testing, store
        self._cuts: dict[str, xr.Dataset] = {}
        self._controlled: tuple[xr.Dataset, str, xr.Dataset] | None = None
        if not scores["status"].size:
            raise InputError("This cube has no cells yet.")
        ranking.check_posthoc(options.posthoc)
        self._where = dict(conditions(options.where))
        self._whole, self.measures = scores.cube, list[Measure]()
        self.titles, self.spec_warnings = titles_of(scores.cube), list(scores.warnings)
        self._keep(scores)
        self.cube, self.styles = select(self._whole, self._where), with_learning_curves(self._whole)
        wanted = self.cube["status"] < Status.SKIPPED
        self._wanted = wanted.any("split").to_numpy()
        self.ratios: list[float] = sorted(self._present(wanted, "ratio"))
        self.noises: list[str] = self._present(wanted, "noise")
        self.datasets: list[str] = self._present(wanted, "dataset")
        self.view = self._opening()
        # With so many views, some tables are in a few of them only.
        self.is_large = len(self.measures) * len(self.ratios) * len(self.noises) > _MOST_COMPLETE_VIEWS
        # The metrics that get files.
        self.exported = [one.name for one in self.measures if scores.named or one.name in DEFAULT_METRIC.values()]
        self.has_spaces = any(spaces_of(self.cube))
        if names_a_space(options.reference_at):
            raise InputError(
                "A report compares spaces in a section of its own. Give a space to `compare --reference-at`."
            )
        if options.reference or options.reference_at:  # a wrong one is refused now, not passed over in each view
            every = Scores(self._whole, self.measures, False, None)
            comparison.compare(every, options.reference, options.reference_at, self._where, self.testing)

    def _keep(self, scores: Scores) -> None:
        chosen = crossed(masks(scores.cube, self._where))
        for measure, _ in scores.applicable(chosen):
            measure.sign()
            if scores.computes(measure):
                if measure.name in self._whole.data_vars and measure.name not in ALL_METRICS:
                    raise InputError(f"The metric's name {measure.name} is taken in the cube. Rename the function.")
                # A reference may lie outside the selection, but never on another dataset or split.
                cells = chosen.any(axis=(2, 3, 4), keepdims=True) & (scores["status"] == Status.DONE)
                cells &= np.isin(scores["task"], measure.tasks)[:, None, None, None, None]
                values = scores.cell_values(measure, cells)
                # Under its name alone, a metric such as kappa would replace the coordinate of a learner's parameter.
                variable = f"scores of {measure.name}"
                measure = replace(measure, variable=variable)
                self._whole = self._whole.assign(values.as_variables(variable))
            self.measures.append(measure)
        if not self.measures:
            raise InputError("No cell here has a result: all are skipped or were never requested. Widen --where.")

    def for_another_process(self) -> "ReportTables":
        """It can be pickled while this one is in use."""
        other = copy.copy(self)
        other._cuts, other._controlled = {}, None
        return other

    def first_of_each_task(self) -> list[Measure]:
        """Of the exported metrics. All datasets are ranked by them at once."""
        together: list[Measure] = []
        for measure in self.measures:
            if measure.name in self.exported and all(set(other.tasks).isdisjoint(measure.tasks) for other in together):
                together.append(measure)
        return together

    @staticmethod
    def _present(cells: Any, axis: str) -> list[Any]:
        return list(cells[axis][cells.any([other for other in cells.dims if other != axis])].to_numpy().tolist())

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
        if left := left_behind(self.cube):  # the ratios and noise that the spec has dropped come last
            views.sort(key=lambda view: any(at in left.labels.get(axis, ()) for axis, at in view._asdict().items()))
        done = (self.cube["status"] == Status.DONE).any(["dataset", "split", "algorithm"])
        return next((view for view in views if done.sel(view._asdict())), views[0])

    def clean(self, noise: str) -> bool:
        return bool(self._whole.variables["noise_model"].values[self._place("noise", noise)] == "none")

    def _axis(self, key: str) -> str:
        return str(coordinate(self._whole, key, "--where").dims[0])

    def _place(self, axis: str, label: object) -> int:
        return int(self._whole.variables[axis].values.tolist().index(label))

    def covers(self, measure: Measure, view: View) -> np.ndarray:
        """For each selected dataset and algorithm, whether the view has cells for it."""
        r, n = self._position(view)
        fits = np.array([task in measure.tasks for task in self.cube.variables["task"].values])
        return np.asarray(self._wanted[:, r, :, n] & fits[:, None])

    def _position(self, view: View) -> list[int]:
        """Among the selected cells."""
        return [self.cube.variables[axis].values.tolist().index(label) for axis, label in view._asdict().items()]

    def only_at_ratio_one(self, view: View, own_size: bool = True) -> list[str]:
        """The algorithms that the view lacks since they run at ratio 1: those whose size is a result, or the rest."""
        if 1 not in self.ratios:
            return []
        here, at_one = (
            np.any([self.covers(measure, View(ratio, view.noise)) for measure in self.measures], axis=(0, 1))
            for ratio in (view.ratio, 1.0)
        )
        return list(self.cube["algorithm"].to_numpy()[at_one & ~here & (size_is_open(self.cube) == own_size)])

    def own_shares(self, noise: str) -> dict[str, float]:
        """Rising, the mean share of rows that an algorithm keeps, where that is not its ratio."""
        cube = self.cube[["status", "n_train", "n_prototypes"]].sel(noise=[noise])
        by_dataset = moments(np.moveaxis(share_kept(cube), 1, -1)).mean
        means, shares = moments(np.moveaxis(by_dataset, 0, -1)).mean, {}
        for r, a in np.argwhere(off_ratio(cube).any(axis=(0, 1, 4))):
            label, ratio = str(cube["algorithm"].to_numpy()[a]), float(cube["ratio"][r])
            shares[label if ratio == 1 else entrant_name(label, ratio)] = float(means[r, a, 0])
        return dict(sorted(shares.items(), key=lambda named: named[1]))

    def sampled(self) -> tuple[list[str], list[float]]:
        """The algorithms of the learning curves, and the ratios at which a selected sample has cells."""
        curves, labels = learning_curves(self.cube), self.cube["algorithm"].to_numpy()
        samples = np.isin(labels, [label for name, curve in curves.items() for label in curve if label != name])
        ratios = self.cube["ratio"].to_numpy()[self._wanted[:, :, samples].any(axis=(0, 2, 3))]
        return [label for curve in curves.values() for label in curve], sorted(ratios.tolist())

    def _where_at(self, at: dict[str, Any]) -> dict[str, list[Any]]:
        where = {key: values for key, values in self._where.items() if self._axis(key) not in at}
        return where | {axis: labels if isinstance(labels, list) else [labels] for axis, labels in at.items()}

    def _command(
        self, command: str, measures: Sequence[Measure], at: dict[str, Any], first: dict[str, Any], **options: Any
    ) -> str:
        """With its options in the order in which the command itself gives them: `first` precede the metric."""
        metric = [one.function if one.function and ":" not in one.name else one.name for one in measures]
        undirected = command != "query" and any(measure.metric is None for measure in measures)
        better = self.options.better if undirected else None
        where = self._where_at(at)
        return command_line(command, self.store, **first, metric=metric, where=where, **options, better=better)

    def _table(
        self,
        command: str,
        measures: Sequence[Measure],
        at: dict[str, Any],
        free: Sequence[str],
        make: Callable[[Scores, Where], Result],
        first: dict[str, Any] | None = None,
        **options: Any,
    ) -> Result:
        """`at` fixes some axes. The cube is cut down to them for speed, but references lie along the `free` ones."""
        line = self._command(command, measures, at, first or {}, **options)
        cut = self._cut(at, free)
        if command == "robustness" and "noise" in at:
            cut = self._with_controls(cut, at["noise"])
        scores = Scores(cut, list(measures), True, None, warnings=[*self.spec_warnings], command=line)
        result = make(scores, self._where_at(at))
        result.command, result.titles = line, self.titles
        return result

    def _cut(self, at: dict[str, Any], free: Sequence[str]) -> xr.Dataset:
        """The last few are kept, since every metric and table asks for the same. Of a sparse cube they are copies."""
        places = {axis: self._place(axis, label) for axis, label in at.items() if axis not in free}
        if (key := repr(places)) not in self._cuts:
            if len(self._cuts) == _CUTS_KEPT:
                del self._cuts[next(iter(self._cuts))]
            self._cuts[key] = self._whole.isel({axis: slice(place, place + 1) for axis, place in places.items()})
        return self._cuts[key]

    def _with_controls(self, cube: xr.Dataset, noise: str) -> xr.Dataset:
        """Cut down to the noise settings that this one can be compared with."""
        if self._controlled is None or self._controlled[0] is not cube or self._controlled[1] != noise:
            rates = cube.variables["noise_rate"].values
            comparable = np.isin(rates, [0, rates[place := self._place("noise", noise)]])
            comparable[place] = True  # also if it has no rate
            self._controlled = cube, noise, cube.isel(noise=comparable)
        return self._controlled[2]

    def summary(self, measure: Measure, view: View) -> Summary:
        def make(scores: Scores, where: Where) -> Summary:
            scores.cube = select(scores.cube, where)
            return replace(pivoted(summarise(scores, ["dataset", "algorithm"]), "algorithm"), pivot="algorithm")

        return self._table("query", [measure], view._asdict(), (), make, by=["dataset"], pivot="algorithm")

    def comparison(self, measure: Measure, view: View) -> Comparison:
        at = self.options.reference_at
        return self._compared(measure, view, self.options.reference if at else self.reference([measure], view), at)

    def reference(self, measures: Sequence[Measure], view: View) -> str:
        """By default the first with the most finished cells. A winner picked afterwards would bias every test.

        That of the opening view stays wherever it has results on as many datasets.
        """
        if self.options.reference:
            return self.options.reference
        best, n_datasets = self._most_finished(measures, view)
        opening, n_at_opening = self._most_finished(measures, self.view)
        stays = n_at_opening.any() and n_datasets[opening] >= max(n_datasets[best], 1)
        return str(self.cube["algorithm"].to_numpy()[opening if stays else best])

    def _most_finished(self, measures: Sequence[Measure], view: View) -> tuple[int, np.ndarray]:
        """That algorithm's position, and for each algorithm the number of datasets on which it has a result."""
        covered = np.any([self.covers(measure, view) for measure in measures], axis=0)
        r, n = self._position(view)
        done = (self.cube.variables["status"].data[:, :, r, :, n] == Status.DONE).sum(axis=1) * covered
        order = np.lexsort((-covered.sum(axis=0), -done.sum(axis=0)))
        return int(order[0]), (done > 0).sum(axis=0)

    def editing(self, measure: Measure, view: View) -> Comparison:
        """Each algorithm against itself at the largest ratio."""
        return self._compared(measure, view, None, {"ratio": self.ratios[-1]})

    def editing_command(self, measure: Measure, view: View) -> str:
        first = {"reference_at": {"ratio": self.ratios[-1]}}
        return self._command("compare", [measure], view._asdict(), first, **vars(self.testing))

    def _compared(self, measure: Measure, view: View, reference: str | None, at: Where) -> Comparison:
        def make(scores: Scores, where: Where) -> Comparison:
            return comparison.compare(scores, reference, at, where, self.testing)

        free = [self._axis(key) for key, _ in conditions(at)]
        if names_an_entrant(self._whole, None, reference):
            free.append("ratio")
        first = {"reference": reference, "reference_at": at}
        return self._table("compare", [measure], view._asdict(), free, make, first, **vars(self.testing))

    def results(self, measures: Sequence[Measure], view: View) -> ResultsTable:
        return self._table("table", measures, view._asdict(), (), results_table)

    def against_reference(self, measures: Sequence[Measure], view: View) -> ReferenceRanking:
        """Across datasets."""
        reference, testing = self.reference(measures, view), self._testing_across_datasets

        def make(scores: Scores, where: Where) -> ReferenceRanking:
            return rank_against(scores, reference, where, testing)

        free = ["ratio"] if self._may_be_elsewhere(reference, view) else []
        return self._table("rank", measures, view._asdict(), free, make, {"reference": reference}, **vars(testing))

    def _may_be_elsewhere(self, reference: str, view: View) -> bool:
        """Whether the reference, or the advice on one that is absent, needs the other ratios."""
        labels, (r, n) = self.cube.variables["algorithm"].values.tolist(), self._position(view)
        if reference not in labels:
            return True
        return not (self.cube.variables["status"].data[:, :, r, labels.index(reference), n] == Status.DONE).any()

    @property
    def _testing_across_datasets(self) -> Testing:
        return self.testing if self.testing.bayes else replace(self.testing, test="wilcoxon")

    def spaces(self, measure: Measure, view: View) -> SpaceComparison:
        """Each algorithm against itself in its baseline space."""

        def make(scores: Scores, where: Where) -> SpaceComparison:
            return compare_spaces(scores, BASELINE, where, self.testing)

        first = {"reference_at": BASELINE}
        return self._table("compare", [measure], view._asdict(), (), make, first, **vars(self.testing))

    def ranks(self, measures: Sequence[Measure], view: View) -> Ranking:
        posthoc, alpha = self.options.posthoc, self.testing.alpha
        make = partial(ranking.rank, posthoc=posthoc, alpha=alpha)
        return self._table("rank", measures, view._asdict(), (), make, posthoc=posthoc, alpha=alpha)

    def ranks_across(self, measures: Sequence[Measure], view: View) -> Ranking:
        """Of the algorithms at the view's ratio, together with those at ratio 1."""
        options: dict[str, Any] = {"across_ratios": True, "posthoc": self.options.posthoc, "alpha": self.testing.alpha}
        at = {"ratio": [view.ratio, 1.0], "noise": view.noise}
        return self._table("rank", measures, at, ["ratio"], partial(ranking.rank, **options), **options)

    def tradeoff(self, measure: Measure, noise: str) -> Tradeoff:
        return self._table("tradeoff", [measure], {"noise": noise}, (), tradeoffs.tradeoff)

    def robustness(self, measure: Measure, ratio: float, against: str, noise: str | None = None) -> Robustness:
        """Of one noise setting, or of all."""

        def make(scores: Scores, where: Where) -> Robustness:
            return noise_effects.robustness(scores, against, where, self.testing)

        at, first = _at(ratio, noise), {"against": against}
        return self._table("robustness", [measure], at, ["noise"], make, first, **vars(self.testing))

    def robustness_command(self, measure: Measure, ratio: float, against: str) -> str:
        return self._command("robustness", [measure], {"ratio": ratio}, {"against": against}, **vars(self.testing))

    def loss_ranks(self, measure: Measure, ratio: float, noise: str | None) -> Ranking:
        """Who loses least to one noise setting, or to all."""
        options: dict[str, Any] = {"posthoc": self.options.posthoc, "alpha": self.testing.alpha}
        make = partial(ranking.rank, **options, losses_of=_LOSSES)
        return self._table("robustness", [measure], _at(ratio, noise), ["noise"], make, _ACROSS, **options)

    def _view_of_losses(self, ratio: float, noise: str | None) -> View:
        return View(ratio, noise or next(filter(self.clean, self.noises), self.noises[0]))

    def losses_against_reference_command(self, measure: Measure, ratio: float, noise: str | None) -> str:
        first = _ACROSS | {"reference": self.reference([measure], self._view_of_losses(ratio, noise))}
        return self._command("robustness", [measure], _at(ratio, noise), first, **vars(self._testing_across_datasets))

    def losses_against_reference(self, measure: Measure, ratio: float, noise: str | None) -> ReferenceRanking:
        view = self._view_of_losses(ratio, noise)
        reference, testing = self.reference([measure], view), self._testing_across_datasets

        def make(scores: Scores, where: Where) -> ReferenceRanking:
            return rank_against(scores, reference, where, testing, losses_of=_LOSSES)

        free = ["noise", "ratio"] if self._may_be_elsewhere(reference, view) else ["noise"]
        first = _ACROSS | {"reference": reference}
        return self._table("robustness", [measure], _at(ratio, noise), free, make, first, **vars(testing))

    def setting(self, ratio: float | None = None, noise: str | None = None) -> str:
        """Such as "K/N = 0.2, clean labels"."""
        parts = [] if ratio is None else [f"K/N = {ratio:g}"]
        if noise is not None:
            title = self.titles(noise)
            parts.append(title if title != noise else "clean labels" if self.clean(noise) else f"noise {noise}")
        return listing(parts)


def _at(ratio: float, noise: str | None) -> dict[str, Any]:
    return {"ratio": ratio} if noise is None else {"ratio": ratio, "noise": noise}
