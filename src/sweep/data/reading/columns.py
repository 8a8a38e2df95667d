"""What the text in a column means: numbers with their marks, categories or nothing. Ambiguity is an error."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product, zip_longest

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.data.dataset import ColumnMark, Source
from sweep.data.findings import Reading, ask, taken
from sweep.data.reading.roles import ColumnRoles
from sweep.data.reading.segments import NUL, Numbers, Segment, Texts
from sweep.data.reading.table import Table
from sweep.data.text import EXCERPT, is_number, is_numeric_code, normalised, parse_number, sorted_categories
from sweep.errors import InputError, quoted

_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<null>", "<na>", "<nil>", "<missing>", "(null)"})
_MISSING |= {"#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!"}
_MISSING_IN_THIS_CASE = ("NaT", "\\N")
# These are values until `missing_values` lists them.
_POSSIBLE_MARK = re.compile(r"(?i)none|nil|missing|unknown|undefined|n\.?[ad]\.?|[\W_]+")
# Beyond this, squares of differences overflow.
LARGEST = 1e150
_COMMA_NUMBER = re.compile(r"[-+−]?\d*,\d+([eE][+-]?\d+)?")
_SCIENTIFIC = re.compile(r"-?\d\.\d+[eE][-+]\d+")  # as programs print a number, and nobody spells a code
_FORMATTED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?\d[\d\s.,'’_]*[%$€£¥)-]?")  # noqa: RUF001
_AMOUNT = re.compile(r"[-+−(]?(?:[A-Z]{0,2}([^\w\s])\s?)?-?\d[\d\s.,']*(?:[kKMB]|bn|mn?)?\s?([^\w\s)])?\)?")
_PLAIN_NUMBERS = "Write plain numbers, without units."
# By the value of `thousands`, the characters that it stands for.
_THOUSANDS_MARKS = {",": ",", ".": ".", " ": " \u00a0\u2009\u202f", "'": "'\u2019"}
_THOUSANDS_WORDS = {",": "commas", ".": "points", " ": "spaces", "'": "apostrophes"}
GROUPED = {
    # Indian numbers have groups of two before the last three.
    key: re.compile(
        rf"(?<![^{NUL}])\s*[-+−]?[1-9]\d{{0,2}}([{marks}]\d{{2,3}}(?=[{marks}]))*[{marks}]\d{{3}}"
        rf"((?![{marks}])[.,]\d*)?\s*(?![^{NUL}])"
    )
    for key, marks in _THOUSANDS_MARKS.items()
}
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_MORE_THAN_A_NUMBER = re.compile(r"[.,]\d{3}[.,]\d|[\s'\u2019](?<=\d.)\d{3}")  # quick to look for
_STARTS_WITH_WORDS = re.compile(r"\D{200}")


@dataclass(frozen=True)
class Column:
    """One column of a table. Made for one use, since what it caches takes more memory than the table."""

    table: Table
    position: int

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    @property
    def where(self) -> str:
        return f"{self.table.where}: column {self.name!r}"

    def texts(self, rows: Ints | None = None) -> Iterator[str]:
        return self.table.texts(self.position, rows)

    def text(self, row: int) -> str:
        return next(self.texts(np.array([row])))

    def is_missing(self, text: str) -> bool:
        if self.table.missing_values is None and (_is_usual_mark(text) or text == self.table.gap_word):
            return True
        numbers = self.missing_numbers
        return not text or text in self.marks or bool(numbers and parse_number(text, self.table.decimal) in numbers)

    @cached_property
    def marks(self) -> tuple[str, ...]:
        """The spec's `missing_values` that hold here."""
        return *(self.table.missing_values or ()), *self.table.column_marks.get(self.position, ())

    @cached_property
    def missing_numbers(self) -> list[float]:
        """Such as -999, which a file may spell -999.0."""
        return [parse_number(text.replace(",", ".")) for text in self.marks if is_number(text)]

    @cached_property
    def seen(self) -> set[str]:
        return set(self.texts())

    @cached_property
    def distinct(self) -> set[str]:
        """The texts that are not missing."""
        return {text for text in self.seen if not self.is_missing(text)}

    @cached_property
    def values(self) -> Floats:
        """The column's numbers, with NaN for all else."""
        values = np.concatenate([segment.numbers(self.table.decimal) for segment in self.table.segments[self.position]])
        for code in self.missing_numbers:
            values[values == code] = np.nan
        return values

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.table.place(row)}: {self.text(row)[:EXCERPT]!r} in column {self.name!r} {problem}")


def holds_numbers(column: Column) -> bool:
    """Whether the format says so, any value is a number, or all look like one. `numbers` then checks the rest."""
    if column.position in column.table.numeric:
        return True
    return not np.isnan(column.values).all() or all(map(is_formatted, column.distinct))


