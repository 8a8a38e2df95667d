"""The table of rules that every dataset goes through, whoever reads it, and the rules on what columns hold."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from sweep.arrays import Floats, SparseRows, columns_with_gaps
from sweep.data.advice import leaks
from sweep.data.advice.evidence import LEAST_ROWS, MANY, Evidence
from sweep.data.advice.sparsity import HARM, sparse_counts
from sweep.data.dataset import ColumnMark, Dataset
from sweep.data.findings import Reading, ask, remark, taken
from sweep.data.reading.columns import marks_in_use
from sweep.data.text import parse_number
from sweep.errors import listing

DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d\d(\d\d)?)([ T]\d.*)?")
TEXTS = ("free text", "an identifier")  # the kinds that an edit distance can compare
_WITH_UNIT = re.compile(r"(?P<amount>[-+−]?\d[\d.,]*)\s?(?P<unit>[^\d\s.,:-]\S{0,7})")
_TIME_OF_DAY = re.compile(r"(?i)([01]?\d|2[0-4])(:[0-5]\d){1,2}(\.\d+)?\s?([ap]\.?m\.?)?")
_MOST_UNITS = 3
_WORDS_IN_FREE_TEXT = 3  # on average
_NINES = [-9, -99.9, -99.99, -999.9, -999.25, -999.99, -9999.9, 999.9, 9999.9]
_NINES += [sign * (10**digits - 1) for digits in range(2, 10) for sign in (-1, 1)]
# The others stand for a gap only where they recur: surveys' codes for a refusal, and the ends of 16 bits.
_CODES = [*_NINES, -7, -8, 77, 88, 97, 98, 777, 888, 997, 998, 7777, 8888, 9997, 9998, 32767, 65535]
_MARKS = [*_CODES, -1, -98, -998, -9998, -32767, -32768]
_MARKS += [-digit * unit for digit in range(1, 10) for unit in (11, 111, 1111, 100, 1000, 10_000)]
_LEAST_REPEATS, _MOST_MARKS = 3, 3
_SPANS_OF_AN_OUTLIER, _STEPS_OF_A_GAP = 3, 5


def checked(evidence: Evidence) -> Dataset:
    for rule in RULES:
        rule(evidence)
    evidence.ask_of_doubts()
    return evidence.data


def _marks_for_gaps(e: Evidence) -> None:
    data, (low, high) = e.data, e.extremes
    low_marks = np.isin(low, _MARKS) & ((low != -1) | ((high > 1) & (not isinstance(data.inputs, SparseRows))))
    suspects = (i for i in np.flatnonzero(low_marks | np.isin(high, _CODES)).tolist() if i not in data.categories)
    found = {e.names[i]: _marks(data.column(i)) for i in e.unsettled(suspects)}
    y = np.array([parse_number(name) for name in data.classes])[data.target] if data.classes else data.target
    if e.roles.target not in e.roles.kept and np.isin([np.fmin.reduce(y), np.fmax.reduce(y)], _MARKS).any():
        found[data.reading.target] = [mark for mark in _marks(y) if mark in _NINES or not data.classes]
    if not (names := [name for name, marks in found.items() if marks]):
        return
    marks = sorted({mark for marks in found.values() for mark in marks})
    texts = [f"{mark:.10g}" for mark in marks]
    cause = f"{listing(texts)} in {listing(map(repr, names), 8)} stands apart from the other values"
    in_range = np.flatnonzero(((low[:, None] <= marks) & (high[:, None] >= marks)).any(axis=1)).tolist()
    columns = chain([(data.reading.target, y)], ((e.names[i], data.column(i)) for i in in_range))
    others = [name for name, values in columns if {*values[np.isin(values, marks)]} - {*found.get(name, ())}]
    in_use = marks_in_use(e.table, [e.roles.target, *(e.roles.inputs[i] for i in columns_with_gaps(data.inputs))])
    gaps = [Reading("If it marks a gap", {"missing_values": [*in_use, *texts]})]
    if others:  # where 99 or -1 is more likely real than -999 is
        cause += f". In {listing(map(repr, others), 8)} it lies among them"
        own = [ColumnMark(name, f"{mark:.10g}") for name in names for mark in found[name]]
        gaps = [Reading("If it marks a gap everywhere", gaps[0].keys)]
        gaps.insert(marks[-1] < -100, Reading("If it marks a gap only where it stands apart", {"missing_values": own}))
    ask(cause, *gaps, Reading("If it is a real value", {"keep": names}))


def _marks(values: Floats) -> list[float]:
    """The few numbers at either end of a column that are no measurements."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    recur = counts >= _LEAST_REPEATS
    is_odd = np.isin(distinct, _NINES) | (recur & np.isin(distinct, _MARKS))
    is_odd &= recur | (distinct != -9) | (len(values) >= LEAST_ROWS)
    if (~is_odd).sum() < 2 or counts[~is_odd].sum() < MANY:
        return []
    first, last = np.flatnonzero(~is_odd)[[0, -1]]
    below = [i for i in range(min(first, _MOST_MARKS)) if _is_below(distinct[i], distinct[i + 1 : last + 1])]
    # One large value is likely enough, and more so among counts that are mostly 0. So is 999 in a short list of prices.
    once = np.inf if 2 * counts[distinct == 0].sum() > counts.sum() else _SPANS_OF_AN_OUTLIER
    spans = np.where(recur, 1 if last - first >= MANY else _SPANS_OF_AN_OUTLIER, once)
    above = distinct > distinct[last] + spans * (distinct[last] - distinct[first])
    return [*distinct[: max(below, default=-1) + 1].tolist(), *distinct[above].tolist()]


