"""The hubness of one whole dataset, without a sweep."""

import os
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweep.arrays import Ints
from sweep.chain.settings import DATASET_SPACE, SpaceSetting
from sweep.data.catalogue import CATALOGUE
from sweep.data.catalogue.fetch import is_remote
from sweep.data.dataset import Dataset
from sweep.data.load import load
from sweep.data.reading.files import home_expanded
from sweep.errors import InputError, choices, counted, listing
from sweep.grid import check_distance
from sweep.methods import hubness as formulas
from sweep.methods.distances import MATRIX_DISTANCES
from sweep.spec.members import is_suite
from sweep.spec.objects import Scope
from sweep.spec.sources import lone_source
from sweep.spec.spaces import spaces
from sweep.trial.space_survey import survey

DataLike = str | os.PathLike[str] | pd.DataFrame
_DEFAULT_SCORE_KS = (1, 5)
_DATASET_KEYS = ("scale", "distance")  # of a space too
_SPACE_KEYS = (*_DATASET_KEYS, "distance_params", "hubness_reduction", "reduction_k")


class DatasetHubness(NamedTuple):
    dataset: str
    k: int
    summary: pd.DataFrame  # a row for each space
    rows: pd.DataFrame


def dataset_hubness(given: DataLike, k: int, keys: dict[str, Any], score_k: Any = None) -> DatasetHubness:
    compares = score_k is not None or any(_needs_a_space(key, keys[key]) for key in _SPACE_KEYS if key in keys)
    settings, dataset_keys = _spaces_and_dataset_keys(keys) if compares else ([DATASET_SPACE], keys)
    data = _loaded(given, dataset_keys)
    k, score_ks = _checked_k("k", k, data), _score_ks(score_k, data) if compares else []
    if not compares:
        check_distance(data)
    summaries, row_tables, reasons = [], [], []
    for setting, found in zip(settings, survey(data, settings, k, score_ks), strict=True):
        space = _space_columns(setting, data) if compares else {}
        if isinstance(found, str):
            reasons.append(found)
            continue
        whole = {"dataset": data.name, "n_rows": data.n_rows, "hubness_k": k}
        summaries.append(whole | space | found.diagnostics | found.scores)
        rows = _worst_first(data, found.graph)
        row_tables.append(rows.assign(**space)[[*space, *rows]])
    if not summaries:
        raise InputError(f"Dataset {data.name!r}: {'; '.join(dict.fromkeys(reasons))}.")
    summary, rows = pd.DataFrame(summaries), pd.concat(row_tables, ignore_index=True)
    if reasons:
        notes = [f"{counted(count, 'space')} left out: {reason}." for reason, count in Counter(reasons).items()]
        summary.attrs["notes"] = rows.attrs["notes"] = notes
    return DatasetHubness(data.name, k, summary, rows)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _listed(value: Any) -> list[Any]:
    return [item.item() if isinstance(item, np.generic) else item for item in (value if _is_list(value) else [value])]


def _needs_a_space(key: str, value: Any) -> bool:
    """Whether it is more than a dataset's key can say."""
    is_import_path = key == "distance" and isinstance(value, str) and (":" in value or "." in value)
    return key not in _DATASET_KEYS or _is_list(value) or is_import_path


def _spaces_and_dataset_keys(keys: dict[str, Any]) -> tuple[list[SpaceSetting], dict[str, Any]]:
    table = {key: keys[key] if key == "distance_params" else _listed(keys[key]) for key in _SPACE_KEYS if key in keys}
    try:
        settings = spaces("space", table, Scope(Path.cwd()))
    except InputError as error:
        raise InputError(str(error).removeprefix("space").lstrip(".: ")) from error.__cause__
    dataset_keys = {key: value for key, value in keys.items() if key not in table}
    # These decide how the file is read, so they are the dataset's.
    if of_matrix := [name for name in table.get("distance", ()) if name in MATRIX_DISTANCES]:
        dataset_keys["distance"] = of_matrix[0]
        if of_matrix[0] == "precomputed" and "scale" in table:
            dataset_keys["scale"] = table["scale"][0]
    return settings, dataset_keys


def _checked_k(name: str, k: Any, data: Dataset) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or not 0 < k < data.n_rows:
        raise InputError(
            f"{name} = {k!r}: not allowed. {data.name} has {counted(data.n_rows, 'row')}, "
            f"so {name} is a whole number from 1 to {data.n_rows - 1:,}."
        )
    return int(k)


def _score_ks(given: Any, data: Dataset) -> list[int]:
    most = data.n_rows - (1 if data.groups is None else int(np.bincount(data.groups).max()))
    if given is None:
        return [k for k in _DEFAULT_SCORE_KS if k <= most]
    ks = list(dict.fromkeys(_checked_k("score_k", k, data) for k in _listed(given)))
    if max(ks, default=0) > most:
        raise InputError(f"score_k = {max(ks)}: {data.name} has only {counted(most, 'row')} outside its largest group.")
    return ks


def _space_columns(space: SpaceSetting, data: Dataset) -> dict[str, Any]:
    """As in the cube, a k that does not apply is 0."""
    distance, reduction = space.distance, space.hubness_reduction
    given = listing(f"{name}={value}" for name, value in distance.given.items()) if distance else ""
    return {
        "scale": space.scale or data.scale,
        "distance": (distance.name if distance else data.distance) + (f"({given})" if given else ""),
        "hubness_reduction": reduction.name if reduction else "none",
        "reduction_k": reduction.params.get("k", 0) if reduction else 0,
    }


def _worst_first(data: Dataset, graph: Ints) -> pd.DataFrame:
    y = data.target
    rows = pd.DataFrame(
        {
            "row": data.source_rows,
            "label": np.array(data.classes, object)[y] if data.classes else y,
            "occurrences": formulas.occurrences(graph),
            "error": formulas.errors(graph, y),
            "badness": formulas.badness(graph, y),
            "high_error": formulas.high_error(graph, y),
            "hub": formulas.hubs(graph),
        }
    )
    rows["bad_hub"] = rows["hub"] & rows["high_error"]
    if not data.classes:  # a mean over no rows
        rows.loc[rows["occurrences"] == 0, ["error", "badness"]] = np.nan
    return rows.sort_values(["bad_hub", "error", "occurrences"], ascending=False, ignore_index=True)


def _loaded(data: DataLike, keys: dict[str, Any]) -> Dataset:
    """As the only dataset of a spec."""
    if reserved := keys.keys() & {"path", "hubness_k"}:
        raise InputError(f"The key {min(reserved)} does not apply here: the file and k are arguments of their own.")
    table: dict[str, Any]
    if not isinstance(data, str | os.PathLike):
        table = {"name": "data", "data": data}
    elif os.path.isfile(home_expanded(data)):  # noqa: PTH113  (Path.is_file raises for a name that is too long)
        table = {"path": data}
    elif is_suite(str(data)) or (os.path.isdir(home_expanded(data)) and data not in CATALOGUE):  # noqa: PTH112
        raise InputError(
            f"{str(data)!r} stands for many datasets, and this describes one. Name one of them, or run a spec with "
            "`suite` or `each`, whose cube has the diagnostics of all."
        )
    elif data in CATALOGUE or is_remote(str(data)):
        table = {"name": data}
    else:
        raise InputError(f"{str(data)!r} is neither a file nor in the catalogue. {choices(data, CATALOGUE)}")
    return load(lone_source(table | keys))
