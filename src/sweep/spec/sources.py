"""From a spec's `[[datasets]]` tables to checked sources."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sweep.data.catalogue import CATALOGUE, SUITES
from sweep.data.catalogue.fetch import catalogue_name, identify, is_remote
from sweep.data.dataset import ColumnMark, Source
from sweep.data.reading import files, folds
from sweep.data.reading.files import home_expanded
from sweep.data.reading.formats import FORMATS, LAYOUT_KEYS
from sweep.data.reading.table import WHITESPACE
from sweep.errors import InputError, choices, listing
from sweep.methods import sequences
from sweep.methods.distances import distance_revisions
from sweep.spec.axes import check_name
from sweep.spec.labels import safe_name
from sweep.spec.members import MEMBER_KEYS, key_error_of, members
from sweep.spec.model import DatasetTable, shown, validated
from sweep.spec.objects import Scope, to_json

_PATH_KEYS = ("path", "test_path", "labels_path", "test_labels_path", "matrix")
_FILE_KEYS = (*_PATH_KEYS[1:-1], "labels_sheet", "test_skip_lines", "format", "partitions", "transpose", *LAYOUT_KEYS)
_DISTANCE_KEYS = {"window": "dtw", "text": "levenshtein", "matrix": "precomputed"}


def default_name(path: Path) -> str:
    """Of a pattern, the part before the first wildcard, so that narrowing or widening it keeps the name."""
    if files.is_pattern(path):
        fixed = (safe_name(files.WILDCARD.split(part.name)[0]) for part in (path, *path.parents))
        return next(filter(None, fixed), "data")
    return safe_name(files.stem(path))


def sources(tables: list[DatasetTable], scope: Scope, split_kind: str) -> list[Source]:
    lost = [table.name for i, table in enumerate(tables) if table.data and f"datasets[{i}]" not in scope.data]
    if lost:
        raise InputError(
            f"{listing(lost)} came from memory and cannot be reloaded. "
            "To go on, call sweep.run again with the same data and store."
        )
    found: dict[str, Source] = {}
    for i, table in enumerate(tables):
        place = f"datasets[{i}]"
        for member, keys in members(place, table, scope.folder, split_kind == "given"):
            where = place if member is None else f"{place}[{shown(member)}]"
            source = replace(_source(where, keys, scope, split_kind), member=member, table=i)
            if source.name in found:
                hint = ""
                if shared := member or found[source.name].member:
                    hint = (
                        f" To change a member, use override.{shown(shared)}.KEY in its table. To leave it out, set "
                        f"exclude = [{shown(shared)}] there; to keep both, set `prefix`."
                    )
                raise InputError(f"{where}.name = {shown(source.name)}: another dataset has this name.{hint}")
            found[source.name] = source
    return list(found.values())


def lone_source(keys: dict[str, Any]) -> Source:
    """A dataset's keys, checked as in a spec that has no other. Errors name the key alone."""
    if many := [key for key in MEMBER_KEYS if key in keys]:
        raise InputError(f"The key {many[0]} does not apply here, to one dataset.")
    try:
        table = validated(DatasetTable, to_json(keys, scope := Scope(Path()), "datasets[0]"))
        return sources([table], scope, "given" if table.test_path else "holdout")[0]
    except InputError as error:
        raise InputError(str(error).removeprefix("datasets[0]").lstrip(".: ")) from None