def numbers(column: Column, advice: str) -> Floats:
    """The values, with NaN where missing. Any other text is an error, which ends in `advice` unless it has better."""
    values = column.values
    unparsed = np.flatnonzero(~(np.abs(values) <= LARGEST))
    for row, text in zip(unparsed.tolist(), column.texts(unparsed), strict=True):
        if column.is_missing(text):
            continue
        if not np.isnan(values[row]):
            raise column.error(row, f"is infinite or beyond {LARGEST:g}.")
        thousands = next((key for key, grouped in GROUPED.items() if grouped.fullmatch(text)), None)
        if _COMMA_NUMBER.fullmatch(text):
            otherwise = '; if it stands between thousands, thousands = ","' if thousands else ""
            advice = f'If the comma is a decimal mark, set decimal = ","{otherwise}.'
        elif column.table.is_spreadsheet and not column.table.sep and np.isfinite(parse_number(text)):
            advice = 'If the cell holds a number, set decimal = "," for the texts; if a text, thousands = ".".'
        elif thousands:
            advice = f"If it has {_THOUSANDS_WORDS[thousands]} between thousands, set thousands = {quoted(thousands)}."
        elif is_formatted(text):
            advice = f"{_PLAIN_NUMBERS} {advice}"
        elif could_mark_a_gap(text):
            marks = marks_in_use(column.table, range(len(column.table.names)))
            listed = ", ".join(map(quoted, [*marks, text[:EXCERPT]]))
            advice = f"If it marks a missing value, set missing_values = [{listed}]. {advice}"
        elif sum(not column.is_missing(other) for other in column.texts(unparsed)) == 1:
            units = ", or remove the line if it holds units" if row == 0 else ""
            advice = f"It is the only such value: mend it{units}. {advice}"
        raise column.error(row, f"is not a number. {advice}".strip())
    return values


def is_money(text: str) -> bool:
    """Such as ₹16, 16 € or $5.1M."""
    match = _AMOUNT.fullmatch(text)
    return bool(match and any(sign and unicodedata.category(sign) == "Sc" for sign in match.groups()))


def is_formatted(text: str) -> bool:
    """Whether it is a number but for marks and signs, as 1,250 or 5% is."""
    return bool(_FORMATTED_NUMBER.fullmatch(text)) or is_money(text)


def could_mark_a_gap(text: str) -> bool:
    return _is_usual_mark(text) or bool(_POSSIBLE_MARK.fullmatch(text))


def _is_usual_mark(text: str) -> bool:
    return text.lower() in _MISSING or text in _MISSING_IN_THIS_CASE


def marks_in_use(table: Table, positions: Iterable[int]) -> list[str]:
    """The spec's `missing_values`, or the usual ones that these columns hold: a longer list must repeat them."""
    if table.missing_values is not None:
        return list(dict.fromkeys(table.missing_values))
    marks: set[str] = set()
    for column in (Column(table, i) for i in positions if not table.is_sparse(i)):
        marks.update(filter(column.is_missing, set(column.texts(np.flatnonzero(np.isnan(column.values))))))
    return sorted(marks - {""})


def categories(column: Column) -> tuple[Floats, tuple[str, ...]]:
    """Codes, with NaN where missing, and their sorted names. `1` and `1.0` are one category."""
    declared, seen = set(column.table.nominal.get(column.position) or ()), column.seen
    decimal = column.table.decimal
    never_missing = declared - {column.table.gap_word, *column.marks} if column.table.missing_values is None else ()
    present = {text for text in seen if not column.is_missing(text) or text in never_missing}
    declared -= {column.table.gap_word} - present
    is_verbatim = column.position in column.table.verbatim
    numeric = not is_verbatim and all(is_numeric_code(text, decimal) for text in present | declared)
    name = _code_names(present, declared, decimal) if numeric else {text: text for text in present | declared}
    if declared and not numeric:
        spellings = {normalised(text): text for text in sorted(declared)}
        name |= {text: spellings.get(normalised(text), text) for text in present - declared}
    allowed = {name[text] for text in declared or present}
    if undeclared := {text for text in present if name[text] not in allowed}:
        row = next(row for row, text in enumerate(column.texts()) if text in undeclared)
        raise column.error(row, "is not among the values that the header declares.")
    names = (sorted_categories if numeric else sorted)({name[text] for text in present})
    position = {category: i for i, category in enumerate(names)}
    code = {text: position[name[text]] if text in present else np.nan for text in seen}
    return np.fromiter(map(code.__getitem__, column.texts()), np.float64), tuple(names)


def _code_names(present: set[str], declared: set[str], decimal: str) -> dict[str, str]:
    """A number is named by its value, unless the column spells that in two ways, as with the codes 1.1 and 1.10."""
    value = {text: parse_number(text, decimal) + 0.0 for text in present | declared}
    by_value = {text: repr(number).removesuffix(".0") for text, number in value.items()}

    def spelled(text: str) -> str:
        trimmed = re.sub(r"\.0*$", "", text.replace(decimal, ".").replace("−", "-"))
        return by_value[text] if trimmed in ("", "-0") or _SCIENTIFIC.fullmatch(trimmed) else trimmed

    n_spellings = Counter({spelled(text): value[text] for text in declared or present}.values())
    return {text: spelled(text) if n_spellings[number] > 1 else by_value[text] for text, number in value.items()}


