"""A `[[datasets]]` table with `each` or `suite`, as one table for each of its members."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from sweep.data.catalogue import CATALOGUE, SUITES, openml
from sweep.data.catalogue.cache import Unreachable
from sweep.data.catalogue.fetch import identify
from sweep.data.reading import files, folders
from sweep.errors import InputError, choices, listing, near_miss, quoted, warn
from sweep.spec.labels import safe_name
from sweep.spec.limits import check_length
from sweep.spec.model import DatasetTable, shown, validated

MEMBER_KEYS = ("each", "suite", "exclude", "override", "prefix")
_KEYS_OF_ONE = ("name", "path", "data", "test_path", "matrix")
_Overrides = dict[tuple[str, ...], dict[str, Any]]  # by a member's aliases


class Member(NamedTuple):
    name: str
    aliases: tuple[str, ...]  # that `exclude` and `override` also take: a file's name, or OpenML's name and id
    keys: dict[str, Any]  # that say where it is
    left_out: str | None = None  # why, if it is no dataset


def members(place: str, table: DatasetTable, folder: Path, given_splits: bool) -> list[tuple[str | None, DatasetTable]]:
    """Each member's name and table. A table for one dataset is its own only member, without such a name."""
    if table.each is None and table.suite is None:
        if misplaced := [key for key in MEMBER_KEYS if getattr(table, key)]:
            raise key_error_of(place, table, misplaced[0], "applies only with `each` or `suite`.")
        return [(None, table)]
    key = "suite" if table.each is None else "each"
    for other in ("suite", *_KEYS_OF_ONE):
        if other != key and getattr(table, other) is not None:
            hint = "Use `prefix`." if other == "name" else "Give it a [[datasets]] table of its own."
            raise key_error_of(place, table, other, f"does not go with `{key}`, which names many datasets. {hint}")
    try:
        if table.each is not None:
            found = files_of(table.each, folder, given_splits, table.format)
        elif given_splits:
            raise InputError('a suite has no ready-made splits, which splits.kind = "given" needs.')
        else:
            found = suite_members(table.suite or "", table.exclude)
    except InputError as error:
        raise key_error_of(place, table, key, str(error)) from error.__cause__
    found = [
        one._replace(aliases=tuple(map(_composed, (*one.aliases, one.name, table.prefix + one.name)))) for one in found
    ]
    return _tables(place, table, _kept(place, table, key, found), _overrides(place, table, found))


def files_of(each: str, folder: Path, given_splits: bool, format: str | None) -> list[Member]:
    if "\0" in each:
        raise InputError("a file's name cannot hold a NUL.")
    place = (folder / files.home_expanded(each)).absolute()
    found = []
    for entry in folders.entries(place, given_splits, format):
        keys = {key: str(path) for key, path in (("path", entry.path), ("test_path", entry.test_path)) if path}
        name = entry.file if entry.left_out else safe_name(_composed(entry.words)) or "data"
        found.append(Member(name.removesuffix("/"), (entry.file,), keys, entry.left_out))
    if not found:
        problem = "is a folder without files" if os.path.isdir(place) else "is no folder, and fits no file"  # noqa: PTH112
        raise InputError(f"{place} {problem}. Paths are relative to the spec.")
    check_length("this", len(found))
    return found


def is_suite(name: str) -> bool:
    """Whether it can only be a suite. A number at OpenML may be a dataset's too, unless it is written s/99."""
    return name in SUITES or (name.startswith("openml:") and bool(openml.SUITE.fullmatch(name.removeprefix("openml:"))))


def suite_members(suite: str, exclude: Iterable[str] = ()) -> list[Member]:
    if suite in SUITES:
        return [Member(name, (), {"path": f"catalogue:{name}"}) for name in SUITES[suite]]
    if not suite.startswith("openml:"):
        hint = f'For this one set, write name = "{suite}".' if suite in CATALOGUE else ""
        raise InputError(f"not a suite. {hint or choices(suite, [*SUITES, 'openml:CC18', 'openml:ID'])}")
    found = []
    for task in openml.suite(suite.removeprefix("openml:")):
        reference = f"openml:{task.data_id}"
        member = Member(reference, (reference, task.data_id), {"path": reference})
        if not any(text in exclude for text in member.aliases):  # so that one which OpenML withholds can be left out
            try:
                name, about = safe_name(identify(reference)[1]), openml.description(task.data_id)
            except Unreachable:
                raise
            except InputError as error:
                raise InputError(f'{error} To go on without it, set exclude = ["{reference}"].') from error
            if task.target not in (None, about.get("default_target_attribute")):
                name = safe_name(f"{name}-{task.target}")
            keys = member.keys | {key: getattr(task, key) for key in ("target", "task") if getattr(task, key)}
            member = Member(name, (*member.aliases, about["name"]), keys)
        found.append(member)
    return found