def _source(place: str, table: DatasetTable, scope: Scope, split_kind: str) -> Source:
    key_error, given_splits = partial(key_error_of, place, table), split_kind == "given"
    if table.data and (table.name is None or table.path is not None):
        raise InputError(f"{place} has `data`, so it needs a `name` and takes no `path`.")
    if table.name is None and table.path is None:
        raise InputError(
            f"{place} needs a `path`, or the `name` of a set in the catalogue; for many, `each` or `suite`."
        )
    table, remote = _with_remote_identified(place, table)
    written = {key: getattr(table, key) for key in _PATH_KEYS}
    for key, text in written.items():
        if "\0" in (text or ""):
            raise key_error(key, "a file's name cannot hold a NUL.")
    paths = {key: None if text is None else scope.folder / home_expanded(text) for key, text in written.items()}
    path, test_path = paths["path"], paths["test_path"]
    name = table.name if table.name is not None else default_name(path or Path())
    check_name(f"{place}.name", name)
    in_catalogue = table.path is None and not table.data and not remote
    if in_catalogue and name in SUITES:
        raise key_error("name", f'this is a suite. Write suite = "{name}".')
    if in_catalogue and name not in CATALOGUE:
        raise key_error("name", f"no `path`, and not in the catalogue. {choices(name, CATALOGUE)}")
    if table.path is None and (file_keys := table.model_fields_set.intersection(_FILE_KEYS)):
        raise key_error(min(file_keys), "applies only with a `path`." if not remote else "applies only to a file.")
    fold_files = folds.fold_files(path, test_path) if path else {}
    if fold_files and not given_splits:
        raise key_error("path", 'these are ready-made folds. Set splits.kind = "given".')
    if fold_files and table.duplicates == "drop":
        raise key_error("duplicates", 'ready-made folds would lose most of their test rows. Use "group".')
    if fold_files and table.matrix:
        raise key_error("matrix", "a matrix needs the rows in one order, and each ready-made fold has its own.")
    if table.test_labels_path and not (table.test_path and table.labels_path):
        raise key_error("test_labels_path", "applies only with `test_path` and `labels_path`.")
    if given_splits and table.test_path is None and not fold_files:
        if path and not files.matches(path) and not files.is_one_table(path):
            raise files.not_found(f"{place}.path", path)
        raise InputError(
            f'{place}.test_path is missing: splits.kind = "given" needs one for every dataset, '
            'or a `path` such as "iris-10-*tra.dat".'
        )
    if not given_splits and table.test_path is not None:
        raise key_error("test_path", 'applies only with splits.kind = "given".')
    if table.time and split_kind != "forward":
        raise key_error("time", 'applies only with splits.kind = "forward".')
    for key, allowed in (("format", list(FORMATS)), ("distance", list(distance_revisions()))):
        if (value := getattr(table, key)) not in (None, *allowed):
            raise key_error(key, f"not allowed. {choices(value, allowed)}")
    _check_layout(place, table)
    if not all(map(str.strip, table.rename_classes.values())):
        raise key_error("rename_classes", "a class needs a name. To leave its rows out, list it in `missing_values`.")
    _check_distance(place, table)
    resolved: dict[str, Any] = {
        "name": name,
        "data": scope.data.get(place),
        **paths,
        "remote": remote,
        "fold_files": fold_files,
        "scale": "none" if table.distance in sequences.DISTANCES else table.scale,
        "group": table.group or None,
        "own_group": table.group is None,
        "time": split_kind == "forward" and table.time,
        "rename_classes": tuple((old.strip(), new.strip()) for old, new in table.rename_classes.items()),
        "missing_values": None if table.missing_values is None else tuple(_marks(table.missing_values)),
    }
    keys = {key: tuple(value) if isinstance(value, list) else value for key, value in table if key not in MEMBER_KEYS}
    resolved = keys | resolved
    source = Source(**resolved)
    settings: dict[str, Any] = CATALOGUE[known].settings if (known := catalogue_name(source)) else {}
    source = replace(source, **{key: value for key, value in settings.items() if key not in table.model_fields_set})
    if source.group_pattern is not None and (fault := _pattern_fault(source.group_pattern, source.group)):
        raise key_error("group_pattern", fault)
    return source


def _marks(entries: list[str | dict[str, list[str]]]) -> Iterator[str | ColumnMark]:
    for entry in entries:
        if isinstance(entry, str):
            yield entry.strip()
        else:
            yield from (ColumnMark(column, mark.strip()) for column, marks in entry.items() for mark in marks)


def _pattern_fault(pattern: str, column: str | None) -> str | None:
    if column is None:
        return "needs `group`, the column in which it is matched."
    try:
        n_groups = re.compile(pattern).groups
    except (re.error, OverflowError) as error:
        return f"not a regular expression ({error})."
    return None if n_groups else "put the part that names the group in parentheses, as in '^(.+)_' for S07_3."


def _with_remote_identified(place: str, table: DatasetTable) -> tuple[DatasetTable, str | None]:
    """For a name such as `openml:61`, the table with its label and without a path, and the set's lasting reference."""
    key = "name" if table.path is None else "path"
    given = getattr(table, key)
    if table.data or not is_remote(given):
        return table, None
    try:
        remote, words = identify(given)
    except InputError as error:
        raise key_error_of(place, table, key, str(error)) from error.__cause__
    name = table.name if key == "path" and table.name is not None else safe_name(words)
    return table.model_copy(update={"name": name, "path": None}), remote


def _check_layout(place: str, table: DatasetTable) -> None:
    key_error = partial(key_error_of, place, table)
    if table.sep == "\\t":
        raise InputError(f'{place}.sep: write a tab as "\\t", in double quotation marks.')
    if table.sep not in (None, WHITESPACE) and len(table.sep or "") > 1:
        raise key_error("sep", f'should be at most 1 character, or "{WHITESPACE}" for any run of spaces and tabs.')
    if table.sep in ('"', "\n", "\r"):
        raise key_error("sep", "a quotation mark or a line end cannot separate values.")
    if table.thousands is not None and table.thousands == table.decimal:
        raise key_error("thousands", "`decimal` is the same mark. The two must differ.")
    try:
        "".encode(table.encoding or "utf-8")
    except (LookupError, ValueError):
        raise key_error("encoding", 'not known. Try "cp1252" or "utf-16".') from None


def _check_distance(place: str, table: DatasetTable) -> None:
    distance = f'distance = "{table.distance}"'
    for key, required in _DISTANCE_KEYS.items():
        if getattr(table, key) is not None and table.distance != required:
            raise key_error_of(place, table, key, f'applies only with distance = "{required}".')
    if table.distance == "precomputed" and table.matrix is None:
        raise InputError(f"{place}.matrix is missing: {distance} needs a .npy or CSV file of distances.")
    if table.distance not in sequences.DISTANCES:
        return
    if table.scale not in (None, "none"):
        raise key_error_of(place, table, "scale", f"{distance} takes the values as they are. Remove it.")
    if "missing" in table.model_fields_set and table.missing == "impute":
        raise key_error_of(place, table, "missing", f'nothing is imputed under {distance}. Use "drop" or "error".')
    if sequences.lacks_package(table.distance):
        raise InputError(
            f"{place}: {distance} needs the package rapidfuzz. Install it with: pip install 'sweep-cube[text]'"
        )
