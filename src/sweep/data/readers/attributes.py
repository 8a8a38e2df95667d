"""What ARFF and its dialect, KEEL's, share: @attribute lines, and values that may be quoted."""

import re
from collections.abc import Iterator
from pathlib import Path

from sweep.data import files
from sweep.data.table import Table
from sweep.errors import InputError

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = re.compile(rf"""\s*+({QUOTED}|(?!['"])[^,]*+)\s*+(,|$)""")
_ATTRIBUTE = re.compile(rf"(?P<name>{QUOTED}|[^\s{{]++)\s*+(?P<type>.*)")
_NUMERIC = re.compile(r"(real|integer|numeric)\s*(\[.*\])?", re.IGNORECASE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Lines = Iterator[tuple[int, str]]


def content(path: Path, encoding: str | None) -> Lines:
    """The numbered lines that are neither empty nor comments."""
    numbered = enumerate(map(str.strip, files.lines(path, encoding)), 1)
    return ((number, line) for number, line in numbered if line and line[0] != "%")


def unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return re.sub(r"""\\([nrt\\'"%])""", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1]).strip()
    return text.strip()


def values(table: Table, line: int, text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return text.split(",")
    found, position = [], 0
    while match := _VALUE.match(text, position):
        found.append(unquoted(match[1]))
        if not match[2]:
            return found
        position = match.end()
    raise InputError(f"{table.where}, line {line}: cannot read {text[position:].strip()[:40]!r}. Is a quote left open?")


def items(table: Table, line: int, text: str) -> list[str]:
    return list(filter(None, map(str.strip, values(table, line, text))))


def header(table: Table, lines: Lines, kind: str, extra: tuple[str, ...] = ()) -> Iterator[tuple[int, str, str]]:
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
                f'@data), found {line[:40]!r}. For a plain table, set format = "csv".'
            )
    raise InputError(f"{table.where} has no @data line, so it is not {kind} file, or not a whole one.")


def declare(table: Table, line: int, text: str, text_types: tuple[str, ...] = ()) -> None:
    match, position = _ATTRIBUTE.fullmatch(text), len(table.names)
    kind = match["type"] if match else ""
    if kind.startswith("{") and kind.endswith("}"):
        table.nominal[position] = items(table, line, kind[1:-1])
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
