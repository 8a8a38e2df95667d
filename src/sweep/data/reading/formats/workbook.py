"""Excel and OpenDocument workbooks."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweep.data.dataset import Source
from sweep.data.findings import Reading, ask
from sweep.data.limits import check_shape
from sweep.data.reading import files
from sweep.data.reading.formats import headers
from sweep.data.reading.segments import NUL
from sweep.data.reading.table import NumberedRow, Table
from sweep.data.text import caseless
from sweep.errors import InputError, choices, listing


def read(path: Path, source: Source) -> Table:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with files.library_errors(path, "a workbook"):
        files.check_unpacked_size(path)
        with CalamineWorkbook.from_path(path) as book:
            known = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if source.sheet is None:
                names = [sheet.name for sheet in known if sheet.visible == SheetVisibleEnum.Visible]
                if source.labels_sheet is not None and source.labels_path is None:
                    names = [name for name in names if caseless(name) != caseless(source.labels_sheet)]
            else:
                names = [sheet.name for sheet in known if caseless(sheet.name) == caseless(source.sheet)]
                if not names:
                    allowed = choices(source.sheet, [sheet.name for sheet in known])
                    raise InputError(f"{path}: sheet = {source.sheet!r} is not in the workbook. {allowed}")
            # Version 0.12 asks whether to load merged cells, which are not used here. Earlier ones refuse the answer.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                sheets = {name: book.get_sheet_by_name(name) for name in names}
        heads = {name: list(headers.head(_rows(path, sheet, source))) for name, sheet in sheets.items()}
        name, line = _header(path, {name: rows for name, rows in heads.items() if rows}, source)
        return headers.table_below(f"{path}, sheet {name!r}", _rows(path, sheets[name], source), line, "row")


def _header(path: Path, heads: headers.FirstRows, source: Source) -> tuple[str, int | None]:
    if not heads:
        raise InputError(f"{path} is empty.")
    lines: dict[str, int | None]
    if not source.header:
        lines = dict.fromkeys(heads)
    elif source.target is None:
        lines = {name: headers.likeliest(rows)[0] for name, rows in heads.items()}
    else:
        lines = dict(filter(None, (headers.naming_target({name: heads[name]}, source.target) for name in heads)))
        if not lines:
            raise headers.not_named(path, source.target, max(heads.values(), key=headers.usual_width), "`sheet`")
        if len(lines) == 1 and (line := lines[min(lines)]) is not None:
            headers.check_not_a_row(path, source.target, heads[min(lines)], line)
            _ask_about_labels(path, heads, min(lines), line, source.target)
    # A cover sheet of notes has one column.
    lines = {name: line for name, line in lines.items() if headers.usual_width(heads[name])[0] > 1} or lines
    if len(lines) > 1:
        raise InputError(f"{path} has several sheets that fit: {listing(map(repr, lines))}. Choose one with `sheet`.")
    return lines.popitem()


def _ask_about_labels(path: Path, heads: headers.FirstRows, name: str, line: int, target: str) -> None:
    """If the target's sheet holds nothing else, or only a column that a wider sheet has too."""
    others = {caseless(text) for text in dict(heads[name])[line] if text} - {caseless(target)}
    for other, rows in heads.items():
        names = set(map(caseless, headers.likeliest(rows)[1]))
        if other != name and len(others) < 2 and others < names and len(names) > 1:
            ask(
                f"{path}: the sheet {name!r} holds the target, and {other!r} seems to hold its inputs",
                Reading("If so", {"sheet": other, "labels_sheet": name}),
                Reading("If the first is the whole table", {"sheet": name}),
            )
            return


def _rows(path: Path, sheet: Any, source: Source) -> Iterator[NumberedRow]:
    if sheet.start is None:
        return
    check_shape(path, sheet.height, sheet.width)
    # Rows are given from the sheet's first, and columns from the first in use.
    for number, values in enumerate(sheet.iter_rows(), 1):
        row = [_text(value, source.decimal_mark or ".") for value in values]
        if any(map(str.strip, row)):
            yield number, row


def _text(value: object, decimal: str) -> str:
    """`decimal` is for numbers that were typed as text, so real ones must be spelled like them."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return str(value).replace(NUL, "\ufffd")
