"""The selectors of their own size, word for word and slowly. They share no code with the package.

Each takes distances that tie exactly where they should, and labels, both as lists. Numbers are fractions, so that
a label on its threshold is judged without rounding.
"""

import math
from fractions import Fraction


def nearest(d, row, among, k):
    """Of equally near rows the next after this one, going round."""
    return sorted(set(among) - {row}, key=lambda other: (d[row][other], (other - row) % len(d)))[:k]


def lowest_nearest(d, row, among):
    return min(sorted(among), key=d[row].__getitem__)


def vote(y, neighbours):
    classes = [y[neighbour] for neighbour in neighbours]
    return max(classes, key=classes.count, default=None)  # the first of the most frequent


def enn(d, y, k=3, rows=None):
    rows = range(len(y)) if rows is None else rows
    return [row for row in rows if vote(y, nearest(d, row, rows, k)) in (y[row], None)]


def renn(d, y, k=3):
    rows = list(range(len(y)))
    while (edited := enn(d, y, k, rows)) != rows:
        rows = edited
    return rows


def allknn(d, y, k=3):
    return sorted(set.intersection(*(set(enn(d, y, depth)) for depth in range(1, min(k, len(y)) + 1))))


def tomek(d, y):
    rows = range(len(y))
    pairs = {(row, other) for row in rows for other in nearest(d, row, rows, 1)}
    links = [(a, b) for a, b in pairs if y[a] != y[b] and not any(d[b][c] < d[b][a] for c in rows if c != b)]
    return sorted(set(rows) - {row for link in links for row in link})


def nearest_enemy(d, y, row, rows):
    """A list of one row, or of none."""
    return nearest(d, row, [other for other in rows if y[other] != y[row]], 1)


def local_sets(d, y, rows):
    sets = {}
    for row in rows:
        radius = min((d[row][other] for other in rows if y[other] != y[row]), default=math.inf)
        sets[row] = {other for other in rows if other != row and d[row][other] < radius}
    return sets


def lssm(d, y, count_self=False):
    rows = range(len(y))
    sets = [members | {row} if count_self else members for row, members in local_sets(d, y, rows).items()]
    enemies = [enemy for row in rows for enemy in nearest_enemy(d, y, row, rows)]
    return [row for row in rows if sum(row in members for members in sets) >= enemies.count(row)]


def lsbo(d, y):
    sets, taken = local_sets(d, y, lssm(d, y)), set()
    for row in sorted(sets, key=lambda row: (len(sets[row]), row)):
        if not sets[row] & taken:
            taken.add(row)
    return sorted(taken)


def icf(d, y, k=3):
    rows = enn(d, y, k)
    while True:
        sets = local_sets(d, y, rows)
        leaving = [row for row in rows if len(sets[row]) > sum(row in members for members in sets.values())]
        if not leaving:
            return rows
        rows = [row for row in rows if row not in leaving]


def condense(d, order, is_wrong):
    members, added = [order[0]], True
    while added:
        added = False
        for row in order:
            if row not in members and is_wrong(row, lowest_nearest(d, row, members)):
                members.append(row)
                added = True
    return sorted(members)


def cnn(d, y, order):
    return condense(d, order, lambda row, member: y[row] != y[member])


def fcnn(d, y, remoteness):
    """`remoteness(row, rows of its class)` is least for the row that the class starts with."""
    rows, members = range(len(y)), set()
    classes = [[row for row in rows if y[row] == label] for label in set(y)]
    proposals = {min(friends, key=lambda row: remoteness(row, friends)) for friends in classes}
    while proposals:
        members |= proposals
        cells = {member: [] for member in members}
        for row in set(rows) - members:
            cells[lowest_nearest(d, row, members)].append(row)
        enemies = {member: [row for row in cell if y[row] != y[member]] for member, cell in cells.items()}
        proposals = {lowest_nearest(d, member, wrong) for member, wrong in enemies.items() if wrong}
    return sorted(members)


def drop(d, rows, k, judges, is_enemy, error):
    kept, everyone = set(rows), range(len(d))
    by_distance = {judge: nearest(d, judge, rows, len(d)) for judge in (everyone if judges == "all" else rows)}

    def to_enemy(row):
        return next((d[row][other] for other in by_distance[row] if is_enemy(row, other)), math.inf)

    for row in sorted(rows, key=lambda row: (-to_enemy(row), row)):
        associates = [judge for judge, others in by_distance.items() if row in others[:k]]
        with_it = sum(error(judge, by_distance[judge][:k]) for judge in associates)
        without = sum(error(judge, [j for j in by_distance[judge][: k + 1] if j != row]) for judge in associates)
        if without <= with_it and len(kept) > 1:
            kept.remove(row)
            for judge in by_distance.keys() - {row}:
                by_distance[judge].remove(row)
    return sorted(kept)


def drop3(d, y, k=3, judges="all"):
    def error(judge, neighbours):
        return vote(y, neighbours) != y[judge]

    return drop(d, enn(d, y, k), k, judges, lambda row, other: y[row] != y[other], error)


def mean(y, rows):
    return sum(y[row] for row in rows) / len(rows)


def squared_threshold(y, neighbours, alpha):
    if len(neighbours) < 2:
        return 0
    centre = mean(y, neighbours)
    return Fraction(alpha) ** 2 * sum((y[row] - centre) ** 2 for row in neighbours) / (len(neighbours) - 1)


def regenn(d, y, k=9, alpha=5):
    kept = list(range(len(y)))
    for row in range(len(y)):
        neighbours = nearest(d, row, kept, k)
        if len(neighbours) >= 2 and (y[row] - mean(y, neighbours)) ** 2 > squared_threshold(y, neighbours, alpha):
            kept.remove(row)
    return kept


def differs(d, y, rows, k, alpha):
    """Whether another row's label is beyond a row's threshold, which is taken among these rows."""
    limits = {row: squared_threshold(y, nearest(d, row, rows, k), alpha) for row in rows}
    return lambda row, other: (y[row] - y[other]) ** 2 > limits[row]


def regcnn(d, y, order, k=9, alpha=0.25):
    return condense(d, order, differs(d, y, range(len(y)), k, alpha))


def drop3re(d, y, k=9, alpha=5, judges="all"):
    def error(judge, neighbours):
        return abs(y[judge] - mean(y, neighbours)) if neighbours else math.inf

    rows = regenn(d, y, k, alpha)
    return drop(d, rows, k, judges, differs(d, y, rows, k, alpha), error)
