"""Selecting cells by any axis or coordinate, or by a spec."""

import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cell_table.building import ABSENT, SPACE_COORDINATES
from sweep.cell_table.conditions import SPEC_KEYS, Where, conditions, spec_in
from sweep.cell_table.table import PAIRS, Cells, Keep
from sweep.errors import InputError, choices, listing
from sweep.schema import DIMENSIONS

if TYPE_CHECKING:
    from sweep.spec.load import SpecLike

PARAMETER_PREFIX = "learner_param_"
NO_SUCH_PAIR = "No algorithm in the cube runs at a ratio that meets all the conditions."
_WILDCARD = re.compile("[*?]")
_TOLERANCE = 1e-13


def within_spec(where: Where, spec: "SpecLike | None") -> dict[str, list[Any]]:
    """The conditions, and that a cell is one that the spec asks for. The spec is read now."""
    if spec is None:
        return dict(conditions(where))
    from sweep.cell_table.spec_cells import SpecCells  # imports Pydantic, which reading a cube otherwise does without

    return dict(conditions(where)) | {key: [cells] for cells in [SpecCells(spec)] for key in SPEC_KEYS}


def spec_warnings(cells: Cells, where: Where) -> list[str]:
    """How the whole cube falls short of the spec in `where`, if there is one."""
    return list(spec.warnings(cells, unchecked_masks(cells, where))) if (spec := spec_in(where)) else []


def select(cells: Cells, where: Where) -> Cells:
    return cells.cut(masks(cells, where))


def masks(cells: Cells, where: Where, option: str = "--where") -> Keep:
    """For each axis, the labels that meet the conditions; and the `PAIRS`, if those are needed."""
    given = dict(conditions(where, option))
    keep = unchecked_masks(cells, given, option)
    # A table that has set some axis anew did so after the check.
    if given.keys() >= SPEC_KEYS.keys():
        spec_in(given).check(cells, keep)
    return keep


def unchecked_masks(cells: Cells, where: Where, option: str = "--where") -> Keep:
    """`masks`, with a spec taken by its labels alone."""
    keep = {axis: np.ones(cells.size(axis), bool) for axis in DIMENSIONS}
    pairs = np.ones((cells.size("ratio"), cells.size("algorithm")), bool)
    for key, wanted in conditions(where, option):
        name, given = coordinate_named(cells, key, option), f"{option} {key}"
        axis = cells.axes[name]
        if key in SPEC_KEYS:
            found = _asked_by_spec(cells, wanted[0], axis)
        elif name == "algorithm" and any(names_a_ratio(cells, value) for value in wanted):
            pairs &= np.any([pairs_named(cells, given, value) for value in wanted], axis=0) != _excludes(cells, key)
            found = np.asarray(pairs.any(axis=0))
        else:
            found = np.zeros(cells.size(axis), bool)
            for value in wanted:
                found |= _matches(cells, given, name, value)
            found = found != _excludes(cells, key)
        keep[axis] &= found
        if not keep[axis].any():
            last = "--spec" if key in SPEC_KEYS else f"on {name}"
            raise InputError(f"No {axis} in the cube meets all the conditions, the last being {last}.")
    return keep if pairs.all() else _with_pairs(keep, pairs)


def column_names(cells: Cells) -> dict[str, str]:
    """By coordinate, the column of each learner's parameter that is named like a column of `query`."""
    return {name: PARAMETER_PREFIX + name for name in ("metric", "mean", "sd", "n") if name in cells.axes}


def _excludes(cells: Cells, key: str) -> bool:
    return key.endswith("!") and key not in cells.axes


def coordinate_named(cells: Cells, key: str, option: str) -> str:
    """That of a condition, which gives its own name or that of its column in a table."""
    name = key.removesuffix("!") if _excludes(cells, key) else SPEC_KEYS.get(key, key)
    name = {column: parameter for parameter, column in column_names(cells).items()}.get(name, name)
    if name not in cells.axes:
        raise InputError(f"{option} {name}: the cube has no such dimension or coordinate. {choices(name, cells.axes)}")
    return name


def axis_of(cells: Cells, key: str, option: str = "--where") -> str:
    return cells.axes[coordinate_named(cells, key, option)]


def constrained(cells: Cells, where: Where, option: str = "--where") -> set[str]:
    """The axes on which the conditions choose labels. A spec, or `!=` in `--where`, only narrows the choice."""
    return {
        axis_of(cells, key, option)
        for key, _ in conditions(where, option)
        if key not in SPEC_KEYS and not (option == "--where" and _excludes(cells, key))
    }


