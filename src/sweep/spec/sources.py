"""Checking the dataset tables."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sweep.data import files, folds
from sweep.data.catalogue import CATALOGUE
from sweep.data.dataset import Source
from sweep.data.readers import LAYOUT_KEYS, READERS
from sweep.errors import InputError, choices, listing
from sweep.methods.distances import distance_revisions
from sweep.methods.sequences import PACKAGES
from sweep.spec.axes import check_name
from sweep.spec.labels import safe_name
from sweep.spec.model import DatasetTable, shown

_FILE_KEYS = ("test_path", "format", *LAYOUT_KEYS)
_DISTANCE_KEYS = {"window": "dtw", "text": "levenshtein", "matrix": "precomputed"}
_EXTRAS = {"dtw": "dtw", "levenshtein": "text"}


def home_expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path.expanduser raises for a file such as ~a.csv)


def default_name(path: Path) -> str:
    """Of a pattern, the part before the first wildcard, so that narrowing or widening it keeps the name."""
    if files.is_pattern(path):
        fixed = (safe_name(files.WILDCARD.split(own.name)[0]) for own in (path, *path.parents))
        return next(filter(None, fixed), "data")
    return safe_name((Path(path.stem) if files.is_packed(path) else path).stem)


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
    for key in ("path", "test_path", "matrix"):
        if "\0" in (getattr(table, key) or ""):
            raise InputError(f"{place}.{key} = {shown(getattr(table, key))}: a file's name cannot hold a NUL.")
    path, test_path, matrix = (
        None if own is None else folder / home_expanded(own) for own in (table.path, table.test_path, table.matrix)
    )
    name = table.name if table.name is not None else default_name(path or Path())
    check_name(f"{place}.name", name)
    if table.path is None:
        if name not in CATALOGUE and not table.data:
            raise InputError(
                f"{place}.name = {shown(name)}: no `path`, and not in the catalogue. {choices(name, CATALOGUE)}"
            )
        for key in table.model_fields_set.intersection(_FILE_KEYS):
            raise InputError(f"{place}.{key} = {shown(getattr(table, key))}: applies only with a `path`.")
    fold_files = folds.fold_files(path, test_path) if path else {}
    if fold_files and not given_splits:
        raise InputError(f'{place}.path = {shown(table.path)}: these are ready-made folds. Set splits.kind = "given".')
    if fold_files and matrix:
        raise InputError(f"{place}.matrix = {shown(table.matrix)}: ready-made folds give its rows no one order.")
    if given_splits and table.test_path is None and not fold_files:
        if path and not files.matches(path):
            raise InputError(f"{place}.path: there is no readable file {path}. Paths are relative to the spec.")
        raise InputError(
            f'{place}.test_path is missing: splits.kind = "given" needs one for every dataset, '
            'or a `path` such as "iris-10-*tra.dat".'
        )
    if not given_splits and table.test_path is not None:
        raise InputError(f'{place}.test_path = {shown(table.test_path)}: applies only with splits.kind = "given".')
    for key, allowed in (("format", list(READERS)), ("distance", list(distance_revisions()))):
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
        "path": path,
        "test_path": test_path,
        "fold_files": fold_files,
        "matrix": matrix,
        "scale": "none" if table.distance in PACKAGES else table.scale,
        "drop": tuple(table.drop),
        "categorical": tuple(table.categorical),
        "missing_values": None if table.missing_values is None else tuple(map(str.strip, table.missing_values)),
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
