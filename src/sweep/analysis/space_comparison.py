"""Each algorithm against the same one in another space, on each dataset."""

from collections import defaultdict

import numpy as np
import pandas as pd

from sweep.analysis import spaces
from sweep.analysis.contrasts import contrast
from sweep.analysis.log import Log
from sweep.analysis.notes import names, omission, places_of
from sweep.analysis.options import Testing
from sweep.analysis.results import SpaceComparison
from sweep.analysis.settings import Settings
from sweep.analysis.spaces import SpaceDefinition
from sweep.arrays import Floats, Mask
from sweep.cell_table.building import ABSENT, SPACE_COORDINATES
from sweep.cell_table.conditions import Where, conditions
from sweep.cell_table.measures import Measure
from sweep.cell_table.selecting import masks
from sweep.cell_table.table import Cells
from sweep.errors import InputError, listing
from sweep.stats.descriptive import moments

BASELINE = {"space": ["baseline"]}
SKEWNESS = "space_hubness_skewness"


def names_a_space(at: Where) -> bool:
    return any(key == "space" or key.startswith("space_") for key, _ in conditions(at, "--reference-at"))


class Counterparts:
    """Finds the algorithms that can be another's reference, by their positions."""

    def __init__(self, cells: Cells, at: Where) -> None:
        self._datasets, self._spaces = cells.definitions("dataset"), spaces.spaces_of(cells)
        self._labels, self._fixed = cells.coordinate("algorithm"), _fixed_keys(cells, at)
        self._families = list(map(spaces.without_space, cells.definitions("algorithm")))
        self._ignores_distances = spaces.ignore_distances(cells)
        self._members: dict[str, list[int]] = defaultdict(list)
        for a, family in enumerate(self._families):
            self._members[family].append(a)

    def space(self, d: int, a: int) -> SpaceDefinition:
        return spaces.without_repeats(self._spaces[a], self._datasets[d])

    def is_reference(self, d: int, a: int) -> bool:
        """Whether it is in the space that the others are compared with."""
        return self._has_fixed_keys(d, a) if self._fixed else not self.space(d, a)

    def of(self, d: int, a: int) -> list[int]:
        """The best first. Of two in the same space, that is the one that spells it as this algorithm does."""
        members = sorted(
            self._members[self._families[a]], key=lambda b: len(set(self._spaces[a]) ^ set(self._spaces[b]))
        )
        if not self._fixed:
            return [
                b for simpler in spaces.simpler_spaces(self.space(d, a)) for b in members if self.space(d, b) == simpler
            ]
        found = [b for b in members if self._has_fixed_keys(d, b) and self._free_keys(d, b) == self._free_keys(d, a)]
        if any(self.space(d, b) != self.space(d, found[0]) for b in found):
            raise InputError(
                f"--reference-at leaves several references for {self._labels[a]}: {listing(self._labels[found], 6)}. "
                "Name one with --reference."
            )
        return found

    def must_agree(self, d: int, a: int, b: int) -> bool:
        """Whether the two differ only in distances, which they do not use."""
        return self._ignores_distances[a] and all(
            self.space(d, a).get(key) == self.space(d, b).get(key) for key in ("scale", "transform")
        )

    def _free_keys(self, d: int, a: int) -> SpaceDefinition:
        return {key: value for key, value in self.space(d, a).items() if key not in self._fixed}

    def _has_fixed_keys(self, d: int, a: int) -> bool:
        dataset = self._datasets[d]
        names = {key: value if isinstance(value, str) else value[0] for key, value in self.space(d, a).items()}
        return all(
            names.get(key, dataset.get(key)) == (dataset.get(key) if name is None else name)
            for key, name in self._fixed.items()
        )


def _fixed_keys(cells: Cells, at: Where) -> dict[str, str | None]:
    """By key of a space, the reference's setting, or None for its absence. Empty for the baseline."""
    given, fixed = dict(conditions(at, "--reference-at")), dict[str, str | None]()
    if given == BASELINE:
        return fixed
    for name, values in given.items():
        if name not in SPACE_COORDINATES or len(values) != 1:
            raise InputError(
                f"--reference-at {name}={','.join(map(str, values))}: to compare spaces, give space=baseline alone, "
                f"or one value for any of {listing(SPACE_COORDINATES)}."
            )
        key = SPACE_COORDINATES[name]
        matching = masks(cells, {name: values}, "--reference-at")["algorithm"]
        value, *others = dict.fromkeys(cells.coordinate(name)[matching])
        if others:
            raise InputError(
                f"--reference-at {name}={values[0]} should pick one value, not {listing([value, *others])}."
            )
        fixed[key] = None if value == ABSENT[key] else str(value)
    return fixed


