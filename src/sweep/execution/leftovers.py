"""Advice about pending cells that the latest spec no longer asks for."""

from pathlib import Path
from typing import Any

from sweep.analysis.left_out import left_behind
from sweep.analysis.notes import filled
from sweep.analysis.rerun_hints import shell_command
from sweep.arrays import Mask
from sweep.cell_table.conditions import Where, arguments, spec_in
from sweep.cell_table.loading import load, store_name
from sweep.cell_table.table import Cells
from sweep.errors import InputError
from sweep.store.storage import StoreLike


def advice_lines(cells: Cells, store: str, where: Where = None, rows: Mask | None = None) -> list[str]:
    """For the chosen cells of a store. Empty if none is left behind."""
    if not (left := left_behind(cells, rows)):
        return []
    lines = [f"{filled(left.sentence)} To compute them, run a spec that has those again."]
    if left.is_all:
        return lines
    spec = None if spec_in(where) else _spec_argument(cells.attrs["runs"][-1], store)
    chosen = [*arguments(where), *(["--spec", spec] if spec else arguments(left.exclusions))]
    trimmed = f"{store.rstrip('/').removesuffix('.zarr')}-trimmed.zarr"
    return [
        *lines,
        "To leave them out of a table, as here of the status:",
        f"  {shell_command('status', store, *chosen)}",
        "To make a cube without them:",
        f"  {shell_command('copy', store, '--to', trimmed, *chosen)}",
    ]


def left_behind_advice(store: StoreLike) -> str:
    """Empty unless the store has pending cells that its latest spec does not ask for."""
    return "\n".join(advice_lines(load(store), store_name(store)))


def _spec_argument(run: dict[str, Any], store: str) -> str | None:
    """The preset or file that a run came from, if it still says the same."""
    from sweep.execution.resuming import project_folder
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
