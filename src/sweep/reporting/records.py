"""A table for programs: CSV and JSON, at full precision."""

import json
import math
import re
from typing import Any

import pandas as pd

from sweep.reporting.sheet import runs_of


def with_source(table: pd.DataFrame) -> pd.DataFrame:
    """With the `command` and the `runs` as last columns: neither format has comments."""
    return table.assign(command=table.attrs["command"], runs=runs_of(table)) if "command" in table.attrs else table


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@]|[\t\r]|\s*-.", value) else value


def as_csv(table: pd.DataFrame) -> str:
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if live := {own: _inert(own) for own in table[name].unique() if _inert(own) is not own}:
            safe[name] = table[name].replace(live)
    return safe.rename(columns=_inert).to_csv(index=False, lineterminator="\n").removesuffix("\n")


def as_json(table: pd.DataFrame) -> str:
    """One record to a line, with null for NaN and infinity."""
    finite = table.replace([math.inf, -math.inf], math.nan)
    records = finite.astype(object).where(finite.notna(), None).to_dict("records")
    return "[\n" + ",\n".join(map(json.JSONEncoder(ensure_ascii=False).encode, records)) + "\n]"
