"""Scoring cells from their stored predictions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.analysis.cell_values import GENERATED_POINTS, WITHOUT_PREDICTIONS, CellValues
from sweep.analysis.class_names import class_names, sort_differently_as_text
from sweep.analysis.measures import Arguments, Measure, arguments_of
from sweep.analysis.rows import Entries, read_lists
from sweep.analysis.spaces import definitions_of
from sweep.arrays import Floats, Ints, Labels, Mask
from sweep.errors import InputError, listing
from sweep.methods.learners import LEARNERS
from sweep.metrics import Metric, are_probabilities
from sweep.streams import printing_to_stderr

_PREDICTIONS = ["rows/test_start", "rows/prediction_start", "rows/score_start", "n_test"]
_ROWS = {
    "prototypes": ["rows/prototype_start", "n_prototypes"],
    "corrupted": ["rows/corrupted_start", "n_corrupted"],
    "n_train": ["n_train"],
}


class _Split(NamedTuple):
    """The chosen cells of one split, in the cube's order."""

    truth: Labels
    predicted: Labels  # (cells, test rows)
    scores: Floats | None  # (cells, test rows, classes)


def needed_to_rescore(measure: Measure) -> list[str]:
    named = arguments_of(measure.function).named if measure.function else ()
    return [*_PREDICTIONS, *(path for name in named for path in _ROWS.get(name, ()))]


def rescore(cube: xr.Dataset, entries: Entries, measure: Measure, cells: Mask) -> CellValues:
    """The scores of the given done cells. NaN for all others, and where the cube kept too little."""
    found = CellValues(np.full(cells.shape, np.nan))
    metric = measure.metric if isinstance(measure.metric, Metric) else None
    needs = metric.needs if metric else "predictions"
    arguments = arguments_of(measure.function) if measure.function else Arguments(True, ())
    found.leave_out(cells & (cube["prediction_start"].to_numpy() < 0), WITHOUT_PREDICTIONS)
    if needs != "predictions":
        found.leave_out(cells & (cube["score_start"].to_numpy() < 0), "the learner gives no class scores")
    if needs == "probabilities":
        raw = np.isin(cube["learner"], [name for name, learner in LEARNERS.items() if learner.raw_outputs])[:, None]
        found.leave_out(cells & raw, "the learner's scores are raw outputs, and no probabilities")
    if "prototypes" in arguments.named:
        found.leave_out(cells & (cube["prototype_start"].to_numpy() < 0), GENERATED_POINTS)
    for left_out in found.undefined.values():
        cells = cells & ~left_out

    definitions = {label["label"]: label["definition"] for label in cube.attrs["labels"]["dataset"]}
    with_scores, improper = needs != "predictions" or "scores" in arguments.named, np.zeros(cells.shape, bool)
    # One dataset at a time bounds the memory, and its splits share the chunks that are read.
    for d in np.flatnonzero(cells.any(axis=(1, 2, 3, 4))).tolist():
        name, chosen = str(cube["dataset"].to_numpy()[d]), cells[d]
        classes = class_names(definitions[name]["classes"])
        splits = list(_splits(cube, entries, d, chosen, len(classes), with_scores))
        if metric is None:
            calls = _calls(splits, classes, _training_rows(cube, entries, d, chosen, arguments))
            found.values[d][chosen] = _of_function(measure, name, arguments, calls)
            continue
        with np.errstate(all="ignore"):  # an undefined score is NaN, and is reported as missing
            values = [
                metric.score(truth, predicted if scores is None else scores) for truth, predicted, scores in splits
            ]
        found.values[d][chosen] = np.concatenate(values)
        if needs == "probabilities":
            proper = [are_probabilities(split.scores) for split in splits if split.scores is not None]
            improper[d][chosen] = ~np.concatenate(proper)
    found.leave_out(improper, "the learner's scores are no probabilities, but such as a decision function's margins")
    return found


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


def _splits(
    cube: xr.Dataset, entries: Entries, d: int, chosen: Mask, n_classes: int, with_scores: bool
) -> Iterator[_Split]:
    n_test, test, prediction, score = (
        cube[name].to_numpy()[d][chosen] for name in ("n_test", "test_start", "prediction_start", "score_start")
    )
    counts = chosen.sum(axis=(1, 2, 3))
    counts = counts[counts > 0]
    firsts = np.cumsum(counts) - counts
    lengths = n_test[firsts].astype(np.int64)
    truths = _lists(entries, "test_label", test[firsts], np.ones_like(counts), lengths)
    predictions = _lists(entries, "prediction", prediction, counts, lengths)
    scores: list[Any] = [None] * len(counts)
    if with_scores and n_classes:
        flat = _lists(entries, "score", score, counts, lengths * n_classes)
        scores = [split.reshape(len(split), -1, n_classes) for split in flat]
    kind = np.int64 if n_classes else np.float64
    for truth, predicted, of_split in zip(truths, predictions, scores, strict=True):
        yield _Split(truth[0].astype(kind, copy=False), predicted.astype(kind, copy=False), of_split)


def _lists(entries: Entries, name: str, starts: Ints, counts: Ints, lengths: Ints) -> list[Floats]:
    """For each split, its cells' lists with shape (count, length). NaN for a cell without a start."""
    each = np.repeat(lengths, counts)
    positions = np.repeat(starts - (np.cumsum(each) - each), each) + np.arange(each.sum())
    present = np.repeat(starts >= 0, each)
    values = np.full(len(positions), np.nan)
    values[present] = entries(name, positions[present])
    pieces = np.split(values, np.cumsum(counts * lengths)[:-1])
    return [piece.reshape(count, -1) for piece, count in zip(pieces, counts, strict=True)]


def _training_rows(
    cube: xr.Dataset, entries: Entries, d: int, chosen: Mask, arguments: Arguments
) -> dict[str, Iterator[Any]]:
    """By the argument that asks for it, a value for each chosen cell. Cells share lists, so each gets a copy."""
    found: dict[str, Iterator[Any]] = {
        name: (rows.astype(np.int64) for rows in read_lists(cube, entries, part, d, chosen))
        for name, part in (("prototypes", "prototype"), ("corrupted", "corrupted"))
        if name in arguments.named
    }
    if "n_train" in arguments.named:
        found["n_train"] = iter(cube["n_train"].to_numpy()[d][chosen].tolist())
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
