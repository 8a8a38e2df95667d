"""What a row's neighbours say of its label, and the shortlists that find them while rows are removed.

A row's shortlist holds its nearest others, the nearest first, as they were at its last search. Striking out the rows
that have gone since leaves its nearest among those that are kept. A kernel returns early when one runs too short.
"""

import numpy as np

from sweep.arrays import Floats, Ints, Mask
from sweep.kernels.jit import inner, kernel

# Two quantities made of differences between labels are equal within this share of those differences.
TIE = 1e-10


@inner
def vote(y: Ints, neighbours: Ints, counts: Ints) -> int:
    """The most frequent class, the nearest of tied ones, or −1 without neighbours. `counts` is 0 before and after."""
    for neighbour in neighbours:
        counts[y[neighbour]] += 1
    winner, most = -1, 0
    for neighbour in neighbours:
        label = y[neighbour]
        if counts[label] > most:
            winner, most = label, counts[label]
        counts[label] = 0
    return winner


@kernel
def votes(y: Ints, neighbours: Ints, n_classes: int) -> Ints:
    """The vote of each row of `neighbours`."""
    winners, counts = np.empty(len(neighbours), np.int64), np.zeros(n_classes, np.int64)
    for i in range(len(neighbours)):
        winners[i] = vote(y, neighbours[i], counts)
    return winners


@inner
def error_of_mean(y: Floats, row: int, neighbours: Ints) -> tuple[float, float]:
    """How far the row's label is from its neighbours' mean, and how much of that may be rounding."""
    total, magnitude = 0.0, 0.0
    for neighbour in neighbours:
        total += y[neighbour] - y[row]
        magnitude += abs(y[neighbour] - y[row])
    return abs(total) / len(neighbours), TIE * magnitude / len(neighbours)


@inner
def _sample_sd(y: Floats, neighbours: Ints) -> float:
    """From differences to the first label, so that equal labels give exactly 0."""
    first, total, squares = y[neighbours[0]], 0.0, 0.0
    for neighbour in neighbours:
        total += y[neighbour] - first
    for neighbour in neighbours:
        deviation = y[neighbour] - first - total / len(neighbours)
        squares += deviation * deviation
    return float(np.sqrt(squares / (len(neighbours) - 1)))


@kernel
def thresholds(y: Floats, neighbours: Ints, alpha: float) -> Floats:
    """For each row of `neighbours`, the greatest difference that ties with α sample sds; 0 with under two of them."""
    found = np.zeros(len(neighbours))
    if neighbours.shape[1] >= 2:
        for i in range(len(neighbours)):
            found[i] = alpha * _sample_sd(y, neighbours[i]) * (1 + TIE)
    return found


@inner
def strike_out(shortlists: Ints, lengths: Ints, row: int, kept: Mask) -> None:
    """Close up one shortlist over the rows that have gone."""
    length = 0
    for place in range(lengths[row]):
        neighbour = shortlists[row, place]
        shortlists[row, length] = neighbour
        length += kept[neighbour]
    lengths[row] = length


@kernel
def strike_out_all(shortlists: Ints, lengths: Ints, rows: Ints, kept: Mask) -> None:
    for row in rows:
        strike_out(shortlists, lengths, row, kept)


@kernel
def edit_numbers(y: Floats, shortlists: Ints, lengths: Ints, kept: Mask, start: int, k: int, alpha: float) -> int:
    """RegENN from the row `start` on, which clears `kept`. Returns the first row that it has not judged."""
    n_kept = int(np.count_nonzero(kept))
    for row in range(start, len(y)):
        n_neighbours = min(k, n_kept - 1)
        if n_neighbours < 2:
            break
        strike_out(shortlists, lengths, row, kept)
        if lengths[row] < n_neighbours:
            return row
        neighbours = shortlists[row, :n_neighbours]
        error, rounding = error_of_mean(y, row, neighbours)
        if error - rounding > alpha * _sample_sd(y, neighbours):
            kept[row] = False
            n_kept -= 1
    return len(y)


@kernel
def absorb(rows: Ints, among: Floats, y: Floats, tolerated: Floats, members: Ints, distances: Floats) -> Mask:
    """A pass of Hart's condensing.

    Which of the rows join, if each does so at once when its nearest member's label is too far from its own.

    Parameters
    ----------
    rows : (b,) array
        In the order of their turns.
    among : (b, b) array
        The snapped distances among them.
    y, tolerated : (n,) arrays
        Each training row's label, and the greatest difference from it that is not wrong.
    members, distances : (b,) arrays
        For each of the rows, its nearest member so far and the snapped distance to it. They are overwritten.
    """
    joins = np.zeros(len(rows), np.bool_)
    for i in range(len(rows)):
        row = rows[i]
        if abs(y[row] - y[members[i]]) > tolerated[row]:
            joins[i] = True
            for j in range(i + 1, len(rows)):
                if among[j, i] < distances[j] or (among[j, i] == distances[j] and row < members[j]):
                    members[j], distances[j] = row, among[j, i]
    return joins
