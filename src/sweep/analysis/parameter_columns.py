"""Learners' parameters that are named like a column of `query`'s own, such as a neighbour classifier's `metric`.

The cube holds them under that name. In a table they get the prefix that the cube gives to other names that are taken.
"""

import xarray as xr

PREFIX = "learner_param_"
QUERY_COLUMNS = ("metric", "mean", "sd", "n")


def column_names(cube: xr.Dataset) -> dict[str, str]:
    """By coordinate, the column of each parameter whose name is taken."""
    return {name: PREFIX + name for name in QUERY_COLUMNS if name in cube.coords}
