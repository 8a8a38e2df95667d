"""A result as a DataFrame that a notebook shows in the layout for readers.

The frame is a plain DataFrame, since pandas' own tests of equality, and pickles, tell a subclass apart. The layout
hangs on the one instance, so that nothing which pandas derives from it has one.
"""

from dataclasses import dataclass, replace
from html import escape

import pandas as pd

from sweep.analysis.results import Ranking, Summary, TableResult
from sweep.errors import counted
from sweep.reporting.tables.display import DisplayTable, TableCell


@dataclass
class _Layout:
    frame: pd.DataFrame  # the user's, which may change
    result: TableResult

    def is_current(self) -> bool:
        frame, original = self.frame, self.result.frame
        same_axes = frame.index.identical(original.index) and frame.columns.identical(original.columns)
        return same_axes and frame.equals(original)

    def __call__(self) -> str | None:
        if not self.is_current() or self.frame.empty or not pd.get_option("display.notebook_repr_html"):
            return pd.DataFrame._repr_html_(self.frame)  # type: ignore[attr-defined, no-any-return]
        from sweep.reporting.tables.layouts import display

        hints = [f"The DataFrame has the columns {', '.join(map(str, self.frame))}. Its .copy() shows them."]
        if isinstance(self.result, Ranking) and self.result.is_tested:
            hints.insert(0, "To test one algorithm against each other one, add reference=.")
        result, most = self.result, pd.get_option("display.max_rows") or None
        if type(result) is TableResult or (isinstance(result, Summary) and result.spread is None):
            # These may have a million rows, each of which is laid out by itself.
            table, n_rows = display(replace(result, frame=result.frame.iloc[:most])), len(result.frame)
        else:
            table = display(result)
            table.rows, n_rows = table.rows[:most], len(table.rows)
        return html(table, n_rows - len(table.rows), hints)


def frame_with_layout(result: TableResult) -> pd.DataFrame:
    frame = result.frame.copy()
    vars(frame)["_repr_html_"] = _Layout(frame, result)
    return frame


def result_behind(frame: pd.DataFrame) -> TableResult | None:
    """None if the frame has been changed, or is not from `frame_with_layout`."""
    layout = vars(frame).get("_repr_html_")
    return layout.result if isinstance(layout, _Layout) and layout.is_current() else None


def html(table: DisplayTable, n_hidden: int, hints: list[str]) -> str:
    """The notebook's theme styles it."""

    def row(cells: list[TableCell], tag: str = "td", style: str = "") -> str:
        return f"<tr{style}>{''.join(map(_cell, cells, table.right, [tag] * len(cells)))}</tr>"

    cut = ""
    if n_hidden:
        text = f"{counted(n_hidden, 'more row')}: raise pd.options.display.max_rows."
        cut = f'<tr><td colspan="{len(table.header)}" style="text-align:left">{text}</td></tr>'
    rule = ' style="border-top:1px solid"'
    footer = "".join(row(cells, style="" if i else rule) for i, cells in enumerate(table.footer))
    remarks = [*table.all_notes(), *table.warnings, table.key, *table.source, *hints]
    parts = [
        # Jupyter would set what stands between two dollar signs as mathematics.
        '<div class="tex2jax_ignore mathjax_ignore">',
        f"<p>{escape(table.title)}</p>" if table.title else "",
        '<table class="dataframe" style="border-collapse:collapse">',
        f"<thead>{row(list(map(TableCell, table.header)), 'th')}</thead>",
        f"<tbody>{''.join(map(row, table.rows))}{cut}</tbody>",
        f"<tfoot>{footer}</tfoot></table>" if footer else "</table>",
        f'<p style="font-size:smaller">{"<br>".join(escape(text) for text in remarks if text)}</p></div>',
    ]
    return "\n".join(filter(None, parts))


def _cell(cell: TableCell, right: bool, tag: str) -> str:
    text = f"<b>{escape(cell.text)}</b>" if cell.bold else escape(cell.text)
    detail = f"<br><small>{escape(cell.detail)}</small>" if cell.detail else ""
    style = "text-align:right;white-space:nowrap" if right else "text-align:left"
    return f'<{tag} style="padding:0.3em 0.6em;{style}">{text}{detail}</{tag}>'