def compare_spaces(
    cells: Cells, measures: list[Measure], where: Where, log: Log, at: Where, testing: Testing
) -> SpaceComparison:
    """`where` chooses the algorithms that are compared, and does not apply to their references."""
    keep, counterparts = masks(cells, where), Counterparts(cells, at)
    place = ", ".join(f"{key}={values[0]}" for key, values in conditions(at))

    def pair(subjects: Settings) -> tuple[Settings, Settings]:
        chosen = np.full(len(subjects), -1)
        for d, a in dict.fromkeys(_places(subjects, "dataset", "algorithm")):
            for b in [] if counterparts.is_reference(d, a) else counterparts.of(d, a):
                waiting = (subjects["dataset"] == d) & (subjects["algorithm"] == a) & (chosen < 0)
                chosen[waiting] = np.where(subjects.only(waiting).at(algorithm=b).applies(), b, -1)
        unpaired, subjects = subjects.only(chosen < 0), subjects.only(chosen >= 0)
        references = subjects.at(algorithm=chosen[chosen >= 0])
        if lacking := _without_counterpart(counterparts, unpaired, references):
            log.warnings.append(omission(f"as the same algorithm at {place} is skipped or was not requested", lacking))
        alike = np.array([counterparts.must_agree(*pair) for pair in _pairs(subjects, references)], bool)
        if alike.any():
            algorithms = names(subjects.labels("algorithm")[alike], 8)
            log.warnings.append(omission("as they use no distances and so equal their references", algorithms))
        return subjects.only(~alike), references.only(~alike)

    tested = contrast(cells, measures, keep, log, testing, pair, "algorithm")
    table, subjects, references = tested.columns, tested.subjects, tested.references
    changes = [
        spaces.change_between(counterparts.space(d, b), counterparts.space(d, a))
        for d, a, b in _pairs(subjects, references)
    ]
    table["change"] = np.array(changes, object)
    table["skewness"], table["reference_skewness"] = _paired_skewness(subjects, references, keep["split"])
    ks = cells.coordinate("hubness_k") if "hubness_k" in cells.axes else np.full(cells.size("dataset"), np.nan)
    table["hubness_k"] = ks[subjects["dataset"]]
    tasks = cells.coordinate("task")[subjects["dataset"]]
    with_unit = {one.name for one in measures if any(map(one.has_unit, tasks[table["metric"] == one.name]))}
    common = pd.DataFrame(table), testing, tested.higher_is_better, tested.originals
    return log.annotated(SpaceComparison(*common, None, place, with_unit=with_unit), cells)


def _places(settings: Settings, *axes: str) -> list[tuple[int, ...]]:
    return list(zip(*(settings[axis].tolist() for axis in axes), strict=True))


def _pairs(subjects: Settings, references: Settings) -> list[tuple[int, ...]]:
    """The positions of each one's dataset, algorithm and reference."""
    return list(
        zip(*(at.tolist() for at in (subjects["dataset"], subjects["algorithm"], references["algorithm"])), strict=True)
    )


def _without_counterpart(counterparts: Counterparts, unpaired: Settings, references: Settings) -> str:
    """Names those that have no reference, and are none for another."""
    axes = ("dataset", "algorithm", "ratio", "noise")
    in_use = set(_places(references, *axes))
    is_lone = [place not in in_use and not counterparts.is_reference(*place[:2]) for place in _places(unpaired, *axes)]
    lone = unpaired.only(np.array(is_lone, bool))
    return places_of(zip(lone.labels("algorithm"), lone.labels("dataset"), strict=True), 4)


def _paired_skewness(subjects: Settings, references: Settings, splits: Mask) -> tuple[Floats, Floats]:
    """The means over the splits in which both sides have it."""
    cells = subjects.cells
    values = np.where(cells.done, cells.values(SKEWNESS) if cells.has(SKEWNESS) else np.nan, np.nan)
    own, other = (side.by_split(values)[:, splits] for side in (subjects, references))
    both = ~np.isnan(own + other)
    return moments(np.where(both, own, np.nan)).mean, moments(np.where(both, other, np.nan)).mean


def gains(result: SpaceComparison) -> pd.DataFrame:
    """The table with the `fall` in skewness and the `gain` in score with its interval, which are good above 0.

    In the target's units, the gain is a share of the reference's score, so that datasets can stand side by side.
    """
    table = result.frame
    sign = np.where(table["metric"].map(result.higher_is_better), 1, -1)
    size = table["reference_mean"].abs().where(table["metric"].isin(result.with_unit), 1)
    factor = sign / size.where(size > 0)
    ends = table["ci_low"] * factor, table["ci_high"] * factor
    return table.assign(
        fall=table["reference_skewness"] - table["skewness"],
        gain=table["difference"] * factor,
        gain_low=np.minimum(*ends),
        gain_high=np.maximum(*ends),
    )
