"""Distances between time series and between texts, from one row to all later ones."""

from collections.abc import Sequence

import numpy as np

from sweep.arrays import Floats

PACKAGES = {"dtw": "dtaidistance", "levenshtein": "rapidfuzz"}


def dtw_to_later(padded: Floats, rows: range, window: int | None) -> list[Floats]:
    """The root of the least summed squares along a warping path that keeps within `window` of the diagonals."""
    from dtaidistance import dtw

    series = [row[~np.isnan(row)] for row in padded]
    options = {"window": None if window is None else window + 1, "use_pruning": False, "parallel": False}
    # A row at a time, since the library holds the GIL.
    return [
        np.array(dtw.distance_matrix_fast(series, block=((i, i + 1), (i + 1, len(series))), compact=True, **options))
        for i in rows
    ]


def levenshtein_to_later(texts: Sequence[str], rows: range) -> list[Floats]:
    from rapidfuzz import process
    from rapidfuzz.distance import Levenshtein

    band = process.cdist(texts[rows.start : rows.stop], texts[rows.start :], scorer=Levenshtein.distance)
    return [np.asarray(row[i + 1 :], np.float64) for i, row in enumerate(band)]
