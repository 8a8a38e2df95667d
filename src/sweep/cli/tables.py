"""Printing a DataFrame in each format. Text stays text in all of them."""

import json
import math
import re
import sys
from typing import Any

import pandas as pd
from rich.cells import cell_len

from sweep.errors import InputError, choices, counted

_STATISTICS = ["mean", "sd", "n"]
_LATEX = {
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
}


def show(table: pd.DataFrame, format: str) -> None:
    """Print the table. Its notes go under it, or to stderr if it is meant for a program."""
    print(_RENDERERS[format](table))
    notes = table.attrs.get("notes", [])
    if notes and format == "table":
        print("", *notes, sep="\n")
    elif notes:
        print(*notes, sep="\n", file=sys.stderr)


def number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:#.4g}".removesuffix(".")


def pivoted(table: pd.DataFrame, key: str) -> pd.DataFrame:
    """A column of `mean ± sd` for each value of `key`; n is given beside those with fewer splits."""
    keys = [str(column) for column in table if column not in _STATISTICS]
    if key not in keys:
        raise InputError(f"--pivot {key}: not a column of this table. {choices(key, keys)}")
    keys.remove(key)
    most = table["n"].max() if len(table) else 0
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for row in table.to_dict("records"):
        labels = tuple(_text(name, row[name]) for name in keys)
        text = f"{number(row['mean'])} ± {number(row['sd'])}" + (f" (n={row['n']})" if row["n"] < most else "")
        title = _text(key, row[key])
        rows.setdefault(labels, dict(zip(keys, labels, strict=True)))[f"{key}={title}" if title in keys else title] = (
            text
        )
    wide = pd.DataFrame(list(rows.values())).fillna("-")
    wide.attrs["notes"] = [f"Mean ± sd over {counted(int(most), 'split')}.", *table.attrs["notes"]]
    return wide


def describe_failures(causes: pd.DataFrame, tracebacks: bool = False) -> list[str]:
    lines = []
    for cause in causes.to_dict("records"):
        lines += [
            f"{counted(cause['cells'], 'cell')} failed in {cause['step']}: {cause['error']}",
            f"  datasets: {cause['datasets']}; algorithms: {cause['algorithms']}",
            *(f"    {line}" for line in cause["traceback"].splitlines() if tracebacks),
        ]
    return lines


def _text(column: object, value: Any) -> str:
    if isinstance(value, float):
        return number(value) if column in _STATISTICS or math.isnan(value) else f"{value:.12g}"
    return " ".join(str(value).split())


def _grid(table: pd.DataFrame) -> tuple[list[list[str]], list[bool]]:
    """The header and the rows as text, and which columns go to the right."""
    columns = [[str(name), *(_text(name, value) for value in table[name].tolist())] for name in table]
    right = [
        pd.api.types.is_numeric_dtype(table[name]) or any("±" in text for text in own)
        for name, own in zip(table, columns, strict=True)
    ]
    return [list(row) for row in zip(*columns, strict=True)] or [[]], right


def _aligned(rows: list[list[str]], right: list[bool]) -> list[list[str]]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, width: int, to_right: bool) -> str:
        space = " " * (width - cell_len(text))
        return space + text if to_right else text + space

    return [list(map(padded, row, widths, right)) for row in rows]


def _plain(table: pd.DataFrame) -> str:
    header, *rows = _aligned(*_grid(table))
    return "\n".join("  ".join(row).rstrip() for row in (header, ["-" * cell_len(name) for name in header], *rows))


def _markdown(table: pd.DataFrame) -> str:
    rows, right = _grid(table)
    # An underscore inside a word is no markup.
    special = re.compile(r"[\\|*`<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])")
    header, *rows = _aligned([[special.sub(r"\\\g<0>", text) for text in row] for row in rows], right)
    rule = [
        "-" * max(cell_len(name) - to_right, 1) + ":" * to_right for name, to_right in zip(header, right, strict=True)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _latex(table: pd.DataFrame) -> str:
    rows, right = _grid(table)
    escapes = str.maketrans(_LATEX)
    header, *lines = (" & ".join(text.translate(escapes) for text in row) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{{''.join('r' if to_right else 'l' for to_right in right)}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}"])


def _csv(table: pd.DataFrame) -> str:
    def inert(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and re.match(r"[=+@\t\r]|-.", value) else value

    return table.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n").removesuffix("\n")


def _json(table: pd.DataFrame) -> str:
    finite = table.replace([math.inf, -math.inf], math.nan)
    return json.dumps(
        finite.astype(object).where(finite.notna(), None).to_dict("records"), indent=1, ensure_ascii=False
    )


_RENDERERS = {"table": _plain, "csv": _csv, "json": _json, "markdown": _markdown, "latex": _latex}
