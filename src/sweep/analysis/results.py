"""What `analysis` hands to `reporting` and the API: a table, with what its reader must know about it."""

import shlex
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.cell_values import array_of
from sweep.analysis.filters import arguments
from sweep.analysis.measures import import_path, listed
from sweep.analysis.notes import Note as Note
from sweep.analysis.notes import caution as caution
from sweep.analysis.notes import omission as omission
from sweep.analysis.notes import texts as texts
from sweep.analysis.titles import Titles
from sweep.errors import listing
from sweep.schema import DIMENSIONS, Status

if TYPE_CHECKING:
    from sweep.analysis.contrasts import Testing
    from sweep.analysis.rank_inputs import RankInputs

_COPIES = "copies of a row may lie on both sides of a split. If they are one case, the scores are too good."
_BEST_AT_ONE, _ROUNDS_TO_ONE = ("accuracy", "balanced_accuracy", "f1_macro", "r2"), 0.9995


def stored_remarks(cube: xr.Dataset) -> list[Note]:
    """Of the labels that are left in the cube. Those with the same remark share one note."""
    owners: dict[str, list[str]] = {}
    for axis, labels in cube.attrs["labels"].items():
        for label in labels:
            copies = [_COPIES] if "n_duplicated" in label["coordinates"] else []
            for text in [*label.get("remarks", ()), *copies]:
                if label["label"] in cube.indexes[axis]:
                    owners.setdefault(text, []).append(label["label"])
    if too_easy := _where_all_are_perfect(cube):
        owners["every learner scores 1.000. The task is trivial, or the inputs give the target away."] = too_easy
    return [Note(f"{listing(names, 8)}: {text}", "caution") for text, names in owners.items()]


def _where_all_are_perfect(cube: xr.Dataset) -> list[str]:
    """Datasets on which two or more learners, all but `dummy`, are in some setting. The stored scores tell it."""
    name = next((name for name in _BEST_AT_ONE if name in cube.data_vars and cube[name].dims == DIMENSIONS), None)
    if name is None or "learner" not in cube.coords or len(set(cube["learner"].to_numpy()) - {"dummy"}) < 2:
        return []
    values = array_of(cube, name)
    could_be = (values >= _ROUNDS_TO_ONE).any(axis=(1, 2, 3, 4), keepdims=True)
    done = np.flatnonzero((array_of(cube, "status") == Status.DONE) & could_be)
    cells = pd.DataFrame(dict(zip(DIMENSIONS, np.unravel_index(done, values.shape), strict=True)))
    settings = cells.assign(score=values.take(done)).groupby(["dataset", "ratio", "algorithm", "noise"], as_index=False)
    means = settings["score"].mean().assign(learner=lambda means: cube["learner"].to_numpy()[means["algorithm"]])
    best = means[means["learner"] != "dummy"].groupby(["dataset", "learner"])["score"].max().groupby("dataset")
    are_perfect = (best.min() >= _ROUNDS_TO_ONE) & (best.count() > 1)
    return list(cube["dataset"].to_numpy()[are_perfect.index[are_perfect]])


@dataclass
class TableResult:
    frame: pd.DataFrame
    _: KW_ONLY
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)  # that its scores came from
    command: str = ""  # that gives it again
    titles: Titles = field(default_factory=Titles)  # for readers; the frame and the notes have the labels


Result = TypeVar("Result", bound=TableResult)


@dataclass
class Summary(TableResult):
    by: list[str]
    spread: list[str] | None = None  # after a pivot, each V of the columns `V`, `V sd` and `V n`
    pivot: str | None = None  # what those are values of


@dataclass
class Contrast(TableResult):
    testing: "Testing"
    higher_is_better: dict[str, bool]  # by metric
    originals: dict[str, str]  # for each dataset, the first that holds the same data

    @property
    def compared(self) -> pd.DataFrame:
        """Without the rows of the reference itself."""
        return self.frame[self.frame["verdict"] != "reference"]


