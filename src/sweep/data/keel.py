"""KEEL's .dat files: a header of @-lines, then comma-separated rows."""

import re
from pathlib import Path

from sweep.data.dataset import Source
from sweep.data.table import Table, read_text, records
from sweep.errors import InputError

_ATTRIBUTE = re.compile(
    r"""(?P<name>'[^']*'|"[^"]*"|[^\s{]+)\s*(?:\{(?P<values>.*)\}|\b(?:real|integer|numeric)\b\s*(?:\[.*\])?)""",
    re.IGNORECASE,
)


def _items(text: str) -> list[str]:
    return [item.strip().strip("'\"") for item in text.split(",") if item.strip()]


def read(path: Path, source: Source) -> Table:
    lines = ["" if line.lstrip().startswith("%") else line for line in read_text(path, source.encoding).split("\n")]
    table = Table(path, [], [], [])
    roles: dict[str, list[str]] = {}
    for number, line in enumerate(lines, 1):
        word, rest = [*line.strip().split(None, 1), "", ""][:2]
        word = word.lower()
        if word == "@data":
            break
        if word == "@attribute":
            _declare(table, rest, number)
        elif word in ("@input", "@inputs", "@output", "@outputs"):
            roles.setdefault(word.removesuffix("s"), []).extend(_items(rest))
        elif word not in ("", "@relation"):
            raise InputError(
                f"{path}, line {number}: expected a KEEL header line (@attribute, @inputs, @outputs, @data), "
                f'found {line.strip()[:40]!r}. For a plain table, set format = "csv".'
            )
    else:
        raise InputError(f"{path} has no @data line, so it is not a whole KEEL file.")
    if not table.names:
        raise InputError(f"{path} has no @attribute line.")
    _assign_roles(table, roles, source)
    for line_number, row in records(path, "\n".join(lines[number:]), ",", number + 1):
        table.add(line_number, [value.strip("'") for value in row])
    return table


def _declare(table: Table, text: str, line: int) -> None:
    match = _ATTRIBUTE.fullmatch(text)
    if not match:
        raise InputError(
            f"{table.path}, line {line}: cannot read the attribute {text[:60]!r}. "
            "Expected a name, then real, integer or {a list of values}."
        )
    if match["values"] is None:
        table.numeric.add(len(table.names))
    else:
        table.nominal[len(table.names)] = _items(match["values"])
    table.names.append(match["name"].strip("'\""))


def _assign_roles(table: Table, roles: dict[str, list[str]], source: Source) -> None:
    columns = set(range(len(table.names)))
    outputs = {table.column(name, "@outputs") for name in roles.get("@output", [])}
    inputs = {table.column(name, "@inputs") for name in roles.get("@input", [])} or columns - outputs
    table.unused = columns - inputs
    targets = outputs or table.unused or {max(columns)}
    if len(targets) > 1 and source.target is None:
        raise InputError(f"{table.path} has {len(targets)} outputs. Choose one with `target`.")
    table.target = min(targets)