def _left_out(found: Iterable[Member]) -> list[str]:
    """A phrase for each reason."""
    by_reason = defaultdict(list)
    for one in found:
        if one.left_out:
            by_reason[one.left_out].append(quoted(one.aliases[0]))
    return [f"{listing(names, 5)} ({reason})" for reason, names in by_reason.items()]


def _composed(text: str) -> str:
    """File systems differ in how they store accents."""
    return unicodedata.normalize("NFC", text)


def key_error_of(place: str, table: DatasetTable, key: str, problem: str) -> InputError:
    return InputError(f"{place}.{key} = {shown(getattr(table, key))}: {problem}")


def _fitting(pattern: str, found: list[Member]) -> list[Member]:
    """An exact name comes first, so that the file a[1].csv does not stand for a1.csv, nor the file a for a.csv."""
    pattern = _composed(pattern)
    return (
        [one for one in found if pattern == one.aliases[0]]
        or [one for one in found if pattern in one.aliases]
        or [one for one in found if any(fnmatchcase(alias, pattern) for alias in one.aliases)]
    )


def _kept(place: str, table: DatasetTable, key: str, found: list[Member]) -> list[Member]:
    excluded: set[tuple[str, ...]] = set()
    for pattern in table.exclude:
        fitting = _fitting(pattern, found)
        excluded.update(one.aliases for one in fitting)
        if not fitting:
            hint = near_miss(pattern, [alias for one in found for alias in one.aliases])
            problem = f"{place}.exclude: {shown(pattern)} fits no member. {hint}".rstrip()
            if key == "suite":
                raise InputError(problem)
            warn(problem)  # the file may have been removed since
    wanted = [one for one in found if one.aliases not in excluded]
    kept, others = [one for one in wanted if not one.left_out], "; ".join(_left_out(wanted))
    if not kept:
        raise key_error_of(place, table, key, f"no dataset is left. Left out: {others or 'all, by `exclude`'}.")
    if others:
        warn(f"{key} = {shown(getattr(table, key))} leaves out {others}. To silence this, list them in `exclude`.")
    return kept


def _tables(
    place: str, table: DatasetTable, kept: list[Member], overrides: _Overrides
) -> list[tuple[str | None, DatasetTable]]:
    shared = table.model_dump(exclude_unset=True, exclude_none=True, exclude=set(MEMBER_KEYS))
    tables: list[tuple[str | None, DatasetTable]] = []
    named: dict[str, Member] = {}
    n_called = Counter(one.name for one in kept)
    for one in kept:
        given = shared | overrides.get(one.aliases, {})
        keys = {"name": table.prefix + one.name} | one.keys | given
        if "target" in given and "task" not in given:  # a suite's task is that of its own target
            keys.pop("task", None)
        if (first := named.setdefault(keys["name"], one)) is not one:
            files_or_names = [shown(member.aliases[0]) for member in (first, one)]
            raise InputError(
                f"{place}: {' and '.join(files_or_names)} would both be called {shown(keys['name'])}. "
                f"Set exclude = [{files_or_names[1]}], or rename it with override.{files_or_names[1]}.name."
            )
        tables.append((one.aliases[0] if n_called[one.name] > 1 else one.name, DatasetTable.model_validate(keys)))
    return tables


def _overrides(place: str, table: DatasetTable, found: list[Member]) -> _Overrides:
    datasets = [one for one in found if not one.left_out]
    overrides: _Overrides = defaultdict(dict)
    for pattern, changes in table.override.items():
        where = f"{place}.override.{shown(pattern)}"
        if not (fitting := _fitting(pattern, datasets)):
            raise InputError(f"{where}: no member has this name. {choices(pattern, [one.name for one in datasets])}")
        if fixed := changes.keys() & {*MEMBER_KEYS, "path", "data"}:
            raise InputError(f"{where}.{min(fixed)}: cannot be set for one member.")
        try:
            validated(DatasetTable, changes)
        except InputError as error:
            raise InputError(f"{where}.{error}") from None
        for one in fitting:
            overrides[one.aliases] |= {key: value for key, value in changes.items() if value is not None}
    return overrides
