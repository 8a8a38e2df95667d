"""Spreading one column of a summary across the table."""

import numpy as np
import pandas as pd

from sweep.errors import InputError, choices

STATISTICS = ["mean", "sd", "n"]


def pivoted(table: pd.DataFrame, key: str) -> pd.DataFrame:
    """For each value V of `key`, the columns `V` (the mean), `V sd` and `V n`. `attrs["spread"]` lists the Vs."""
    keys = [str(column) for column in table if column not in STATISTICS]
    if key not in keys:
        raise InputError(f"--pivot {key}: not a column of this table. {choices(key, keys)}")
    keys.remove(key)
    rows = table.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    places, values = pd.factorize(table[key], use_na_sentinel=False)
    labels = table[keys].iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
    grid = np.full((len(labels), len(values), len(STATISTICS)), [np.nan, np.nan, 0])
    grid[rows, places] = table[STATISTICS].to_numpy(float)
    # A value such as "a n" would otherwise take the place of the n of "a".
    taken = [*keys, *(f"{value} {statistic}" for value in values for statistic in ("sd", "n"))]
    titles = [_title(key, value, taken) for value in values]
    columns: dict[str, np.ndarray] = {}
    for title, (mean, sd, n) in zip(titles, grid.transpose(1, 2, 0), strict=True):
        columns |= {title: mean, f"{title} sd": sd, f"{title} n": n.astype(int)}
    wide = pd.concat([labels, pd.DataFrame(columns)], axis=1)
    wide.attrs = table.attrs | {"spread": titles}
    return wide


def _title(key: str, value: object, taken: list[str]) -> str:
    text = ("" if np.isnan(value) else f"{value:.12g}") if isinstance(value, float) else str(value)
    return f"no {key}" if not text else f"{key}={text}" if text in taken else text
