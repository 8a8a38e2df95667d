"""Skipped cells whose setting does apply, but which had too few rows. Tables treat them as missing.

A run stores its reason for each cell that it skips. One that the plan or an earlier version skipped has none, and is
told from a cell that does not apply by the cells around it.
"""

from collections import defaultdict

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.analysis.cell_values import array_of
from sweep.analysis.results import Note, omission
from sweep.analysis.spaces import definitions_of, spaces_of
from sweep.analysis.unsuited import why_no_noise, why_not_for_task, why_not_in_space
from sweep.arrays import Floats, Mask
from sweep.errors import listing
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.selectors import SELECTORS
from sweep.schema import SKIP_REASON, Status

# A status in memory only. Like pending and failed it is below SKIPPED, so a table expects a score of the cell.
TOO_FEW_ROWS = -1
# A variable in memory only: by dataset and algorithm, the ratios at which the whole cube has cells that apply.
RATIOS_RUN = "ratios run"


def with_too_few_rows_marked(cube: xr.Dataset) -> xr.Dataset:
    """Call it before any selection, which would hide the splits in which a setting ran."""
    status = array_of(cube, "status")
    skipped, applies = status == Status.SKIPPED, status < Status.SKIPPED
    cube = cube.assign({RATIOS_RUN: (("dataset", "algorithm"), _ratios_run(cube, applies))})
    if not skipped.any():
        return cube
    algorithm_applies = applies.any(axis=(1, 4), keepdims=True)  # to this dataset and ratio
    noise_applies = applies.any(axis=(1, 2, 3)) | _built_in_noise_applies(cube)
    marked = skipped & algorithm_applies & noise_applies[:, None, None, None, :]
    marked &= _has_split(cube)[:, :, None, None, None]
    for of_reason in skips_by_reason(cube, skipped & algorithm_applies).values():
        marked |= of_reason
    return cube.assign(status=cube["status"].copy(data=np.where(marked, TOO_FEW_ROWS, status)))


def _ratios_run(cube: xr.Dataset, applies: Mask) -> NDArray[np.object_]:
    found = np.full((cube.sizes["dataset"], cube.sizes["algorithm"]), frozenset(), object)
    datasets, places, algorithms = np.nonzero(applies.any(axis=(1, 4)))
    ratios: dict[tuple[int, int], list[float]] = defaultdict(list)
    for d, a, ratio in zip(
        datasets.tolist(), algorithms.tolist(), cube.variables["ratio"].values[places].tolist(), strict=True
    ):
        ratios[d, a].append(ratio)
    for place, of_place in ratios.items():
        found[place] = frozenset(of_place)
    return found


def _built_in_noise_applies(cube: xr.Dataset) -> Mask:
    """By dataset and noise setting."""
    applies = np.zeros((cube.sizes["dataset"], cube.sizes["noise"]), bool)
    for i, model in enumerate(cube.variables["noise_model"].values):
        if model in NOISE_MODELS:
            applies[:, i] = np.isin(cube.variables["task"].values, NOISE_MODELS[model].tasks)
    for places in _unsuited_noise(cube).values():
        applies &= ~places
    return applies


def _unsuited_noise(cube: xr.Dataset) -> dict[str, Mask]:
    """For each reason, by dataset and noise setting."""
    found: dict[str, Mask] = {}
    noises = definitions_of(cube, "noise")
    for d, dataset in enumerate(definitions_of(cube, "dataset")):
        for n, noise in enumerate(noises):
            if reason := why_no_noise(noise, dataset):
                found.setdefault(reason, np.zeros((cube.sizes["dataset"], len(noises)), bool))[d, n] = True
    return found


def _has_split(cube: xr.Dataset) -> Mask:
    """By dataset and split. False for a ready-made fold that the dataset lacks."""
    has_split = np.ones((cube.sizes["dataset"], cube.sizes["split"]), bool)
    if cube.attrs["protocol"]["definition"]["kind"] == "given":
        definitions = {label["label"]: label["definition"] for label in cube.attrs["labels"]["dataset"]}
        for i, dataset in enumerate(cube.variables["dataset"].values):
            folds = definitions.get(dataset, {}).get("given_folds", ["r0-f0"])  # a test file is the only fold
            has_split[i] = np.isin(cube.variables["split"].values, list(folds))
    return has_split


def skips_by_reason(cube: xr.Dataset, cells: Mask) -> dict[str, Mask]:
    """Those of the cells that a run skipped, by the reason that it stored."""
    if SKIP_REASON not in cube:
        return {}
    codes, found = array_of(cube, SKIP_REASON), {}
    cells = cells & np.isin(array_of(cube, "status"), (Status.SKIPPED, TOO_FEW_ROWS))
    for code, reason in enumerate(cube[SKIP_REASON].attrs.get("reasons", ())):
        if (
            cube[SKIP_REASON].attrs.get("kinds", ["run"] * (code + 1))[code] == "run"
            and (of_reason := cells & (codes == code)).any()
        ):
            found[reason] = of_reason
    return found


