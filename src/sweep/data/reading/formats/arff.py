"""Weka's ARFF and its dialect, KEEL's .dat. SciPy's reader knows neither sparse rows, strings nor KEEL's header."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from sweep.arrays import Mask
from sweep.data.dataset import Source
from sweep.data.findings import corrected
from sweep.data.limits import check_sparse_shape
from sweep.data.reading import columns, files
from sweep.data.reading.formats import arff_rows
from sweep.data.reading.formats.arff_rows import QUOTED, Entries, separated, uncommented, unquoted, weka_values
from sweep.data.reading.formats.series import ONE_CHANNEL
from sweep.data.reading.sparse import SparseSegment
from sweep.data.reading.table import NUL, NumberedRow, Origin, Table
from sweep.data.text import EXCERPT, caseless
from sweep.errors import InputError

_ATTRIBUTE = re.compile(rf"(?P<name>{QUOTED}|[^\s{{]++)\s*+(?P<type>.*)")
_NUMERIC = re.compile(r"(real|integer|numeric)\s*(\[.*\])?", re.IGNORECASE)
_KEEL_ROLES = ("@inputs", "@input", "@outputs", "@output")
_TEXT_TYPES = ("string", "date")
_SPARSE_ROWS_AT_ONCE = 500
_UNLABELED = "unlabeled"  # in KEEL's semi-supervised sets
_LEFT_OUT = "\n"  # stands for a nominal column's first value, until its values are settled

_Lines = Iterator[tuple[int, str]]


def read(path: Path, source: Source) -> Table:
    """Its numbers stay sparse if its first row is."""
    table = Table(str(path), [])
    lines = ((number, uncommented(line)) for number, line in _content(path, source.encoding))
    spaced: dict[int, list[str]] = {}  # of a nominal column, its values if spaces separate them too
    for number, _, rest in _header(table, lines, "an ARFF"):
        if values := _declare_as_weka_would(table, number, rest):
            spaced[len(table.names) - 1] = values
    table.target = len(table.names) - 1
    # What a sparse row leaves out is 0, which in a nominal column means its first value.
    zeros = [_LEFT_OUT if i in spaced else (table.nominal.get(i, ["0"]) or [""])[0] for i in range(len(table.names))]
    first = list(islice(lines, 1))
    if first and arff_rows.is_sparse(first[0][1]):
        _fill_sparse(table, _entries(table, chain(first, lines)), zeros, _text_columns(table, source))
    else:
        table.filled(_rows(table, chain(first, lines), zeros))
    for position, values in spaced.items():
        _settle_values(table, position, values)
    return table


def read_keel(path: Path, source: Source) -> Table:
    """ARFF's header with ranges and roles, then comma-separated rows."""
    table, lines = Table(str(path), []), _content(path, source.encoding)
    roles: dict[str, list[str]] = {"@input": [], "@output": []}
    for number, word, rest in _header(table, lines, "a KEEL", _KEEL_ROLES):
        if word == "@attribute":
            _declare(table, number, rest)
        else:
            roles[word.removesuffix("s")] += _items(table, number, rest)
    _assign_roles(table, roles, source)
    if _UNLABELED in (table.nominal.get(table.target or 0) or ()):
        table.gap_word = _UNLABELED
        corrected(f"{_UNLABELED!r} is a missing label")
    return table.filled((number, separated(table, number, line)) for number, line in lines if line.strip(", "))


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


def _rows(table: Table, lines: _Lines, zeros: list[str]) -> Iterator[NumberedRow]:
    for number, line in lines:
        if arff_rows.is_sparse(line):
            row = zeros.copy()
            for column, value in zip(*arff_rows.sparse_row(table, number, line), strict=True):
                row[column] = value
            yield number, row
        elif row := arff_rows.dense_row(table, number, line):
            yield number, row


def _entries(table: Table, lines: _Lines) -> Iterator[tuple[int, Entries]]:
    for number, line in lines:
        if arff_rows.is_sparse(line):
            yield number, arff_rows.sparse_row(table, number, line)
        elif row := arff_rows.dense_row(table, number, line):
            if len(row) != len(table.names):
                raise table.wrong_length(number, row)
            filled = [i for i, text in enumerate(row) if text != "0" or i not in table.numeric]
            yield number, (filled, [row[i] for i in filled])


def _text_columns(table: Table, source: Source) -> Mask:
    """Those whose spelling may matter: categories, and all where a point is no decimal mark or folds match by text."""
    keys = source.target, source.group, source.text, *source.categorical, *source.missing_as_category
    named, are_text = {caseless(name) for name in keys if name}, np.ones(len(table.names), bool)
    if source.decimal_mark != "," and not source.fold_files:
        plain = [i for i in table.numeric - {table.target} if not (named and caseless(table.names[i]) in named)]
        are_text[plain] = False
    return are_text


