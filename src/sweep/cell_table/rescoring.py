"""Scoring cells from their stored predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints, Labels, Mask
from sweep.cell_table.lists import ENTRIES_AT_ONCE, batches_by_weight, entries, read_lists
from sweep.cell_table.measures import Measure
from sweep.cell_table.table import Cells
from sweep.cell_table.values import GENERATED_POINTS, WITHOUT_PREDICTIONS, CellValues
from sweep.errors import InputError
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
    """Some cells of one split, in the cube's order."""

    truth: Labels
    predicted: Labels  # (cells, test rows)
    scores: Floats | None  # (cells, test rows, classes)


def needed_to_rescore(measure: Measure) -> list[str]:
    return [*_PREDICTIONS, *(path for name in measure.keywords for path in _ROWS.get(name, ()))]


def rescore(cells: Cells, measure: Measure, rows: Mask) -> CellValues:
    """The scores of the given done cells. NaN for all others, and where the cube kept too little."""
    found = CellValues(np.full(len(cells), np.nan))
    metric = measure.metric if isinstance(measure.metric, Metric) else None
    asked = measure.keywords
    of_function = "probabilities" if "y_proba" in asked else "class scores" if "y_score" in asked else "predictions"
    needs = metric.needs if metric else of_function
    found.leave_out(rows & (cells.values("prediction_start") < 0), WITHOUT_PREDICTIONS)
    if needs != "predictions":
        found.leave_out(rows & (cells.values("score_start") < 0), "the learner gives no class scores")
    if needs == "probabilities":
        raw = np.isin(cells.coordinate("learner"), [name for name, learner in LEARNERS.items() if learner.raw_outputs])
        reason = "the learner's scores are raw outputs, and no probabilities"
        found.leave_out(rows & cells.within({"algorithm": raw}), reason)
    if "prototypes" in asked:
        found.leave_out(rows & (cells.values("prototype_start") < 0), GENERATED_POINTS)

    with_scores = needs != "predictions" or "scores" in asked
    places, improper = np.flatnonzero(rows & ~found.explained), np.zeros(len(cells), bool)
    datasets, definitions = cells.values("dataset")[places], cells.definitions("dataset")
    for d, first, count in zip(*np.unique(datasets, return_index=True, return_counts=True), strict=True):
        name, of_dataset = str(cells.coordinate("dataset")[d]), places[first : first + count]
        classes = _class_values(definitions[d]["classes"])
        n_columns = len(classes) if with_scores else 0
        for batch in batches_by_weight(_entries_held(cells, of_dataset, len(classes), n_columns, measure)):
            own = of_dataset[batch]
            splits = list(_splits(cells, own, bool(len(classes)), n_columns))
            if needs == "probabilities":
                improper[own] = np.concatenate([~are_probabilities(np.asarray(one.scores)) for one in splits])
            if metric is None:
                calls = _calls(measure, splits, classes, _row_lists(cells, own, measure))
                found.values[own[~improper[own]]] = _of_function(measure, name, compress(calls, ~improper[own]))
            else:
                found.values[own] = np.concatenate([_of_metric(metric, split) for split in splits])
            splits.clear()  # before the next are read
    found.leave_out(improper, "the learner's scores are no probabilities, but such as a decision function's margins")
    return found


def _entries_held(cells: Cells, rows: Ints, n_classes: int, n_columns: int, measure: Measure) -> Ints:
    """What scoring each cell takes: its predictions and class scores, a count for each class, and its lists."""
    held: Ints = cells.values("n_test")[rows].astype(np.int64) * (1 + n_columns) + n_classes
    for name in {"prototypes", "corrupted"}.intersection(measure.keywords):
        held += cells.values(f"n_{name}")[rows]
    return held


def _of_metric(metric: Metric, split: _Split) -> Floats:
    with np.errstate(all="ignore"):  # an undefined score is NaN, and is reported as missing
        return metric.score(split.truth, split.predicted if split.scores is None else split.scores)


