"""Scoring cells from their stored predictions."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.analysis.measures import Measure, takes_scores
from sweep.analysis.rows import Entries
from sweep.arrays import Floats, Ints, Labels, Mask
from sweep.errors import InputError
from sweep.streams import printing_to_stderr

NEEDED = ["rows/test_start", "rows/prediction_start", "rows/score_start", "n_test"]


def rescore(cube: xr.Dataset, entries: Entries, measure: Measure, cells: Mask) -> Floats:
    """The scores of the given done cells. NaN for all others, and where the cube kept too little."""
    values = np.full(cells.shape, np.nan)
    definitions = {label["label"]: label["definition"] for label in cube.attrs["labels"]["dataset"]}
    n_test, test, prediction, score = (
        cube[name].to_numpy() for name in ("n_test", "test_start", "prediction_start", "score_start")
    )
    needs_scores = measure.metric is not None and measure.metric.needs == "class scores"
    with_scores = needs_scores or (measure.function is not None and takes_scores(measure.function))
    cells = cells & ((score if needs_scores else prediction) >= 0)
    # One dataset at a time bounds the memory, and its splits share the chunks that are read.
    for d in np.flatnonzero(cells.any(axis=(1, 2, 3, 4))):
        name, chosen = str(cube["dataset"].to_numpy()[d]), cells[d]
        classes = np.array(definitions[name]["classes"], str)
        counts = chosen.sum(axis=(1, 2, 3))
        counts = counts[counts > 0]
        firsts = np.cumsum(counts) - counts
        lengths = n_test[d][chosen][firsts].astype(np.int64)
        truths = _lists(entries, "test_label", test[d][chosen][firsts], np.ones_like(counts), lengths)
        predictions = _lists(entries, "prediction", prediction[d][chosen], counts, lengths)
        scores: list[Any] = [None] * len(counts)
        if with_scores and len(classes):
            flat = _lists(entries, "score", score[d][chosen], counts, lengths * len(classes))
            scores = [split.reshape(len(split), -1, len(classes)) for split in flat]
        splits = zip(truths, predictions, scores, strict=True)
        values[d][chosen] = np.concatenate([_of_split(measure, name, classes, t[0], p, s) for t, p, s in splits])
    return values


def _lists(entries: Entries, name: str, starts: Ints, counts: Ints, lengths: Ints) -> list[Floats]:
    """For each split, its cells' lists with shape (count, length). NaN for a cell without a start."""
    each = np.repeat(lengths, counts)
    positions = np.repeat(starts - (np.cumsum(each) - each), each) + np.arange(each.sum())
    present = np.repeat(starts >= 0, each)
    values = np.full(len(positions), np.nan)
    values[present] = entries(name, positions[present])
    pieces = np.split(values, np.cumsum(counts * lengths)[:-1])
    return [piece.reshape(count, -1) for piece, count in zip(pieces, counts, strict=True)]


def _of_split(
    measure: Measure, dataset: str, classes: NDArray[Any], truth: Labels, predicted: Labels, scores: Floats | None
) -> Floats:
    if len(classes):
        truth, predicted = truth.astype(np.int64), predicted.astype(np.int64)
    if measure.metric is not None:
        with np.errstate(all="ignore"):  # an undefined score is NaN, and is reported as missing
            return measure.metric.score(truth, predicted if scores is None else scores)
    if len(classes):
        truth, predicted = classes[truth], classes[predicted]
    assert measure.function is not None
    wanted = takes_scores(measure.function)
    keywords = [{"scores": cell} if wanted else {} for cell in ([None] * len(predicted) if scores is None else scores)]
    try:
        with printing_to_stderr():
            results = [
                measure.function(truth.copy(), row, **more) for row, more in zip(predicted, keywords, strict=True)
            ]
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The metric {measure.name} failed on {dataset}: {type(error).__name__}: {str(error).rstrip('.')}. "
            "It is called with the true and the predicted labels; if it suits one task only, add --where task=…."
        ) from error
    for result in results:
        if np.ndim(result) or np.asarray(result).dtype.kind not in "biuf":
            raise InputError(f"The metric {measure.name} should return one number, not {type(result).__name__}.")
    return np.array(results, float)