@dataclass
class Comparison(Contrast):
    reference: str | None  # None if each algorithm is its own
    reference_at: str
    record: dict[str, dict[str, int]]  # each algorithm's wins, ties, losses and untested
    across_ratios: bool = False


@dataclass
class SpaceComparison(Comparison):
    """Each algorithm has the same one in another space as its reference."""

    with_unit: set[str] = field(default_factory=set)  # the metrics whose size depends on a dataset's target


@dataclass
class Robustness(Contrast):
    against: str  # "clean", "uniform" or "control"
    models: list[str]  # of the noise settings that are compared
    changes_inputs: bool  # some of them leave the labels alone

    @property
    def baseline(self) -> str:
        """What it is compared with."""
        clean = "clean data" if self.changes_inputs else "clean labels"
        return {"clean": clean, "uniform": "as much uniformly placed noise", "control": "its control"}[self.against]


def compared_noise(results: Iterable[Robustness]) -> str:
    """What these compare with a control, as a sentence names it."""
    *first, last = dict.fromkeys(model for result in results for model in result.models)
    if first:
        return f"{', '.join(first)} or {last} noise"
    return "noise on hubs" if last == "hubness" else f"{last} noise"


@dataclass
class Tradeoff(TableResult):
    """Its `frame` is one of the two tables."""

    overall: pd.DataFrame
    per_dataset: pd.DataFrame
    noise: str
    higher_is_better: dict[str, bool]  # by metric
    labels: dict[str, str]  # each entrant's algorithm
    left_out: dict[str, list[str]]  # by metric, the datasets and entrants that the overall front lacks
    without_scores: list[str]  # the datasets that have no score, and the entrants that lack one on some dataset
    twins: list[str]  # the entrants for which another stands, as both use the same rows


class RankOverview(NamedTuple):
    """The columns that are the same in every row of ranks."""

    ratio: float  # NaN across ratios
    noise: str
    metric: str
    n_datasets: int
    friedman_chi2: float
    friedman_p: float
    iman_davenport_f: float
    iman_davenport_p: float
    posthoc: str
    alpha: float
    critical_difference: float


@dataclass
class Ranking(TableResult):
    pairs: pd.DataFrame  # the test of each pair, which is also the `frame` if that was asked for
    overview: RankOverview
    inputs: "RankInputs"
    groups: list[list[str]]  # runs of algorithms in which no two differ
    ranks: dict[str, dict[str, float]]  # by dataset and algorithm

    @property
    def is_tested(self) -> bool:
        return self.overview.n_datasets > 1

    @property
    def behind_first(self) -> list[str]:
        """Those that the test puts behind the one of the best mean rank."""
        return self._against_first("better")

    @property
    def level_with_first(self) -> list[str]:
        return self._against_first("tie")

    def _against_first(self, verdict: str) -> list[str]:
        firsts, others, verdicts = (self.pairs[column].to_numpy() for column in ("algorithm", "other", "verdict"))
        return list(others[(firsts == firsts[0]) & (verdicts == verdict)])


@dataclass
class ReferenceRanking(TableResult):
    """A row for each algorithm but the reference. Wins, R⁺ and verdicts are the algorithm's, as in a `Comparison`."""

    reference: str
    testing: "Testing"
    datasets: list[str]  # on which the reference has a score, without copies
    against: str = ""  # as in `Robustness`, if this compares what noise costs


@dataclass
class ResultsTable(TableResult):
    """A row for each dataset and algorithm. The figures of the table's foot are repeated on an algorithm's rows."""

    higher_is_better: dict[str, bool]  # by metric


def command_line(command: str, store: str, **options: Any) -> str:
    """The shell command for these arguments of a public function."""
    words = ["sweep", command, store]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name in ("where", "reference_at"):
            words += arguments(value, flag)
            continue
        if name in ("metric", "by"):
            values = [import_path(given) if callable(given) else given for given in listed(value)]
        else:
            values = [] if value is None or isinstance(value, bool) else [str(value)]
        words += [flag] if value is True else [word for text in values for word in (flag, text)]
    return shlex.join(words)