def _fill_sparse(table: Table, rows: Iterator[tuple[int, Entries]], zeros: list[str], are_text: Mask) -> None:
    """A column that holds anything but plain numbers is kept as text too, to be judged like any other."""
    from scipy.sparse import csr_array

    numbers, starts, positions, values, texts = array("q"), array("q", [0]), array("i"), array("d"), []
    while batch := list(islice(rows, _SPARSE_ROWS_AT_ONCE)):
        for number, (named, _) in batch:
            numbers.append(number)
            positions.extend(named)
            starts.append(len(positions))
        if spelled := [text for _, (_, row) in batch for text in row]:
            texts.append(NUL.join(spelled))
            values.frombytes(columns.parsed(texts[-1], ".").tobytes())
        check_sparse_shape(table.where, len(numbers), len(zeros), len(positions))
    matrix = csr_array((np.asarray(values), np.asarray(positions), np.asarray(starts)), (len(numbers), len(zeros)))
    are_text[matrix.indices[~(np.abs(matrix.data) <= columns.LARGEST)]] = True
    n_text = int(are_text.sum())
    table.n_stored = int((~are_text[matrix.indices]).sum()) + len(numbers) * n_text
    advice = f"{n_text:,} columns are not sparse, as they are nominal or have gaps. Declare counts and bits as numeric."
    check_sparse_shape(table.where, len(numbers), len(zeros), table.n_stored, advice)
    by_column = matrix.tocsc()
    table.cells = [[SparseSegment(by_column, i)] for i in range(len(zeros))]
    spelled = list(_picked(texts, are_text[matrix.indices]))
    order = np.argsort(matrix.indices[are_text[matrix.indices]], kind="stable")
    in_column_order = (spelled[entry] for entry in order.tolist())
    for i in np.flatnonzero(are_text).tolist():
        column = [zeros[i]] * len(numbers)
        for row in by_column.indices[by_column.indptr[i] : by_column.indptr[i + 1]].tolist():
            column[row] = next(in_column_order)
        table.cells[i] = [NUL.join(column)]
    table.origins = [Origin(f"{table.where}, line", np.array(numbers, np.int64))]


def _picked(segments: Iterable[str], wanted: Mask) -> Iterator[str]:
    start = 0
    for segment in segments:
        texts = segment.split(NUL)
        yield from map(texts.__getitem__, np.flatnonzero(wanted[start : start + len(texts)]).tolist())
        start += len(texts)


def _settle_values(table: Table, position: int, spaced: list[str]) -> None:
    """{a b, c} declares two values or three. It is three if the rows have one that only those include."""
    declared = table.nominal[position] or []
    if not set(table.texts(position)).isdisjoint(set(spaced) - set(declared)):
        table.nominal[position] = declared = spaced
    table.cells[position] = [
        NUL.join(declared[0] if text == _LEFT_OUT else text for text in str(segment).split(NUL))
        for segment in table.cells[position]
    ]


def _content(path: Path, encoding: str | None) -> _Lines:
    """The numbered lines that are neither empty nor comments."""
    numbered = enumerate(map(str.strip, files.lines(path, encoding)), 1)
    return ((number, line) for number, line in numbered if line and line[0] != "%")


def _items(table: Table, line: int, text: str) -> list[str]:
    return list(filter(None, map(str.strip, separated(table, line, text))))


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


def _declare_as_weka_would(table: Table, line: int, text: str) -> list[str] | None:
    """Also where only Weka's tokenizer can read it. Returns a nominal column's values, if that finds others."""
    try:
        _declare(table, line, text, _TEXT_TYPES)
    except InputError:
        match = _ATTRIBUTE.fullmatch(uncommented(text, as_weka=True).strip(", \t"))
        if not match:
            raise
        kind = match["type"].lstrip(", \t")
        if kind.startswith("{") and kind.endswith("}") and (values := weka_values(kind[1:-1])):
            table.nominal[len(table.names)] = values
            table.names.append(unquoted(match["name"]))
        else:
            _declare(table, line, f"{match['name']} {kind}", _TEXT_TYPES)
        return None
    if not (declared := table.nominal.get(len(table.names) - 1)):
        return None
    match = _ATTRIBUTE.fullmatch(text)
    values = weka_values(match["type"][1:-1]) if match else None
    return values if values != declared else None


def _declare(table: Table, line: int, text: str, text_types: tuple[str, ...] = ()) -> None:
    match, position = _ATTRIBUTE.fullmatch(text), len(table.names)
    kind = match["type"] if match else ""
    if kind.startswith("{") and kind.endswith("}"):
        table.nominal[position] = _items(table, line, kind[1:-1])
    elif _NUMERIC.fullmatch(kind):
        table.numeric.add(position)
    elif kind and kind.split()[0].lower() in text_types:
        table.nominal[position] = None
    else:
        raise InputError(
            f"{table.where}, line {line}: cannot read the attribute {text[:60]!r}. Expected a name (in quotes if it "
            f"has spaces), then {', '.join(['real', 'integer', 'numeric', *text_types])} or {{a list of values}}."
        )
    assert match
    table.names.append(unquoted(match["name"]))