def _is_below(mark: float, others: Floats) -> bool:
    """Further than the others span, or the only negative value and well below them. Few values need a wider gap."""
    gap, span, is_varied = others[0] - mark, np.ptp(others), len(others) >= MANY
    if mark > 0 or (mark == -1 and not (others[0] >= 0 and others[-1] > 1)):
        return False
    if gap > span * (1 if is_varied or mark in _CODES else MANY):
        return True
    is_far = is_varied and gap > span / MANY and gap > _STEPS_OF_A_GAP * np.median(np.diff(others))
    return bool(others[0] >= 0 and (is_far or (mark in _NINES and mark < -MANY)))


def _target_of_amounts(e: Evidence) -> None:
    classes, name = e.data.classes, e.data.reading.target
    if _have_units(classes) and not e.source.task and e.roles.target not in e.roles.nominal:
        ask(
            f"The target {name!r} holds numbers with a unit, such as {classes[0]!r}",
            Reading('If they are amounts, write them without units and set task = "regression"'),
            Reading("If they are classes", {"task": "classification"}),
        )
    elif len(classes) > max(MANY, e.data.n_rows / 2):
        remark(f"the target {name!r} has {len(classes):,} classes in {e.data.n_rows:,} rows")


def _inputs_with_units(e: Evidence) -> None:
    for i in e.unsettled(e.data.categories):
        if _have_units(values := e.data.categories[i]) and e.roles.inputs[i] not in e.roles.categorical:
            names = [e.names[i]]
            ask(
                f"The input {names[0]!r} holds numbers with a unit, such as {values[0]!r}",
                Reading("If they are categories", {"categorical": names}),
                Reading("If they are amounts, write them without units"),
            )


def _have_units(values: Collection[str]) -> bool:
    if len(values) <= MANY or not all(map(_WITH_UNIT.fullmatch, values)):
        return False
    amounts, units = ({_WITH_UNIT.sub(rf"\g<{part}>", value) for value in values} for part in ("amount", "unit"))
    return len(amounts) > MANY and len(units) <= _MOST_UNITS


def kind_of_text(values: Collection[str], n_present: int) -> str | None:
    """What a column's distinct texts are, if they are no categories."""
    if len(values) > 2 and all(map(DATE.fullmatch, values)):
        return "dates"
    if len(values) <= max(MANY, n_present / 2):
        return None
    if all(map(_TIME_OF_DAY.fullmatch, values)):
        return "times of day or durations"
    return TEXTS[0] if np.mean([len(value.split()) for value in values]) >= _WORDS_IN_FREE_TEXT else TEXTS[1]


def _texts_for_a_pipeline(e: Evidence) -> None:
    for i in e.unsettled(e.data.categories if e.source.takes_texts else ()):
        if kind_of_text(values := e.data.categories[i], len(values)) == TEXTS[0]:
            e.accept(i)


def _texts_that_are_no_categories(e: Evidence) -> None:
    for i in e.unsettled(e.data.categories):
        values, n_present = e.data.categories[i], int((~np.isnan(e.data.column(i))).sum())
        if kind := kind_of_text(values, n_present):
            finding = f"has {len(values):,} categories in {n_present:,} rows, and looks like {kind}"
            e.suspect(i, finding, {"drop": [e.names[i]]})
            e.row_names += [i] * (kind == TEXTS[1] and len(values) == n_present)


def _inputs_of_gaps(e: Evidence) -> None:
    for i in e.unsettled(columns_with_gaps(e.data.inputs)):
        values = e.data.column(i)
        if np.isnan(values).all():
            e.suspect(i, "has no values", None if e.data.folds else {"drop": [e.names[i]]})
        elif np.fmin.reduce(values) == np.fmax.reduce(values):
            e.suspect(i, "has one value and gaps, so imputing makes it constant", {"missing_as_category": [e.names[i]]})


def _namesakes(e: Evidence) -> None:
    for name, count in Counter(e.names).items() if len(set(e.names)) < len(e.names) else ():
        if count > 1:
            remark(f"{count} columns are called {name!r}, and all are inputs")


def _word_counts(e: Evidence) -> None:
    if e.source.scale is None and (counts := sparse_counts(e.data)):
        e.data = replace(e.data, scale=counts.fitting_scale)
        taken(f'{e.data.name}: {counts.finding}, and {HARM}, so scale = "{e.data.scale}"', {"scale": "zscore"})


# In this order: an input that one rule has spoken of is left alone by the next. See `findings` for what they emit.
RULES: tuple[Callable[[Evidence], None], ...] = (
    _texts_for_a_pipeline,
    _marks_for_gaps,
    _target_of_amounts,
    _inputs_with_units,
    _inputs_of_gaps,
    leaks.subjects_inside_identifiers,
    leaks.subjects_left_out,
    leaks.row_counters,
    leaks.rising_with_target,
    leaks.one_hot_siblings,
    leaks.one_hot_target,
    leaks.one_target_for_each_value,
    leaks.second_labellings,
    _texts_that_are_no_categories,
    leaks.subjects_by_name,
    leaks.pairs_that_give_target,
    _namesakes,
    _word_counts,
)
