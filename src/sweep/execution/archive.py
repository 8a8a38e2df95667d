"""What a cube keeps so that a run can be done again: a zip of the spec's text, the own code and the requirements.

The log has it as base 64. Nothing here imports or runs any of it.
"""

import base64
import io
import platform
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path, PurePosixPath
from typing import Any

import sweep
from sweep.errors import InputError
from sweep.plugins.code import Code, map_values
from sweep.plugins.opened import FILE, WRITTEN
from sweep.plugins.revisions import PYTHON, distribution_of, is_versioned, source_of
from sweep.plugins.sources import MAX_BYTES
from sweep.plugins.sources import unpack as write_files
from sweep.spec.load import Spec, dataset_tables
from sweep.spec.objects import IN_MEMORY, holds_objects
from sweep.store.manifest import ARCHIVE, Manifest

OBJECTS = "objects.txt"
_REQUIREMENTS, _CONSTRAINTS, _DISTRIBUTION = "requirements.txt", "constraints.txt", "sweep-cube"
_MOST_UNPACKED = 10 * MAX_BYTES


def archive_of(spec: Spec, codes: list[Code]) -> str:
    """The same files give the same text."""
    files = {} if spec.text is None else {f"{spec.name}.toml": spec.text.encode()}
    packages = {name for code in codes for name in code.fingerprint.packages}
    packages |= {name for algorithm in spec.algorithms for name in algorithm.packages}
    packages -= {"sweep", PYTHON, *sys.stdlib_module_names}
    # A package without a version is a checkout, which no requirement could name.
    for own in (*(source_of(name) for name in packages if not is_versioned(name)), *(code.files for code in codes)):
        files |= own if sum(map(len, own.values())) <= MAX_BYTES else {}
    if definitions := dict.fromkeys(text for code in codes if code.by_value for text in code.by_value.definitions()):
        files[OBJECTS] = "\n\n".join(definitions).encode()
    required = [line for ours in distributions(name=_DISTRIBUTION) for line in ours.requires or ()]
    direct = [re.split("[<>=]", line)[0] for line in required if ";" not in line]
    direct += [distribution_of(name) for name in packages if is_versioned(name)]
    installed = _installed()
    pinned = {name: installed[name] for name in map(_normalised, direct) if name in installed}
    files[_REQUIREMENTS] = _requirements(sweep.__version__, platform.python_version(), pinned, f"-c {_CONSTRAINTS}")
    files[_CONSTRAINTS] = "".join(f"{name}=={version}\n" for name, version in sorted(installed.items())).encode()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return base64.b64encode(buffer.getvalue()).decode()


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _installed() -> dict[str, str]:
    """From the names of folders, since reading every package's metadata would take longer than a small run."""
    found = (path.stem.partition("-") for folder in reversed(sys.path) for path in Path(folder).glob("*.dist-info"))
    return {_normalised(name): version for name, _, version in found if _normalised(name) != _DISTRIBUTION}


def _requirements(of_sweep: str, of_python: str, versions: dict[str, str], *more: str) -> bytes:
    head = f"# For Python {of_python}. Install sweep {of_sweep} from its repository too; it is not on PyPI."
    return "\n".join([head, *more, *(f"{name}=={version}" for name, version in sorted(versions.items())), ""]).encode()


def spec_text(entry: dict[str, Any]) -> str | None:
    text = _extracted(entry[ARCHIVE]).get(f"{entry['name']}.toml") if ARCHIVE in entry else None
    return None if text is None else text.decode()


def _files_of_run(entry: dict[str, Any]) -> dict[str, bytes]:
    """A spec that was a dict, or that an older version logged, is written from its content."""
    import tomli_w

    files = _extracted(entry[ARCHIVE]) if ARCHIVE in entry else {}
    versions = {name: version for name, version in entry["versions"].items() if not re.search("[.:]", name)}
    of_sweep, of_python = versions.pop("sweep"), versions.pop("python", "3")
    files.setdefault(_REQUIREMENTS, _requirements(of_sweep, of_python, versions))
    content = {key: value for key, value in entry["spec"].items() if value is not None}
    text = tomli_w.dumps(map_values(content, lambda value: "None" if value is None else value))
    return {f"{entry['name']}.toml": text.encode()} | files


def _extracted(text: str) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(text))) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
                raise InputError(f"The cube keeps over {_MOST_UNPACKED // 10**6} MB of code, which no run writes.")
            return {name: archive.read(name) for name in archive.namelist()}
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"The spec and code that the cube keeps are damaged: {error}.") from error


def unpack(manifest: Manifest, runs: list[int], folder: Path) -> dict[str, int]:
    """The files of these runs, with the run of each. One that a later run has changed goes under `run-N`."""
    files, origins = dict[str, bytes](), dict[str, int]()
    for run in sorted(runs, reverse=True):
        for name, content in _files_of_run(manifest.runs[run]).items():
            path = PurePosixPath(name)
            if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
                raise InputError(f"The cube names a file outside the folder, {name!r}. Nothing was written.")
            places = (place for place in files if place == name or re.sub(r"^run-\d+/", "", place) == name)
            if all(files[place] != content for place in places):
                place = f"run-{run}/{name}" if name in files else name
                files[place], origins[place] = content, run
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"--to {folder}: this is not an empty folder, and is left as it is. Choose a new one.")
    try:
        write_files(files, folder)
    except OSError as error:
        raise InputError(f"--to {folder}: cannot write there: {error.strerror}.") from None
    return origins


def not_kept(manifest: Manifest, runs: list[int]) -> Iterator[str]:
    """Sentences on what else it takes to compute the cells of these runs."""
    entries = [manifest.runs[run] for run in runs]
    tables = [table for entry in entries for table in dataset_tables(entry["spec"])]
    paths = [table[key] for table in tables for key in table if key.endswith("path") or key == "each"]
    revisions = (item for axis in manifest.labels.values() for label in axis for item in label["revisions"].items())
    paths += [name.removeprefix(FILE) for name, digest in revisions if name.startswith(FILE) and digest != WRITTEN]
    if paths:
        yield f"A cube keeps no data. Add these, or change their paths in the spec: {', '.join(dict.fromkeys(paths))}."
    if any(table.get("data") == IN_MEMORY for table in tables) or holds_objects([one["spec"] for one in entries]):
        yield "A spec held Python objects or data. To verify its cells, give that spec to sweep.verify."
    if any(ARCHIVE not in entry for entry in entries):
        yield "Some cells are of a version that kept no code, no comments of the spec and only the main versions."
