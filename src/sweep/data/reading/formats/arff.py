"""Weka's ARFF and its dialect, KEEL's .dat. SciPy's reader knows neither sparse rows, strings nor KEEL's header.

To Weka, commas and spaces alike separate values. Other writers leave a value with a space unquoted, or a gap empty, so
a dense row is split at its commas alone if that gives a value for each column.
"""

import re
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from sweep.arrays import Mask
from sweep.data.dataset import Source
from sweep.data.findings import corrected
from sweep.data.limits import check_sparse_shape
from sweep.data.reading import files
from sweep.data.reading.columns import LARGEST
from sweep.data.reading.formats.series import ONE_CHANNEL
from sweep.data.reading.segments import Lines, Numbers, Segment, Texts, in_rows
from sweep.data.reading.table import NumberedLine, NumberedRow, Table
from sweep.data.text import EXCERPT, is_number
from sweep.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Up to a % that is outside quotes and follows a space. An apostrophe inside a word opens no quote.
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%]|(?<!\s)%)*+")
_UP_TO_A_COMMA = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,]*+)\s*+(,|$)""")
_TOKEN = re.compile(rf"{_QUOTED}|%.*|(?:[^\s,%]|%(?=,|$))++")  # a % starts a comment, unless it ends a value
_LINE_END = r"[\s,]*+(?:%.*)?"
_SPARSE_ROW = re.compile(rf"[\s,]*+\{{(.*)\}}{_LINE_END}")
_ATTRIBUTE = re.compile(
    rf"(?i)[\s,]*+(?P<name>{_QUOTED}|[^\s{{]++)[\s,]*+"
    rf"(?:\{{(?P<values>.*)\}}|(?P<numeric>real|integer|numeric)\s*+(?:\[.*\])?|(?P<text>string|date)\b.*){_LINE_END}"
)
_KEEL_ROLES = ("@inputs", "@input", "@outputs", "@output")
_SPARSE_ROWS_AT_ONCE = 500
_UNLABELED = "unlabeled"  # in KEEL's semi-supervised sets

_Lines = Iterator[NumberedLine]
_Entries = tuple[list[int], list[str]]  # the columns that a row names, and their values


def read(path: Path, source: Source) -> Table:
    """Its numbers stay sparse if its first row is."""
    table = Table(str(path), [])
    content = files.content(path, source.encoding, "%")
    lines = ((number, _uncommented(line) if "%" in line else line) for number, line in content)
    for number, _, rest in _header(table, lines, "an ARFF"):
        _declare(table, number, rest, is_keel=False)
    table.target = len(table.names) - 1
    # What a sparse row leaves out is 0, which in a nominal column means its first value.
    zeros = [(table.nominal.get(i, ["0"]) or [""])[0] for i in range(len(table.names))]
    first = list(islice(lines, 1))
    if first and _is_sparse(first[0][1]):
        return _filled_sparse(table, _entries(table, chain(first, lines)), zeros, table.needs_spelling(source))
    return _filled(table, chain(first, lines), partial(_rows, table, zeros), source)


def read_keel(path: Path, source: Source) -> Table:
    """ARFF's header with ranges and roles, then comma-separated rows."""
    table, lines = Table(str(path), []), files.content(path, source.encoding, "%")
    roles: dict[str, list[str]] = {"@input": [], "@output": []}
    for number, word, rest in _header(table, lines, "a KEEL", _KEEL_ROLES):
        if word == "@attribute":
            _declare(table, number, rest, is_keel=True)
        else:
            roles[word.removesuffix("s")] += filter(None, map(str.strip, _separated(table, number, rest)))
    _assign_roles(table, roles, source)
    if _UNLABELED in (table.nominal.get(table.target or 0) or ()):
        table.gap_word = _UNLABELED
        corrected(f"{_UNLABELED!r} is a missing label")

    def rows(lines: _Lines) -> Iterator[NumberedRow]:
        return ((number, _separated(table, number, line)) for number, line in lines if line.strip(", "))

    return _filled(table, lines, rows, source)


