"""Rows of a spreadsheet that are no cases: repeated headers, rows of types or units, and totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sweep.arrays import Floats, Ints, Mask
from sweep.data.dataset import Source
from sweep.data.findings import Reading, ask, taken
from sweep.data.reading.columns import Column, could_mark_a_gap, without_thousands
from sweep.data.reading.table import Table
from sweep.data.text import caseless, is_number, parse_number
from sweep.errors import counted

# A table is judged by this many rows and columns at each end, so that a clean one costs next to nothing.
_EDGE = 20
_MOST_DESCRIPTIONS, _MOST_SUMMARIES = 3, 8  # rows below the header, and at each end
_TYPE = re.compile(
    r"(?i)<?([cdst]|continuous|discrete|string|time|text|numeric|nominal|categorical|real|integer|double|date"
    r"|bool(ean)?|(int|float)\d*|str|object|dbl|chr|fct|lgl)>?"
)
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S*)\s*)*")  # Orange's, in its third row
_SIGNS = {*"$€£¥%°"}
_SUM = r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|suma|gesamt)"
_MEAN = r"average|avg|mean|mittelwert"
_ONLY_SUM, _ONLY_MEAN = (re.compile(rf"(?i)({words})\W*") for words in (_SUM, _MEAN))
_SPREAD = r"s\.?d|s\.?e\.?m|std?\.? ?(dev|err)|std|standard (deviation|error)|variance|25%|50%|75%"
_STATISTIC = re.compile(rf"(?i)({_SUM}|{_MEAN}|{_SPREAD}|median|min(imum)?|max(imum)?|count)\W*")
_IN_A_LABEL = re.compile(rf"(?i)(\S+ ){{0,3}}({_SUM}|{_MEAN})\b\S*( \S+){{0,3}}")
_ROUNDING = 1e-3  # of a sum
_NEAR_THE_MEAN = 0.02  # standard deviations

_Edges = dict[int, list[str]]  # by column, its first and last values


def without_extra_rows(table: Table, source: Source) -> Table:
    kinds: dict[str, Callable[[Table, Source], Ints | list[int]]] = {
        "repeats the header": _repeated_headers,
        "describes the columns": _descriptions,
        "sums up other rows": _summaries,
    }
    for finding, find in kinds.items():
        if source.extra_rows != "keep" and table.n_rows > 2 and len(rows := find(table, source)):
            others = f", with {counted(len(rows) - 1, 'more row')} of its kind" if len(rows) > 1 else ""
            taken(f"{table.place(int(rows[0]))} {finding}, and is left out{others}", {"extra_rows": "keep"})
            table = table.take(np.delete(np.arange(table.n_rows), rows))
    return table


def _ends(length: int, size: int = _EDGE) -> list[int]:
    return sorted({*range(min(size, length)), *range(max(0, length - size), length)})


def _edges(table: Table) -> _Edges:
    rows = np.array(_ends(table.n_rows))
    return {i: list(table.texts(i, rows)) for i in _ends(len(table.names))}


def _holds(table: Table, position: int, *parts: str) -> bool:
    return any(part in texts for texts in table.unparsed(position) for part in parts)


def _repeated_headers(table: Table, source: Source) -> Ints | list[int]:
    """Unless the longest name is a value in other rows too."""
    named = [i for i in _ends(len(table.names)) if i not in table.unnamed and i not in table.unused]
    longest = max((i for i in named if not is_number(table.names[i])), key=lambda i: len(table.names[i]), default=None)
    if longest is None or len(named) < 2 or not source.header or not _holds(table, longest, table.names[longest]):
        return []

    def repeats(position: int, rows: Ints | None = None) -> list[bool]:
        name = table.names[position]
        return [text.lstrip("\ufeff").strip('"') == name for text in table.texts(position, rows)]

    rows = np.flatnonzero(repeats(longest))
    return rows if len(rows) and all(all(repeats(i, rows)) for i in named) else []


def _descriptions(table: Table, source: Source) -> list[int]:
    """The first rows, as far as they hold types, roles or units. Orange's types and roles are applied."""
    edges = _edges(table)
    first, second = ([texts[row] for texts in edges.values()] for row in (0, 1))
    are_types = all(_TYPE.fullmatch(text) or " " in text or not text for text in first)
    if not source.header or any(map(is_number, first)):
        return []
    if (
        are_types
        and all(map(_ROLES.fullmatch, second))
        and {*second} & {"", "class"}
        and any(map(_TYPE.fullmatch, first))
    ):
        _declare(table)
        return [0, 1]
    if all(_TYPE.fullmatch(texts[0]) and Counter(table.texts(i))[texts[0]] == 1 for i, texts in edges.items()):
        return [0]
    for n_rows in range(1, _MOST_DESCRIPTIONS + 1):
        numeric = [texts for texts in edges.values() if _are_numbers(texts[n_rows:])]
        if all(_holds_units(row, edges, numeric) for row in range(n_rows)):
            return list(range(n_rows))
    return []


