"""The values on a line of an ARFF file.

Commas separate values, so that one may hold a space or a percent sign, or be empty. Weka's tokenizer knows no such
values: to it a comma is white space, and any % outside quotes starts a comment. A line is read in Weka's way where
the first way does not fit the header.
"""

import re

from sweep.data.reading.table import Table
from sweep.data.text import EXCERPT, normalised
from sweep.errors import InputError

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = re.compile(rf"""\s*+({QUOTED}|(?!['"])[^,]*+)\s*+(,|$)""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Up to a % that is outside quotes and follows a space, or up to any. An apostrophe inside a word opens no quote.
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{QUOTED})|[^%]|(?<!\s)%)*+")
_BEFORE_WEKA_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{QUOTED})|[^%])*+")
_TOKEN = re.compile(rf"{QUOTED}|[^\s,]+")
_ENTRY = re.compile(rf"""\s*+(\d{{1,9}})\s++({QUOTED}|[^,'"]++)\s*+(?:,|$)""")
_PLAIN_ENTRIES = re.compile(r"""\{(?: *+[0-9]{1,9} ++[^\s,'"%{}]++ *+(?:,|(?=\}$)))*+\}""")

Entries = tuple[list[int], list[str]]  # the columns that a row names, and their values


def uncommented(line: str, as_weka: bool = False) -> str:
    match = (_BEFORE_WEKA_COMMENT if as_weka else _BEFORE_COMMENT).match(line) if "%" in line else None
    return match[0].rstrip() if match else line


def unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return re.sub(r"""\\([nrt\\'"%])""", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1]).strip()
    return text.strip()


def separated(table: Table, number: int, text: str) -> list[str]:
    """By commas."""
    if "'" not in text and '"' not in text:
        return text.split(",")
    found, position = [], 0
    while match := _VALUE.match(text, position):
        found.append(unquoted(match[1]))
        if not match[2]:
            return found
        position = match.end()
    rest = text[position:].strip()[:EXCERPT]
    raise InputError(f"{table.where}, line {number}: cannot read {rest!r}. Is a quote left open?")


def weka_values(text: str) -> list[str] | None:
    """None if a quote is left open."""
    tokens = _TOKEN.findall(uncommented(text, as_weka=True))
    if any(token[0] in "'\"" and not re.fullmatch(QUOTED, token) for token in tokens):
        return None
    return list(map(unquoted, tokens))


def is_sparse(line: str) -> bool:
    return line.lstrip(", \t").startswith("{")


def dense_row(table: Table, number: int, line: str) -> list[str]:
    """Empty if the line has only commas, and is no row of missing values."""
    width = len(table.names)
    try:
        row = _dense_row(table, number, line)
    except InputError:
        if (values := weka_values(line)) and len(values) == width:
            return values
        raise
    if len(row) == width and not ("%" in row[-1] and _runs_on(table, width - 1, row[-1])):
        return row
    values = weka_values(line)
    return values if values is not None and len(values) in (0, width) else row


def _dense_row(table: Table, number: int, line: str) -> list[str]:
    if "," not in line and len(table.names) > 1:
        return list(map(unquoted, _TOKEN.findall(line)))
    row = separated(table, number, line)
    if len(row) == len(table.names) + 1 and line.endswith("}"):
        raise InputError(f"{table.where}, line {number}: the row has a weight, which no method here uses. Remove it.")
    return row[:-1] if len(row) == len(table.names) + 1 and line.endswith(",") else row


def _runs_on(table: Table, column: int, text: str) -> bool:
    """Whether a value seems to run on into the next one, or into a comment. 5% stays an error."""
    if column in table.numeric:
        return bool(re.search(r"[\s%].", text.strip()))
    declared = table.nominal.get(column)
    return bool(declared and re.search(r"[\s%]", text.strip()) and normalised(text) not in map(normalised, declared))


def sparse_row(table: Table, number: int, line: str) -> Entries:
    width = len(table.names)
    if _PLAIN_ENTRIES.fullmatch(line) and (entries := _entries(line[1:-1].replace(",", " ").split(), width)):
        return entries
    columns, values, inside, position = [-1], [], line[1:-1].strip(), 0
    while (entry := _ENTRY.match(inside, position)) and columns[-1] < int(entry[1]) < width:
        columns.append(int(entry[1]))
        values.append(unquoted(entry[2]))
        position = entry.end()
    del columns[0]
    is_whole = position == len(inside) and line[0] + line[-1] == "{}"
    if is_whole and not any(_runs_on(table, *entry) for entry in zip(columns, values, strict=True)):
        return columns, values
    braced = uncommented(line, as_weka=True).strip(", \t")
    tokens = weka_values(braced[1:-1]) if braced.endswith("}") else None
    is_indexed = tokens is not None and all(re.fullmatch(r"[0-9]{1,9}", index) for index in tokens[::2])
    if tokens is not None and is_indexed and (entries := _entries(tokens, width)):
        return entries
    if is_whole:
        return columns, values
    raise InputError(
        f"{table.where}, line {number}: cannot read the sparse row at {inside[position:].strip()[:EXCERPT]!r}. "
        f"Expected {{index value, ...}}, with ascending indices from 0 to {width - 1} and no weight."
    )


def _entries(tokens: list[str], width: int) -> Entries | None:
    """From indices and values in turn. None unless the indices ascend within the width."""
    columns = list(map(int, tokens[::2]))
    if len(tokens) % 2 or not all(map(int.__lt__, columns, [*columns[1:], width])):
        return None
    return columns, tokens[1::2]
