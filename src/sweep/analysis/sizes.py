"""How many prototypes the cells have, and which algorithms decide that for themselves."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from sweep.analysis.cell_values import array_of, stored_values
from sweep.arrays import Floats, Mask
from sweep.errors import listing
from sweep.methods.selectors import SELECTORS
from sweep.schema import GENERATED, Status

SIZES = ("n_train", "n_prototypes", "n_corrupted_kept")


def filters_of(cube: xr.Dataset) -> list[str]:
    """For each algorithm its filter, or an empty text. A coordinate of that name may be a learner's parameter."""
    definitions = {label["label"]: label["definition"] for label in cube.attrs["labels"]["algorithm"]}
    return [definitions.get(label, {}).get("filter", [""])[0] for label in cube["algorithm"].to_numpy()]


def size_is_open(cube: xr.Dataset) -> Mask:
    """For each algorithm, whether only a run shows how many prototypes it has. A user's selector may be such a one."""
    selectors = [SELECTORS.get(name) for name in cube["selector"].to_numpy()]
    by_selector = [selector is None or selector.chooses_size or selector.generates for selector in selectors]
    return np.asarray(np.array(by_selector, bool) | np.array(filters_of(cube), bool))


def share_kept(cube: xr.Dataset) -> Floats:
    """NaN for the cells that are not done."""
    shares = stored_values(cube, "n_prototypes") / stored_values(cube, "n_train")
    return np.where(array_of(cube, "status") == Status.DONE, shares, np.nan)


def off_ratio(cube: xr.Dataset, ratios: Floats | None = None) -> Mask:
    """The done cells that have another number of prototypes than their ratio asks for.

    `ratios` replace the cube's, by position on the axes of ratio and algorithm.
    """
    ratio = cube.variables["ratio"].values[:, None] if ratios is None else ratios
    asked = np.maximum((stored_values(cube, "n_train") * ratio[:, :, None]).round(), 1)
    cells: Mask = (array_of(cube, "status") == Status.DONE) & (array_of(cube, "n_prototypes") != asked)
    return cells


def generated(cube: xr.Dataset) -> Mask:
    """The cells whose prototypes are no training rows."""
    if "n_corrupted_kept" not in cube:
        return np.zeros_like(array_of(cube, "status"), bool)
    cells: Mask = array_of(cube, "n_corrupted_kept") == GENERATED
    return cells


def keeps_every_row(cube: xr.Dataset) -> Mask:
    """Equal scores would not show that: a selector may drop rows to no effect."""
    cells: Mask = (array_of(cube, "n_prototypes") == array_of(cube, "n_train")) & ~generated(cube)
    return cells


def kept_note(shares: Mapping[str, float]) -> str:
    listed = listing((f"{name} {share:.1%}" for name, share in shares.items()), 20)
    return f"The ratio is not the share of the training rows that these keep, which is on average: {listed}."
