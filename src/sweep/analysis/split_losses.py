"""What every table across datasets starts from: each algorithm's score on each split, at one ratio."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweep.analysis.duplicates import named_copies, originals
from sweep.analysis.entrants import note_other_ratios
from sweep.analysis.filters import Where, constrained, crossed, masks
from sweep.analysis.measures import Measure
from sweep.analysis.results import Note, caution, omission, texts
from sweep.analysis.scores import Scores
from sweep.analysis.sizes import off_ratio, share_kept
from sweep.arrays import Floats, Mask
from sweep.errors import InputError, listing
from sweep.stats.descriptive import difference, moments


@dataclass
class SplitLosses:
    """Arrays have the shape (datasets, splits, algorithms), and span the cube's axes."""

    scores: Scores
    keep: dict[str, Mask]  # the labels that were selected, with one ratio
    at_other_ratios: list[str]  # the selected algorithms that are absent for that reason
    values: Floats  # turned so that less is better; NaN without a score
    wanted: Mask  # the selected cells that are not skipped
    measures: dict[int, Measure]  # by position of the dataset
    # For robustness: the same without the noise, what that is, and the noise settings on both sides.
    baseline: Floats | None = None
    against: str = ""
    involved: Mask | None = None
    method_notes: list[Note] = field(default_factory=list)  # on what these values are

    @classmethod
    def empty(cls, scores: Scores, keep: dict[str, Mask]) -> "SplitLosses":
        elsewhere = note_other_ratios(scores, keep, "use --across-ratios with --where ratio={ratios}")
        scores.note_unrequested(crossed(keep))
        status = scores["status"][:, :, 0, :, 0]
        return cls(scores, keep, elsewhere, np.full_like(status, np.nan, float), np.zeros_like(status, bool), {})

    def applicable(self) -> Iterator[tuple[Measure, Mask, Mask]]:
        """Each measure with its cells and its datasets, for the caller to fill in the values of those."""
        for measure, cells in self.scores.applicable(crossed(self.keep)):
            datasets = np.asarray(cells.any(axis=(1, 2, 3, 4)))
            if self.wanted[datasets].any():
                raise InputError(
                    "Ranks need one metric for each dataset. Give at most one for classes and one for numbers."
                )
            self.measures |= dict.fromkeys(np.flatnonzero(datasets).tolist(), measure)
            self.wanted |= cells[:, :, self.ratio].any(axis=-1)
            yield measure, cells, datasets

    @property
    def ratio(self) -> int:
        """Its position."""
        return int(self.keep["ratio"].argmax())

    @property
    def at(self) -> tuple[Any, ...]:
        """Positions on the cube's five axes. The last has those of all the noise settings that play a part."""
        noises = np.flatnonzero(self.keep["noise"] if self.involved is None else self.involved)
        return slice(None), slice(None), self.ratio, slice(None), noises

    @property
    def noise(self) -> str:
        return ", ".join(self.scores["noise"][self.keep["noise"]])

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(measure.name for measure in self.measures.values()))

    @property
    def subject(self) -> str:
        """What is compared, as a sentence names it."""
        metrics = " and ".join(self.metrics)
        return f"the relative loss in {metrics}" if self.against else metrics

    @property
    def scored(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def selected_datasets(self) -> Mask:
        """Without those that none of the metrics is for."""
        tasks = [task for measure in self.scores.measures for task in measure.tasks]
        return np.asarray(self.keep["dataset"] & np.isin(self.scores["task"], tasks))

    @property
    def has_unit(self) -> Mask:
        """For each dataset, whether the size of its means depends on the scale of its target."""
        found = np.zeros(len(self.values), bool)
        if self.baseline is None:
            for d, measure in self.measures.items():
                found[d] = measure.has_unit(self.scores["task"][d])
        return found

    def means(self, splits: Mask, of: int | None = None) -> Floats:
        """By dataset and algorithm, or those `of` one algorithm over the splits of each.

        For robustness, this is the loss as a share of the baseline's mean, and NaN where that mean is 0.
        """
        algorithms = slice(None) if of is None else [of]
        means = mean_over(self.values[:, :, algorithms], splits)
        if self.baseline is None:
            return means
        baseline = mean_over(self.baseline[:, :, algorithms], splits)
        return np.asarray(difference(means, baseline) / np.where(baseline == 0, np.nan, np.abs(baseline)))

    def mean_kept(self, splits: Mask, distinct: dict[str, Mask]) -> Floats:
        """For each algorithm, the mean over the datasets of its share of the training rows in these splits."""
        shares = moments(share_kept(self.scores.cube)[:, :, self.ratio][..., self.keep["noise"]]).mean
        return moments(copies_as_one(mean_over(shares, splits), distinct).T).mean

    def off_ratio(self, splits: Mask) -> Mask:
        """For each algorithm, whether its share in some of these splits is not the ratio's."""
        cells = off_ratio(self.scores.cube, self.scores.ratios)[:, :, self.ratio][..., self.keep["noise"]]
        return np.asarray((cells.any(axis=-1) & splits).any(axis=(0, 1)))

    def note_omitted(self, axis: str, dropped: Mask, reason: str) -> None:
        if dropped.any():
            self.scores.notes.append(omission(reason, listing(self.scores[axis][dropped])))

    def refusal(self, problem: str) -> InputError:
        """With the notes and warnings so far, which say what is missing."""
        remarks = texts(self.scores.notes + self.scores.warnings)
        return InputError(" ".join([problem, *remarks, "Choose others with --where."]))

    def datasets_with_results(self) -> Mask:
        """The others are named in a note."""
        datasets = np.asarray(self.scored.any(axis=(1, 2)))
        self.note_omitted("dataset", self.selected_datasets & ~datasets, "no result at this ratio and noise")
        return datasets

    def distinct(self, datasets: Mask, place: str = "") -> dict[str, Mask]:
        """By the name of the first, those of the datasets that hold the same data. A note names the copies."""
        names = self.scores["dataset"]
        original_of = originals(self.scores.cube, names[datasets])
        if copies := named_copies(original_of):
            text = f"the same data counts as one dataset{place}, with the mean of its scores: {copies}."
            self.scores.notes.insert(0, caution(text))
        groups = np.array([original_of.get(name) for name in names], object)
        return {original: groups == original for original in original_of.values()}


# From the scores, `where`, the position of a reference, and what a warning calls the work, as in `split_losses`.
LossesOf = Callable[[Scores, Where, int | None, str], SplitLosses]


def mean_over(values: Floats, splits: Mask) -> Floats:
    """By dataset and algorithm. Either may have length 1 along the algorithms."""
    return moments(np.where(splits, values, np.nan).transpose(0, 2, 1)).mean


def copies_as_one(values: Floats, distinct: dict[str, Mask]) -> Floats:
    """From a row for each of the cube's datasets to one for each distinct dataset: the mean of those with a value."""
    return np.array([moments(values[group].T).mean for group in distinct.values()])


def split_losses(scores: Scores, where: Where, reference: int | None = None, doing: str = "Ranking") -> SplitLosses:
    """At one noise setting. `where` does not apply to the algorithm at the position `reference`."""
    keep = at_one_ratio(scores, where, reference, doing)
    noise = narrow(scores, "noise", keep, "noise" in constrained(scores.cube, where), doing=doing)
    losses = SplitLosses.empty(scores, keep)
    for measure, cells, datasets in losses.applicable():
        values = -measure.sign() * scores.of(measure, cells, finite=True)
        losses.values = np.where(datasets[:, None, None], values[:, :, losses.ratio, :, noise], losses.values)
    return losses


def at_one_ratio(scores: Scores, where: Where, reference: int | None, doing: str) -> dict[str, Mask]:
    keep = masks(scores.cube, where)
    if reference is not None:
        keep["algorithm"][reference] = True
    narrow(scores, "ratio", keep, "ratio" in constrained(scores.cube, where), doing=doing)
    return keep


def narrow(
    scores: Scores, axis: str, keep: dict[str, Mask], asked: bool, things: str = "Ranks", doing: str = "Ranking"
) -> int:
    """Narrow the axis to one label. Unasked, that is the largest ratio, or clean labels if the metrics suit those."""
    labels, places = scores[axis], np.flatnonzero(keep[axis])
    if not len(places):
        raise InputError("This cube has no cells yet.")
    unsuited = (scores["noise_model"] == "none") == all(measure.needs_noise for measure in scores.measures)
    place = places[(labels.max() - labels if axis == "ratio" else unsuited)[places].argmin()]
    if len(places) > 1:
        names = [f"{label:.12g}" if axis == "ratio" else label for label in labels]
        others = listing(np.array(names)[places])
        if asked:
            advice = "Choose one, or add --across-ratios" if axis == "ratio" else "Choose one"
            raise InputError(f"{things} are taken at one {axis}, and --where leaves {others}. {advice}.")
        scores.warn(f"{doing} at {axis}={names[place]}. Choose with --where {axis}=…, from {others}.")
    keep[axis] = np.arange(len(labels)) == place
    return int(place)
