"""The rules on inputs that give the target away."""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Mask, SparseRows
from sweep.data.advice.evidence import LEAST_ROWS, MANY, Evidence, are_whole, determine, n_changes, n_distinct
from sweep.data.findings import Reading, ask, remark
from sweep.data.limits import MAX_CATEGORIES
from sweep.data.reading.columns import Column
from sweep.data.text import ID_NAME, caseless, class_meant, is_number, meaning, parse_number
from sweep.metrics import kappa

_SUBJECT_NAME = re.compile(
    r"(?i)(patient|subj(ect)?|participant|person|user|customer|speaker|animal|mouse|rat|donor)"
    r"[\W_]?(id|no|nr|number|#)?$"
)
_COUNTER_NAME = re.compile(
    r"(?i)^(n|i|key|obs|line|case|sample|record)$|^row|serial|seq|count|idx|index|num(ber)?$|[\W_]n[or]\.?$"
)
_TIME_NAME = re.compile(r"(?i)(t|time|year|month|week|day|hour|minute|second|age|epoch|step|cycle)s?([\W_]|$)")
_LABEL_NAME = re.compile(
    r"(?i)label|annotat|(?<![a-z])(weak|noisy|crowd|rater|silver|guess|llm|gpt|heuristic|pred(icted|iction)?)(?![a-z])"
)
_COMMON_ANSWERS = {"yes", "no", "y", "n", "true", "false", "t", "f", "low", "medium", "high"}
# The agreement with the target from which an input is asked about: if its name or values suggest labels, and if not.
_FAIR_AGREEMENT, _CLOSE_AGREEMENT = 0.2, 0.6
_DATE_OR_TIME = re.compile(r"\d{2,4}([-/.:]\d+){2}.*")
_APART = Reading("If they do not", {"group": False})
_STANDARD_ERRORS = 4
_ROWS_IN_STEP = 50  # among fewer, an honest input may well rise exactly with the target
_COPY = "copies the target"
_SHARED = "looks like an identifier that rows share, and no `group` keeps those on one side of a split"
_COPY_CORRELATION = 0.99999
_EXACT_FIT = 1e-9  # the share of the variance that is left
_MOST_COMBINED = 100  # columns that are tried together
_LEAST_MARKED = 5  # rows of a class, for a column to be its mark
_LEAST_SUBJECTS = 6
_LEAST_LIKENESS = 0.5  # the share of a column's variance that lies between subjects
_SEPARATORS = "_-./ :"
_MOST_PARTS = 4  # of an identifier, that name a subject


def _is_named_like_an_id(name: str) -> bool:
    return bool(ID_NAME.search(name) or _SUBJECT_NAME.match(name))


def _in_one_group(name: str, pattern: str | None = None) -> Reading:
    keys = {"group": name} | ({"group_pattern": pattern} if pattern else {})
    return Reading("If rows that share it belong on one side of each split", keys)


def one_hot_siblings(e: Evidence) -> None:
    """The target is one of several columns of 0 and 1 that exclude each other."""
    inputs, sample, y = e.sample
    target, (low, high) = e.data.target, e.extremes
    if e.data.n_rows < LEAST_ROWS or not np.isin(y, (0, 1)).all() or (target.min(), target.max()) != (0, 1):
        return
    are_bits = np.isin(sample, (0, 1)).all(axis=0) & (low[inputs] == 0) & (high[inputs] == 1)
    stem = "".join(e.data.reading.target.rpartition("_")[:2])
    for side in (1, 0):
        is_apart = are_bits & ~sample[y == side].any(axis=0)
        apart, others = inputs[is_apart][:_MOST_COMBINED].tolist(), target != side
        # The first category may have no column of its own. Then only the names tell.
        found = [i for i in apart if stem and side and e.names[i].startswith(stem)]
        if not found or len(list(_exclusive(e, found, others))) < len(found):
            covered = sample[y != side][:, is_apart].any(axis=1).all()
            found = _exact_cover(e, apart, others) if covered else []
        if min(others.sum(), (~others).sum()) >= _LEAST_MARKED:
            for i in e.unsettled(found):
                e.doubt(i, "is a one-hot sibling of the target: where it is 1, the target is known")