def never_ran(cube: xr.Dataset, cells: Mask, ratios: Floats) -> list[Note]:
    """Names the algorithms and noise settings that are skipped in all their `cells` of a dataset, and why.

    `ratios` are by position on the axes of ratio and algorithm.
    """
    status = array_of(cube, "status")
    skipped, applies = cells & (status == Status.SKIPPED), cells & (status < Status.SKIPPED)
    if not skipped.any():
        return []
    datasets, algorithms = cube.variables["dataset"].values, cube.variables["algorithm"].values
    notes, explained = [], runs_elsewhere(cube, cells)
    for reason, places in _unsuited_noise(cube).items():
        places = places & skipped.any(axis=(1, 2, 3))
        for n in np.flatnonzero(places.any(axis=0)):
            where = f"{cube['noise'].to_numpy()[n]} on {listing(datasets[places[:, n]], 4)}"
            notes.append(omission(f"skipped in every split, as {reason}", where))
    for reason, of_reason in skips_by_reason(cube, skipped).items():
        places = np.asarray(of_reason.any(axis=(1, 4)))
        names = []
        for a in np.flatnonzero(places.any(axis=(0, 1))):
            at = listing(f"{ratio:g}" for ratio in ratios[places[:, :, a].any(axis=0), a])
            name = algorithms[a] if at == "1" or algorithms[a].endswith(f"@{at}") else f"{algorithms[a]} at ratio {at}"
            names.append(f"{name} on {listing(datasets[places[:, :, a].any(axis=1)], 4)}")
        notes.append(omission(f"skipped in every split, as {reason}", "; ".join(names)))
        explained |= places.any(axis=1)
    # Only these could be skipped by a version that stored no reason.
    decided_in_run = ~np.isin(cube.variables["selector"].values, list(SELECTORS))
    if "tune" in cube.coords:
        decided_in_run |= cube.variables["tune"].values != ""
    absent = skipped.any(axis=(1, 2, 4)) & ~applies.any(axis=(1, 2, 4)) & ~explained
    if not absent.any():
        return notes
    # Any algorithm is absent where the chosen noise does not suit the dataset.
    absent &= np.any(cells.any(axis=(1, 2, 3)) & _noise_may_apply(cube), axis=1, keepdims=True)
    for reason, places in _by_likely_reason(cube, absent, decided_in_run).items():
        names = [f"{algorithms[a]} on {listing(datasets[places[:, a]], 4)}" for a in np.flatnonzero(places.any(axis=0))]
        notes.append(omission(f"skipped in every split, {reason}", "; ".join(names)))
    return notes


def _by_likely_reason(cube: xr.Dataset, absent: Mask, decided_in_run: Mask) -> dict[str, Mask]:
    """By dataset and algorithm. That a plain built-in algorithm is for the other task goes without saying."""
    datasets, algorithms, tasks = definitions_of(cube, "dataset"), definitions_of(cube), cube.variables["task"].values
    found: dict[str, Mask] = {}
    for d, a in np.argwhere(absent).tolist():
        reason = why_not_for_task(algorithms[a], tasks[d])
        only_sparse = datasets[d].get("only_sparse")
        if decided_in_run[a] or ((only_sparse or "space" in algorithms[a]) and not reason):
            reason = reason or why_not_in_space(algorithms[a], datasets[d], tasks[d])
            likely = "for want of dense inputs, which would be too large," if only_sparse else "for too few rows"
            words = f"as {reason}" if reason else f"{likely} or because it does not apply"
            found.setdefault(words, np.zeros_like(absent))[d, a] = True
    return found


def has_fitted_space(cube: xr.Dataset) -> Mask:
    """By algorithm. A run can skip such a one for its space, and not only for too few rows."""
    return np.array(["transform" in space or "hubness_reduction" in space for space in spaces_of(cube)], bool)


def _noise_may_apply(cube: xr.Dataset) -> Mask:
    return np.asarray(
        _built_in_noise_applies(cube) | ~np.isin(cube.variables["noise_model"].values, list(NOISE_MODELS))
    )


def runs_elsewhere(cube: xr.Dataset, cells: Mask) -> Mask:
    """By dataset and algorithm: it was chosen, and the cube has it only at other ratios than the chosen ones."""
    chosen = cells.any(axis=(1, 2, 4))
    if RATIOS_RUN not in cube:
        return np.zeros_like(chosen)
    ratios = set(cube.variables["ratio"].values[cells.any(axis=(0, 1, 3, 4))].tolist())
    run = cube.variables[RATIOS_RUN].values
    elsewhere = np.asarray(chosen & run.astype(bool))
    elsewhere[elsewhere] = [ratios.isdisjoint(of_place) for of_place in run[elsewhere]]
    return elsewhere


def at_other_ratios(cube: xr.Dataset, cells: Mask) -> dict[str, list[float]]:
    """The algorithms of `runs_elsewhere`, with the ratios at which the cube has them."""
    elsewhere = runs_elsewhere(cube, cells)
    return {
        str(cube.variables["algorithm"].values[a]): sorted(
            set().union(*cube.variables[RATIOS_RUN].values[elsewhere[:, a], a])
        )
        for a in np.flatnonzero(elsewhere.any(axis=0))
    }
