"""Which spec `resume` continues, and where that finds its files."""

import os
import platform
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import sweep
from sweep.analysis.rerun_hints import SPEC_FORM, SpecForm, shell_command
from sweep.data.reading.files import matches
from sweep.errors import InputError
from sweep.execution.archive import archive_of, spec_text
from sweep.grid import Grid
from sweep.plugins.code import is_import_path, map_values
from sweep.plugins.revisions import PYTHON
from sweep.schema import DIMENSIONS
from sweep.spec.load import Spec, dataset_tables, parse_spec, read_toml
from sweep.store.manifest import ARCHIVE, TRIMMED, Manifest, read_manifest
from sweep.store.storage import Storage, StoreLike, local_path
from sweep.trial.block import Design
from sweep.trial.breakpoints import breakpoints_refused

_PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "dask", "distributed", "xarray", "zarr")


def latest_spec(store: StoreLike) -> tuple[Spec, SpecForm]:
    with breakpoints_refused():
        entry, spec = _run_to_resume(read_manifest(Storage(store)), os.fspath(store))
    return spec, entry.get(SPEC_FORM, "file")


def spec_of_run(entry: dict[str, Any], store: str | None) -> Spec:
    folder = project_folder(entry, store) if store else Path(entry["folder"])
    spec = parse_spec(entry["spec"], entry["name"], folder, f"the spec in {store or 'the cube'}")
    return replace(spec, text=spec_text(entry))


def labels_of(spec: Spec) -> dict[str, list[Any]]:
    return {
        "dataset": [source.name for source in spec.sources],
        "split": [split.label for split in spec.splits],
        "ratio": spec.ratios,
        "algorithm": [algorithm.label for algorithm in spec.algorithms],
        "noise": [noise.label for noise in spec.noises],
    }


def _run_to_resume(manifest: Manifest, store: str) -> tuple[dict[str, Any], Spec]:
    """An entry of the log, and its spec. In a trimmed copy, a spec of which nothing is left gives way to an earlier."""
    if not manifest.runs[-1].get(TRIMMED):
        return manifest.runs[-1], spec_of_run(manifest.runs[-1], store)
    names = {axis: {label["label"] for label in manifest.labels[axis]} for axis in DIMENSIONS}
    for entry in reversed(manifest.runs):
        spec = spec_of_run(entry, store)
        axes: dict[str, Any] = {
            "sources": [source for source in spec.sources if source.name in names["dataset"]],
            "splits": [split for split in spec.splits if split.label in names["split"]],
            "ratios": [ratio for ratio in spec.ratios if ratio in names["ratio"]],
            "algorithms": [algorithm for algorithm in spec.algorithms if algorithm.label in names["algorithm"]],
            "noises": [noise for noise in spec.noises if noise.label in names["noise"]],
        }
        if all(axes.values()):
            return entry, replace(spec, **axes)
    raise InputError("None of the specs in this trimmed copy asks for any of its cells now. Use `sweep run SPEC`.")


def project_folder(entry: dict[str, Any], store: str) -> Path:
    """The folder of a run's spec. A store that was moved or copied together with it finds the one beside itself."""
    then, now, names = Path(entry["folder"]), local_path(store), list(_own_files(entry["spec"]))
    if now is None or not names or (str(now) == entry.get("store") and then.is_dir()):
        return then
    spec_file = f"{entry['name']}.toml"

    def is_project(folder: Path) -> bool:
        """Data outside the folder prove nothing, since a neighbouring folder leads to them too."""
        held = [name for name in names if (folder / name).exists() or matches(folder / name)]
        return any(not name.startswith("..") or (folder / spec_file).is_file() for name in held)

    if "store" in entry and is_project(beside := Path(os.path.normpath(now / os.path.relpath(then, entry["store"])))):
        return beside
    nearby = (parent.joinpath(*then.parts[i:]) for parent in now.parents for i in range(len(then.parts), 0, -1))
    found = next(filter(is_project, nearby), then)
    is_other_study = (found / spec_file).is_file() and read_toml(found / spec_file) != entry["spec"]
    if is_other_study and is_project(then) and not found.samefile(then):
        commands = (shell_command("run", str(folder / spec_file), "--store", store) for folder in (then, found))
        raise InputError(
            f"The spec in {store} ran in {then}, and the store lies in {found}, which has another spec of that name. "
            "Run the one that you mean:\n  " + "\n  ".join(commands)
        )
    return found


def _own_files(spec: dict[str, Any]) -> Iterator[str]:
    """The files and folders that a spec may need from its folder: those of its data, and its modules."""
    tables = dataset_tables(spec)
    for path in (Path(table[key]) for table in tables for key in ("path", "each") if isinstance(table.get(key), str)):
        if not str(path).startswith(("/", "~")):
            yield str(path)
    texts: list[Any] = []
    map_values([spec.get("algorithms"), spec.get("noise")], texts.append)
    for package in {re.split("[.:]", text)[0] for text in texts if isinstance(text, str) and is_import_path(text)}:
        yield from (package, f"{package}.py")


def run_entry(grid: Grid) -> dict[str, Any]:
    versions = {"sweep": sweep.__version__, "python": platform.python_version()}
    outside: dict[str, str] = {}
    for code in (codes := Design.of(grid.spec).outside_code):
        outside |= code.fingerprint.packages | ({} if code.by_value else {code.path: code.revision})
    outside.pop(PYTHON, None)  # which `versions` has in full
    return {
        "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "name": grid.spec.name,
        "spec": grid.spec.content,
        "folder": str(grid.spec.folder),
        "versions": versions | outside | {package: version(package) for package in _PACKAGES},
        "asked": labels_of(grid.spec),
        "fingerprints": {data.name: data.fingerprint for data in grid.datasets},
        ARCHIVE: archive_of(grid.spec, list(codes)),
    }
