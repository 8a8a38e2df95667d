"""Finding the header of a spreadsheet or its export, below any title."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from operator import itemgetter
from statistics import mode

from sweep.data.findings import Reading, ask, taken
from sweep.data.reading.table import NumberedRow, Table, are_row_names
from sweep.data.text import caseless, is_number
from sweep.errors import InputError, choices, counted, listing

SEARCHED_ROWS = 30
# The first rows, for each way to read a file: by separator, or by sheet.
FirstRows = Mapping[str, list[NumberedRow]]


def head(records: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
    return ((line, [text.strip() for text in row]) for line, row in islice(records, SEARCHED_ROWS))


def naming_target(heads: FirstRows, target: str) -> tuple[str, int] | None:
    """The separator or sheet, and the line, on which a header names the target."""
    found = []
    for way, rows in heads.items():
        naming = [i for i, (_, row) in enumerate(rows) if caseless(target) in map(caseless, row)]
        for i in naming:
            line, row = rows[i]
            is_numbered = i > naming[0] and is_number(row[0])
            found.append((line, sum(map(bool, row)), way, _spans(row, rows[i + 1 :]) and not is_numbered))
    if not found:
        return None
    # A title may name the target, and so may a row of data, which is one wider if row numbers have no name.
    most = max(width for _, width, _, _ in found)
    ranked = [((width < max(2, most - 1), not spans, line, -width), (way, line)) for line, width, way, spans in found]
    return min(ranked, key=itemgetter(0))[1]


def _spans(row: list[str], below: list[NumberedRow]) -> bool:
    """Whether it reaches as far as the rows below."""

    def reach(texts: list[str]) -> int:
        return max((i for i, text in enumerate(texts) if text), default=0)

    return bool(below) and reach(row) >= mode(reach(texts) for _, texts in below)


def usual_width(rows: list[NumberedRow]) -> tuple[int, int]:
    """The most frequent number of values in a row, and how many rows have it."""
    return max(Counter(len(row) for _, row in rows).items(), key=lambda item: item[::-1], default=(0, 0))


def likeliest(rows: list[NumberedRow]) -> NumberedRow:
    """Without a target to go by: the first row that is about as full as any."""
    width = usual_width(rows)[0]
    if len(rows) > 2 and len(rows[0][1]) == width - 1 > 1 and [row[0] for _, row in rows[1:3]] == ["1", "2"]:
        return rows[0]  # R gives its row numbers no name
    if width == 2 and rows[1:] and rows[0][1][:-1] == [""] and any(map(is_number, rows[1][1])):
        return rows[0]  # nor does pandas, and with one column beside them the header is half empty
    even = [record for record in rows if len(record[1]) >= width] or rows
    most = max(sum(map(bool, row[:width])) for _, row in even)
    return next(record for record in even if sum(map(bool, record[1])) >= min(most, max(2, most - 1, most // 2)))


def not_named(where: object, target: str, rows: list[NumberedRow], keys: str) -> InputError:
    return InputError(
        f"{where}: target = {target!r} is not a column. {choices(target, likeliest(rows)[1] if rows else [])} "
        f"If these are not the columns' names, set {keys} or `header = false`. If the labels are in another file, "
        "set `labels_path`; if the samples are in columns, transpose = true."
    )


def check_not_a_row(where: object, target: str, rows: list[NumberedRow], line: int) -> None:
    """A row that starts with the target's name and then repeats itself holds labels, and is no header."""
    row = next(row for number, row in rows if number == line)
    values = list(filter(None, row[1:]))
    below = [other for number, other in rows if number != line and len(other) > 1]
    are_values = 2 * len(set(values)) <= len(values) or (line > rows[0][0] and all(map(is_number, values)))
    if len(values) > 3 and caseless(row[0]) == caseless(target) and are_values and len(below) > 1:
        names = [other[0] for other in below]
        if len(set(names)) == len(names) and not any(map(is_number, names)):
            ask(
                f"{where}: {target!r} is the name of a row, which holds {listing(values, 3)}",
                Reading("If the samples are in columns", {"transpose": True}),
                Reading("If that row is the header, give its columns names that differ"),
            )
            raise InputError(f"{where}: target = {target!r} is not a column.")


def table_below(
    where: str,
    records: Iterator[NumberedRow],
    header_line: int | None,
    unit: str,
    sep: str | None = None,
    has_quoted_numbers: bool = False,
    rest: Callable[[Table], Table] | None = None,
) -> Table:
    """Without a header, columns are named by their positions. `has_quoted_numbers` is of the rows' first values.

    `rest` is a quicker way to the records that have not been taken when it is called.
    """
    above = []
    while header_line is not None and (record := next(records))[0] < header_line:
        above.append(record)
    names = [] if header_line is None else [text.strip() for text in record[1]]
    for line, row in above:
        if len(row) == len(names) and all(map(str.strip, row)):
            taken(f"{where}: {unit} {line} is left out, as it comes before the header on {unit} {header_line}")
    first = list(islice(records, SEARCHED_ROWS))
    width = _width(where, first, len(names)) if first else len(names) or 1
    if sep and names[:1] == ["#"] and len(names) == width + 1:  # as NumPy's savetxt writes it
        del names[0]
    # Separators may trail on the header alone, or on the rows alone.
    if header_line is None or not "".join([*names[width:], *(first[0][1][len(names) :] if first else ())]).strip():
        names = (names + [""] * width)[:width]
    # R's write.table leaves out the name of the row names. Between commas, a decimal comma would look the same.
    row_names = {len(row) for _, row in first} == {len(names) + 1} and are_row_names(
        [row[0].strip() for _, row in first]
    )
    row_names = row_names and (sep != "," or has_quoted_numbers)
    if row_names:
        names.insert(0, "")
        if first[0][1][0].strip() != "1":
            taken(f"{where}: the header is one name short, so the first column is left out as the rows' names")
    table = Table(where, [name or f"column{i + 1}" for i, name in enumerate(names)], is_spreadsheet=True, sep=sep)
    table.unit, table.has_header = unit, header_line is not None
    table = rest(table.filled(first)) if rest else table.filled(chain(first, records))
    for i in (i for i, name in enumerate(names) if not name and header_line is not None):
        if any(table.texts(i)) and not (row_names and i == 0):
            table.unnamed[i] = f"{where}, {unit} {header_line}"
        else:  # row names, or a spreadsheet's padding
            table.unused.add(i)
    return table


def _width(where: str, first: list[NumberedRow], n_names: int) -> int:
    """That of the first row, unless separators trail on it that others lack."""
    (line, row), usual = first[0], usual_width(first)[0]
    if not n_names and (len(row) < usual or "".join(row[usual:]).strip()):
        start = next(number for number, other in first if len(other) == usual)
        ask(
            f"{where}, line {line} has {counted(len(row), 'value')}, where most rows have {usual:,}",
            Reading(f"If the data starts on line {start}", {"skip_lines": start - 1}),
            Reading("If it does so only in a test file", {"test_skip_lines": start - 1}),
        )
    widths = {len(other) for _, other in first if len(other) >= (n_names or usual)}
    return min((width for width in widths if not "".join(row[width:]).strip() and width < len(row)), default=len(row))
