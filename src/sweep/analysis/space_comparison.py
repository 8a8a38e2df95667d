"""Each algorithm against the same one in another space, on each dataset."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis import spaces
from sweep.analysis.contrasts import SettingIndex, Testing, applies, by_split, contrast, record_of, settings_in
from sweep.analysis.filters import Where, conditions, crossed, masks
from sweep.analysis.results import SpaceComparison, omission
from sweep.analysis.scores import Scores
from sweep.analysis.spaces import ABSENT, SPACE_COORDINATES, SpaceDefinition
from sweep.errors import InputError, listing
from sweep.schema import Status
from sweep.stats.descriptive import moments

BASELINE = {"space": ["baseline"]}
SKEWNESS = "space_hubness_skewness"


def names_a_space(at: Where) -> bool:
    return any(key == "space" or key.startswith("space_") for key, _ in conditions(at, "--reference-at"))


class Counterparts:
    """Finds the algorithms that can be another's reference, by their positions."""

    def __init__(self, cube: xr.Dataset, at: Where = BASELINE) -> None:
        self._datasets, self._spaces = spaces.definitions_of(cube, "dataset"), spaces.spaces_of(cube)
        self._labels, self._fixed = cube["algorithm"].to_numpy(), _fixed_keys(cube, at)
        self._families = list(map(spaces.without_space, spaces.definitions_of(cube)))
        self._ignores_distances = list(map(spaces.ignores_distances, spaces.definitions_of(cube)))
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


def _fixed_keys(cube: xr.Dataset, at: Where) -> dict[str, str | None]:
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
        matching = masks(cube, {name: values}, "--reference-at")["algorithm"]
        value, *others = dict.fromkeys(cube[name].to_numpy()[matching])
        if others:
            raise InputError(
                f"--reference-at {name}={values[0]} should pick one value, not {listing([value, *others])}."
            )
        fixed[key] = None if value == ABSENT[key] else str(value)
    return fixed


def compare_spaces(scores: Scores, at: Where, where: Where, testing: Testing) -> SpaceComparison:
    """`where` chooses the algorithms that are compared, and does not apply to their references."""
    keep, counterparts = masks(scores.cube, where), Counterparts(scores.cube, at)
    place = ", ".join(f"{key}={values[0]}" for key, values in conditions(at))

    def pair(subjects: SettingIndex) -> tuple[SettingIndex, SettingIndex]:
        references, found = subjects.copy(), np.zeros(subjects.shape[1], bool)
        for d, a in np.unique(subjects[[0, 2]], axis=1).T.tolist():
            if not counterparts.is_reference(d, a):
                for b in counterparts.of(d, a):
                    waiting = np.flatnonzero((subjects[0] == d) & (subjects[2] == a) & ~found)
                    references[2, waiting] = b
                    found[waiting] = applies(scores, references[:, waiting])
        _name_unpaired(scores, counterparts, subjects[:, ~found], references[:, found], place)
        pairs = zip(subjects[0].tolist(), subjects[2].tolist(), references[2].tolist(), strict=True)
        alike = found & np.array([counterparts.must_agree(d, a, b) for d, a, b in pairs], bool)
        if alike.any():
            names = listing(dict.fromkeys(scores["algorithm"][subjects[2, alike]]), 8)
            scores.warnings.append(omission("as they use no distances and so equal their references", names))
        return subjects[:, found & ~alike], references[:, found & ~alike]

    result = contrast(scores, crossed(keep), keep["split"], pair, lambda at: scores["algorithm"][at[2]], testing)
    table = result.frame
    subjects = settings_in(scores, table)
    references = settings_in(scores, table.assign(algorithm=table["reference"]))
    table["change"] = [
        spaces.change_between(counterparts.space(d, b), counterparts.space(d, a))
        for d, a, b in zip(subjects[0], subjects[2], references[2], strict=True)
    ]
    table["skewness"], table["reference_skewness"] = _paired_skewness(scores, subjects, references, keep["split"])
    table["hubness_k"] = scores["hubness_k"][subjects[0]] if "hubness_k" in scores.cube.coords else np.nan
    described: dict[str, Any] = {"reference": None, "reference_at": place, "record": record_of(result)}
    tasks = dict(zip(scores["dataset"], scores["task"], strict=True))
    with_unit = {
        m.name
        for m in scores.measures
        if any(m.has_unit(tasks[name]) for name in table["dataset"][table["metric"] == m.name])
    }
    return scores.annotated(SpaceComparison(**vars(result), **described, with_unit=with_unit))


def _name_unpaired(
    scores: Scores, counterparts: Counterparts, unpaired: SettingIndex, references: SettingIndex, place: str
) -> None:
    """One that has no reference, and is none for another."""
    in_use = set(map(tuple, references.T.tolist()))
    datasets: dict[str, dict[str, None]] = defaultdict(dict)
    for d, r, a, n in unpaired.T.tolist():
        if not counterparts.is_reference(d, a) and (d, r, a, n) not in in_use:
            datasets[scores["algorithm"][a]][scores["dataset"][d]] = None
    if datasets:
        names = "; ".join(f"{algorithm} on {listing(places, 4)}" for algorithm, places in datasets.items())
        scores.warnings.append(omission(f"as the same algorithm at {place} is skipped or was not requested", names))


def _paired_skewness(
    scores: Scores, subjects: SettingIndex, references: SettingIndex, splits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The means over the splits in which both sides have it."""
    stored = scores[SKEWNESS] if SKEWNESS in scores.cube else np.nan
    values = np.where(scores["status"] == Status.DONE, stored, np.nan)
    own, other = (by_split(values, settings)[:, splits] for settings in (subjects, references))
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