def _exclusive(e: Evidence, inputs: list[int], allowed: Mask) -> Iterator[int]:
    """While the inputs are 1 only in allowed rows, and no two in one: how many of those rows are left."""
    free = allowed.copy()
    for i in inputs:
        ones = e.data.column(i) == 1
        if (ones & ~free).any():
            return
        free &= ~ones
        yield int(free.sum())


def _exact_cover(e: Evidence, inputs: list[int], rows: Mask) -> list[int]:
    for start in range(len(inputs)):
        left = list(_exclusive(e, inputs[start:], rows))
        if len(left) > 1 and not left[-1]:
            return inputs[start : start + len(left)]
    return []


def one_hot_target(e: Evidence) -> None:
    """Columns that mark one class each. A few such are real inputs, as feathers are of birds."""
    inputs, sample, y = e.sample
    if len(e.data.classes) < 3 or e.data.n_rows < LEAST_ROWS:
        return
    marked = y[(sample == 1).argmax(axis=0)]
    fits = (sample == (y[:, None] == marked)).all(axis=0)
    candidates = zip(inputs[fits].tolist(), marked[fits].tolist(), strict=True)
    marks = {i: code for i, code in candidates if np.array_equal(e.data.column(i), e.data.target == code)}
    are_all = len(set(marks.values())) >= len(e.data.classes) - 1
    for i in e.unsettled(marks):
        if are_all or caseless(e.names[i]).startswith(f"{caseless(e.data.reading.target)}_"):
            e.doubt(i, "is a one-hot column of the target")


def rising_with_target(e: Evidence) -> None:
    """The same numbers on another scale, or in another unit and rounded."""
    inputs, sample, y = e.sample
    rows = np.unique(y, return_index=True)[1]
    if e.data.classes or len(rows) < MANY:
        return
    steps = np.diff(sample[rows[np.linspace(0, len(rows) - 1, MANY).astype(int)]], axis=0)
    is_monotone = ~((steps > 0).any(axis=0) & (steps < 0).any(axis=0)) & (2 * (steps == 0).sum(axis=0) < MANY)
    for i in e.unsettled(inputs[is_monotone]):
        x = e.data.column(i)
        is_trend = _is_time(e, i) or e.data.n_rows < _ROWS_IN_STEP
        rows_in_turn = (e.few_rows, slice(None))
        if i not in e.data.categories and all(_is_copy(x[r], e.data.target[r], is_trend) for r in rows_in_turn):
            e.doubt(i, _COPY)


def _is_time(e: Evidence, i: int) -> bool:
    """An amount may well grow with the days, which count the rows."""
    return not e.data.classes and bool(_TIME_NAME.match(e.names[i]))


def _is_copy(x: Floats, y: Floats, may_be_trend: bool) -> bool:
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    if len(x) < LEAST_ROWS or min(n_distinct(x), n_distinct(y)) < MANY:
        return False
    xs, ys = ([v / np.abs(v).max(), *([np.log(v)] if v.min() > 0 else [])] for v in (x, y))
    if np.abs(np.corrcoef(xs, ys)[: len(xs), len(xs) :]).max() > _COPY_CORRELATION:
        return True
    return not may_be_trend and any((np.diff(signed[np.lexsort((signed, y))]) >= 0).all() for signed in (x, -x))


