"""A sheet as a Markdown pipe table."""

import re

from sweep.reporting.sheet import Cell, Sheet

# An underscore inside a word is no markup.
_SPECIAL = re.compile(r"[\\|*`<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])")


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _cell(cell: Cell) -> str:
    return " ".join(filter(None, [f"**{escape(cell.text)}**" if cell.bold else escape(cell.text), escape(cell.detail)]))


def markdown(sheet: Sheet) -> str:
    """The table, then the notes and the source as paragraphs."""
    header, *rows = [list(map(_cell, row)) for row in (map(Cell, sheet.header), *sheet.rows, *sheet.footer)]
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * (width - right) + ":" * right for width, right in zip(widths, sheet.right, strict=True)]

    def line(row: list[str]) -> str:
        cells = zip(row, widths, sheet.right, strict=True)
        return f"| {' | '.join(text.rjust(width) if right else text.ljust(width) for text, width, right in cells)} |"

    remarks = " ".join(filter(None, [sheet.title, *sheet.notes, *sheet.warnings]))
    paragraphs = [escape(" ".join(text.split())) for text in (remarks, sheet.source) if text]
    return "\n\n".join(["\n".join(map(line, (header, rule, *rows))), *paragraphs])
