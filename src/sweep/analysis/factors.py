"""The cube as a factorial experiment: its factors, their levels, and the settings that two levels share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.notes import named
from sweep.analysis.settings import AXES, Settings
from sweep.arrays import Floats, Ints, Mask
from sweep.cell_table.selecting import column_names, coordinate_named
from sweep.cell_table.table import Array, Cells
from sweep.errors import InputError

# How the coordinates of each method's parameters start. The others of the algorithm axis are the learner's.
_PARAMETERS = {
    "selector": "selector_",
    "filter": "filter_",
    "space_transform": "space_transform_",
    "space_distance": "space_distance_",
    "space_hubness_reduction": "space_reduction_",
}


@dataclass(frozen=True)
class Factor:
    """An axis or a coordinate. A level is a position in `levels`."""

    cells: Cells
    name: str

    @classmethod
    def named(cls, cells: Cells, name: str, option: str) -> "Factor":
        factor = cls(cells, coordinate_named(cells, name, option))
        if factor.axis == "split":
            raise InputError(f"{option} {name}: an effect is a mean over the splits. Choose some with --where.")
        if factor.axis == "dataset" and option != "--by":
            raise InputError(f"{option} {name}: levels are compared within each dataset. Use --by {name}.")
        return factor

    @property
    def axis(self) -> str:
        return self.cells.axes[self.name]

    @property
    def column(self) -> str:
        """Its name in a table."""
        return column_names(self.cells).get(self.name, self.name)

    @cached_property
    def _coded(self) -> tuple[Ints, Array]:
        values = self.cells.coordinate(self.name)
        return pd.factorize(values, sort=values.dtype.kind in "if", use_na_sentinel=False)

    @property
    def levels(self) -> Array:
        """Numbers rise, and names are in the cube's order."""
        return self._coded[1]

    def phrase(self, level: int) -> str:
        """For the template of a note."""
        value = self.levels[level]
        return f"{value:.12g}" if isinstance(value, float) else named(value) if self.name == self.axis else str(value)

    def levels_of_labels(self, labels: Mask) -> list[int]:
        return list(np.unique(self._coded[0][labels]).tolist())

    def labels_of(self, level: int) -> Mask:
        return np.asarray(self._coded[0] == level)

    def level_of(self, settings: Settings) -> Ints:
        return np.asarray(self._coded[0][settings[self.axis]])

    def applies(self, settings: Settings) -> Mask:
        """Not where a method lacks this parameter, as `rbfn` lacks k."""
        absent = pd.isna(self.levels) | (self.levels == (0 if self.name == "k" else ""))
        return np.asarray(~absent[self.level_of(settings)])

    def levels_in(self, settings: Settings) -> list[int]:
        """To tune nothing is a level too."""
        return list(np.unique(self.level_of(settings)[self.applies(settings) | (self.name == "tune")]).tolist())

    def default_reference(self, settings: Settings) -> int:
        """The level that does nothing, or else the first."""
        levels = self.levels_in(settings)
        if self.name == "ratio":
            return levels[-1]
        if self.axis == "noise":
            plain = self.level_of(settings)[_is_clean(settings)].tolist()
        else:
            plain = [level for level in levels if self.levels[level] in ("none", "dataset", "")]
        return next((level for level in levels if level in plain), levels[0])

    @cached_property
    def siblings(self) -> list["Factor"]:
        """The other coordinates that vary along its axis. An axis has none: its levels are whole labels."""
        names = [] if self.name == self.axis else self.cells.labels[self.axis].columns.drop(self.name).tolist()
        return [other for name in names if len((other := Factor(self.cells, name)).levels) > 1]

    def lacks(self, other: "Factor", settings: Settings) -> bool:
        """Whether `other` is a parameter that comes with the levels of this, and these settings are without it."""
        if other.axis != self.axis or other.name == other.axis:
            return False
        if self.axis == "noise":
            return bool((_is_clean(settings) | ~other.applies(settings)).all())
        owner = next((method for method, start in _PARAMETERS.items() if other.name.startswith(start)), "learner")
        owners = (owner, self.axis, "tune") if owner == "learner" else (owner, self.axis)
        return self.name in owners and not other.applies(settings).any()


def _is_clean(settings: Settings) -> Mask:
    return np.asarray(settings.cells.coordinate("noise_model")[settings["noise"]] == "none")


def varying_factors(cells: Cells, settings: Settings) -> list[Factor]:
    """The ratio, the parts of an algorithm with each method before the parameters, and the noise."""
    methods = [name for name in ("learner", *_PARAMETERS) if name in cells.axes]
    names = dict.fromkeys(["ratio", *methods, *cells.labels["algorithm"].columns, "noise"])
    return [factor for name in names if len((factor := Factor(cells, name)).levels_in(settings)) > 1]


def level_means(
    settings: Settings, scores: Floats, factor: Factor, level: int, reference: int, within: Mapping[Factor, int]
) -> tuple[Floats, Floats, Mask]:
    """For each dataset, the means of a level and of the reference over the settings and splits that both have.

    Those settings come third. They lie `within` one level of some other factors. `scores` is by setting and split.
    A parameter that only one side has is averaged there first.
    """
    sides = [factor.level_of(settings) == one for one in (level, reference)]
    whole = [settings.only(side) for side in sides]
    for other, its_level in within.items():
        lacking = [factor.lacks(other, side) for side in whole]
        is_within = other.level_of(settings) == its_level
        sides = [
            side if lacks and not all(lacking) else side & is_within for side, lacks in zip(sides, lacking, strict=True)
        ]
    held = [other for other in factor.siblings if not any(factor.lacks(other, side) for side in whole)]
    key = np.zeros(len(settings), np.int64)
    for column in (
        *(settings[axis] for axis in AXES if axis != factor.axis),
        *(one.level_of(settings) for one in held),
    ):
        key = pd.factorize(key * (column.max() + 1) + column)[0]

    def means(side: Mask) -> Floats:
        """By key and split. One missing cell leaves NaN, or the mean would be of other settings."""
        sums = np.zeros((key.max() + 1, scores.shape[1]))
        np.add.at(sums, key[side], scores[side])
        return np.asarray(sums / np.bincount(key[side], minlength=len(sums))[:, None])

    dataset = np.zeros(key.max() + 1, np.int64)
    dataset[key] = settings["dataset"]

    def by_dataset(values: Array) -> Any:
        return np.bincount(dataset, values.sum(axis=1), settings.cells.size("dataset"))

    with np.errstate(invalid="ignore"):
        pairs = [means(side) for side in sides]
        both = ~np.isnan(pairs[0] + pairs[1])
        own, of_reference = (by_dataset(np.where(both, side, 0)) / by_dataset(both) for side in pairs)
    return own, of_reference, (sides[0] | sides[1]) & both[key].any(axis=1)
