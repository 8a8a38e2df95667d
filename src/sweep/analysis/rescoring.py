"""Scoring cells from their stored predictions."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.analysis.cell_values import GENERATED_POINTS, WITHOUT_PREDICTIONS, CellValues, array_of
from sweep.analysis.class_names import class_names, sort_differently_as_text
from sweep.analysis.measures import Arguments, Measure, arguments_of
from sweep.analysis.rows import ENTRIES_AT_ONCE, Entries, batches_by_weight, read_lists
from sweep.analysis.spaces import definitions_of
from sweep.arrays import Floats, Ints, Labels, Mask
from sweep.errors import InputError, listing
from sweep.methods.learners import LEARNERS
from sweep.metrics import Metric, are_probabilities
from sweep.sparse_cells import cell_array
from sweep.streams import printing_to_stderr

_PREDICTIONS = ["rows/test_start", "rows/prediction_start", "rows/score_start", "n_test"]
_ROWS = {
    "prototypes": ["rows/prototype_start", "n_prototypes"],
    "corrupted": ["rows/corrupted_start", "n_corrupted"],
    "n_train": ["n_train"],
}


class _Split(NamedTuple):
    """Some cells of one split, in the cube's order."""

    truth: Labels
    predicted: Labels  # (cells, test rows)
    scores: Floats | None  # (cells, test rows, classes)


def needed_to_rescore(measure: Measure) -> list[str]:
    named = arguments_of(measure.function).named if measure.function else ()
    return [*_PREDICTIONS, *(path for name in named for path in _ROWS.get(name, ()))]


def rescore(cube: xr.Dataset, entries: Entries, measure: Measure, cells: Mask) -> CellValues:
    """The scores of the given done cells. NaN for all others, and where the cube kept too little."""
    found = CellValues(np.full_like(cells, np.nan, float))
    metric = measure.metric if isinstance(measure.metric, Metric) else None
    needs = metric.needs if metric else "predictions"
    arguments = arguments_of(measure.function) if measure.function else Arguments(True, ())
    found.leave_out(cells & (array_of(cube, "prediction_start") < 0), WITHOUT_PREDICTIONS)
    if needs != "predictions":
        found.leave_out(cells & (array_of(cube, "score_start") < 0), "the learner gives no class scores")
    if needs == "probabilities":
        raw = np.isin(cube["learner"], [name for name, learner in LEARNERS.items() if learner.raw_outputs])[:, None]
        found.leave_out(cells & raw, "the learner's scores are raw outputs, and no probabilities")
    if "prototypes" in arguments.named:
        found.leave_out(cells & (array_of(cube, "prototype_start") < 0), GENERATED_POINTS)
    for left_out in found.undefined.values():
        cells = cells & ~left_out

    definitions = {label["label"]: label["definition"] for label in cube.attrs["labels"]["dataset"]}
    with_scores = needs != "predictions" or "scores" in arguments.named
    places = np.flatnonzero(cells)
    values, improper = np.full(len(places), np.nan), np.zeros(len(places), bool)
    datasets = places // math.prod(cells.shape[1:])
    for d, first, count in zip(*np.unique(datasets, return_index=True, return_counts=True), strict=True):
        name, of_dataset = str(cube.variables["dataset"].values[d]), np.arange(first, first + count)
        classes = class_names(definitions[name]["classes"])
        n_columns = len(classes) if with_scores else 0
        for batch in batches_by_weight(_entries_held(cube, places[of_dataset], len(classes), n_columns, arguments)):
            own = of_dataset[batch]
            splits = list(_splits(cube, entries, places[own], bool(len(classes)), n_columns))
            if metric is None:
                calls = _calls(splits, classes, _training_rows(cube, entries, places[own], arguments))
                values[own] = _of_function(measure, name, arguments, calls)
            else:
                values[own], improper[own] = np.concatenate([_of_metric(metric, split) for split in splits], axis=1)
            splits.clear()  # before the next are read
    found.values = cell_array(cells.shape, places, values, np.nan)
    reason = "the learner's scores are no probabilities, but such as a decision function's margins"
    found.leave_out(cell_array(cells.shape, places, improper, False), reason)
    return found


def _entries_held(cube: xr.Dataset, cells: Ints, n_classes: int, n_columns: int, arguments: Arguments) -> Ints:
    """What scoring each cell takes: its predictions and class scores, a count for each class, and its lists."""
    held: Ints = array_of(cube, "n_test").take(cells).astype(np.int64) * (1 + n_columns) + n_classes
    for name in {"prototypes", "corrupted"}.intersection(arguments.named):
        held += array_of(cube, f"n_{name}").take(cells)
    return held


def _of_metric(metric: Metric, split: _Split) -> tuple[Floats, Mask]:
    """The scores, and the cells whose class scores should be probabilities and are not."""
    truth, predicted, scores = split
    with np.errstate(all="ignore"):  # an undefined score is NaN, and is reported as missing
        values = metric.score(truth, predicted if scores is None else scores)
    if metric.needs == "probabilities" and scores is not None:
        return values, ~are_probabilities(scores)
    return values, np.zeros(len(values), bool)