def _header(table: Table, lines: _Lines, kind: str, extra: tuple[str, ...] = ()) -> Iterator[tuple[int, str, str]]:
    """The lines up to @data, as number, keyword and the rest."""
    for number, line in lines:
        word, rest = [*line.lstrip(", \t").split(None, 1), "", ""][:2]
        word = word.lower().strip(",")
        if word.partition("%")[0].rstrip(",") == "@data":
            if not table.names:
                raise InputError(f"{table.where} has no @attribute line.")
            return
        if word == "@attribute" and rest.lower().split()[1:][-1:] == ["relational"]:
            raise InputError(
                f"{table.where}, line {number}: a relational attribute holds a table in each row, "
                f"such as the channels of a series or the instances of a bag. {ONE_CHANNEL}"
            )
        if word in ("@attribute", *extra):
            yield number, word, rest
        elif word not in ("@relation", ""):
            raise InputError(
                f"{table.where}, line {number}: expected {kind} header line ({', '.join(['@attribute', *extra])}, "
                f'@data), found {line[:EXCERPT]!r}. For a plain table, set format = "csv".'
            )
    raise InputError(f"{table.where} has no @data line, so it is not {kind} file, or not a whole one.")


def _declare(table: Table, number: int, text: str, is_keel: bool) -> None:
    match, position = _ATTRIBUTE.fullmatch(text), len(table.names)
    if not match or (is_keel and match["text"]):
        raise InputError(
            f"{table.where}, line {number}: cannot read the attribute {text[:60]!r}. Expected a name (in quotes if it "
            f"has spaces), then real, integer, numeric{'' if is_keel else ', string, date'} or {{a list of values}}."
        )
    table.names.append(_unquoted(match["name"]))
    if match["numeric"]:
        table.numeric.add(position)
    elif match["text"]:
        table.nominal[position] = None
    else:
        # {a b, c} declares a and b to Weka, and "a b" to others. The rows may have either.
        listed = match["values"]
        tokens = None if is_keel else _tokens(listed)
        others = _separated(table, number, listed) if tokens is None else _by_commas(listed)[0]
        if tokens and all(map(is_number, tokens)):
            others = []
        table.nominal[position] = list(dict.fromkeys([*(tokens or ()), *filter(None, map(str.strip, others))]))


def _assign_roles(table: Table, roles: dict[str, list[str]], source: Source) -> None:
    exact = {name: i for i, name in enumerate(table.names)}

    def positions(role: str) -> set[int]:
        unique = len(exact) == len(table.names)
        return {exact[name] if unique and name in exact else table.position(name, f"{role}s") for name in roles[role]}

    columns, outputs = set(range(len(table.names))), positions("@output")
    table.unused = columns - (positions("@input") or columns - outputs)
    targets = outputs or table.unused or {max(columns)}
    if len(targets) > 1 and source.target is None:
        raise InputError(f"{table.where} has {len(targets)} outputs. Choose one with `target`.")
    table.target = min(targets)


def _filled(table: Table, lines: _Lines, rows: Callable[[_Lines], Iterator[NumberedRow]], source: Source) -> Table:
    def split(lines: list[str], are_numeric: list[bool]) -> list[Segment] | None:
        text = "".join(lines)
        if any(mark in text for mark in '%{"\\') or ("'" in text and not text.isprintable()):
            return None  # NumPy knows no comments, sparse rows, other quotes, escapes or tabs before a quote
        return Lines.split(lines, ",", "'", are_numeric)

    return table.filled_in_bulk(lines, split, rows, source)


def _rows(table: Table, zeros: list[str], lines: _Lines) -> Iterator[NumberedRow]:
    for number, line in lines:
        if _is_sparse(line):
            row = zeros.copy()
            for column, value in zip(*_sparse_row(table, number, line), strict=True):
                row[column] = value
            yield number, row
        elif row := _dense_row(table, number, line):
            yield number, row


def _entries(table: Table, lines: _Lines) -> Iterator[tuple[int, _Entries]]:
    for number, line in lines:
        if _is_sparse(line):
            yield number, _sparse_row(table, number, line)
        elif row := _dense_row(table, number, line):
            if len(row) != len(table.names):
                raise table.wrong_length(number, row)
            yield number, (list(range(len(row))), row)


