"""The Penn Machine Learning Benchmarks: for each set, a table and a file of metadata in a Git repository."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from sweep.data.catalogue.cache import address, announce, cached, download
from sweep.data.dataset import Source
from sweep.data.findings import corrected, remark, taken
from sweep.data.reading.formats import delimited
from sweep.data.reading.table import Table
from sweep.errors import InputError, listing, quoted

# The tables are in Git LFS. This address redirects to them, where raw.githubusercontent.com gives only a pointer.
PMLB_URL = "https://github.com/EpistasisLab/pmlb/raw/master/datasets"
_LFS_POINTER = b"version https://git-lfs"
_CATEGORICAL = ("categorical", "nominal")
_UNFILLED = "None yet"
_DEPRECATED = "_deprecated_"  # put before the name of a set that has been replaced
_MOST_COLUMNS_NAMED = 20


def identify(name: str) -> tuple[str, str]:
    """The set's lasting reference, and the words of its label."""
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name, re.ASCII):
        raise InputError("expected the name of a set, as in pmlb:adult.")
    return name, name


def table(name: str, source: Source) -> Table:
    what, base = f"pmlb:{name}", address("SWEEP_PMLB_URL", PMLB_URL)

    def get(file: str, path: Path) -> None:
        for there in (name, _DEPRECATED + name):
            try:
                download(f"{base}/{there}/{file.format(name=there)}", path)
                return
            except HTTPError as error:
                if error.code != 404:
                    raise
        raise InputError(f"PMLB has no set {name!r} at {base}. Its names are case-sensitive.")

    def get_rows(path: Path) -> None:
        announce(what)
        get("{name}.tsv.gz", path)

    metadata = cached(what, Path("pmlb", name, "metadata.yaml"), base, partial(get, "metadata.yaml"), _metadata)
    rows = cached(what, Path("pmlb", name, f"{name}.tsv.gz"), base, get_rows, _rows)
    if (there := str(metadata.get("dataset"))).startswith(_DEPRECATED):
        remark(f"PMLB has deprecated this set, and calls it {there}")
    categorical = _categorical(metadata, source)
    credits = (str(metadata.get(key, "")) for key in ("source", "publication"))
    return replace(
        rows,
        target=rows.position("target", "target"),
        task=metadata["task"],
        nominal={i: None for i, column in enumerate(rows.names) if column in categorical},
        is_spreadsheet=False,
        credit=(f"PMLB's {name}", *(text for text in credits if not text.startswith(_UNFILLED))),
    )


def _categorical(metadata: dict[str, Any], source: Source) -> list[str]:
    """Until someone describes a set, PMLB calls any column of up to 10 whole numbers categorical, pixels too."""
    features = [feature for feature in metadata.get("features") or () if isinstance(feature, dict)]
    names = [str(feature.get("name")) for feature in features if feature.get("type") in _CATEGORICAL]
    if not names or not str(metadata.get("description")).startswith(_UNFILLED):
        return names
    text = f"{source.name}: PMLB has only guessed that columns are categorical, so they are read as numbers"
    corrected(text := f"{text}, but for those that you list in `categorical`")
    if not source.categorical:
        taken(f"{text}. Its guesses are {listing(map(quoted, names), _MOST_COLUMNS_NAMED)}")
    return []


def _metadata(path: Path) -> dict[str, Any]:
    import yaml  # type: ignore[import-untyped]

    try:
        metadata = yaml.load(path.read_bytes(), yaml.BaseLoader)  # only texts, so that a column `on` or `01` stays one
    except yaml.YAMLError as error:
        raise ValueError("its metadata is not YAML") from error
    if not isinstance(metadata, dict) or metadata.get("task") not in ("classification", "regression"):
        raise ValueError("its metadata names no task")
    return metadata


def _rows(path: Path) -> Table:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise ValueError("it is a Git LFS pointer in place of the table")
    return delimited.read(path, Source(name=path.name, target="target", sep="\t"))
