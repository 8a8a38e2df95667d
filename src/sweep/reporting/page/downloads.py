"""The LaTeX and CSV of many tables, packed without loss. `templates/downloads.js` unpacks them.

As text, the tables of a large study would take tens of megabytes. Most of that repeats what the page shows, or is
digits that follow from a neighbouring column. Only the rest is kept.
"""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.analysis.results import TableResult
from sweep.arrays import Floats
from sweep.reporting.tables.display import DisplayTable, TableCell, source_of
from sweep.reporting.tables.export import in_format
from sweep.reporting.tables.latex import latex
from sweep.reporting.tables.text_formats import csv_field

_DECIMAL = re.compile(r"([0-9]+\.[0-9]+)")
_NEXT_DECIMAL = "\t"  # which LaTeX of ours never holds


class _Guess(NamedTuple):
    """Names the columns of base + factor × (plus − minus) / over. An absent one counts as 0, or for `over` as 1."""

    base: str | None
    plus: str
    minus: str | None = None
    over: str | None = None


def _guesses(gap: str) -> dict[str, _Guess]:
    """Each may build on those before it. A bad guess costs bytes, and no digit."""
    return {
        gap: _Guess(None, "mean", "reference_mean"),
        "ci_low": _Guess(gap, gap, over="statistic"),
        "ci_high": _Guess(gap, gap, "ci_low"),
        "effect_size": _Guess(None, "statistic"),
        "relative_loss": _Guess(None, gap, over="reference_mean"),
    }


class Downloads:
    """Gathers tables. Their floats are 64-bit words: in a pool of distinct ones, or as the bits that a guess misses."""

    def __init__(self) -> None:
        self.tables: list[dict[str, Any]] = []
        self._pooled: list[Floats] = [np.empty(0)]
        self._missed: list[NDArray[np.uint64]] = [np.empty(0, np.uint64)]

    def add(self, result: TableResult, layout: DisplayTable, on_page: list[list[TableCell]]) -> int:
        """Returns the table's place. `layout` is its command's, and `on_page` has the numbers of each row of that."""
        printed = replace(layout, source=source_of(in_format(result, "latex")))
        self.tables.append({"latex": _without_decimals(latex(printed), on_page), **self._columns(result.frame)})
        return len(self.tables) - 1

    def _columns(self, frame: pd.DataFrame) -> dict[str, Any]:
        names, floats, texts = [], dict[str, Floats](), dict[int, Any]()
        for j, (name, column) in enumerate(frame.items()):
            names.append(str(name))
            if column.dtype.kind == "f":
                floats[str(name)] = _as_printed(column.to_numpy(float))
            else:
                texts[j] = _texts(column.tolist())
        guesses: dict[str, list[Any]] = {}
        for name, guess in _guesses("loss" if "loss" in floats else "difference").items():
            if {name, *filter(None, guess)} <= floats.keys():
                factor, guessed = _fitted(guess, floats[name], floats)
                self._missed.append(floats[name].view(np.uint64) ^ guessed.view(np.uint64))
                guesses[name] = [*(column and names.index(column) for column in (name, *guess)), factor]
        self._pooled += [values for name, values in floats.items() if name not in guesses]
        header = list(map(csv_field, names))
        return {"rows": len(frame), "header": header, "texts": texts, "guesses": list(guesses.values())}

    def words(self) -> list[NDArray[Any]]:
        """The pool, the way through it, and the missed bits.

        Each value of a pooled column is 0 for the pool's next new one, or else its step from the value before it.
        """
        places, pool = pd.factorize(np.concatenate(self._pooled).view(np.uint64))
        is_new = np.diff(np.maximum.accumulate(places), prepend=-1) > 0
        steps = np.diff(places, prepend=0)
        way = np.where(is_new, 0, np.where(steps > 0, 2 * steps, 1 - 2 * steps))
        return [np.asarray(pool), way, np.concatenate(self._missed)]


def _as_printed(values: Floats) -> Floats:
    """`as_csv` takes 0 and −0 for one value, and prints the first of them."""
    zeros = values == 0
    return np.where(zeros, values[zeros.argmax()], values) if len(values) else values


def _texts(values: list[Any]) -> list[Any]:
    """The distinct fields, and unless there is only one, each row's place among them."""
    places: dict[Any, int] = {}
    rows = [places.setdefault(value, len(places)) for value in values]
    return [["" if pd.isna(value) else csv_field(value) for value in places], rows if len(places) > 1 else None]


def _fitted(guess: _Guess, values: Floats, columns: dict[str, Floats]) -> tuple[float, Floats]:
    """The factor and the guesses. JavaScript rounds these four operations exactly as NumPy does."""
    base, plus, minus, over = (
        columns[name] if name else absent for name, absent in zip(guess, (0.0, 0.0, 0.0, 1.0), strict=True)
    )
    with np.errstate(all="ignore"):
        term = (plus - minus) / over
        factors = np.asarray((values - base) / term)
        factors = np.sort(factors[np.isfinite(factors)])
        factor = float(factors[len(factors) // 2]) if len(factors) else 0.0
        guessed = base + factor * term
    return factor, np.where(np.isfinite(guessed), guessed, 0.0)


def _without_decimals(text: str, rows: list[list[TableCell]]) -> str:
    """With a mark wherever the text has the next of the rows' decimals. A row's details follow its texts."""
    lines = (" ".join([*(cell.text for cell in row), *(cell.detail for cell in row)]) for row in rows)
    decimals = iter(_DECIMAL.findall(" ".join(lines)))
    pieces, expected = _DECIMAL.split(text), next(decimals, None)
    for i in range(1, len(pieces), 2):
        if pieces[i] == expected:
            pieces[i], expected = _NEXT_DECIMAL, next(decimals, None)
    return "".join(pieces)
