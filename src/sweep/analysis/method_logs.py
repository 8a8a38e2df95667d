"""What the cells' methods printed and warned."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.notes import Note, names
from sweep.analysis.rerun_hints import label_text
from sweep.analysis.results import TableResult
from sweep.arrays import Ints
from sweep.cell_table.lists import read_lists, require_lists, without_lists
from sweep.cell_table.table import Cells
from sweep.errors import counted, warning_sentence
from sweep.schema import DIMENSIONS, start_path

LOGS, COUNTS = [start_path("log")], ["n_warnings", "log_length"]
VARIABLES = [*LOGS, *COUNTS]
_SAMPLE = 1000  # cells whose logs tell the commonest warning


def _read(cells: Cells, rows: Ints) -> list[dict[str, Any]]:
    return [json.loads(log.tobytes()) for log in read_lists(cells, "log", rows, "log")] if len(rows) else []


def logs(cells: Cells) -> TableResult:
    has_log = cells.values("log_length") > 0 if cells.has("log_length") else np.zeros(len(cells), bool)
    require_lists(cells, has_log, "Logs are read from the store")
    rows = np.flatnonzero(has_log)
    found = _read(cells, rows)
    columns = {
        "n_warnings": cells.values("n_warnings")[rows] if found else [],
        "warnings": ["\n".join(f"{n} × {message}" for message, n in log["warnings"].items()) for log in found],
        "printed": [log["printed"].rstrip("\n") for log in found],
    }
    return TableResult(pd.concat([cells.labels_of(rows), pd.DataFrame(columns)], axis=1))


def describe_logs(table: pd.DataFrame, most: int) -> list[str]:
    """The first rows of `logs` as lines of text."""
    lines = [] if len(table) else ["No method has printed or warned in these cells."]
    for row in table.head(most).to_dict("records"):
        lines.append(" ".join(f"{axis}={label_text(row[axis])}" for axis in DIMENSIONS))
        lines += [f"  {line}" for text in (row["warnings"], row["printed"]) for line in text.splitlines()]
    if len(table) > most:
        lines.append(
            f"Not shown: {counted(len(table) - most, 'more log')}. Choose cells with --where, or raise --most."
        )
    return lines


def warning_notes(cells: Cells) -> list[Note]:
    """The cells should have the `VARIABLES`. Without the store, the message is left out."""
    if not cells.has("n_warnings") or not (warned := cells.values("n_warnings") > 0).any():
        return []
    rows = np.flatnonzero(warned & ~without_lists(cells) & cells.has("log_start"))
    messages = Counter(text for log in _read(cells, rows[:: 1 + len(rows) // _SAMPLE]) for text in log["warnings"])
    share = f"{warned.sum():,} of {counted(int((cells.values('n_warnings') >= 0).sum()), 'computed cell')}"
    return [Note(warning_sentence(f"{share} ({names(cells.named(warned, 'algorithm'), 5)})", messages), "caution")]
