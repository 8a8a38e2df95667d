"""What every table across datasets starts from: scores by dataset, split and entrant, at one noise setting.

An entrant is an algorithm at the table's one ratio, or across ratios at any of its own.
"""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.analysis.duplicates import Distinct, filtered_learners, learners_of
from sweep.analysis.left_out import enter, note_other_ratios, note_unrequested
from sweep.analysis.log import Log
from sweep.analysis.notes import NoTable, Note, named, names, omission
from sweep.analysis.settings import Settings, shares_note
from sweep.analysis.usable import applicable, usable_scores
from sweep.arrays import Floats, Ints, Mask
from sweep.cell_table.conditions import Where
from sweep.cell_table.entrants import names_an_entrant
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import filters_of, generated, keeps_every_row, off_ratio, share_kept, size_is_open
from sweep.cell_table.scoring import of_its_tasks
from sweep.cell_table.selecting import constrained, masks
from sweep.cell_table.table import Cells, Keep
from sweep.errors import InputError, listing
from sweep.methods.selectors import SELECTORS
from sweep.metrics import DETECTION_METRICS
from sweep.schema import Status, is_record
from sweep.stats.descriptive import Moments, difference, moments


class Scope(NamedTuple):
    """What a table across datasets is asked to show."""

    cells: Cells
    measures: list[Measure]
    where: Where
    log: Log
    keep: Keep

    @classmethod
    def of(
        cls, cells: Cells, measures: list[Measure], where: Where, log: Log, across: bool, reference: str | None = None
    ) -> "Scope":
        """It is `across` ratios too if `where` or the reference names an algorithm at a ratio."""
        if across or names_an_entrant(cells, where, reference):
            cells, keep = enter(cells, where, log)
            return cls(cells, measures, where, log, keep)
        return cls(cells, measures, where, log, masks(cells, where))

    def narrow(self, axis: str, doing: str, things: str = "Ranks") -> None:
        """To one label. Unasked, that is the largest ratio, or clean labels if the metrics suit those."""
        if axis == "ratio" and self.cells.contenders == "entrant":
            return
        labels, places = self.cells.coordinate(axis), np.flatnonzero(self.keep[axis])
        if not len(places):
            raise InputError("This cube has no cells yet.")
        is_clean = self.cells.coordinate("noise_model") == "none"
        unsuited = is_clean == all(measure.needs_noise for measure in self.measures)
        place = places[(labels.max() - labels if axis == "ratio" else unsuited)[places].argmin()]
        if len(places) > 1:
            typed = np.array([f"{label:.12g}" if axis == "ratio" else label for label in labels])
            if axis in constrained(self.cells, self.where):
                advice = "Choose one, or add --across-ratios" if axis == "ratio" else "Choose one"
                raise InputError(
                    f"{things} are taken at one {axis}, and --where leaves {listing(typed[places])}. {advice}."
                )
            self.log.warn(
                f"{doing} at {axis}={typed[place]}. Choose with --where {axis}=…, from {listing(typed[places])}."
            )
        self.keep[axis] = np.arange(len(labels)) == place


