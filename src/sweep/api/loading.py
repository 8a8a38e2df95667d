"""Reading the cells and scores that a table needs, from a store or a cube in memory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from sweep.analysis import measures, selection_scores
from sweep.analysis.filters import SPEC_KEYS, Where, conditions, select, spec_in, unchecked_masks, with_absences_named
from sweep.analysis.measures import Measure, MetricsLike
from sweep.analysis.rescoring import needed_to_rescore
from sweep.analysis.results import Note, TableResult
from sweep.analysis.scores import Scores, lacks_values
from sweep.analysis.skipped_cells import with_too_few_rows_marked
from sweep.cube.reader import Reader, with_space_diagnostics
from sweep.cube.storage import StoreLike
from sweep.errors import InputError, warn
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.metrics import SelectionMetric
from sweep.schema import DIAGNOSTICS_PENDING, DIMENSIONS, SKIP_REASON

if TYPE_CHECKING:
    from sweep.spec.load import SpecLike

CubeLike = StoreLike | xr.Dataset


def within_spec(where: Where, spec: "SpecLike | None") -> Where:
    """The conditions, and that a cell is one that the spec asks for. The spec is read now, and no data file."""
    if spec is None:
        return where
    from sweep.api.spec_cells import SpecCells  # imports Pydantic, which reading a cube otherwise does without

    return dict(conditions(where)) | dict.fromkeys(SPEC_KEYS, SpecCells(spec))


def spec_warnings(cube: xr.Dataset, where: Where) -> list[Note]:
    """How the whole cube falls short of the spec in `where`, if there is one."""
    if not (spec := spec_in(where)):
        return []
    return [Note(text, "caution") for text in spec.warnings(cube, unchecked_masks(cube, where))]


def cube_of(store: CubeLike, variables: list[str]) -> xr.Dataset:
    if not isinstance(store, xr.Dataset):
        return _read(Reader(store), variables)
    if "labels" not in store.attrs or "status" not in store:
        raise InputError("This Dataset lacks a cube's `status` or attributes. Pass one from sweep.open or sweep.run.")
    # `.sel(ratio=0.2)` turns an axis and its coordinates into scalars.
    for dimension, labels in store.attrs["labels"].items():
        if dimension not in store.dims:
            if dimension not in store.coords:
                raise InputError(f"This Dataset has lost its {dimension} axis. Select with .sel, and do not reduce.")
            scalars = {name for label in labels for name in label["coordinates"]} & set(store.coords)
            store = store.expand_dims(dimension).assign_coords(
                {name: (dimension, [store[name].item()]) for name in scalars}
            )
    # Zarr's own text type, or the fixed width that `.sel` leaves, would not compare and join like Python's.
    as_text = {name: var.astype(object) for name, var in store.coords.variables.items() if var.dtype.kind in "TU"}
    cube = with_space_diagnostics(store.assign_coords(as_text).transpose(*DIMENSIONS, ...))
    return with_absences_named(_in_order(cube))


def _read(reader: Reader, variables: list[str]) -> xr.Dataset:
    return with_absences_named(_in_order(reader.dataset([SKIP_REASON, *variables])))


def _in_order(cube: xr.Dataset) -> xr.Dataset:
    """A cube that has grown holds its splits in the order in which they came."""
    if {"repeat", "fold"} <= set(cube.coords):
        order = np.lexsort((cube["fold"], cube["repeat"]))
        if (np.diff(order) < 0).any():
            return cube.isel(split=order)
    return cube


@contextmanager
def scores_of(
    store: CubeLike,
    metric: MetricsLike,
    better: str | None = None,
    also: Sequence[str] = (),
    where: Where = None,
    *,
    asked: Where = None,
    command: str = "",
) -> Iterator[Scores]:
    """Reads `status`, `run`, the variables in `also` and what the metrics need.

    `where` cuts the cube down. A table that needs the whole cube gives its conditions as `asked`, for the warnings
    about a spec. Advice in messages builds on `command`.
    """
    given = measures.listed(metric)
    reader = None if isinstance(store, xr.Dataset) else Reader(store)
    variables = reader.manifest.cell_arrays if reader else cube_of(store, []).data_vars
    with measures.resolved(given, better, variables) as chosen:
        paths = ["run", *also, *(path for measure in chosen for path in _needed(measure))]

        def read(more: list[str]) -> tuple[xr.Dataset, list[Note]]:
            whole = _read(reader, [*paths, *more]) if reader else cube_of(store, [])
            return selected(whole, where), spec_warnings(whole, where or asked)

        cube, warnings = read([])
        lacking = [path for measure in chosen if lacks_values(cube, measure) for path in needed_to_rescore(measure)]
        if reader and not set(lacking) <= set(paths):
            cube, warnings = read(lacking)
        yield Scores(cube, chosen, bool(given), reader.entries if reader else None, warnings=warnings, command=command)


def _needed(measure: Measure) -> list[str]:
    if measure.variable:
        return [measure.variable, *([DIAGNOSTICS_PENDING] if measure.variable in ALL_DIAGNOSTICS else [])]
    if isinstance(measure.metric, SelectionMetric):
        return [*selection_scores.COUNTS, *(selection_scores.LISTS if measure.metric.needs_rows else ())]
    return needed_to_rescore(measure)


def selected(cube: xr.Dataset, where: Where) -> xr.Dataset:
    """The chosen cells, with those that were skipped for too few rows marked as missing."""
    return select(with_too_few_rows_marked(cube), where)


def store_name(store: CubeLike) -> str:
    """As a command line has it."""
    return "STORE" if isinstance(store, xr.Dataset) else os.fspath(store)


def issue_warnings(result: TableResult) -> None:
    for warning in result.warnings:
        warn(warning.text)