def row_counters(e: Evidence) -> None:
    """A row's number tells its class if the file was ever sorted."""
    inputs, sample, _ = e.sample
    data, (low, high), n_files = e.data, e.extremes, e.table.n_files
    steps = np.diff(sample, axis=0)
    is_ordered = np.minimum((steps <= 0).sum(axis=0), (steps >= 0).sum(axis=0)) < min(n_files, len(steps) / MANY)
    fills_range = np.isin((high - low)[inputs], (data.n_rows - 1, e.table.n_rows - 1))
    named = [i for i, name in enumerate(e.names) if _may_be_id(name) and ID_NAME.search(name)]
    for i in e.unsettled([*named, *inputs[are_whole(sample) & (is_ordered | fills_range)]]):
        x = data.column(i)
        if np.isnan(x).any() or not are_whole(x):
            continue
        are_distinct = n_distinct(x) == len(x) > 2
        if i in named and are_distinct:
            e.doubt(i, "is named like an identifier, and differs in every row")
        elif i in data.categories or len(x) < LEAST_ROWS or _is_time(e, i):
            continue
        elif x.min() in (0, 1) and _numbers_rows(e, x, bool(are_distinct)):
            if _COUNTER_NAME.search(e.names[i]) or _follows_order(data.target[np.argsort(x, kind="stable")]):
                e.doubt(i, "counts the rows")
            else:
                e.suspect(i, "counts the rows", {"drop": [e.names[i]]})
                e.row_names.append(i)
        elif are_distinct and (np.ptp(x) == len(x) - 1 or _is_sorted(x)) and _is_in_blocks(data.target[np.argsort(x)]):
            e.doubt(i, "counts up through rows that are sorted by their target")


def _may_be_id(name: str) -> bool:
    """Quicker than the patterns, for the million columns x1, x2 and so on."""
    return not name[1:].isdigit()


def _numbers_rows(e: Evidence, x: Floats, are_distinct: bool) -> bool:
    """In any order, or from the start in each file."""
    n_breaks = (np.diff(x) != np.diff(e.data.source_rows)).sum()
    return bool(n_breaks < min(e.table.n_files, len(x) / MANY) or (are_distinct and np.ptp(x) < e.table.n_rows))


def _is_sorted(x: Floats) -> bool:
    return bool((np.diff(x) >= 0).all() or (np.diff(x) <= 0).all())


def _is_in_blocks(y: Labels) -> bool:
    """Whether it changes from row to row far less often than if it were shuffled."""
    shares = np.unique(y, return_counts=True)[1] / len(y)
    by_chance = len(y) * (1 - shares @ shares)
    return bool(by_chance >= MANY and 4 * n_changes(y) <= by_chance)


def _follows_order(y: Labels) -> bool:
    """Whether successive rows have more similar targets than chance explains."""
    ranks = np.searchsorted(np.sort(y), y).astype(np.float64)
    ranks -= ranks.mean()
    return _is_in_blocks(y) or bool(ranks[1:] @ ranks[:-1] > _STANDARD_ERRORS * (ranks @ ranks) / np.sqrt(len(y)))


def one_target_for_each_value(e: Evidence) -> None:
    """With as many values as classes it is a copy. With many more, it names what the rows were taken from."""
    inputs, sample, y = e.sample
    could_repeat = n_distinct(sample) < (~np.isnan(sample)).sum(axis=0)
    could_repeat |= are_whole(sample) & (len(sample) < e.data.n_rows)
    varies = np.not_equal(*e.extremes)[inputs]
    for i in e.unsettled(inputs[varies & could_repeat & determine(sample, y)]):
        x, name, rows = e.data.column(i), e.names[i], e.unlike_rows
        if not e.gives_target(x):
            continue
        known = ~np.isnan(x)
        n_values, n_targets = int(n_distinct(x)), len(np.unique(e.data.target[known]))
        is_telling = e.is_beyond_chance(x[rows], e.data.target[rows])
        if n_values == n_targets and (e.data.classes or (n_values < MANY and is_telling)):
            e.doubt(i, _COPY)
        elif not is_telling or not e.crosses_splits(x, np.arange(len(x))):
            continue
        elif _is_named_like_an_id(name) or (n_values >= MANY and _are_names(e, i, n_values, n_targets)):
            finding = f"has one {'class' if e.data.classes else 'target'} for each of its {n_values:,} values"
            e.doubt(i, finding, *[_in_one_group(name)] * (e.could_group and bool(known.all())))
        elif 2 * n_values <= known.sum():
            e.suspect(i, "gives the target all by itself")