class Panel:
    """A *line* is an entrant on a dataset, if it should have a score there. `losses` has a row for each line.

    A cube may hold few of its crossings, so nothing spans datasets, splits and entrants at once. Arrays are by line
    and split, or by dataset and entrant.
    """

    def __init__(self, scope: Scope) -> None:
        self.cells, self.measures, _, self.log, self.keep = cells, measures, _, _, keep = scope
        self.across_ratios, self.selected = cells.contenders == "entrant", keep[cells.contenders]
        self.datasets, self.entrants = cells.coordinate("dataset"), cells.coordinate(cells.contenders)
        at_one_ratio = np.full(len(self.entrants), keep["ratio"].argmax()), np.arange(len(self.entrants))
        ratios, self.algorithms = cells.entrant_positions if self.across_ratios else at_one_ratio
        self.ratios: Floats = cells.coordinate("ratio")[ratios]
        self.selected_datasets: Mask = keep["dataset"] & of_its_tasks(cells, *measures)
        rows = cells.within(keep | {"dataset": self.selected_datasets}) & cells.expected
        self.lines = Settings.of(cells, rows, by_noise=False)
        self.dataset, self.entrant = self.lines["dataset"], self.lines[cells.contenders]
        self.wanted: Mask = self.spread(np.ones(len(self.lines), bool), False)
        self.losses: Floats = np.full((len(self.lines), cells.size("split")), np.nan)  # turned so that less is better
        self.measure_of: dict[int, Measure] = {}  # by position of the dataset
        self.at_other_ratios: list[str] = []  # the selected algorithms that are absent for that reason
        # For robustness: the same without the noise, what that is, the noise on both sides, and what it all means.
        self.baseline: Floats | None = None
        self.against, self.involved, self.method_notes = "", keep["noise"], list[Note]()

    @classmethod
    def of_scores(cls, scope: Scope, doing: str) -> "Panel":
        """`doing` is what a warning calls the work."""
        scope.narrow("ratio", doing)
        scope.narrow("noise", doing)
        panel = cls(scope)
        for measure, rows in panel.one_measure_each():
            panel.fill(measure, rows)
        return panel

    def one_measure_each(self) -> Iterator[tuple[Measure, Mask]]:
        """Each measure with its cells, for the caller to fill in the losses. No dataset may have two."""
        cells, measures, keep, log = self.cells, self.measures, self.keep, self.log
        if not self.across_ratios:
            advice = "use --across-ratios with --where ratio={ratios}"
            self.at_other_ratios = note_other_ratios(cells, measures, keep, log, advice)
        note_unrequested(cells, measures, keep, log)
        for measure, rows in applicable(cells, measures, keep, log):
            datasets = np.flatnonzero(cells.present(rows, "dataset")).tolist()
            if self.measure_of.keys() & datasets:
                raise InputError(
                    "Ranks need one metric for each dataset. Give at most one for classes and one for numbers."
                )
            self.measure_of |= dict.fromkeys(datasets, measure)
            yield measure, rows

    def fill(self, measure: Measure, rows: Mask) -> None:
        losses = -measure.sign() * usable_scores(self.cells, measure, rows, self.log, finite=True)
        self.losses = np.fmax(self.losses, self._by_noise(losses, self.keep["noise"])[..., 0])

    def quietly(self) -> "Panel":
        """The same, with notes that nobody sees."""
        other = copy.copy(self)
        other.log = Log()
        return other

    @property
    def noise(self) -> str:
        return ", ".join(self.cells.coordinate("noise")[self.keep["noise"]])

    @property
    def phrases(self) -> list[str]:
        """`noise`, as a template."""
        return [", ".join(map(named, self.cells.coordinate("noise")[self.keep["noise"]]))]

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(measure.name for measure in self.measure_of.values()))

    @property
    def subject(self) -> str:
        """What is compared, as a sentence names it."""
        metrics = " and ".join(self.metrics)
        return f"the relative loss in {metrics}" if self.against else metrics

    @property
    def labels(self) -> dict[str, str]:
        """By the name of each entrant, its algorithm's label."""
        return dict(zip(self.entrants, self.cells.coordinate("algorithm")[self.algorithms], strict=True))

    @property
    def scored(self) -> Mask:
        """By line and split."""
        return ~np.isnan(self.losses)

    @property
    def has_score(self) -> Mask:
        """By dataset and entrant."""
        return self.in_any_split(self.scored)

    def by_task(self, quality: Callable[[Measure, Any], bool]) -> Mask:
        """For each dataset, whether its measure has this quality there. A relative loss has none."""
        found, tasks = np.zeros(len(self.datasets), bool), self.cells.coordinate("task")
        for d, measure in self.measure_of.items():
            found[d] = not self.against and quality(measure, tasks[d])
        return found

    def spread(self, by_line: NDArray[Any], fill: float = np.nan) -> NDArray[Any]:
        """By dataset and entrant."""
        table = np.full((len(self.datasets), len(self.entrants)), fill, by_line.dtype)
        table[self.dataset, self.entrant] = by_line
        return table

    def in_any_split(self, flags: Mask) -> Mask:
        """From flags by line and split, to one by dataset and entrant."""
        return self.spread(np.asarray(flags.any(axis=1)), False)

    def n_scored(self, entrants: Mask) -> Ints:
        """By dataset and split, how many of these entrants have a score."""
        counts = np.zeros((len(self.datasets), self.losses.shape[1]), np.int64)
        np.add.at(counts, self.dataset, self.scored & entrants[self.entrant, None])
        return counts

    def of_entrant(self, values: NDArray[Any], entrant: int, fill: float = np.nan) -> NDArray[Any]:
        """Each line gets the values of this entrant on its dataset."""
        lines = self.spread(np.arange(len(self.lines)), -1)[self.dataset, entrant]
        return np.asarray(np.where(lines[:, None] >= 0, values[lines], fill))

    def moments(self, values: Floats, splits: Mask) -> Moments:
        """By dataset and entrant, over the given splits of each line."""
        mean, sd, n = moments(np.where(splits, values, np.nan))
        return Moments(self.spread(mean), self.spread(sd), self.spread(n, 0))

    def means(self, splits: Mask, of: int | None = None) -> Floats:
        """The mean losses by dataset and entrant, or those `of` one entrant over the splits of each.

        For robustness, this is the loss as a share of the baseline's mean, and NaN where that mean is 0.
        """

        def mean(values: Floats) -> Floats:
            return self.moments(values if of is None else self.of_entrant(values, of), splits).mean

        if self.baseline is None:
            return mean(self.losses)
        baseline = mean(self.baseline)
        return np.asarray(difference(mean(self.losses), baseline) / np.where(baseline == 0, np.nan, np.abs(baseline)))

    def kept(self, splits: Mask) -> Floats:
        """By dataset and entrant, the mean share of the training rows that it keeps in these splits."""
        return self.moments(moments(self._by_noise(share_kept(self.cells), self.keep["noise"])).mean, splits).mean

    def sizes(self, splits: Mask, distinct: Distinct) -> tuple[Floats, Mask]:
        """For each entrant, its mean share over the datasets, and whether in some split that is not the ratio's."""
        off = self._by_noise(off_ratio(self.cells), self.keep["noise"], False).any(axis=-1) & splits
        own_size = np.asarray(self.in_any_split(off).any(axis=0))
        return moments(distinct.mean(self.kept(splits)).T).mean, own_size

    def note_sizes(self, entrants: NDArray[Any], kept: Floats, own_size: Mask) -> None:
        """Where the ratio would mislead. Across ratios, a column has the shares."""
        if own_size.any() and not self.across_ratios:
            self.log.note(shares_note(dict(zip(entrants[own_size], kept[own_size], strict=True))))

    def note_omitted(self, labels: NDArray[Any], reason: str, is_gap: bool = True) -> None:
        if len(labels):
            self.log.notes.append(Note(omission(reason, names(labels)).template, "gap" if is_gap else "omission"))

    def note_not_run(self, present: Mask, where: str) -> None:
        """One that runs at other ratios leaves no gap in the results, and has a note already."""
        absent = self.selected & ~present & ~np.isin(self.entrants, self.at_other_ratios)
        reason = f"as they are skipped or not requested on {where}"
        self.note_omitted(self.entrants[absent], reason, is_gap=not self.wanted[:, absent].any())

    def refusal(self, problem: str) -> NoTable:
        """With the notes and warnings so far, which say what is missing."""
        return NoTable(problem, *self.log.notes, *self.log.warnings, "Choose others with --where.")

    def datasets_with_results(self, reason: str = "as they have no result at this ratio and noise") -> Mask:
        """The others are named in a note."""
        datasets = np.asarray(self.has_score.any(axis=1))
        self.note_omitted(self.datasets[self.selected_datasets & ~datasets], reason)
        return datasets

    def distinct(self, datasets: Mask, place: str = "") -> Distinct:
        """With a note on the copies."""
        distinct = Distinct(self.cells, self.datasets[datasets])
        self.log.notes[:0] = distinct.notes(place)
        return distinct

    def without_twins(self, entrants: Mask, datasets: Mask, reference: int | None = None) -> Mask:
        """Entrants that differ only in a selector that kept every row are one, and would weigh as several.

        The one at the position `reference` stands for its own twins.
        """
        scores_methods = any(one.name in DETECTION_METRICS or is_record(one.name) for one in self.measures)
        if scores_methods or (not self.across_ratios and self.ratios[0] != 1):
            return entrants
        cells, scored = self.cells, self.scored & datasets[self.dataset, None]
        drops = self._by_noise(cells.done & ~keeps_every_row(cells), self.involved, False).any(axis=-1) & scored
        # A selector of its own size has also dropped rows where it left too few, in a split that others could use.
        too_few = cells.expected & (cells.state == Status.SKIPPED) & size_is_open(cells)[cells.codes("algorithm")]
        usable = (self.n_scored(np.ones_like(entrants)) > 0) & datasets[:, None]
        drops |= self._by_noise(too_few, self.involved, False).any(axis=-1) & usable[self.dataset]
        edits = np.asarray(self.in_any_split(drops).any(axis=0))
        by_learner: dict[str, list[int]] = {}
        learners = learners_of(cells)[self.algorithms]
        for a in np.flatnonzero(entrants & ~edits).tolist():
            by_learner.setdefault(learners[a], []).append(a)
        groups = [*by_learner.values(), *self._alike_after_filter(entrants & edits & (self.ratios == 1), scored)]

        n_scores = self.spread(scored.sum(axis=1), 0).sum(axis=0)
        selectors, filters = cells.coordinate("selector")[self.algorithms], np.array(filters_of(cells))[self.algorithms]
        kept, merged = entrants.copy(), []
        for group in groups:
            first, *rest = sorted(
                group, key=lambda a: (a != reference, -n_scores[a], selectors[a] != "none", filters[a])
            )
            kept[rest] = False
            if rest:
                merged.append(f"{named(self.entrants[first])} stands for {names(self.entrants[rest])}")
        if merged:
            rows = "every row that reaches them" if edits[entrants & ~kept].any() else "every row"
            self.log.note(
                f"At ratio 1 some selectors keep {rows}, so their algorithms count as one: {'; '.join(merged)}."
            )
        return kept

    def _alike_after_filter(self, entrants: Mask, scored: Mask) -> list[list[int]]:
        """Groups with one learner and filter, whose selectors keep all that it leaves."""
        cells, groups = self.cells, dict[str, list[int]]()
        keys = filtered_learners(cells)[self.algorithms]
        is_users = ~np.isin(cells.coordinate("selector")[self.algorithms], list(SELECTORS))
        for a in np.flatnonzero(entrants & (keys != "") & ~is_users).tolist():
            groups.setdefault(keys[a], []).append(a)
        # Only its sizes show whether a user's selector dropped rows.
        for a in np.flatnonzero(entrants & np.isin(keys, list(groups)) & is_users).tolist():
            sizes = self._by_noise(np.where(generated(cells), -1, cells.values("n_prototypes")), self.involved, -1)
            own = scored & (self.entrant == a)[:, None]
            twins = np.stack(
                [self.of_entrant(of_noise, groups[keys[a]][0], -1) for of_noise in np.moveaxis(sizes, -1, 0)], -1
            )
            if (sizes[own] == twins[own]).all() and (sizes[own].max(axis=-1) > 0).all():
                groups[keys[a]].append(a)
        return list(groups.values())

    @cached_property
    def _at_noise(self) -> dict[int, Settings]:
        return {n: self.lines.at(noise=n) for n in np.flatnonzero(self.involved).tolist()}

    def _by_noise(self, values: NDArray[Any], noises: Mask, fill: float = np.nan) -> NDArray[Any]:
        """From a value for each cell, to one by line, split and each of these noise settings."""
        return np.stack([self._at_noise[n].by_split(values, fill) for n in np.flatnonzero(noises).tolist()], axis=-1)
