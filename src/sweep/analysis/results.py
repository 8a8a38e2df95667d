"""What `analysis` hands to `reporting` and the API: a table, with what its reader must know about it."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from sweep.analysis.duplicates import counted_once
from sweep.analysis.notes import Note, Titles, filled, named, without_advice
from sweep.analysis.rerun_hints import IN_MEMORY, shell_command
from sweep.arrays import Floats, Mask
from sweep.cell_table.conditions import arguments, spec_in
from sweep.cell_table.measures import import_path, listed

if TYPE_CHECKING:  # it imports SciPy, which `query` does without
    from sweep.analysis.options import Testing

_OUTCOMES = {"better": "wins", "tie": "ties", "equivalent": "ties", "worse": "losses"}
_PUBLIC = ("higher_is_better", "originals", "reference", "reference_at", "record", "datasets", "left_out")


@dataclass
class TableResult:
    frame: pd.DataFrame
    _: KW_ONLY
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)  # that its scores came from
    command: str = ""  # that gives it again
    titles: Titles = field(default_factory=Titles)  # for readers; the frame has the labels
    attrs: dict[str, Any] = field(default_factory=dict)  # for `public`, where no field has them
    phrases: list[str] = field(default_factory=list)  # templates of entries with more than a label: "knn at ratio=1"

    def public(self) -> dict[str, Any]:
        """The `attrs` of its DataFrame, beside those of every table."""
        return self.attrs | {name: getattr(self, name) for name in _PUBLIC if hasattr(self, name)}

    def without_advice(self) -> Self:
        def shortened(notes: list[Note]) -> list[Note]:
            return [replace(note, template=text) for note in notes if (text := without_advice(note.template))]

        return replace(self, notes=shortened(self.notes), warnings=shortened(self.warnings))

    def marked(self, entry: str) -> str:
        """The template of an entry in a column of labels."""
        return next((phrase for phrase in self.phrases if filled(phrase) == entry), named(entry))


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
    across_ratios: bool = False

    @property
    def record(self) -> dict[str, dict[str, int]]:
        """Each algorithm's wins, ties and losses against the reference."""
        counts: dict[str, dict[str, int]] = {}
        table = counted_once(self.frame, self.originals)
        for algorithm, verdict in zip(table["algorithm"].tolist(), table["verdict"].tolist(), strict=True):
            if verdict != "reference":
                own = counts.setdefault(algorithm, dict.fromkeys(("wins", "ties", "losses", "untested"), 0))
                own[_OUTCOMES.get(verdict, "untested")] += 1
        return counts


@dataclass
class SpaceComparison(Comparison):
    """Each algorithm has the same one in another space as its reference."""

    with_unit: set[str] = field(default_factory=set)  # the metrics whose size depends on a dataset's target


@dataclass
class Robustness(Contrast):
    against: str  # "clean", "uniform" or "control"
    baseline: str  # the same in words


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


class RankInputs(NamedTuple):
    """What ranks are taken of: one score for each dataset and algorithm."""

    metrics: list[str]
    datasets: list[str]
    algorithms: list[str]
    losses: Floats  # (datasets, algorithms), turned so that less is better
    has_unit: Mask  # for each dataset
    left_out: list[str]  # datasets and algorithms without the results to be ranked
    n_splits_lost: int  # that some ranked algorithms have, and others lack
    n_copies: int  # datasets that are counted with another of the same data
    kept: Floats  # for each algorithm, the mean over the datasets of its share of the training rows
    own_size: Mask  # for each algorithm, whether that share is not the ratio's
    labels: dict[str, str]  # each one's algorithm, which across ratios is not its name
    at_other_ratios: list[str]  # the algorithms that are left out for that reason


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
    inputs: RankInputs
    groups: list[list[str]]  # runs of algorithms in which no two differ
    mean_ranks: dict[str, float]  # the best first

    @property
    def is_tested(self) -> bool:
        return self.overview.n_datasets > 1

    @property
    def behind_first(self) -> list[str]:
        """Those that the test puts behind the one of the best mean rank."""
        firsts, others, verdicts = (self.pairs[column].to_numpy() for column in ("algorithm", "other", "verdict"))
        return list(others[(firsts == firsts[0]) & (verdicts == "better")])


@dataclass
class ReferenceRanking(TableResult):
    """A row for each algorithm but the reference. Wins, R⁺ and verdicts are the algorithm's, as in a `Comparison`."""

    reference: str
    testing: "Testing"
    datasets: list[str]  # on which the reference has a score, without copies
    against: str = ""  # as in `Robustness`, if this compares what noise costs


@dataclass
class Effects(TableResult):
    """A row for each level of a factor but its reference, within each level of the factors `by`."""

    testing: "Testing"
    by: list[str]


@dataclass
class Shares(TableResult):
    """A row for each metric and factor, the largest share first."""


@dataclass
class ResultsTable(TableResult):
    """A row for each dataset and algorithm. The figures of the table's foot are repeated on an algorithm's rows."""

    higher_is_better: dict[str, bool]  # by metric


def command_line(command: str, store: str, **options: Any) -> str:
    """The shell command for these arguments of a public function, or its call if only Python has the cube or spec."""
    words, keywords = [command, f"./{store}" if store.startswith("-") else store], {}
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name in ("where", "reference_at") or isinstance(value, dict):
            own = arguments(value, flag)
            keywords[name] = [text for key, text in zip(own[::2], own[1::2], strict=True) if key == flag] or None
        elif name in ("metric", "by", "factor"):
            values = [import_path(given) if callable(given) else given for given in listed(value)]
            own, keywords[name] = [word for text in values for word in (flag, text)], values or None
        else:
            own = [flag] if value is True else [] if value is None or value is False else [flag, str(value)]
            keywords[name] = np.array(value).item() if own else None
        words += own
    spec = spec_in(options.get("where"))
    if store != IN_MEMORY and not (spec and spec.argument == "SPEC"):
        return shell_command(*words)
    given = [f"{name}={value!r}" for name, value in keywords.items() if value is not None and name != "long"]
    given += [f"spec={'spec' if spec.argument == 'SPEC' else repr(spec.argument)}"] if spec else []
    function, cube = "cells" if options.get("long") else command, "cube" if store == IN_MEMORY else repr(store)
    return f"sweep.{function}({', '.join([cube, *given])})"
