"""Skipped cells whose setting does apply, but which had too few rows. Tables treat them as missing.

The cube has one status for both kinds, so they are told apart by the cells around them.
"""

import numpy as np
import xarray as xr

from sweep.arrays import Mask
from sweep.errors import listing
from sweep.methods.noise import NOISE_MODELS
from sweep.schema import Status

# A status in memory only. Like pending and failed it is below SKIPPED, so a table expects a score of the cell.
TOO_FEW_ROWS = -1


def with_too_few_rows_marked(cube: xr.Dataset) -> xr.Dataset:
    """Call it before any selection, which would hide the splits in which a setting ran."""
    status = cube["status"].to_numpy()
    skipped, applies = status == Status.SKIPPED, status < Status.SKIPPED
    if not skipped.any():
        return cube
    algorithm_applies = applies.any(axis=(1, 4), keepdims=True)  # to this dataset and ratio
    noise_applies = applies.any(axis=(1, 2, 3)) | _built_in_noise_applies(cube)
    marked = skipped & algorithm_applies & noise_applies[:, None, None, None, :]
    marked &= _has_split(cube)[:, :, None, None, None]
    return cube.assign(status=cube["status"].copy(data=np.where(marked, TOO_FEW_ROWS, status)))


def _built_in_noise_applies(cube: xr.Dataset) -> Mask:
    """By dataset and noise setting."""
    applies = np.zeros((cube.sizes["dataset"], cube.sizes["noise"]), bool)
    for i, model in enumerate(cube["noise_model"].to_numpy()):
        if model in NOISE_MODELS:
            applies[:, i] = np.isin(cube["task"], NOISE_MODELS[model].tasks)
    return applies


def _has_split(cube: xr.Dataset) -> Mask:
    """By dataset and split. False for a ready-made fold that the dataset lacks."""
    has_split = np.ones((cube.sizes["dataset"], cube.sizes["split"]), bool)
    if cube.attrs["protocol"]["definition"]["kind"] == "given":
        definitions = {label["label"]: label["definition"] for label in cube.attrs["labels"]["dataset"]}
        for i, dataset in enumerate(cube["dataset"].to_numpy()):
            folds = definitions.get(dataset, {}).get("given_folds", ["r0-f0"])  # a test file is the only fold
            has_split[i] = np.isin(cube["split"], list(folds))
    return has_split


def is_outside(selector: str) -> bool:
    """Whether it is a user's `module:function`. Only those can choose how many rows they keep."""
    return ":" in selector


def never_ran(cube: xr.Dataset, cells: Mask) -> list[str]:
    """Each tuned algorithm, or one with an outside selector, with the datasets on which all its `cells` are skipped.

    Whether such an algorithm has enough rows shows only in the run, so no plan has told of these.
    """
    status = cube["status"].to_numpy()
    skipped = (cells & (status == Status.SKIPPED)).any(axis=(1, 2, 4))
    absent = skipped & ~(cells & (status < Status.SKIPPED)).any(axis=(1, 2, 4))
    decided_in_run = np.array([is_outside(selector) for selector in cube["selector"].to_numpy()], bool)
    if "tune" in cube.coords:
        decided_in_run |= cube["tune"].to_numpy() != ""
    datasets, algorithms = cube["dataset"].to_numpy(), cube["algorithm"].to_numpy()
    return [
        f"{algorithms[i]} on {listing(datasets[absent[:, i]], 4)}"
        for i in np.flatnonzero(absent.any(axis=0) & decided_in_run)
    ]