def second_labellings(e: Evidence) -> None:
    """Such as a weak annotator's. Any input may be 0 or 1, so only its name can tell that one of those is."""
    inputs, sample, y = e.sample
    data, target = e.data, re.compile(rf"(?i)(?<![a-z]){re.escape(e.data.reading.target)}(?![a-z])")
    numbers = np.array([parse_number(name) for name in data.classes])[y] if data.classes else y
    agreeing = inputs[(sample == numbers[:, None]).mean(axis=0) > _FAIR_AGREEMENT].tolist()
    named = {i for i, name in enumerate(e.names) if _may_be_id(name) and _LABEL_NAME.search(name)}
    namesakes = {i for i, name in enumerate(e.names) if _may_be_id(name) and target.search(name)}
    candidates, close = sorted({*agreeing[:_MOST_COMBINED], *named, *namesakes, *data.categories}), []
    for i in e.unsettled(candidates if data.n_rows >= LEAST_ROWS else ()):
        agreement, is_telling = _agreement(e, i)
        has_own_words = i in data.categories and any(map(_is_own_word, data.classes))
        is_suggestive = len(data.classes) > 2 or (data.classes and i in namesakes)
        least = _FAIR_AGREEMENT if i in named or has_own_words else _CLOSE_AGREEMENT if is_suggestive else np.inf
        if is_telling and agreement >= least:
            e.doubt(i, 'looks like a second labelling of the rows, which the noise model "column" can take')
        elif is_telling and agreement >= _CLOSE_AGREEMENT:
            close.append(i)
    if len(close) == 1:
        e.suspect(close[0], "agrees with the target as closely as a second labelling would")


def _is_own_word(name: str) -> bool:
    return isinstance(word := meaning(name), str) and len(word) > 1 and word not in _COMMON_ANSWERS


def _as_labels(e: Evidence, i: int) -> Floats | None:
    """Some rows of an input in the target's codes, if its values are most of the classes and at most one other."""
    x, classes = e.data.column(i)[e.some_rows], e.data.classes
    values, codes = np.unique(x, return_inverse=True)
    values = values[~np.isnan(values)]
    if not classes:
        return x if len(values) and i not in e.data.categories else None
    if not len(classes) / 2 < len(values) <= len(classes) + 1:
        return None
    names = e.data.categories.get(i)
    meant = [class_meant(names[int(value)] if names else repr(value), classes) for value in values.tolist()]
    fits = meant.count(None) <= 1 and len(set(meant) - {None}) > len(classes) / 2
    return np.array([*meant, None], np.float64)[codes] if fits else None


def _agreement(e: Evidence, i: int) -> tuple[float, bool]:
    """With the target, from 0 by chance to 1: Cohen's kappa or, for numbers, Lin's concordance. Is it beyond chance?"""
    if (labels := _as_labels(e, i)) is None:
        return 0, False
    x, y = labels[known := ~np.isnan(labels)], e.data.target[e.some_rows][known]
    with np.errstate(all="ignore"):
        if e.data.classes:
            agreement = kappa(y, x[None].astype(np.int64))[0]
        else:
            agreement = 1 - np.square(x - y).mean() / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
    return agreement, bool(agreement * np.sqrt(len(y)) > _STANDARD_ERRORS - 1)


def _are_names(e: Evidence, i: int, n_values: int, n_targets: int) -> bool:
    """Whole numbers are, if they count blocks of rows or their size says nothing of the class, unlike an age's."""
    x = e.data.column(i)
    if i in e.data.categories or not are_whole(x):
        return i in e.data.categories
    counts_blocks = n_changes(x) == n_values - 1 == np.ptp(x)
    return bool(counts_blocks or n_changes(e.data.target[np.argsort(x)][: (~np.isnan(x)).sum()]) > 2 * n_targets)


def subjects_by_name(e: Evidence) -> None:
    for i in e.unsettled(i for i, name in enumerate(e.names) if _may_be_id(name) and _is_named_like_an_id(name)):
        x = e.data.column(i)
        if are_whole(x) and n_distinct(x) > MANY and e.crosses_splits(x, np.arange(len(x))):
            is_subject = _SUBJECT_NAME.match(e.names[i]) and e.could_group and not np.isnan(x).any()
            e.suspect(i, _SHARED, {"group": e.names[i]} if is_subject else None)