def _filled_sparse(table: Table, rows: Iterator[tuple[int, _Entries]], zeros: list[str], are_text: Mask) -> Table:
    """A column that holds anything but plain numbers is kept as text too, to be judged like any other."""
    from scipy.sparse import csr_array

    numbers, starts, positions, values, texts = array("q"), array("q", [0]), array("i"), array("d"), []
    while batch := list(islice(rows, _SPARSE_ROWS_AT_ONCE)):
        for number, (named, _) in batch:
            numbers.append(number)
            positions.extend(named)
            starts.append(len(positions))
        if spelled := [text for _, (_, row) in batch for text in row]:
            texts.append(Texts.of(spelled))
            values.frombytes(texts[-1].numbers(".").tobytes())
        check_sparse_shape(table.where, len(numbers), len(zeros), len(positions))
    matrix = csr_array((np.asarray(values), np.asarray(positions), np.asarray(starts)), (len(numbers), len(zeros)))
    are_text[matrix.indices[~(np.abs(matrix.data) <= LARGEST)]] = are_text[table.target or 0] = True
    n_text, entries = int(are_text.sum()), np.flatnonzero(are_text[matrix.indices])
    table.n_stored = matrix.nnz - len(entries)
    advice = f"{n_text:,} columns are not sparse, as they are nominal or have gaps. Declare counts and bits as numeric."
    check_sparse_shape(table.where, len(numbers), len(zeros), table.n_stored + len(numbers) * n_text, advice)
    by_column = matrix.tocsc()
    table.segments = [[Numbers(by_column, i)] for i in range(len(zeros))]
    spelled = [text for segment in in_rows(texts, entries) for text in segment.texts()]
    in_column_order = map(spelled.__getitem__, np.argsort(matrix.indices[entries], kind="stable").tolist())
    for i in np.flatnonzero(are_text).tolist():
        column = [zeros[i]] * len(numbers)
        for row in by_column.indices[by_column.indptr[i] : by_column.indptr[i + 1]].tolist():
            column[row] = next(in_column_order)
        table.segments[i] = [Texts.of(column)]
    return table.numbered(numbers)


def _is_sparse(line: str) -> bool:
    return line.lstrip(", \t").startswith("{")


def _sparse_row(table: Table, number: int, line: str) -> _Entries:
    braced, width = _SPARSE_ROW.fullmatch(line), len(table.names)
    tokens = _tokens(f"{braced[1]},}}") if braced else None
    if not tokens or tokens.pop() != "}":  # then a quote or a comment has taken the brace
        tokens = [line]
    columns = [int(text) if text.isdecimal() and len(text) < 10 else width for text in tokens[::2]]
    if len(tokens) % 2 == 0 and all(map(int.__lt__, columns, [*columns[1:], width])):
        return columns, tokens[1::2]
    are_sound = [before < column < width for before, column in zip([-1, *columns], columns, strict=False)]
    rest = " ".join(tokens[2 * [*are_sound[: len(tokens) // 2], False].index(False) :])
    raise InputError(
        f"{table.where}, line {number}: cannot read the sparse row at {rest[:EXCERPT]!r}. Expected {{index value, ...}}"
        f", with ascending indices from 0 to {width - 1}, quotes around a value with a space, and no weight."
    )


def _dense_row(table: Table, number: int, line: str) -> list[str]:
    """Empty if the line has only commas, and is no row of missing values."""
    (values, rest), width = _by_commas(line), len(table.names)
    row = [] if rest else values
    if len(row) == width + 1 and line.endswith(","):
        row.pop()
    if len(row) == width + 1 and line.endswith("}"):
        raise InputError(f"{table.where}, line {number}: the row has a weight, which no method here uses. Remove it.")
    # In a string, or in a declared value, a % is no comment.
    if len(row) == width and ("%" not in row[-1] or _may_hold(table, width - 1, row[-1].strip())):
        return row
    tokens = _tokens(line)
    if tokens is not None and (len(tokens) in (0, width) or "," not in line):
        return tokens
    return _separated(table, number, line)


def _may_hold(table: Table, position: int, text: str) -> bool:
    return position in table.nominal and text in (table.nominal[position] or [text])


def _tokens(text: str) -> list[str] | None:
    """The values as Weka finds them. None if a quote is left open."""
    if "'" not in text and '"' not in text and "%" not in text:
        return text.replace(",", " ").split()
    tokens = [token for token in _TOKEN.findall(text) if token[0] != "%"]
    if any(token[0] in "'\"" and not re.fullmatch(_QUOTED, token) for token in tokens):
        return None
    return list(map(_unquoted, tokens))


def _by_commas(text: str) -> tuple[list[str], str]:
    """The values, and the rest of the text from the first whose quotes cannot be read."""
    if "'" not in text and '"' not in text:
        return text.split(","), ""
    found, position = [], 0
    while match := _UP_TO_A_COMMA.match(text, position):
        found.append(_unquoted(match[1]))
        if not match[2]:
            return found, ""
        position = match.end()
    return found, text[position:].strip()


def _separated(table: Table, number: int, text: str) -> list[str]:
    values, rest = _by_commas(text)
    if rest:
        raise InputError(f"{table.where}, line {number}: cannot read {rest[:EXCERPT]!r}. Is a quote left open?")
    return values


def _uncommented(line: str) -> str:
    return match[0].rstrip() if (match := _BEFORE_COMMENT.match(line)) else line


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return re.sub(r"""\\([nrt\\'"%])""", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1]).strip()
    return text.strip()
