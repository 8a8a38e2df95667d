"""Checking the dataset tables."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sweep.data.catalogue import CATALOGUE
from sweep.data.dataset import Source
from sweep.data.load import READERS
from sweep.errors import InputError, choices, listing
from sweep.methods.distances import DISTANCE_REVISIONS
from sweep.methods.sequences import PACKAGES
from sweep.spec.axes import check_name
from sweep.spec.labels import safe_name
from sweep.spec.model import DatasetTable, shown

_FILE_KEYS = ("test_path", "format", "sep", "decimal", "encoding", "header")
_DISTANCE_KEYS = {"window": "dtw", "text": "levenshtein", "matrix": "precomputed"}
_EXTRAS = {"dtw": "dtw", "levenshtein": "text"}


def home_expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path.expanduser raises for a file such as ~a.csv)


def sources(tables: list[DatasetTable], folder: Path, given_splits: bool, held: dict[str, Any]) -> list[Source]:
    lost = [table.name for i, table in enumerate(tables) if table.data and f"datasets[{i}]" not in held]
    if lost:
        raise InputError(
            f"{listing(lost)} came from memory and cannot be reloaded. "
            "To go on, call sweep.run again with the same data and store."
        )
    found: dict[str, Source] = {}
    for i, table in enumerate(tables):
        source = _source(f"datasets[{i}]", table, folder, given_splits, held)
        if source.name in found:
            raise InputError(f"datasets[{i}].name = {shown(source.name)}: another dataset has this name.")
        found[source.name] = source
    return list(found.values())


def _source(place: str, table: DatasetTable, folder: Path, given_splits: bool, held: dict[str, Any]) -> Source:
    if table.data and (table.name is None or table.path is not None):
        raise InputError(f"{place} has `data`, so it needs a `name` and takes no `path`.")
    if table.name is None and table.path is None:
        raise InputError(f"{place} needs a `path`, or the `name` of a set in the catalogue.")
    name = table.name if table.name is not None else safe_name(Path(table.path or "").stem)
    check_name(f"{place}.name", name)
    if table.path is None:
        if name not in CATALOGUE and not table.data:
            raise InputError(
                f"{place}.name = {shown(name)}: no `path`, and not in the catalogue. {choices(name, CATALOGUE)}"
            )
        for key in table.model_fields_set.intersection(_FILE_KEYS):
            raise InputError(f"{place}.{key} = {shown(getattr(table, key))}: applies only with a `path`.")
    if given_splits and table.test_path is None:
        raise InputError(f'{place}.test_path is missing: splits.kind = "given" needs one for every dataset.')
    if not given_splits and table.test_path is not None:
        raise InputError(f'{place}.test_path = {shown(table.test_path)}: applies only with splits.kind = "given".')
    for key, allowed in (("format", list(READERS)), ("distance", list(DISTANCE_REVISIONS))):
        if (value := getattr(table, key)) not in (None, *allowed):
            raise InputError(f"{place}.{key} = {shown(value)}: not allowed. {choices(value, allowed)}")
    if table.sep in ('"', "\n", "\r"):
        raise InputError(f"{place}.sep = {shown(table.sep)}: a quotation mark or a line end cannot separate values.")
    try:
        "".encode(table.encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f'{place}.encoding = {shown(table.encoding)}: not known. Try "cp1252" or "utf-16".') from None
    _check_distance(place, table)
    settled: dict[str, Any] = {
        "name": name,
        "data": held.get(place),
        "path": None if table.path is None else folder / home_expanded(table.path),
        "test_path": None if table.test_path is None else folder / home_expanded(table.test_path),
        "matrix": None if table.matrix is None else folder / home_expanded(table.matrix),
        "scale": "none" if table.distance in PACKAGES else table.scale,
        "drop": tuple(table.drop),
        "categorical": tuple(table.categorical),
    }
    return Source(**(dict(table) | settled))


def _check_distance(place: str, table: DatasetTable) -> None:
    distance = f'distance = "{table.distance}"'
    for key, owner in _DISTANCE_KEYS.items():
        if (value := getattr(table, key)) is not None and table.distance != owner:
            raise InputError(f'{place}.{key} = {shown(value)}: applies only with distance = "{owner}".')
    if table.distance == "precomputed" and table.matrix is None:
        raise InputError(f"{place}.matrix is missing: {distance} needs a .npy or CSV file of distances.")
    if table.distance not in PACKAGES:
        return
    if "scale" in table.model_fields_set and table.scale != "none":
        raise InputError(f"{place}.scale = {shown(table.scale)}: {distance} takes the values as they are. Remove it.")
    if "missing" in table.model_fields_set and table.missing == "impute":
        raise InputError(f'{place}.missing = "impute": nothing is imputed under {distance}. Use "drop" or "error".')
    if find_spec(PACKAGES[table.distance]) is None:
        raise InputError(
            f"{place}: {distance} needs the package {PACKAGES[table.distance]}. "
            f"Install it with: pip install 'sweep-cube[{_EXTRAS[table.distance]}]'"
        )
