"""Finding a set by its name: inside scikit-learn, under SWEEP_DATA, in the cache, or at its publisher."""

import io
import os
import tempfile
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from http.client import HTTPException
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

import numpy as np

from sweep.data.catalogue import CATALOGUE, openml, pmlb
from sweep.data.catalogue.cache import Unreachable, address, cache_folder, opened, searched_folders
from sweep.data.dataset import Source
from sweep.data.findings import remark, taken
from sweep.data.reading.formats import arff, columnar, delimited, svmlight
from sweep.data.reading.table import Table, joined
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
    entry, cache = CATALOGUE[name], cache_folder()
    table = replace(_bundled(name, entry.loader, cache), where=name) if entry.loader else _published(name, cache)
    return replace(table, task=entry.task)  # a copy may declare its classes as integers


def _published(name: str, cache: Path) -> Table:
    folders = searched_folders()
    folder = next((folder for folder in folders if _files(name, folder)), cache)
    if not _files(name, folder):
        _download(name, cache, by_hand=folders[0])
    table = _read(name, folder)
    if mismatch := _shape_mismatch(name, table):
        raise InputError(f"{folder / _pattern(name)} has {mismatch}. Replace it, or give it as a `path` of your own.")
    return table


def _pattern(name: str) -> Path:
    uci = CATALOGUE[name].uci
    return Path("uci", uci.files) if uci else Path("keel", f"{name}.dat")


def _url(name: str) -> str:
    entry = CATALOGUE[name]
    if entry.uci:
        return f"{address('SWEEP_UCI_URL', UCI_URL)}/{entry.uci.archive}"
    return f"{address('SWEEP_KEEL_URL', KEEL_URL)}/{entry.task}/{name}.zip"


def _files(name: str, folder: Path) -> list[Path]:
    return sorted(folder.glob(str(_pattern(name))))


def _read(name: str, folder: Path) -> Table:
    uci, files = CATALOGUE[name].uci, _files(name, folder)
    if not uci:
        return arff.read_keel(files[0], Source(name=name))
    if uci.sparse:
        rows = folder / _pattern(name).with_suffix(".data")
        return svmlight.read_with_labels(rows, rows.with_suffix(".labels"), uci.target, CATALOGUE[name].n_inputs)
    table = joined(delimited.read(file, Source(name=name, target=uci.target, header=uci.header)) for file in files)
    table.target = table.position(uci.target, "target")
    table.unused = {table.position(column, "column") for column in uci.unused}
    return table


def _shape_mismatch(name: str, table: Table) -> str | None:
    """Copies differ in their bytes, so the shape is checked rather than a hash."""
    entry, n_rows = CATALOGUE[name], table.n_rows
    n_inputs = len(table.names) - len(table.unused | {table.target})
    if (n_rows, n_inputs) == (entry.n_rows, entry.n_inputs):
        return None
    return f"{n_rows} rows and {n_inputs} inputs, but the published {name} has {entry.n_rows} and {entry.n_inputs}"


def _download(name: str, cache: Path, by_hand: Path) -> None:
    url, pattern = _url(name), _pattern(name)
    try:
        with opened(url, {}) as response:
            archive = zipfile.ZipFile(io.BytesIO(response.read()))
        members = [member for member in archive.namelist() if fnmatchcase(Path(member).name, pattern.name)]
        if not members:
            raise ValueError(f"there is no item named {pattern.name!r} in the archive")
        whole = Path(*pattern.parts[:2])  # the file, or the folder of a set of many, which one rename puts in place
        (cache / whole).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as fresh:
            Path(fresh, pattern.parent).mkdir(parents=True)
            for member in members:
                Path(fresh, pattern.parent, Path(member).name).write_bytes(archive.read(member))
            if mismatch := _shape_mismatch(name, _read(name, Path(fresh))):
                raise ValueError(f"the download has {mismatch}")
            if not _files(name, cache):  # another run may have been quicker
                Path(fresh, whole).replace(cache / whole)
    except (OSError, HTTPException, zipfile.BadZipFile, zlib.error, ValueError) as error:
        offline = isinstance(error, OSError | Unreachable) and not isinstance(error, HTTPError)
        raise (Unreachable if offline else InputError)(
            f"Dataset {name!r} is not on this machine, and downloading it failed ({error}). Get {url} and put "
            f"its {pattern.name} at {by_hand / pattern}, or set SWEEP_DATA to a folder that holds {pattern}."
        ) from error


def _bundled(name: str, loader: str, cache: Path) -> Table:
    """With a copy in the cache, since importing scikit-learn takes as long as all else in a run with nothing to do."""
    copy = cache / "scikit-learn" / version("scikit-learn") / f"{name}.npz"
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