def with_number_marks(source: Source, table: Table, roles: ColumnRoles) -> Table:
    """Without the marks between thousands, and with those for decimals and for the gaps of single columns."""
    column_marks: dict[int, tuple[str, ...]] = {}
    for column, mark in (one for one in source.missing_values or () if isinstance(one, ColumnMark)):
        for i in table.positions(column, "missing_values"):
            column_marks[i] = (*column_marks.get(i, ()), mark)
    table = replace(table, column_marks=column_marks)
    undeclared = [i for i in (*roles.inputs, roles.target, *roles.other_labels.values()) if i not in roles.categorical]
    if table.is_spreadsheet and not source.thousands:
        source = replace(source, thousands=_thousands_mark(table, undeclared, source.decimal))
    if source.thousands:
        table = without_thousands(table, undeclared, source.thousands)
    return replace(
        table, decimal=source.decimal_mark or decimal_mark(table, undeclared if table.is_spreadsheet else [])
    )


def _thousands_mark(table: Table, positions: list[int], decimal: str | None) -> str | None:
    """The mark in a number such as 1,718.82, which has one reading, unless it is a decimal mark elsewhere."""
    for i in positions:
        runs = (texts for texts in table.unparsed(i) if not _STARTS_WITH_WORDS.match(texts))
        if not any(map(_MORE_THAN_A_NUMBER.search, runs)):
            continue
        column = Column(table, i)
        texts = [text for text in column.distinct if not (is_number(text) or could_mark_a_gap(text))]
        mark = next((key for key, grouped in GROUPED.items() if texts and all(map(grouped.fullmatch, texts))), None)
        if mark and mark != decimal and not (mark == "." and not table.sep) and not _is_decimal(mark, table, positions):
            taken(f"{column.where} has numbers such as {min(texts)}, so {mark!r} stands between thousands")
            return mark
    return None


def _marked(mark: str, table: Table, positions: list[int]) -> Iterator[str]:
    """The numbers that have the mark. Those of the first rows come first, as they mostly settle what it is."""
    segments = chain.from_iterable(zip_longest(*(table.segments[i] for i in positions)))
    marked = (spelling for segment in segments if segment and (spelling := segment.spelling(mark)))
    return (text for spelling in marked for text in set(spelling.texts()) if mark in text and is_number(text))


def _is_decimal(mark: str, table: Table, positions: list[int]) -> bool:
    """Whether some number can be read in no other way."""
    return not all(map(_MAYBE_THOUSANDS.fullmatch, _marked(mark, table, positions)))


def without_thousands(table: Table, positions: list[int], key: str) -> Table:
    """With the marks taken out of those numbers in which they stand where they should."""
    removal = str.maketrans("", "", _THOUSANDS_MARKS[key])

    def plain(text: str) -> str:
        return GROUPED[key].sub(lambda number: number[0].translate(removal), text)

    def rewritten(segment: Segment) -> Segment:
        spelling = segment.spelling(key) if isinstance(segment, Numbers) else segment
        return Texts(plain(spelling.joined), segment.size) if spelling else segment

    segments = list(table.segments)
    for i in positions:
        segments[i] = list(map(rewritten, segments[i]))
    marks, own = table.missing_values, {i: (*own, *map(plain, own)) for i, own in table.column_marks.items()}
    return replace(table, segments=segments, missing_values=marks and (*marks, *map(plain, marks)), column_marks=own)


def decimal_mark(table: Table, positions: list[int]) -> str:
    """A comma if some number can only be read with a decimal comma, and none only with a decimal point."""

    def has_whole_numbers(i: int) -> bool:
        return any(map(str.isdigit, table.texts(i)))

    def ambiguous(mark: str, i: int) -> bool:
        if not any(_marked(mark, table, [i])) or _is_decimal(mark, table, [i]):
            return False
        if mark == ",":  # where commas separate, one column's decimal comma says little about another's
            return table.sep == "," or decimal != ","
        return decimal == "." and (table.sep == ";" or (table.sep not in (None, ",") and has_whole_numbers(i)))

    if _is_decimal(".", table, positions):
        return "."
    decimal = "," if _is_decimal(",", table, positions) else "."
    for i, (mark, word) in product(positions, ((".", "point"), (",", "comma"))):
        if ambiguous(mark, i):
            readings = [
                Reading(f"If the {word} is a decimal mark", {"decimal": mark}),
                Reading(f"If the {word} stands between thousands", {"thousands": mark}),
            ]
            if mark == decimal == ",":
                readings[1] = Reading("If it stands between thousands, remove it, as other columns have decimal commas")
            elif has_whole_numbers(i) or table.sep == ",":
                readings.reverse()
            example = min(_marked(mark, table, [i]))
            ask(
                f"{table.where}, column {table.names[i]!r}: numbers such as {example} can be read in two ways",
                *readings,
            )
            return mark
    return decimal
