"""Finding a set by its name: inside scikit-learn, under SWEEP_DATA, in the cache, or at its publisher."""

import os
import tempfile
import zipfile
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from sweep.data.catalogue import CATALOGUE, Entry, openml, pmlb
from sweep.data.catalogue.cache import address, cache_folder, cached, download, searched_folders
from sweep.data.dataset import Source
from sweep.data.findings import remark, taken
from sweep.data.reading.formats import columnar, read_table
from sweep.data.reading.table import Table
from sweep.data.text import caseless
from sweep.errors import InputError, choices, listing

KEEL_URL = "https://sci2s.ugr.es/keel/dataset/data"
UCI_URL = "https://archive.ics.uci.edu/static/public"
_REPOSITORIES = {"openml": openml, "pmlb": pmlb}  # each has `identify` and `table`
IN_CATALOGUE = "catalogue:"  # as a `path`, lets a set of the catalogue have another name


def is_remote(name: str) -> bool:
    return name.startswith((IN_CATALOGUE, *(f"{repository}:" for repository in _REPOSITORIES)))


def identify(given: str) -> tuple[str, str]:
    """Of a name such as `openml:iris`, the reference that always means the same set, and the words of its label."""
    repository, _, name = given.partition(":")
    if given.startswith(IN_CATALOGUE):
        if name not in CATALOGUE:
            raise InputError(f"not in the catalogue. {choices(name, CATALOGUE)}")
        return given, name
    reference, words = _REPOSITORIES[repository].identify(name.strip())
    return f"{repository}:{reference}", f"{repository}-{words}"


def catalogue_name(source: Source) -> str | None:
    """None for a dataset from elsewhere."""
    if source.remote:
        return source.remote.removeprefix(IN_CATALOGUE) if source.remote.startswith(IN_CATALOGUE) else None
    return source.name if source.path is None and source.data is None else None


def with_own_defaults(source: Source) -> Source:
    """With the group and without the columns that the catalogue gives for a set, unless the spec differs."""
    if not (name := catalogue_name(source)):
        return source
    entry = CATALOGUE[name]
    if entry.remark:
        remark(entry.remark)
    target = source.target or (entry.uci.target if entry.uci else "")
    used = {caseless(column) for column in (target, source.group or "", source.text or "", *source.keep)}
    has_group = source.own_group and source.group is None and entry.group and caseless(entry.group) not in used
    dropped = [column for column in entry.no_inputs if caseless(column) not in {*used, *map(caseless, source.drop)}]
    undo: dict[str, Any] = ({"group": False} if has_group else {}) | ({"keep": dropped} if dropped else {})
    if undo:
        grouped = f"rows with one {entry.group!r} stay on one side of each split" if has_group else ""
        left_out = f"the inputs are without {listing(map(repr, dropped))}" if dropped else ""
        taken(f"{source.name}: {', and '.join(filter(None, (grouped, left_out)))}", undo)
    return replace(source, group=entry.group if has_group else source.group, drop=(*source.drop, *dropped))


def named_table(source: Source) -> Table:
    if not (name := catalogue_name(source)):
        repository, _, reference = (source.remote or "").partition(":")
        table: Table = _REPOSITORIES[repository].table(reference, source)
        return table
    entry = CATALOGUE[name]
    table = replace(_bundled(name, entry.loader), where=name) if entry.loader else _published(name, entry)
    return replace(table, task=entry.task)  # a copy may declare its classes as integers


def _published(name: str, entry: Entry) -> Table:
    if entry.uci:
        url, pattern = f"{address('SWEEP_UCI_URL', UCI_URL)}/{entry.uci.archive}", Path("uci", entry.uci.files)
    else:
        url, pattern = f"{address('SWEEP_KEEL_URL', KEEL_URL)}/{entry.task}/{name}.zip", Path("keel", f"{name}.dat")
    place, parts = Path(*pattern.parts[:2]), "".join(pattern.parts[2:])

    def write(path: Path) -> None:
        download(url, packed := path.with_name("archive.zip"))
        with zipfile.ZipFile(packed) as archive:
            members = [member for member in archive.namelist() if fnmatchcase(Path(member).name, pattern.name)]
            if not members:
                raise ValueError(f"there is no item named {pattern.name!r} in the archive")
            (folder := (path / parts).parent).mkdir(exist_ok=True)
            for member in members:
                (folder / Path(member).name).write_bytes(archive.read(member))

    by_hand = f" Get {url} and put its {pattern.name} at {searched_folders()[0] / pattern}, or below SWEEP_DATA."
    return cached(name, place, url, write, lambda path: _read(name, entry, path / parts), parts, by_hand)


def _read(name: str, entry: Entry, path: Path) -> Table:
    """Copies differ in their bytes, so the shape is checked rather than a hash."""
    if not (uci := entry.uci):
        table = read_table(path, Source(name=name))
    elif uci.sparse:
        layout = Source(name=name, format="svmlight", labels_path=path.with_suffix(".labels"))
        table = replace(read_table(path.with_suffix(".data"), layout), n_stored=None)
        table.widen([f"x{i + 1}" for i in range(entry.n_inputs)])  # the last columns may be all 0
        if not {*table.texts(table.position(uci.target, "target"))} <= {"1", "-1"}:
            raise ValueError("it has labels other than 1 and -1")
    else:
        table = read_table(path, Source(name=name, target=uci.target, header=uci.header, extra_rows="keep"))
        table.target = table.position(uci.target, "target")
        table.unused = {table.position(column, "column") for column in uci.unused}
    n_inputs = len(table.names) - len(table.unused | {table.target})
    if (table.n_rows, n_inputs) != (entry.n_rows, entry.n_inputs):
        raise ValueError(
            f"it has {table.n_rows} rows and {n_inputs} inputs, but the published {name} has {entry.n_rows} and "
            f"{entry.n_inputs}; give a changed copy as a `path`"
        )
    return table


def _bundled(name: str, loader: str) -> Table:
    """With a copy in the cache, since importing scikit-learn takes as long as all else in a run with nothing to do."""
    copy = cache_folder() / "scikit-learn" / version("scikit-learn") / f"{name}.npz"
    if os.path.isfile(copy):  # noqa: PTH113 (Path.is_file raises on a closed folder)
        return columnar.read_npz(copy, Source(name=name))
    from sklearn import datasets

    numeric = CATALOGUE[name].task == "regression"
    bunch = getattr(datasets, loader)(**({"scaled": False} if numeric else {}))
    columns = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    columns["target"] = bunch.target if numeric else bunch.target_names[bunch.target]
    with suppress(OSError):
        copy.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=copy.parent) as fresh:
            np.savez(Path(fresh, copy.name), **columns)
            Path(fresh, copy.name).replace(copy)
    return columnar.from_memory(Source(name=name, data=columns))