def subjects_left_out(e: Evidence) -> None:
    """A column that was dropped is no input, but its subjects still lie on both sides.

    With more names than there may be categories, it had to be dropped before any other rule could ask.
    """
    for column in (Column(e.table, position) for position in e.roles.left_out[:MANY] if e.could_group):
        is_named = _SUBJECT_NAME.match(column.name)
        if not is_named and (e.data.n_rows <= MAX_CATEGORIES or is_number(column.text(int(e.data.source_rows[0])))):
            continue
        rows = e.unlike_rows
        names, codes = np.unique(np.array([*column.texts(e.data.source_rows[rows])], object), return_inverse=True)
        subjects, y = codes.astype(np.float64), e.data.target[rows]
        if len(names) <= (_least_subjects(e) if is_named else MAX_CATEGORIES) or not e.crosses_splits(subjects, rows):
            continue
        is_pure = determine(subjects[:, None], y)[0] and e.is_beyond_chance(subjects, y)
        advice = None if column.seen - column.distinct else {"group": column.name}
        if is_pure and advice:
            finding = f"has one target for each of its {len(column.distinct):,} values"
            ask(f"The column {column.name!r} {finding}", _in_one_group(column.name), _APART)
        elif is_pure or is_named:
            remark(f"{column.name!r} {_SHARED}", advice)


def _least_subjects(e: Evidence) -> int:
    return max(_LEAST_SUBJECTS, 2 * len(e.data.classes))


def subjects_inside_identifiers(e: Evidence) -> None:
    """Such as S07 in S07_3: in an input, a column that was dropped, or a `group` that keeps no two rows together."""
    inputs = {e.roles.inputs[i]: i for i in e.unsettled(e.data.categories)}
    positions = [*inputs, *e.roles.left_out[:MANY]] if e.source.group is None and e.source.own_group else []
    if (group := e.roles.group) is not None and e.data.n_groups == e.data.n_rows and group not in e.roles.kept:
        positions = [group]
    for position in positions:
        column = Column(e.table, position)
        first = list(column.texts(e.data.source_rows[:LEAST_ROWS]))
        if len(set(first)) < LEAST_ROWS / 2 or is_number(first[0]) or _DATE_OR_TIME.fullmatch(first[0]):
            continue
        for pattern, n_subjects, is_pure in _subjects(e, column, first):
            finding = f"starts with one of {n_subjects:,} names, such as {re.findall(pattern, first[0])[0]!r}, "
            finding += "each of which has one target" if is_pure else "whose rows are alike"
            reading = _in_one_group(column.name, pattern)
            if e.data.has_given_split:
                remark(f"{column.name!r} {finding}, and the given split has some on both sides")
            elif position == group:
                reading = Reading(reading.condition, {"group_pattern": pattern})
                ask(f"The group {column.name!r} {finding}", reading, Reading(_APART.condition, {"keep": [column.name]}))
            elif not is_pure:
                remark(f"{column.name!r} {finding}, and no `group` keeps those on one side of a split", reading.keys)
            elif position in inputs:
                e.doubt(inputs[position], finding, reading)
            else:
                ask(f"The column {column.name!r} {finding}", reading, _APART)
            return


def _subjects(e: Evidence, column: Column, first: list[str]) -> Iterator[tuple[str, int, bool]]:
    """The patterns of first parts that tie rows together, the shortest first. True where they give the target."""
    patterns = [r"^(\D*\d+)\D"]
    for mark in (mark for mark in _SEPARATORS if mark in first[0]):
        after = rf"[{mark}][^{mark}]+"
        patterns += [rf"^([^{mark}]+{after * k})[{mark}]".replace("[_]", "_") for k in range(_MOST_PARTS)]
    patterns = [pattern for pattern in patterns if all(re.match(pattern, text) for text in first)]
    rows = e.unlike_rows if patterns else e.few_rows[:0]
    texts, y = list(column.texts(e.data.source_rows[rows])), e.data.target[rows]
    for pattern in sorted(patterns, key=lambda pattern: (len(re.findall(pattern, first[0])[0]), r"\d" in pattern)):
        matches = list(takewhile(bool, map(re.compile(pattern).match, texts)))
        if len(matches) < len(texts) or 2 * len(set(texts)) <= len(texts):
            continue
        names, codes = np.unique([match[1] for match in matches if match], return_inverse=True)
        if not _least_subjects(e) <= len(names) < len(rows):
            continue
        subjects = codes.astype(np.float64)
        is_pure = bool(determine(subjects[:, None], y)[0]) and e.is_beyond_chance(subjects, y)
        is_tied = is_pure or (bool(re.search(r"\d", names[0])) and _are_alike(e, rows, codes))
        if is_tied and e.crosses_splits(subjects, rows) and all(map(re.compile(pattern).match, column.texts())):
            yield pattern, len(names), is_pure


