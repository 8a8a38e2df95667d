"""Finding the header of a spreadsheet or its export, below any title."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from operator import itemgetter
from statistics import mode

from sweep.data.reading.table import NumberedRow, Table
from sweep.data.text import caseless, is_number
from sweep.errors import InputError, choices, warn

SEARCHED_ROWS = 30
# The first rows, for each way to read a file: by separator, or by sheet.
FirstRows = Mapping[str, list[NumberedRow]]


def head(records: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
    return ((line, [text.strip() for text in row]) for line, row in islice(records, SEARCHED_ROWS))


def naming_target(heads: FirstRows, target: str) -> tuple[str, int] | None:
    """The separator or sheet, and the line, on which a header names the target."""
    found = [
        (line, sum(map(bool, row)), way, _spans(row, rows[i + 1 :]))
        for way, rows in heads.items()
        for i, (line, row) in enumerate(rows)
        if caseless(target) in map(caseless, row)
    ]
    if not found:
        return None
    # A title may name the target, and so may a row of data, which is one wider if row numbers have no name.
    most = max(width for _, width, _, _ in found)
    ranked = [((width < max(2, most - 1), not spans, line, -width), (way, line)) for line, width, way, spans in found]
    return min(ranked, key=itemgetter(0))[1]


def _spans(row: list[str], below: list[NumberedRow]) -> bool:
    """Whether it reaches as far as the rows below, and starts with no row number."""

    def reach(texts: list[str]) -> int:
        return max((i for i, text in enumerate(texts) if text), default=0)

    return bool(below) and reach(row) >= mode(reach(texts) for _, texts in below) and not is_number(row[0])


def usual_width(rows: list[NumberedRow]) -> tuple[int, int]:
    """The most frequent number of values in a row, and how many rows have it."""
    return max(Counter(len(row) for _, row in rows).items(), key=lambda item: item[::-1], default=(0, 0))


def likeliest(rows: list[NumberedRow]) -> NumberedRow:
    """Without a target to go by: the first row that is about as full as any."""
    width = usual_width(rows)[0]
    if len(rows) > 2 and len(rows[0][1]) == width - 1 > 1 and [row[0] for _, row in rows[1:3]] == ["1", "2"]:
        return rows[0]  # R gives its row numbers no name
    even = [record for record in rows if len(record[1]) >= width] or rows
    most = max(sum(map(bool, row[:width])) for _, row in even)
    return next(record for record in even if sum(map(bool, record[1])) >= min(most, max(2, most - 1, most // 2)))


def not_named(where: object, target: str, rows: list[NumberedRow], keys: str) -> InputError:
    return InputError(
        f"{where}: target = {target!r} is not a column. {choices(target, likeliest(rows)[1] if rows else [])} "
        f"If these are not the columns' names, set {keys} or `header = false`."
    )


def table_below(
    where: str, records: Iterator[NumberedRow], header_line: int | None, unit: str, sep: str | None = None
) -> Table:
    """Without a header, columns are named by their positions."""
    above = []
    while header_line is not None and (record := next(records))[0] < header_line:
        above.append(record)
    names = [] if header_line is None else [text.strip() for text in record[1]]
    for line, row in above:
        if len(row) == len(names) and all(map(str.strip, row)):
            warn(f"{where}: {unit} {line} is left out, as it comes before the header on {unit} {header_line}.")
    first = list(islice(records, SEARCHED_ROWS))
    width = len(first[0][1]) if first else len(names) or 1
    # Separators may trail on the header alone, or on the rows alone.
    if header_line is None or not "".join([*names[width:], *(first[0][1][len(names) :] if first else ())]).strip():
        names = (names + [""] * width)[:width]
    # R's write.table leaves out the name of the row names. Between commas, a decimal comma would look the same.
    row_names = sep != "," and {len(row) for _, row in first} == {len(names) + 1} and _are_row_names(first)
    if row_names:
        names.insert(0, "")
        if first[0][1][0].strip() != "1":
            warn(f"{where}: the header is one name short, so the first column is left out as the rows' names.")
    table = Table(where, [name or f"column{i + 1}" for i, name in enumerate(names)], is_spreadsheet=True, sep=sep)
    table.filled(chain(first, records), unit)
    for i in (i for i, name in enumerate(names) if not name and header_line is not None):
        if any(table.texts(i)) and not (row_names and i == 0):
            table.unnamed[i] = f"{where}, {unit} {header_line}"
        else:  # row names, or a spreadsheet's padding
            table.unused.add(i)
    return table


def _are_row_names(rows: list[NumberedRow]) -> bool:
    """Whether the first values are distinct, and words or whole numbers."""
    names = {row[0].strip() for _, row in rows}
    return len(names) == len(rows) and all(name.isdigit() or not is_number(name) for name in names)