def _asked_by_spec(cells: Cells, spec: Any, axis: str) -> Mask:
    asked = spec.labels(axis)
    found = np.asarray(cells.labels[axis].index.isin(asked))
    if not found.any():
        raise InputError(
            f"--spec {spec.argument}: the cube has no {axis} that it asks for. The spec has {listing(asked, 8)}, "
            f"and the cube {listing(cells.coordinate(axis), 8) or 'none'}."
        )
    return found


def _with_pairs(keep: Keep, pairs: Mask) -> Keep:
    pairs = pairs & np.outer(keep["ratio"], keep["algorithm"])
    if not pairs.any():
        raise InputError(NO_SUCH_PAIR)
    keep = keep | {"ratio": np.asarray(pairs.any(axis=1)), "algorithm": np.asarray(pairs.any(axis=0))}
    return keep if pairs[np.ix_(keep["ratio"], keep["algorithm"])].all() else keep | {PAIRS: pairs}


def names_a_ratio(cells: Cells, name: Any) -> bool:
    """Whether an algorithm's name has the form `label@ratio`, and is no label or pattern of labels itself."""
    return "@" in str(name) and not _named(cells.coordinate("algorithm"), str(name)).any()


def pairs_named(cells: Cells, given: str, name: Any) -> Mask:
    """By ratio and algorithm: `label@ratio`, or a label at every ratio. Either part can be a pattern."""
    if not names_a_ratio(cells, name):
        return np.outer(np.ones(cells.size("ratio"), bool), _matches(cells, given, "algorithm", name))
    label, _, ratio = str(name).rpartition("@")
    algorithms = _matches(cells, given, "algorithm", label)
    # A report cuts its cube down to one ratio, and the name is no less valid there.
    ratios = np.union1d([stored["label"] for stored in cells.attrs["labels"]["ratio"]], cells.all_ratios)
    if not _in_range(ratios, ratio).any():
        hint = choices("", map(_number_text, ratios))
        raise InputError(f"{given}={name}: the cube has no such algorithm at such a ratio. {hint}")
    return np.outer(_in_range(cells.coordinate("ratio"), ratio), algorithms)


def _absences(name: str, values: NDArray[Any]) -> Mask:
    """The algorithms that lack a filter, or this part of a space."""
    absent = "none" if name == "filter" else ABSENT.get(SPACE_COORDINATES.get(name, ""), "")
    return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == absent)


def _matches(cells: Cells, given: str, name: str, value: Any) -> Mask:
    values = cells.coordinate(name)
    means_absent = value == "" or (value == "none" and name != "space_scale" and "none" not in values.tolist())
    if means_absent and (name == "filter" or name.startswith("space_")) and (absent := _absences(name, values)).any():
        return absent
    if values.dtype.kind in "if":
        matches = _in_range(values, str(value))
        near, allowed = "", [_number_text(number) for number in np.unique(values) if not np.isnan(number)]
    else:
        matches = _named(values, str(value).lower() if isinstance(value, bool) else str(value))
        near, allowed = value, list(map(str, filter(None, values)))
    if not matches.any():
        raise InputError(f"{given}={value}: no such value. {choices(near, allowed)}")
    return matches


def _number_text(number: float) -> str:
    return "" if np.isnan(number) else f"{number:.12g}"


def _in_range(numbers: NDArray[Any], text: str) -> Mask:
    """`text` is a number, `low..high` with either end open, or a pattern."""
    if _WILDCARD.search(text):
        return _named(np.array(list(map(_number_text, numbers)), object), text)
    low, dots, high = text.partition("..")
    try:
        bounds = (float(low or "-inf"), float(high or "inf")) if dots else (float(low), float(low))
    except ValueError:
        bounds = np.nan, np.nan
    return np.asarray((numbers >= bounds[0] - _TOLERANCE) & (numbers <= bounds[1] + _TOLERANCE))


def _named(values: NDArray[Any], text: str) -> Mask:
    """Only a text that is no value itself is a pattern, with `*` and `?`. No pattern fits an absent value."""
    exact = np.asarray(values == text)
    if exact.any() or not _WILDCARD.search(text):
        return exact
    pattern = text.replace("[", "[[]")
    return np.array([value != "" and fnmatchcase(str(value), pattern) for value in values], bool)
