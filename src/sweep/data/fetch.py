"""Finding a catalogue set: inside scikit-learn, under SWEEP_DATA, in the cache, or at its publisher."""

import io
import os
import tempfile
import urllib.request
import zipfile
import zlib
from http.client import HTTPException
from pathlib import Path

from platformdirs import user_cache_path

from sweep.data import keel
from sweep.data.catalogue import CATALOGUE
from sweep.data.dataset import Source
from sweep.data.table import Table
from sweep.errors import InputError

KEEL_URL = "https://sci2s.ugr.es/keel/dataset/data"
_TIMEOUT_SECONDS = 20


def catalogue_table(name: str) -> Table:
    loader = CATALOGUE[name].loader
    if loader:
        return _bundled(name, loader)
    cache = Path(os.environ.get("SWEEP_CACHE") or user_cache_path("sweep")).expanduser()
    own = [Path(os.environ["SWEEP_DATA"]).expanduser()] if os.environ.get("SWEEP_DATA") else []
    places = [folder / "keel" / f"{name}.dat" for folder in (*own, cache)]
    found = next((path for path in places if path.is_file()), None)
    if found is None:
        found = places[-1]
        _download(name, found, by_hand=places[0])
    table = keel.read(found, Source(name=name))
    if misfit := _misfit(name, table):
        raise InputError(f"{found} has {misfit}. Replace the file, or give it as a `path` of your own.")
    return table


def _misfit(name: str, table: Table) -> str | None:
    """Copies differ in their bytes, so the shape is checked rather than a hash."""
    entry, n_rows, n_inputs = CATALOGUE[name], len(table.rows), len(table.names) - 1
    if (n_rows, n_inputs) == (entry.n_rows, entry.n_inputs):
        return None
    return f"{n_rows} rows and {n_inputs} inputs, but KEEL's {name} has {entry.n_rows} and {entry.n_inputs}"


def _download(name: str, destination: Path, by_hand: Path) -> None:
    url = f"{(os.environ.get('SWEEP_KEEL_URL') or KEEL_URL).rstrip('/')}/{CATALOGUE[name].task}/{name}.zip"
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = zipfile.ZipFile(io.BytesIO(response.read())).read(destination.name)
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=destination.parent) as folder:
            fresh = Path(folder, destination.name)
            fresh.write_bytes(content)
            if misfit := _misfit(name, keel.read(fresh, Source(name=name))):
                raise ValueError(f"the download has {misfit}")
            fresh.replace(destination)
    except (OSError, HTTPException, zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise InputError(
            f"Dataset {name!r} is not on this machine, and downloading it failed ({error}). Get {url} and put "
            f"its {destination.name} at {by_hand}, or set SWEEP_DATA to a folder that holds keel/{destination.name}."
        ) from error


def _bundled(name: str, loader: str) -> Table:
    from sklearn import datasets

    numeric = CATALOGUE[name].task == "regression"
    bunch = getattr(datasets, loader)(**({"scaled": False} if numeric else {}))
    labels = bunch.target if numeric else bunch.target_names[bunch.target]
    rows = [[*map(repr, row), str(label)] for row, label in zip(bunch.data.tolist(), labels, strict=True)]
    names = [*map(str, bunch.feature_names), "target"]
    return Table(Path(name), names, rows, list(range(1, len(rows) + 1)), target=len(names) - 1)