def _declare(table: Table) -> None:
    for i in range(len(table.names)):
        kind, roles = table.texts(i, np.arange(2))
        if kind in ("d", "discrete") or " " in kind:
            table.nominal[i] = None
        if {"class", "c"} & {*roles.split()}:
            table.target = i
        elif {"meta", "m", "ignore", "i", "weight", "w"} & {*roles.split()} or kind in ("s", "string"):
            table.unused.add(i)


def _are_numbers(texts: list[str]) -> bool:
    return any(map(is_number, texts)) and all(is_number(text) or could_mark_a_gap(text) for text in texts)


def _holds_units(row: int, edges: _Edges, numeric: list[list[str]]) -> bool:
    """No number, and words above several columns of numbers, or alone above one. `12 kg` is no such word."""
    if not numeric or any(re.match(r"\W*\d", texts[row]) for texts in edges.values()):
        return False
    n_units = sum(texts[row] in _SIGNS or not could_mark_a_gap(texts[row]) for texts in numeric)
    return n_units > 1 or n_units == 1 == sum(bool(texts[row]) for texts in edges.values())


def _summaries(table: Table, source: Source) -> list[int]:
    """Rows that hold the sums or means of others. One that is only labelled so is asked about."""
    edges = _edges(table)
    families = [family for i, texts in edges.items() for family in _labelled(table, source, i, texts)]
    labelled = {row for family in families for row in family}
    unlabelled = [row for row in _outstanding(table, edges) if row not in labelled]
    if not (suspects := sorted({*labelled, *unlabelled})):
        return []
    filled, sums, means = _agreement(table, source, edges, np.array(suspects))
    place = {row: i for i, row in enumerate(suspects)}
    found = set()
    for row in unlabelled:
        has_blanks = not all(texts[-1 if row else 0] for texts in edges.values())
        if 2 * sums[place[row]] > max(filled[place[row]], 0 if has_blanks else 2):
            found.add(row)
    doubtful: dict[int, str] = {}
    for family in families:
        at = [place[row] for row in family]
        is_lone, label = len(family) == 1, min(family.values())
        agreeing, enough = sums[at], 1 if is_lone and _ONLY_SUM.fullmatch(label) else filled[at] // 2 + 1
        if is_lone and re.search(_MEAN, label.lower()):  # among a few rows, "average" may well be a grade
            agreeing, enough = means[at], np.maximum(enough, 1 if table.n_rows > _EDGE else 2)
        if _IN_A_LABEL.fullmatch(label) and np.mean(agreeing >= enough) > 0.5:
            found |= family.keys()
        elif is_lone and _STATISTIC.fullmatch(label):
            doubtful |= family
    found |= _decided(table, source, {row: text for row, text in doubtful.items() if row not in found}, found)
    return [] if _lack_a_target(table, source, edges, found) else sorted(found)


def _labelled(table: Table, source: Source, position: int, edge: list[str]) -> Iterator[dict[int, str]]:
    """Families of rows with their labels: each row near an end whose label no other has, and then all totals."""
    near_an_end = {edge[i] for i in _ends(len(edge), _MOST_SUMMARIES)}
    labels = {text for text in near_an_end if _STATISTIC.fullmatch(text) or _IN_A_LABEL.fullmatch(text)}
    if table.n_rows <= _EDGE and caseless(table.names[position]) == caseless(source.target or ""):
        labels = set(filter(_ONLY_SUM.fullmatch, labels))  # among few rows, a class such as "average" may occur once
    if not labels and not _holds(table, position, "otal", "OTAL"):
        return
    counts = Counter(texts := list(table.texts(position)))
    yield from ({texts.index(label): label} for label in sorted(labels) if counts[label] == 1)
    totals = {text for text in counts if "total" in text.lower() and _IN_A_LABEL.fullmatch(text)}
    if sum(counts[text] for text in totals) > 1:
        yield {row: text for row, text in enumerate(texts) if text in totals}


