"""The pass of DROP3 and DROP3-RE: a row goes if its associates do as well without it."""

import numpy as np

from sweep.arrays import Floats, Ints, Mask
from sweep.kernels.editing import error_of_mean, strike_out, vote
from sweep.kernels.jit import inner, kernel


@kernel
def drop_rows(
    classes: Ints, numbers: Floats, shortlists: Ints, lengths: Ints, kept: Mask, order: Ints, judges: Ints, k: int
) -> int:
    """Try the rows in `order`, clearing `kept`, until a shortlist runs too short. Returns how many it has tried.

    Parameters
    ----------
    classes, numbers : (n,) arrays
        The labels, as codes below n or as numbers. The other array is empty.
    shortlists, lengths : (n, depth) and (n,) arrays
        Those of the judges start with their k + 1 nearest kept rows, or with all if there are no more.
    judges : array
        The rows that can be associates.
    """
    # For each row, a linked list of the judges that have it among their k + 1 nearest. Judge j owns the k + 1 links
    # from j · (k + 1) on, and when a neighbour goes, the link to it passes to the one that moves up.
    first_link, next_link = np.full(len(kept), -1), np.full(len(kept) * (k + 1), -1)
    for judge in judges:
        for place in range(min(k + 1, lengths[judge])):
            _link(first_link, next_link, judge * (k + 1) + place, shortlists[judge, place])
    counts, others = np.zeros(len(classes), np.int64), np.zeros(k + 1, np.int64)
    n_kept = int(np.count_nonzero(kept))
    for turn in range(len(order)):
        if n_kept == 1:
            break
        row, harm, link = order[turn], 0.0, first_link[order[turn]]
        while link >= 0:
            judge = link // (k + 1)
            nearest = shortlists[judge, : min(k + 1, lengths[judge])]
            harm += _harm(classes, numbers, judge, nearest, row, k, counts, others)
            link = next_link[link]
        if harm > 0:
            continue
        kept[row] = False
        n_kept -= 1
        too_short, link = False, first_link[row]
        while link >= 0:
            judge, following = link // (k + 1), next_link[link]
            strike_out(shortlists, lengths, judge, kept)
            if lengths[judge] > k:
                _link(first_link, next_link, link, shortlists[judge, k])
            elif lengths[judge] < n_kept - kept[judge]:
                too_short = True
            link = following
        if too_short:
            return turn + 1
    return len(order)


@inner
def _link(first_link: Ints, next_link: Ints, link: int, row: int) -> None:
    next_link[link] = first_link[row]
    first_link[row] = link


@inner
def _harm(
    classes: Ints, numbers: Floats, judge: int, nearest: Ints, row: int, k: int, counts: Ints, others: Ints
) -> float:
    """How much the judge's error grows, beyond rounding, if it loses `row`, which is among its k + 1 `nearest`."""
    if len(nearest) > k and nearest[k] == row:
        return 0.0
    n_others = 0
    for neighbour in nearest:
        others[n_others] = neighbour
        n_others += neighbour != row
    before, after = nearest[:k], others[:n_others]
    if len(classes):
        wrong_before = 0.0 if vote(classes, before, counts) == classes[judge] else 1.0
        wrong_after = 0.0 if vote(classes, after, counts) == classes[judge] else 1.0
        return wrong_after - wrong_before
    if n_others == 0:
        return np.inf
    error_before, rounding_before = error_of_mean(numbers, judge, before)
    error_after, rounding_after = error_of_mean(numbers, judge, after)
    return error_after - error_before - rounding_before - rounding_after
