"""What can be asked of a dataset without a sweep: a spec to start from, and its hubness."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sweep.methods.hubness import DEFAULT_K

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from sweep.analysis.dataset_hubness import DataLike


def init(
    data: str | os.PathLike[str] | None = None,
    target: str | None = None,
    *,
    task: str | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    group: str | None = None,
    missing_values: Sequence[str] | None = None,
    format: str | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    header: bool = True,
    skip_lines: int | None = None,
    labels_path: str | os.PathLike[str] | None = None,
    labels_sheet: str | None = None,
    transpose: bool = False,
    each: bool = False,
) -> str:
    """The text of a spec that compares a few learners on one dataset or many, and says what was found in them.

    Parameters
    ----------
    data : path, pattern or name, optional
        A name is a suite, a set of the catalogue, or such as ``"openml:61"``. A folder gives a dataset for each file.
        A relative path stays relative, so save the spec in the working directory.
    target, task, drop, categorical, group, missing_values
        As in a spec's ``[[datasets]]``. What is left out is worked out from the file; a guess draws a warning.
    format, sheet, sep, decimal, thousands, encoding, header, skip_lines, labels_path, labels_sheet, transpose
        Likewise, for the layout of a file.
    each : bool, default=False
        Make a dataset of each file that a pattern fits, where otherwise they are joined into one.

    Returns
    -------
    str
        The spec as commented TOML. Save it to a file, or give ``tomllib.loads(text)`` to `run`.
    """
    from sweep.spec.starter import starter_spec

    keys: dict[str, Any] = {"target": target, "task": task, "drop": drop, "categorical": categorical, "group": group}
    keys |= {"format": format, "sheet": sheet, "sep": sep, "decimal": decimal, "encoding": encoding}
    keys |= {"missing_values": missing_values, "thousands": thousands, "skip_lines": skip_lines}
    keys |= {"labels_path": labels_path and os.fspath(labels_path), "labels_sheet": labels_sheet}
    keys |= {"transpose": transpose or None}
    keys = {key: value for key, value in keys.items() if value is not None} | ({} if header else {"header": False})
    return starter_spec(data, keys, each)


def hubness(
    data: "DataLike",
    *,
    k: int = DEFAULT_K,
    rows: bool = False,
    score_k: int | Sequence[int] | None = None,
    **keys: Any,
) -> "pd.DataFrame":
    """The hubness diagnostics of all rows of a dataset under its own labels, in one space or in several.

    Takes up to n² distances for each scale and distance. Ties between equally near rows are broken at random, as
    with seed 0.

    Parameters
    ----------
    data : path, name or pandas.DataFrame
        A name is one in the catalogue, or such as ``"openml:61"`` or ``"pmlb:adult"``.
    k : int, default=10
        The k of N_k, below the number of rows.
    rows : bool, default=False
        Describe each row in place of the whole.
    score_k : int or list of int, optional
        The k of each leave-one-out score of `knn`. Where spaces are compared, 1 and 5 by default. A row's
        `group` and its copies are left out with it. The scaling and the reduction are fitted on all rows.
    **keys
        Keys of a spec's dataset, such as `target`, `task`, `drop`, `scale` and `distance`; and `hubness_reduction`,
        `reduction_k` and `distance_params` of an algorithm's `space`. Any of the last three, a list of scales or
        distances, a distance of your own or `score_k` compares spaces: every combination is one.

    Returns
    -------
    pandas.DataFrame
        One row: ``dataset, n_rows, hubness_k`` and the columns of `diagnostics`. With `rows`, one for each
        usable row, the bad hubs first and the highest error first: ``row`` (in the file, from 0), ``label,
        occurrences`` (N_k), ``error, badness, high_error, hub, bad_hub``.

        Where spaces are compared, that for each space, with ``scale, distance, hubness_reduction, reduction_k``
        and, without `rows`, scores such as ``accuracy_k5`` or ``mse_k5``. ``attrs["notes"]`` names the spaces
        that do not apply.
    """
    from sweep.analysis.dataset_hubness import dataset_hubness

    found = dataset_hubness(data, k, keys, score_k)
    return found.rows if rows else found.summary


def hubness_figure(data: "DataLike", *, k: int = DEFAULT_K, **keys: Any) -> "Figure":
    """Draw the distribution of N_k, the number of rows that have a row among their k nearest.

    It is shown for all rows, and for those whose error is above the mean.

    Parameters
    ----------
    data, k, **keys
        As for `hubness`, with one space.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from sweep.analysis.dataset_hubness import dataset_hubness
    from sweep.reporting.figures.occurrences import occurrence_figure

    return occurrence_figure(dataset_hubness(data, k, keys))