def _are_alike(e: Evidence, rows: Ints, subjects: Ints) -> bool:
    """Whether most inputs vary more between subjects than within them."""
    sizes = np.bincount(subjects)
    if len(rows) - len(sizes) < LEAST_ROWS or isinstance(e.data.inputs, SparseRows):
        return False
    are_alike = []
    for i in [i for i in range(len(e.names)) if i not in e.data.categories][:MANY]:
        x = np.nan_to_num(e.data.column(i)[rows])
        within = np.square(x - (np.bincount(subjects, x) / sizes)[subjects]).sum() / (len(rows) - len(sizes))
        are_alike.append(within < (1 - _LEAST_LIKENESS) * x.var())
    return 2 * sum(are_alike) > len(are_alike)


def pairs_that_give_target(e: Evidence) -> None:
    """Two columns of few values, or two whose weighted sum or product is the target. Two inputs alone are a study."""
    inputs, sample, y = e.sample
    if len(e.names) <= 2 or e.data.n_rows < LEAST_ROWS:
        return
    is_open = np.isin(inputs, list(e.unsettled(inputs[: MANY * _MOST_COMBINED]))) & ~np.isnan(sample).any(axis=0)
    inputs, sample = inputs[is_open], sample[:, is_open]
    pairs = _crossed_pairs(e, inputs, sample, y) if e.data.classes else _summed_pairs(e, inputs, sample, y)
    if pair := next(pairs, None):
        remark(f"the inputs {e.names[pair[0]]!r} and {e.names[pair[1]]!r} together give the target")


def _crossed_pairs(e: Evidence, inputs: Ints, sample: Floats, y: Labels) -> Iterator[tuple[int, int]]:
    few = np.flatnonzero((n_distinct(sample) <= MANY) & ~determine(sample, y))[:_MOST_COMBINED]
    for place, a in enumerate(few):
        others = few[place + 1 :]
        for b in others[determine(np.pi * sample[:, [a]] + sample[:, others], y)]:
            crossed, rows = np.pi * e.data.column(inputs[a]) + e.data.column(inputs[b]), e.unlike_rows
            if e.is_beyond_chance(crossed[rows], e.data.target[rows], len(few)) and e.gives_target(crossed):
                yield inputs[a], inputs[b]


def _summed_pairs(e: Evidence, inputs: Ints, sample: Floats, y: Floats) -> Iterator[tuple[int, int]]:
    inputs, values = inputs[:_MOST_COMBINED], np.column_stack([sample[:, :_MOST_COMBINED], y])
    for scaled in (np.asarray, np.log):
        for a, b in np.argwhere(_fit_exactly(values, scaled)):
            whole = np.column_stack([e.data.column(inputs[a]), e.data.column(inputs[b]), e.data.target])
            if n_distinct(y) >= MANY and _fit_exactly(whole[~np.isnan(whole).any(axis=1)], scaled).any():
                yield inputs[a], inputs[b]


def _fit_exactly(values: Floats, scaled: Callable[[Floats], Floats]) -> Mask:
    """For each pair of columns, whether the last column is a weighted sum of both, and of neither alone."""
    with np.errstate(all="ignore"):
        r = np.atleast_2d(np.corrcoef(scaled(values), rowvar=False))
        among, with_y = r[:-1, :-1], r[:-1, -1]
        a, b = with_y[:, None], with_y[None, :]
        unexplained = 1 - (a**2 + b**2 - 2 * a * b * among) / (1 - among**2)
        is_pair = np.maximum(np.abs(among), np.maximum(np.abs(a), np.abs(b))) < _COPY_CORRELATION
        return np.triu(is_pair & (np.abs(unexplained) < _EXACT_FIT))
