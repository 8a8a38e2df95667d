"""Weka's ARFF. SciPy's reader knows neither sparse rows nor strings, and KEEL's files need most of this anyway."""

import re
from pathlib import Path

from sweep.data.dataset import Source
from sweep.data.readers import attributes
from sweep.data.readers.attributes import QUOTED
from sweep.data.table import Table
from sweep.errors import InputError

# Up to a % that is outside quotes and follows a space. An apostrophe inside a word opens no quote.
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{QUOTED})|[^%]|(?<!\s)%)*+")
_ENTRY = re.compile(rf"""\s*+(\d{{1,9}})\s++({QUOTED}|[^,'"]++)\s*+(?:,|$)""")


def read(path: Path, source: Source) -> Table:
    table = Table(str(path), [])
    lines = ((number, _uncommented(line)) for number, line in attributes.content(path, source.encoding))
    for number, _, rest in attributes.header(table, lines, "an ARFF"):
        attributes.declare(table, number, rest, ("string", "date"))
    table.target = len(table.names) - 1
    # What a sparse row leaves out is 0, which in a nominal column means its first value.
    zeros = [(table.nominal.get(i, ["0"]) or [""])[0] for i in range(len(table.names))]
    return table.filled(
        (number, _sparse(table, number, line, zeros) if line[0] == "{" else _dense(table, number, line))
        for number, line in lines
    )


def _uncommented(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return match[0].rstrip() if match else line


def _dense(table: Table, number: int, line: str) -> list[str]:
    if "," not in line and len(table.names) > 1:  # Weka also splits at spaces
        return list(map(attributes.unquoted, re.findall(rf"{QUOTED}|\S+", line)))
    row = attributes.values(table, number, line)
    if len(row) == len(table.names) + 1 and line.endswith("}"):
        raise InputError(f"{table.where}, line {number}: the row has a weight, which no method here uses. Remove it.")
    return row[:-1] if len(row) == len(table.names) + 1 and line.endswith(",") else row


def _sparse(table: Table, number: int, line: str, zeros: list[str]) -> list[str]:
    row, inside, position, last = zeros.copy(), line[1:-1].strip(), 0, -1
    while (entry := _ENTRY.match(inside, position)) and last < int(entry[1]) < len(row):
        last, position = int(entry[1]), entry.end()
        row[last] = attributes.unquoted(entry[2])
    if position < len(inside) or line[-1] != "}":
        raise InputError(
            f"{table.where}, line {number}: cannot read the sparse row at {inside[position:].strip()[:40]!r}. "
            f"Expected {{index value, ...}}, with ascending indices from 0 to {len(row) - 1} and no weight."
        )
    return row
