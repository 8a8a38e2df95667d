"""The dimensions and variables of the cube. Creation, checks and the docs follow these tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict, get_args

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.metrics import DETECTION_METRICS, METRICS

FORMAT_VERSION = 2
DIMENSIONS = ("dataset", "split", "ratio", "algorithm", "noise")
AXIS_NOUNS = ("dataset", "split", "ratio", "algorithm", "noise setting")
ROWS = "rows"  # the subgroup that holds predictions
LOGS = "logs"  # the one that holds what methods printed and warned


class Status(IntEnum):
    PENDING = 0
    DONE = 1
    FAILED = 2
    SKIPPED = 3
    NOT_REQUESTED = 4


class Variable(NamedTuple):
    dtype: str
    fill: float
    description: str


GENERATED = -2  # as `n_corrupted_kept`, whose fill value stands for a version that did not count them
SKIP_REASON = "skip_reason"  # the one variable that a skipped cell can have
DIAGNOSTICS_K = "diagnostics_k"
AWAITED = -2  # as `diagnostics_k`: the stored diagnostics count as NaN, until a run replaces them

STATUS = Variable("int8", Status.NOT_REQUESTED, "0 pending, 1 done, 2 failed, 3 skipped, 4 not requested")

# Work that cells share cannot be divided among them truly, so only a cell that was computed alone has a total.
TOTAL_TIME = "time_total"
SPENT_TIME = "time_spent"
TIMES = {
    "time_prepare": "Seconds to scale the inputs and make the algorithm's space",
    "time_select": "Seconds to filter and select, with the distances and searches for that",
    "time_shared": "Seconds for the learner's distances, searches and factorisation",
    "time_own": f"The remaining seconds to fit and predict; without {TOTAL_TIME}, a share of other cells' too",
    "time_tune": "Seconds for all candidates in all inner folds",
    TOTAL_TIME: "Seconds for the whole cell, computed alone, if the spec has timed = true",
}

# A cell is charged for every stage that it depends on, whatever other cells share it.
USAGE = {
    "cpu_seconds": "CPU seconds of the cell's stages, shared ones in full, with their threads and subprocesses",
    "peak_memory": "The most bytes that the process and its subprocesses held during those stages",
}

# One value for each cell.
CELL_VARIABLES = {
    **{name: Variable("float64", np.nan, metric.description) for name, metric in METRICS.items()},
    "n_train": Variable("int32", -1, "Training rows"),
    "n_test": Variable("int32", -1, "Test rows"),
    "n_prototypes": Variable("int32", -1, "Prototypes kept"),
    "n_corrupted": Variable("int32", -1, "Training labels that the noise changed"),
    "n_corrupted_kept": Variable("int32", -1, "Corrupted rows among the prototypes; -2 if those are generated points"),
    "n_wrong_kept": Variable("int32", -1, "Prototypes that are wrong once a filter or selector has corrected labels"),
    "n_relabelled": Variable("int32", -1, "Prototypes whose label a filter or selector changed"),
    "n_weighted": Variable("int32", -1, "Prototypes with a weight other than 1"),
    "n_suspicions": Variable("int32", -1, "Training rows that a filter or selector gave a suspicion"),
    **{name: Variable("float64", np.nan, metric.description) for name, metric in DETECTION_METRICS.items()},
    "noise_rate_achieved": Variable("float64", np.nan, "n_corrupted / n_train"),
    **{name: Variable("float32", np.nan, description) for name, description in TIMES.items()},
    SPENT_TIME: Variable("float32", np.nan, "A worker's seconds on the cell, with the stages that it needed first"),
    **{name: Variable("float32", np.nan, description) for name, description in USAGE.items()},
    "n_warnings": Variable("int32", -1, "Warnings given in the cell's stages, inner folds included"),
    "log_length": Variable("int32", -1, "Bytes in the cell's log; -1 if nothing was printed or warned"),
    "tuned": Variable("int32", -1, "The pick's position among the combinations in the algorithm's definition"),
    "tuned_k": Variable("int32", -1, "The k of the candidate that tuning picked"),
    **{name: Variable("float64", np.nan, description) for name, description in DIAGNOSTICS.items()},
    **{
        name: Variable("float64", np.nan, f"{DIAGNOSTICS[plain]}; in the algorithm's own space")
        for name, plain in SPACE_DIAGNOSTICS.items()
    },
    DIAGNOSTICS_K: Variable("int32", -1, "The k of the cell's diagnostics; 0 if it has none, -2 if they await a run"),
    "run": Variable("int32", -1, "Position in the attribute `runs` of the run that computed the cell"),
    "failure": Variable("int32", -1, "Position in the attribute `failures` of a failed cell's cause"),
    SKIP_REASON: Variable("int32", -1, "Position in this variable's attribute `reasons` of why the cell is skipped"),
}

# Each number that a user's method records is a further variable, which the cube gains with its first value.
RECORD_PREFIX = "record_"
RECORD = Variable("float64", np.nan, "A number that one of the algorithm's methods recorded")

# Lists of varying length lie end to end in append-only arrays, and each cell notes where its own starts.
# Cells that share a list point to the same entries. The arrays of one part run in parallel.
PARTS = {
    "test": {
        "test_row": Variable("int32", -1, "Test rows, numbered from 0 in the source file"),
        "test_label": Variable("float64", np.nan, "Their true labels"),
    },
    "prediction": {"prediction": Variable("float64", np.nan, "Predicted labels, one for each test row")},
    "score": {"score": Variable("float64", np.nan, "Class scores: for each test row, one for each class")},
    "prototype": {"prototype_row": Variable("int32", -1, "Prototypes, numbered from 0 in the source file")},
    "corrupted": {
        "corrupted_row": Variable("int32", -1, "Corrupted rows, numbered from 0 in the source file"),
        "corrupted_label": Variable("float64", np.nan, "The labels that they were given"),
    },
    "suspicion": {
        "suspicion_row": Variable("int32", -1, "Rows with a suspicion, numbered from 0 in the source file"),
        "suspicion": Variable("float64", np.nan, "The higher, the more likely that the row's label is wrong"),
    },
    "log": {"log": Variable("uint8", 0, "JSON in UTF-8: the `warnings` with their counts, and what was `printed`")},
}


def group_of(part: str) -> str:
    return LOGS if part == "log" else ROWS


def entry_path(name: str) -> str:
    """Of an array of a part."""
    return f"{group_of(name)}/{name}"


def start_path(part: str) -> str:
    return f"{group_of(part)}/{part}_start"


def digest_path(part: str) -> str:
    return f"{group_of(part)}/{part}_digest"


STARTS = {
    start_path(part): Variable("int64", -1, f"Where the cell's entries start along {part}_entry; -1 if none")
    for part in PARTS
}

# Digests tie the files of a cell together. There are several, so that a reader needs only those of what it reads.
SCORES_DIGEST, DETAILS_DIGEST, DIAGNOSTICS_DIGEST = "scores_digest", "details_digest", "diagnostics_digest"
CELL_DIGESTS = {
    SCORES_DIGEST: Variable(
        "uint32", 0, "Digest of the cell's labels, status, run, metrics, n_warnings, failure and skip_reason"
    ),
    DETAILS_DIGEST: Variable("uint32", 0, "Digest of the cell's labels, status, run and other values"),
    DIAGNOSTICS_DIGEST: Variable("uint32", 0, "Digest of the cell's labels, status and diagnostics"),
}
LIST_DIGESTS = {
    digest_path(part): Variable("uint32", 0, f"Digest of the cell's entries along {part}_entry; 0 if none")
    for part in PARTS
}
CELL_ARRAYS = {"status": STATUS} | CELL_VARIABLES | CELL_DIGESTS | STARTS | LIST_DIGESTS


def is_record(path: str) -> bool:
    return path.startswith(RECORD_PREFIX)


def cell_array(path: str) -> Variable:
    return RECORD if is_record(path) else CELL_ARRAYS[path]


# Coordinates that every cube has. Each parameter of a method adds one more.
COORDINATES: dict[str, dict[str, type]] = {
    "dataset": {"task": str, "n_rows": int},
    "split": {"repeat": int, "fold": int},
    "ratio": {},
    "algorithm": {"learner": str, "selector": str, "k": int},
    "noise": {"noise_model": str, "noise_rate": float},
}


class Label(TypedDict):
    """One point of an axis, as the cube keeps it for good."""

    label: Any  # a float on the ratio axis, else text
    # If either of these differs from the spec's, the label's cells are outdated.
    definition: dict[str, Any]
    revisions: dict[str, Any]
    coordinates: dict[str, Any]
    remarks: NotRequired[list[str]]  # sentences that tables and the report show after the label
    content: NotRequired[str]  # of a dataset: what its copies share
    takes_distances: NotRequired[bool]  # of an algorithm: its learner is a user's, and gets those in place of inputs


COLUMN_NAMES = "the column names of "  # with a dataset's name, a revision of an algorithm that takes raw inputs
LABEL_COLUMN = "the labels in the column "  # with its name, a revision of a dataset whose noise takes those
# A key of an entry in `runs`: a list of the changes that it accepted as harmless.
KEPT = "kept"


class KeptChange(TypedDict):
    """A change of code, library or revision across which `--keep-results` kept some cells."""

    change: str  # in words
    axis: str | None  # None if it concerns every label
    labels: list[Any]
    task: str | None  # if it concerns the datasets of one task only
    runs: list[str]  # the starts of the runs whose cells are of the other version


# A cell gets the first kind of reason that holds.
SkipKind = Literal[
    "split",  # the dataset lacks this ready-made fold
    "task",  # the noise or the algorithm is for the other task
    "noise",  # it cannot run on this dataset, whatever its size
    "algorithm",  # likewise
    "ratio",  # the selector runs at ratio 1 only
    "size",  # too few rows or prototypes in this split
    "run",  # it showed only when the cell was computed
    "unknown",  # format 1 stored none, and the labels do not tell
]
SKIP_KINDS: tuple[SkipKind, ...] = get_args(SkipKind)


class SkipReason(NamedTuple):
    text: str  # it names no dataset or split, so that a cube has few
    kind: SkipKind

    @classmethod
    def for_task(cls, method: str, task: str) -> "SkipReason":
        return cls(f"{method} is for {task}", "task")

    @classmethod
    def at_ratio_one(cls, selector: str) -> "SkipReason":
        return cls(f"selector {selector} runs at ratio 1 only", "ratio")


NO_SUCH_SPLIT = SkipReason("the dataset has no such split", "split")


class SkippedCells(NamedTuple):
    places: Ints  # flat positions in a cube
    codes: NDArray[Any]  # positions in `reasons`
    reasons: list[SkipReason]


class Cause(NamedTuple):
    step: str
    error: str
    traceback: str = ""


@dataclass
class Results:
    """The cells of one block. Positions are in the spec's axes."""

    cells: Ints  # (5, cells)
    # By path in the cube. `failure` points into `causes`, `skip_reason` into `skip_reasons`, and starts count from
    # this record's own entries. A `run` of -1 stands for the one under way.
    values: dict[str, NDArray[Any]]
    entries: dict[str, NDArray[Any]] = field(default_factory=dict)
    causes: list[Cause] = field(default_factory=list)
    skip_reasons: list[SkipReason] = field(default_factory=list)
    only_diagnostics: bool = False  # of cells that are done already
    unrepeatable: frozenset[str] = frozenset()  # the identities of methods that gave two answers to one call
    opened: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)  # files as revisions, by axis and label


def count_variable(part: str) -> str:
    own = {"prototype": "n_prototypes", "corrupted": "n_corrupted", "suspicion": "n_suspicions", "log": "log_length"}
    return own.get(part, "n_test")


def entry_counts(part: str, values: Mapping[Any, Any], datasets: list[Label], positions: Ints) -> Ints:
    """How many entries of a part each cell has, from its `n_` variables and its position among the `datasets`."""
    counts = np.asarray(values[count_variable(part)], np.int64)
    if part != "score":
        return counts
    n_classes = np.array([len(label["definition"]["classes"]) for label in datasets], np.int64)
    return counts * n_classes[positions]
