"""A table for programs: CSV and JSON, at full precision."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from sweep.reporting.sheet import runs_of


def with_source(table: pd.DataFrame) -> pd.DataFrame:
    """With the `command` and the `runs` as last columns: neither format has comments."""
    return table.assign(command=table.attrs["command"], runs=runs_of(table)) if "command" in table.attrs else table


def _encoded(column: "pd.Series[Any]", encode: Callable[[Any], str]) -> list[str]:
    """Each distinct value is encoded once. On a long table, that is several times faster than pandas' writers."""
    places, values = pd.factorize(column)
    texts: list[str] = np.array([*map(encode, values.tolist()), encode(None)], object)[places].tolist()
    return texts


def _field(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    # A spreadsheet would run text that starts like a formula.
    text = f"'{value}" if re.match(r"\s*[=+@]|[\t\r]|\s*-.", value) else value
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text


def as_csv(table: pd.DataFrame) -> str:
    columns = [[_field(name), *_encoded(table[name], _field)] for name in table]
    return "\n".join(map(",".join, zip(*columns, strict=True)))


def _member(name: object) -> Callable[[Any], str]:
    key = json.dumps(str(name), ensure_ascii=False)

    def encode(value: Any) -> str:
        if isinstance(value, float):
            return f"{key}: {value if math.isfinite(value) else 'null'}"
        return f"{key}: {json.dumps(value, ensure_ascii=False, default=np.generic.item)}"

    return encode


def as_json(table: pd.DataFrame) -> str:
    """One record to a line, with null for NaN and infinity."""
    columns = [_encoded(table[name], _member(name)) for name in table]
    return "[\n" + ",\n".join(f"{{{', '.join(row)}}}" for row in zip(*columns, strict=True)) + "\n]"
