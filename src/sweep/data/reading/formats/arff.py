"""Weka's ARFF and its dialect, KEEL's .dat. SciPy's reader knows neither sparse rows, strings nor KEEL's header."""

import re
from collections.abc import Iterator
from pathlib import Path

from sweep.data.dataset import Source
from sweep.data.reading import files
from sweep.data.reading.table import Table
from sweep.data.text import EXCERPT
from sweep.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,]*+)\s*+(,|$)""")
_ATTRIBUTE = re.compile(rf"(?P<name>{_QUOTED}|[^\s{{]++)\s*+(?P<type>.*)")
_NUMERIC = re.compile(r"(real|integer|numeric)\s*(\[.*\])?", re.IGNORECASE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KEEL_ROLES = ("@inputs", "@input", "@outputs", "@output")
# Up to a % that is outside quotes and follows a space. An apostrophe inside a word opens no quote.
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%]|(?<!\s)%)*+")
_ENTRY = re.compile(rf"""\s*+(\d{{1,9}})\s++({_QUOTED}|[^,'"]++)\s*+(?:,|$)""")

_Lines = Iterator[tuple[int, str]]


def read(path: Path, source: Source) -> Table:
    table = Table(str(path), [])
    lines = ((number, _uncommented(line)) for number, line in _content(path, source.encoding))
    for number, _, rest in _header(table, lines, "an ARFF"):
        _declare(table, number, rest, ("string", "date"))
    table.target = len(table.names) - 1
    # What a sparse row leaves out is 0, which in a nominal column means its first value.
    zeros = [(table.nominal.get(i, ["0"]) or [""])[0] for i in range(len(table.names))]
    return table.filled(
        (number, _sparse(table, number, line, zeros) if line[0] == "{" else _dense(table, number, line))
        for number, line in lines
    )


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
    return table.filled((number, _values(table, number, line)) for number, line in lines if line.strip(", "))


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


def _uncommented(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return match[0].rstrip() if match else line


def _dense(table: Table, number: int, line: str) -> list[str]:
    if "," not in line and len(table.names) > 1:  # Weka also splits at spaces
        return list(map(_unquoted, re.findall(rf"{_QUOTED}|\S+", line)))
    row = _values(table, number, line)
    if len(row) == len(table.names) + 1 and line.endswith("}"):
        raise InputError(f"{table.where}, line {number}: the row has a weight, which no method here uses. Remove it.")
    return row[:-1] if len(row) == len(table.names) + 1 and line.endswith(",") else row


def _sparse(table: Table, number: int, line: str, zeros: list[str]) -> list[str]:
    row, inside, position, last = zeros.copy(), line[1:-1].strip(), 0, -1
    while (entry := _ENTRY.match(inside, position)) and last < int(entry[1]) < len(row):
        last, position = int(entry[1]), entry.end()
        row[last] = _unquoted(entry[2])
    if position < len(inside) or line[-1] != "}":
        raise InputError(
            f"{table.where}, line {number}: cannot read the sparse row at {inside[position:].strip()[:EXCERPT]!r}. "
            f"Expected {{index value, ...}}, with ascending indices from 0 to {len(row) - 1} and no weight."
        )
    return row


def _content(path: Path, encoding: str | None) -> _Lines:
    """The numbered lines that are neither empty nor comments."""
    numbered = enumerate(map(str.strip, files.lines(path, encoding)), 1)
    return ((number, line) for number, line in numbered if line and line[0] != "%")


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return re.sub(r"""\\([nrt\\'"%])""", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1]).strip()
    return text.strip()


def _values(table: Table, line: int, text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return text.split(",")
    found, position = [], 0
    while match := _VALUE.match(text, position):
        found.append(_unquoted(match[1]))
        if not match[2]:
            return found
        position = match.end()
    rest = text[position:].strip()[:EXCERPT]
    raise InputError(f"{table.where}, line {line}: cannot read {rest!r}. Is a quote left open?")


def _items(table: Table, line: int, text: str) -> list[str]:
    return list(filter(None, map(str.strip, _values(table, line, text))))


def _header(table: Table, lines: _Lines, kind: str, extra: tuple[str, ...] = ()) -> Iterator[tuple[int, str, str]]:
    """The lines up to @data, as number, keyword and the rest."""
    for number, line in lines:
        word, rest = [*line.split(None, 1), ""][:2]
        if (word := word.lower()) == "@data":
            if not table.names:
                raise InputError(f"{table.where} has no @attribute line.")
            return
        if word in ("@attribute", *extra):
            yield number, word, rest
        elif word != "@relation":
            raise InputError(
                f"{table.where}, line {number}: expected {kind} header line ({', '.join(['@attribute', *extra])}, "
                f'@data), found {line[:EXCERPT]!r}. For a plain table, set format = "csv".'
            )
    raise InputError(f"{table.where} has no @data line, so it is not {kind} file, or not a whole one.")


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
    table.names.append(_unquoted(match["name"]))
