"""Advice about pending cells that the latest spec no longer asks for."""

from pathlib import Path
from typing import Any

import xarray as xr

from sweep.analysis.filters import Where, arguments, spec_in
from sweep.analysis.leftovers import left_behind
from sweep.analysis.rerun_hints import shell_command
from sweep.errors import InputError


def advice_lines(cube: xr.Dataset, store: str, where: Where = None) -> list[str]:
    """For the chosen cells of a store. Empty if none is left behind."""
    if not (left := left_behind(cube)):
        return []
    lines = [f"{left.sentence} To compute them, run a spec that has those again."]
    if left.is_all:
        return lines
    spec = None if spec_in(where) else _spec_argument(cube.attrs["runs"][-1], store)
    chosen = [*arguments(where), *(["--spec", spec] if spec else arguments(left.exclusions))]
    trimmed = f"{store.rstrip('/').removesuffix('.zarr')}-trimmed.zarr"
    return [
        *lines,
        "To leave them out of a table, as here of the status:",
        f"  {shell_command('status', store, *chosen)}",
        "To make a cube without them:",
        f"  {shell_command('copy', store, '--to', trimmed, *chosen)}",
    ]


def _spec_argument(run: dict[str, Any], store: str) -> str | None:
    """The preset or file that a run came from, if it still says the same."""
    from sweep.api.resumed_spec import project_folder
    from sweep.spec.load import PRESETS, read_toml

    try:
        path = project_folder(run, store) / f"{run['name']}.toml"
        if read_toml(path) != run["spec"]:
            return None
    except InputError:
        return None
    if path == PRESETS.get(path.stem) and not Path(path.stem).is_file():
        return path.stem
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