def _class_values(names: Sequence[str]) -> NDArray[Any]:
    """The classes as the file has them. They stay text unless that can be told from them again, as 01 cannot."""
    if sorted(map(str.lower, names)) == ["false", "true"]:
        return np.array([name.lower() == "true" for name in names])
    for kind in (np.int64, np.float64):
        with suppress(ValueError, OverflowError):
            numbers = np.array(names, str).astype(kind)
            if np.isfinite(numbers).all() and [repr(n).removesuffix(".0") for n in numbers.tolist()] == list(names):
                return numbers
    return np.array(names, str)


def _splits(cells: Cells, rows: Ints, has_classes: bool, n_columns: int) -> Iterator[_Split]:
    """For rising rows of one dataset. With no columns, class scores are not read."""
    n_test, test, prediction, score = (
        cells.values(name)[rows] for name in ("n_test", "test_start", "prediction_start", "score_start")
    )
    _, firsts, counts = np.unique(cells.values("split")[rows], return_index=True, return_counts=True)
    lengths = n_test[firsts].astype(np.int64)
    truths = _lists(cells, "test_label", test[firsts], np.ones_like(counts), lengths)
    predictions = _lists(cells, "prediction", prediction, counts, lengths)
    scores: list[Any] = [None] * len(counts)
    if n_columns:
        flat = _lists(cells, "score", score, counts, lengths * n_columns)
        scores = [split.reshape(len(split), -1, n_columns) for split in flat]
    kind = np.int64 if has_classes else np.float64
    for truth, predicted, of_split in zip(truths, predictions, scores, strict=True):
        yield _Split(truth[0].astype(kind, copy=False), predicted.astype(kind, copy=False), of_split)


def _lists(cells: Cells, name: str, starts: Ints, counts: Ints, lengths: Ints) -> list[Floats]:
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
        piece[present] = entries(cells, name, positions[present])
    pieces = np.split(values, np.cumsum(counts * lengths)[:-1])
    return [piece.reshape(count, -1) for piece, count in zip(pieces, counts, strict=True)]


def _row_lists(cells: Cells, rows: Ints, measure: Measure) -> dict[str, Iterator[Any]]:
    """By the argument that asks for it, a value for each of the cells. Cells share lists, so each gets a copy."""
    found: dict[str, Iterator[Any]] = {
        name: (listed.astype(np.int64) for listed in read_lists(cells, part, rows))
        for name, part in (("rows", "test"), ("prototypes", "prototype"), ("corrupted", "corrupted"))
        if name in measure.keywords
    }
    if "n_train" in measure.keywords:
        found["n_train"] = iter(cells.values("n_train")[rows].tolist())
    return found


def _calls(
    measure: Measure, splits: list[_Split], classes: NDArray[Any], lists: dict[str, Iterator[Any]]
) -> Iterator[dict[str, Any]]:
    """For each cell, the function's arguments."""
    order = np.argsort(classes)  # in which scikit-learn expects the columns of scores
    for truth, predicted, scores in splits:
        if len(classes):
            truth, predicted = classes[truth], classes[predicted]
        for i, of_cell in enumerate(predicted):
            given = {"true": truth.copy(), "predicted": of_cell, "classes": classes[order] if len(classes) else None}
            given["scores"] = columns = None if scores is None else scores[i][:, order]
            if columns is not None and len(classes) == 2:
                columns = columns[:, 0 if classes[order[0]] == measure.pos_label else 1]
            given |= {"y_score": columns, "y_proba": columns} | {name: next(values) for name, values in lists.items()}
            yield {keyword: given[name] for name, keyword in measure.keywords.items()}


def _of_function(measure: Measure, dataset: str, calls: Iterator[dict[str, Any]]) -> Floats:
    from sweep.plugins.metrics import results_of

    assert measure.function is not None
    try:
        with printing_to_stderr():
            results = list(results_of(measure.function, measure.keywords, calls))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The metric {measure.name} failed on {dataset}: {type(error).__name__}: {str(error).rstrip('.')}. "
            "It gets classes as the file has them, numbers as numbers. If it suits one task only, add --where task=…."
        ) from error
    for result in results:
        if np.ndim(result) or np.asarray(result).dtype.kind not in "biuf":
            raise InputError(f"The metric {measure.name} should return one number, not {type(result).__name__}.")
    return np.array(results, float)