def column_order_warning(cube: xr.Dataset, measure: Measure, cells: Mask) -> str:
    """Empty unless a function gets class scores, and may well take their columns for other classes."""
    named = arguments_of(measure.function).named if measure.function else ()
    if "scores" not in named or "classes" in named:
        return ""
    at_risk = [sort_differently_as_text(dataset.get("classes", ())) for dataset in definitions_of(cube, "dataset")]
    if not len(datasets := cube["dataset"].to_numpy()[cells.any(axis=(1, 2, 3, 4)) & np.array(at_risk, bool)]):
        return ""
    return (
        f"{measure.name} may be wrong on {listing(datasets, 6)}: the columns of `scores` are in the order of the "
        "classes' numbers, but the labels are text, which scikit-learn's metrics sort in another order. "
        "Give those true.astype(float). A parameter `classes` gets the columns' names, and ends this warning."
    )


def _splits(cube: xr.Dataset, entries: Entries, cells: Ints, has_classes: bool, n_columns: int) -> Iterator[_Split]:
    """For cells of one dataset, at rising flat positions. With no columns, class scores are not read."""
    n_test, test, prediction, score = (
        array_of(cube, name).take(cells) for name in ("n_test", "test_start", "prediction_start", "score_start")
    )
    splits = cells // math.prod(cube.variables["status"].shape[2:])
    _, firsts, counts = np.unique(splits, return_index=True, return_counts=True)
    lengths = n_test[firsts].astype(np.int64)
    truths = _lists(entries, "test_label", test[firsts], np.ones_like(counts), lengths)
    predictions = _lists(entries, "prediction", prediction, counts, lengths)
    scores: list[Any] = [None] * len(counts)
    if n_columns:
        flat = _lists(entries, "score", score, counts, lengths * n_columns)
        scores = [split.reshape(len(split), -1, n_columns) for split in flat]
    kind = np.int64 if has_classes else np.float64
    for truth, predicted, of_split in zip(truths, predictions, scores, strict=True):
        yield _Split(truth[0].astype(kind, copy=False), predicted.astype(kind, copy=False), of_split)


def _lists(entries: Entries, name: str, starts: Ints, counts: Ints, lengths: Ints) -> list[Floats]:
    """For each split, its cells' lists with shape (count, length). NaN for a cell without a start."""
    each = np.repeat(lengths, counts)
    bounds = np.append(0, np.cumsum(each))
    values = np.full(bounds[-1], np.nan)
    # Positions take several times the memory of the entries, and a single list may be long.
    for first in range(0, len(values), ENTRIES_AT_ONCE):
        piece = values[first : first + ENTRIES_AT_ONCE]
        n_within = np.diff(bounds.clip(first, first + len(piece)))
        positions = np.repeat(starts - bounds[:-1], n_within) + np.arange(first, first + len(piece))
        present = np.repeat(starts >= 0, n_within)
        piece[present] = entries(name, positions[present])
    pieces = np.split(values, np.cumsum(counts * lengths)[:-1])
    return [piece.reshape(count, -1) for piece, count in zip(pieces, counts, strict=True)]


def _training_rows(cube: xr.Dataset, entries: Entries, cells: Ints, arguments: Arguments) -> dict[str, Iterator[Any]]:
    """By the argument that asks for it, a value for each of the cells. Cells share lists, so each gets a copy."""
    found: dict[str, Iterator[Any]] = {
        name: (rows.astype(np.int64) for rows in read_lists(cube, entries, part, cells))
        for name, part in (("prototypes", "prototype"), ("corrupted", "corrupted"))
        if name in arguments.named
    }
    if "n_train" in arguments.named:
        found["n_train"] = iter(array_of(cube, "n_train").take(cells).tolist())
    return found


def _calls(splits: list[_Split], classes: NDArray[Any], rows: dict[str, Iterator[Any]]) -> Iterator[dict[str, Any]]:
    """For each cell, all that a function could ask for."""
    for truth, predicted, scores in splits:
        if len(classes):
            truth, predicted = classes[truth], classes[predicted]
        for i, of_cell in enumerate(predicted):
            labels = {"true": truth.copy(), "predicted": of_cell, "scores": None if scores is None else scores[i]}
            labels["classes"] = classes.copy() if len(classes) else None
            yield labels | {name: next(values) for name, values in rows.items()}


def _of_function(measure: Measure, dataset: str, arguments: Arguments, calls: Iterator[dict[str, Any]]) -> Floats:
    assert measure.function is not None
    first = ("true", "predicted") if arguments.labels_first else ()
    try:
        with printing_to_stderr():
            results = [
                measure.function(*(given[name] for name in first), **{name: given[name] for name in arguments.named})
                for given in calls
            ]
    except (Exception, SystemExit) as error:
        supplied = "the true and the predicted labels" if first else " and ".join(arguments.named)
        raise InputError(
            f"The metric {measure.name} failed on {dataset}: {type(error).__name__}: {str(error).rstrip('.')}. "
            f"It is called with {supplied}, and classes are text; if it suits one task only, add --where task=…."
        ) from error
    for result in results:
        if np.ndim(result) or np.asarray(result).dtype.kind not in "biuf":
            raise InputError(f"The metric {measure.name} should return one number, not {type(result).__name__}.")
    return np.array(results, float)
