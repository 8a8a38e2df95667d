"""What a change of the spec leaves behind in a cube, and the way out of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.cell_values import array_of
from sweep.analysis.filters import ENTRANT_LABEL, ENTRANT_RATIO, flags
from sweep.arrays import Mask
from sweep.errors import counted, listing
from sweep.schema import DIMENSIONS, Status

# A cell may be outside the spec on several axes. Ruling out a dataset costs a comparison the least.
_AXES = ("dataset", "noise", "ratio", "split", "algorithm")
_OF_ENTRANTS = {"ratio": ENTRANT_RATIO, "algorithm": ENTRANT_LABEL}


@dataclass(frozen=True)
class LeftBehind:
    """Pending cells that the latest spec does not ask for. They were discarded, or never finished."""

    count: int
    labels: dict[str, list[Any]]  # by axis, those that the spec lacks; each of the cells has one
    is_all: bool  # ruling them out would leave none of the chosen cells

    @property
    def sentence(self) -> str:
        places = "; ".join(f"{axis}s: {listing(labels, 8)}" for axis, labels in self.labels.items())
        verb, them = ("is", "it") if self.count == 1 else ("are", "them")
        return (
            f"{counted(self.count, 'pending cell')} {verb} outside the latest spec ({places}), "
            f"so `resume` will not compute {them}."
        )

    @property
    def exclusions(self) -> dict[str, list[Any]]:
        return {f"{axis}!": labels for axis, labels in self.labels.items()}

    def way_out(self, command: str) -> str:
        """The command, without these cells."""
        return f"{command} {flags(self.exclusions)}".strip()

    def advice(self, command: str) -> str:
        if self.is_all:
            return f"{self.sentence} Run a spec that has those again."
        return f"{self.sentence} Run a spec that has those again, or leave them out: `{self.way_out(command)}`"


def latest_labels(cube: xr.Dataset) -> dict[str, list[Any]]:
    """By axis, what the spec of `resume` asks for. The log of an earlier version tells only the datasets."""
    latest = cube.attrs["runs"][-1] if cube.attrs["runs"] else {}
    if "asked" in latest:
        return dict(latest["asked"])
    return {"dataset": list(latest["fingerprints"])} if "fingerprints" in latest else {}


def left_behind(cube: xr.Dataset, cells: Mask | None = None) -> LeftBehind | None:
    """Among the given cells, by default all."""
    status = array_of(cube, "status")
    chosen = status < Status.SKIPPED if cells is None else cells & (status < Status.SKIPPED)
    pending, asked = chosen & (status == Status.PENDING), latest_labels(cube)
    if not pending.any():
        return None
    count, labels = 0, {}
    for axis in (axis for axis in _AXES if axis in asked):
        coordinate = cube.coords.get(_OF_ENTRANTS.get(axis, axis), cube[axis])
        along = coordinate.to_numpy().reshape([-1 if name in coordinate.dims else 1 for name in DIMENSIONS])
        outside = pending & ~np.isin(along, asked[axis])
        if outside.any():
            other_axes = tuple(i for i, name in enumerate(DIMENSIONS) if name not in coordinate.dims)
            labels[axis] = list(dict.fromkeys(along.ravel()[outside.any(axis=other_axes)].tolist()))
            count += int(outside.sum())
            pending, chosen = pending & ~outside, chosen & ~np.isin(along, labels[axis])
    return LeftBehind(count, labels, not chosen.any()) if count else None


def unrequested_advice(cube: xr.Dataset, cells: Mask, command: str) -> str:
    """For a table across datasets. Empty unless some algorithm was never run on some of them, and others remain."""
    status = array_of(cube, "status")
    runs = np.asarray((cells & (status < Status.SKIPPED)).any(axis=(1, 2, 4)))  # by dataset and algorithm
    requested = (cells & (status != Status.NOT_REQUESTED)).any(axis=(1, 2, 4))
    datasets, algorithms = runs.any(axis=1), runs.any(axis=0)
    gaps = np.outer(datasets, algorithms) & ~requested
    lacking = gaps.any(axis=1)
    if not lacking.any() or not (datasets & ~lacking).any():
        return ""
    names = cube["dataset"].to_numpy()[lacking].tolist()
    way_out = f"{command} {flags({'dataset!': names})}".strip()
    absent = listing(cube["algorithm"].to_numpy()[gaps.any(axis=0)], 8)
    return f"No spec has asked for {absent} on {listing(names, 8)}. To use only the other datasets: `{way_out}`"