def _outstanding(table: Table, edges: _Edges) -> Iterator[int]:
    """The first and the last row, if most of their numbers are large enough to be sums."""
    values = np.array([[parse_number(text.replace(",", ".")) for text in texts] for texts in edges.values()])
    values = np.nan_to_num(values, posinf=0, neginf=0).clip(-1e300, 1e300)
    for end in (0, -1):
        own, others = np.abs(values[:, end]), np.delete(values, end, axis=1)
        least = np.where((others < 0).any(axis=1), 0, others.sum(axis=1) * (1 - _ROUNDING))
        are_large = (own > np.abs(others).max(axis=1)) & (own >= least) & (np.count_nonzero(others, axis=1) > 3)
        if 2 * are_large.sum() > np.count_nonzero(own):
            yield end % table.n_rows


def _agreement(table: Table, source: Source, edges: _Edges, suspects: Ints) -> tuple[Ints, Ints, Ints]:
    """For each suspect row, how many columns have a number there, how many a sum, and how many the mean.

    A sum is that of all other rows, or of those up to the next suspect above or below.
    """
    if source.thousands:
        table = without_thousands(table, list(edges), source.thousands)
    counts = np.zeros((3, len(suspects)), np.int64)
    bounds = np.array([-1, *suspects, table.n_rows])
    for i, texts in edges.items():
        mark = source.decimal_mark or ("," if any("," in text for text in texts) else ".")
        values = Column(replace(table, decimal=mark), i).values
        own, is_other = values[suspects], np.abs(values) < 1e150
        is_other[suspects] = False
        if is_other.sum() < 2:
            continue
        running = np.concatenate([[0], np.where(is_other, values, 0).cumsum()])
        blocks = np.where(np.diff(bounds) > 2, running[bounds[1:]] - running[bounds[:-1] + 1], np.nan)
        is_filled = np.isfinite(own) & (own != 0)
        is_sum = _is_near(own, running[-1]) | _is_near(own, blocks[:-1]) | _is_near(own, blocks[1:])
        is_mean = np.abs(own - values[is_other].mean()) < _NEAR_THE_MEAN * values[is_other].std()
        counts += np.array([is_filled, is_filled & is_sum, is_filled & is_mean])
    return counts[0], counts[1], counts[2]


def _is_near(values: Floats, sums: Floats) -> Mask:
    return np.isclose(values, sums, rtol=_ROUNDING, atol=0)


def _decided(table: Table, source: Source, doubtful: dict[int, str], found: set[int]) -> set[int]:
    """Of the rows with a label alone, those that the spec drops. Max may be a name, but not beside Min or Total."""
    marked = found | doubtful.keys()
    cases = [row for row in _ends(table.n_rows) if row not in marked] or [0]

    def is_no_name(row: int) -> bool:
        is_mean = _ONLY_MEAN.fullmatch(doubtful[row]) and table.n_rows > _EDGE
        return not cases[0] <= row <= cases[-1] and bool(is_mean or marked & {row - 1, row + 1})

    rows = [row for row in sorted(doubtful) if _ONLY_SUM.fullmatch(doubtful[row]) or is_no_name(row)]
    if rows and source.extra_rows is None and not _lack_a_target(table, source, {}, set(rows)):
        ask(
            f"{table.place(rows[0])} is labelled {doubtful[rows[0]]!r}, but holds no sum or mean of the other rows",
            Reading("If it sums them up in another way", {"extra_rows": "drop"}),
            Reading("If it is a case like the others", {"extra_rows": "keep"}),
        )
    return set(rows)


def _lack_a_target(table: Table, source: Source, edges: _Edges, rows: set[int]) -> bool:
    """Then the rows are dropped later and keep their numbers, unless a label among numbers would stop the reading."""
    target = [i for i, name in enumerate(table.names) if caseless(name) == caseless(source.target or "")]
    numeric = [i for i, texts in edges.items() if any(map(is_number, texts))]
    at = np.array(sorted(rows), np.int64)
    if not target or any(table.texts(target[0], at)):
        return False
    return all(is_number(text) or not text for i in numeric for text in table.texts(i, at))
