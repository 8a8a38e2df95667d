"""Reading the cells and scores that a table needs, from a store or a cube in memory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from sweep.analysis import measures, selection_scores
from sweep.analysis.cell_values import require_times
from sweep.analysis.filters import SPEC_KEYS, Where, conditions, select, spec_in, unchecked_masks, with_absences_named
from sweep.analysis.measures import Measure, MetricsLike
from sweep.analysis.rescoring import needed_to_rescore
from sweep.analysis.results import Note, TableResult, stored_remarks
from sweep.analysis.rows import Entries
from sweep.analysis.scores import Scores, lacks_values
from sweep.analysis.skipped_cells import with_too_few_rows_marked
from sweep.analysis.titles import TITLES_OF_SPEC
from sweep.api.in_memory import as_cube, undescribed, undescribed_error
from sweep.api.stored_rows import source_of, with_rows
from sweep.cube.reader import Reader
from sweep.cube.storage import StoreLike
from sweep.cube.upgrade import with_space_diagnostics
from sweep.errors import InputError, listing, warn
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.metrics import SelectionMetric
from sweep.schema import CELL_VARIABLES, DIAGNOSTICS_PENDING, SKIP_REASON, TIMES, TOTAL_TIME

if TYPE_CHECKING:
    from sweep.spec.load import SpecLike

CubeLike = StoreLike | xr.Dataset
_OPTIONAL = ("run", SKIP_REASON, DIAGNOSTICS_PENDING)


def within_spec(where: Where, spec: "SpecLike | None") -> Where:
    """The conditions, and that a cell is one that the spec asks for. The spec is read now."""
    if spec is None:
        return where
    from sweep.api.spec_cells import SpecCells  # imports Pydantic, which reading a cube otherwise does without

    return dict(conditions(where)) | dict.fromkeys(SPEC_KEYS, SpecCells(spec))


def spec_warnings(cube: xr.Dataset, where: Where) -> list[Note]:
    """How the whole cube falls short of the spec in `where`, if there is one."""
    if not (spec := spec_in(where)):
        return []
    return [Note(text, "caution") for text in spec.warnings(cube, unchecked_masks(cube, where))]


def with_titles_of_spec(cube: xr.Dataset, where: Where) -> xr.Dataset:
    return cube.assign_attrs({TITLES_OF_SPEC: spec.titles}) if (spec := spec_in(where)) else cube


def cube_of(store: CubeLike, variables: list[str]) -> xr.Dataset:
    """With `status` and the variables. A Dataset keeps all its others, and is refused if it lacks one of these."""
    if not isinstance(store, xr.Dataset):
        return _read(_reader(store), variables)
    cube = with_absences_named(_in_order(with_space_diagnostics(as_cube(store))))
    if lacking := [name for name in variables if name not in cube and name not in _OPTIONAL]:
        raise _no_variables(lacking)
    return cube


def _no_variables(names: list[str]) -> InputError:
    return InputError(f"This Dataset has no variable {listing(names)}. Pass one that has, or the store's path.")


def cube_with_rows(store: CubeLike, paths: list[str]) -> tuple[xr.Dataset, Entries | None]:
    """`cube_of` with the arrays at `paths`, and a reader of the lists that those point into."""
    if isinstance(store, xr.Dataset):
        return with_rows(cube_of(store, []), source_of(store), paths)
    reader = _reader(store)
    return _read(reader, paths), reader.entries


def _reader(store: StoreLike) -> Reader:
    return Reader(store_name(store))


def store_name(store: CubeLike) -> str:
    """As a command line has it."""
    if isinstance(store, xr.Dataset):
        return "STORE"
    if not isinstance(store, str | os.PathLike):
        raise InputError(
            f"A {type(store).__name__} is no cube. Pass a store's path, or the whole Dataset from sweep.open or "
            "sweep.run, and name a variable with `metric`."
        )
    return os.fspath(store)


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
    source = store if isinstance(store, xr.Dataset) else _reader(store)
    variables = source.manifest.cell_arrays if isinstance(source, Reader) else source.data_vars
    entries: Entries | None
    with measures.resolved(given, better, variables) as chosen:
        if isinstance(source, Reader):
            whole, entries = _stored_scores(source, chosen, also, where), source.entries
        else:
            whole, entries = _scores_in_memory(source, chosen)
        whole = with_titles_of_spec(whole, where or asked)
        cube, warnings = selected(whole, where), spec_warnings(whole, where or asked)
        if any(measure.variable in TIMES for measure in chosen):
            require_times(cube)
        try:
            yield Scores(cube, chosen, bool(given), entries, stored_remarks(cube), warnings, command)
        except KeyError as error:  # a table may do without what a user's Dataset lacks, so it gets to try
            if dropped := [name for name in also if name not in whole and repr(name) in str(error)]:
                raise _no_variables(dropped) from None
            if error.args and error.args[0] in (names := undescribed(whole)):
                raise undescribed_error(names) from None
            raise


def _stored_scores(reader: Reader, chosen: list[Measure], also: Sequence[str], where: Where) -> xr.Dataset:
    paths = ["run", *also, *(path for measure in chosen for path in _needed(measure))]
    whole = _read(reader, paths)
    cube = select(whole, where)
    lacking = [path for measure in chosen if lacks_values(cube, measure) for path in needed_to_rescore(measure)]
    return whole if set(lacking) <= set(paths) else _read(reader, [*paths, *lacking])


def _scores_in_memory(given: xr.Dataset, chosen: list[Measure]) -> tuple[xr.Dataset, Entries | None]:
    """The store is read only for what the Dataset cannot give."""
    cube = cube_of(given, [])
    with_gaps = [measure for measure in chosen if lacks_values(cube, measure)]
    paths = [path for measure in with_gaps for path in needed_to_rescore(measure)]
    for measure in chosen:
        if isinstance(measure.metric, SelectionMetric):
            paths += selection_scores.LISTS if measure.needs_noise and selection_scores.lacks_counts(cube) else []
        elif measure.variable is None:
            paths += needed_to_rescore(measure)
    if not paths:
        return cube, None
    stored = [measure.name for measure in with_gaps if measure.name in CELL_VARIABLES]
    return with_rows(cube, source_of(given), paths, stored)


def _needed(measure: Measure) -> list[str]:
    if measure.variable in TIMES:
        return [measure.variable, TOTAL_TIME]
    if measure.variable:
        return [measure.variable, *([DIAGNOSTICS_PENDING] if measure.variable in ALL_DIAGNOSTICS else [])]
    if isinstance(measure.metric, SelectionMetric):
        return [*selection_scores.COUNTS, *(selection_scores.LISTS if measure.metric.needs_rows else ())]
    return needed_to_rescore(measure)


def selected(cube: xr.Dataset, where: Where) -> xr.Dataset:
    """The chosen cells, with those that were skipped for too few rows marked as missing."""
    return select(with_too_few_rows_marked(cube), where)


def issue_warnings(result: TableResult) -> None:
    for warning in result.warnings:
        warn(warning.text)
