"""Selecting cells by any dimension or coordinate, or by a spec.

A condition is a key and its values. A key that ends in `!` rules its values out, so that `key=values` reads as typed.
"""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.analysis.cell_values import array_of
from sweep.analysis.spaces import ABSENT, SPACE_COORDINATES, with_spaces_named
from sweep.analysis.titles import titles_of
from sweep.arrays import Mask
from sweep.errors import InputError, choices, listing
from sweep.schema import CELL_VARIABLES, DIMENSIONS, STATUS

Where = Mapping[str, Any] | Iterable[str] | str | None
PARAMETER_PREFIX = "learner_param_"
# A spec is a condition on each axis, so that a table can set one axis anew and keep the rest.
SPEC_KEYS = {f"--spec {axis}": axis for axis in DIMENSIONS}
# Among the masks, by ratio and algorithm. Only there if `label@ratio` names leave out some pairs of the kept labels.
PAIRS = "pairs"
# In a cube whose algorithms are entrants from several ratios, the coordinates that hold each one's ratio and label.
ENTRANT_RATIO, ENTRANT_LABEL = "ratio of the entrant", "label of the entrant"
_WILDCARD = re.compile("[*?]")
_TOLERANCE = 1e-13


class SpecCondition(ABC):
    """The value of each of the `SPEC_KEYS`."""

    argument: str  # of `--spec`
    titles: dict[str, str]

    @abstractmethod
    def labels(self, axis: str) -> list[Any]:
        """Those that the spec asks for."""

    @abstractmethod
    def check(self, cube: xr.Dataset, keep: Mapping[str, Mask]) -> None:
        """Refuse if the kept cells hold results under another definition than the spec's."""

    @abstractmethod
    def warnings(self, cube: xr.Dataset, keep: Mapping[str, Mask]) -> list[str]:
        """Of what the cube lacks, and of results from other code."""


def names_in(value: Iterable[str] | str | None) -> list[str]:
    """From `"a,b"`, `["a", "b"]` or `["a,b"]`."""
    texts = [value] if isinstance(value, str) else value or ()
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def conditions(where: Where, option: str = "--where") -> list[tuple[str, list[Any]]]:
    """From `{"k": [1, 3], "dataset!=": "iris"}` or `["k=1,3", "dataset!=iris"]`.

    A key that is given twice takes the values of both.
    """
    parsed: dict[str, list[Any]] = {}
    if isinstance(where, Mapping):
        for key, value in where.items():
            values = sorted(value, key=str) if isinstance(value, set | frozenset) else value
            parsed.setdefault(_key(key), []).extend(np.atleast_1d(np.array(values, object)).tolist())
        return list(parsed.items())
    for text in [where] if isinstance(where, str) else where or ():
        key, equals, values = text.partition("=")
        if not equals:
            raise InputError(f"{option} {text}: write KEY=VALUE or KEY!=VALUE, such as ratio=0.2 or k=1,3.")
        parsed.setdefault(_key(key), []).extend(_split_at_commas(values))
    return list(parsed.items())


def _key(written: str) -> str:
    return re.sub(r"\s*!=?$", "!", str(written).strip())


def _split_at_commas(text: str) -> list[str]:
    """But not inside a value that is a list or a table, such as `[10, 10]`."""
    pieces, values = text.split(","), []
    while pieces:
        end = 1
        if pieces[0].lstrip().startswith(("[", "{")):
            depths = np.cumsum([sum(map(piece.count, "[{")) - sum(map(piece.count, "]}")) for piece in pieces])
            end += int(np.argmax(depths <= 0))  # 0 if the bracket is never closed
        values.append(",".join(pieces[:end]).strip())
        pieces = pieces[end:]
    return values


def spec_in(where: Where) -> SpecCondition | None:
    return next((values[0] for key, values in conditions(where) if key in SPEC_KEYS), None)


def arguments(where: Where, option: str = "--where") -> list[str]:
    """The words of a command line that make the same selection."""
    given, words = dict(conditions(where, option)), []
    for key, values in given.items():
        if key not in SPEC_KEYS and values:
            words += [option, f"{key}={','.join(map(str, values))}"]
    return words + (["--spec", spec.argument] if (spec := spec_in(given)) else [])


def flags(where: Where) -> str:
    """`arguments`, quoted for a shell."""
    return shlex.join(arguments(where))


def with_absences_named(cube: xr.Dataset) -> xr.Dataset:
    """The stored coordinates are empty where an algorithm has no filter, or its space lacks a key."""
    return with_spaces_named(_with_filter_named(_without_false_rates(cube)))


def _without_false_rates(cube: xr.Dataset) -> xr.Dataset:
    """A cube may hold the rate 0 for a function that takes none. A label spells every real rate."""
    rateless = [
        label["label"]
        for label in cube.attrs["labels"]["noise"]
        if label["coordinates"]["noise_rate"] == 0
        and label["definition"]["model"] != "none"
        and "0" not in label["label"].split("-")
    ]
    if not rateless or "noise_rate" not in cube.coords:
        return cube
    return cube.assign_coords(noise_rate=cube["noise_rate"].where(~cube["noise"].isin(rateless)).variable)


def _with_filter_named(cube: xr.Dataset) -> xr.Dataset:
    """With the filter `none` for an algorithm without one, as a spec has it, also if the cube has no filter at all."""
    labels = cube.attrs["labels"]["algorithm"]
    if "filter" in cube.data_vars or any(
        "filter" in label["coordinates"] and "filter" not in label["definition"] for label in labels
    ):
        return cube  # the name is that of a learner's parameter
    names = cube["filter"].to_numpy() if "filter" in cube.coords else [""] * cube.sizes["algorithm"]
    return cube.assign_coords(filter=("algorithm", np.array([name or "none" for name in names], object)))


def column_names(cube: xr.Dataset) -> dict[str, str]:
    """By coordinate, the column of each learner's parameter that is named like a column of `query`."""
    return {name: PARAMETER_PREFIX + name for name in ("metric", "mean", "sd", "n") if name in cube.coords}


def _excludes(cube: xr.Dataset, key: str) -> bool:
    return key.endswith("!") and key not in cube.coords


def coordinate(cube: xr.Dataset, key: str, option: str) -> xr.DataArray:
    """That of a condition: by its own name, or by that of its column in a table."""
    name = key.removesuffix("!") if _excludes(cube, key) else SPEC_KEYS.get(key, key)
    name = {column: parameter for parameter, column in column_names(cube).items()}.get(name, name)
    if name not in cube.coords:
        raise InputError(
            f"{option} {name}: the cube has no such dimension or coordinate. {choices(name, map(str, cube.coords))}"
        )
    if cube[name].ndim != 1:
        raise InputError(f"{option} {name}: this coordinate does not lie along one axis, so it cannot select labels.")
    return cube[name]


def constrained(cube: xr.Dataset, where: Where, option: str = "--where") -> set[str]:
    """The axes on which the conditions choose labels. A spec, or `!=` in `--where`, only narrows the choice."""
    return {
        str(coordinate(cube, key, option).dims[0])
        for key, _ in conditions(where, option)
        if key not in SPEC_KEYS and not (option == "--where" and _excludes(cube, key))
    }


def masks(cube: xr.Dataset, where: Where, option: str = "--where") -> dict[str, Mask]:
    """For each axis, the labels that meet the conditions; and the `PAIRS`, if those are needed."""
    given = dict(conditions(where, option))
    keep = unchecked_masks(cube, given, option)
    # A table that has set some axis anew did so after the check.
    if given.keys() >= SPEC_KEYS.keys() and (spec := spec_in(given)):
        spec.check(cube, keep)
    return keep


def unchecked_masks(cube: xr.Dataset, where: Where, option: str = "--where") -> dict[str, Mask]:
    """`masks`, with a spec taken by its labels alone."""
    keep = {dimension: np.ones(cube.sizes[dimension], bool) for dimension in DIMENSIONS}
    pairs = np.ones((cube.sizes["ratio"], cube.sizes["algorithm"]), bool)
    for key, wanted in conditions(where, option):
        values = coordinate(cube, key, option)
        dimension = str(values.dims[0])
        if key in SPEC_KEYS:
            found = _asked_by_spec(wanted[0], values)
        elif values.name == "algorithm" and any(names_a_ratio(cube, value) for value in wanted):
            named = np.any([pairs_named(cube, f"{option} {key}", value) for value in wanted], axis=0)
            pairs &= named != _excludes(cube, key)
            found = np.asarray(pairs.any(axis=0))
        else:
            found = np.zeros(len(values), bool)
            for value in wanted:
                _refuse_title(cube, f"{option} {key}", values, value)
                found |= _matches(f"{option} {key}", values, value)
            found = found != _excludes(cube, key)
        keep[dimension] &= found
        if not keep[dimension].any():
            last = "--spec" if key in SPEC_KEYS else f"on {values.name}"
            raise InputError(f"No {dimension} in the cube meets all the conditions, the last being {last}.")
    return keep if pairs.all() else _with_pairs(keep, pairs)


def _refuse_title(cube: xr.Dataset, given: str, values: xr.DataArray, value: Any) -> None:
    if values.name in ("dataset", "algorithm", "noise") and not _named(values.to_numpy(), str(value)).any():
        for label, title in titles_of(cube).by_label.items():
            if title == value and label in values.to_numpy():
                raise InputError(f"{given}={value}: that is a title. Conditions take the label, which is {label}.")


def _asked_by_spec(spec: SpecCondition, axis: xr.DataArray) -> Mask:
    asked = spec.labels(str(axis.name))
    found = np.asarray(axis.to_index().isin(asked))
    if not found.any():
        raise InputError(
            f"--spec {spec.argument}: the cube has no {axis.name} that it asks for. The spec has {listing(asked, 8)}, "
            f"and the cube {listing(axis.to_numpy(), 8) or 'none'}."
        )
    return found


def _with_pairs(keep: dict[str, Mask], pairs: Mask) -> dict[str, Mask]:
    pairs = pairs & np.outer(keep["ratio"], keep["algorithm"])
    if not pairs.any():
        raise InputError("No algorithm in the cube runs at a ratio that meets all the conditions.")
    keep = keep | {"ratio": np.asarray(pairs.any(axis=1)), "algorithm": np.asarray(pairs.any(axis=0))}
    return keep if pairs[np.ix_(keep["ratio"], keep["algorithm"])].all() else keep | {PAIRS: pairs}


def names_a_ratio(cube: xr.Dataset, name: Any) -> bool:
    """Whether an algorithm's name has the form `label@ratio`, and is no label or pattern of labels itself."""
    return "@" in str(name) and not _named(cube.variables["algorithm"].values, str(name)).any()


def pairs_named(cube: xr.Dataset, given: str, name: Any) -> Mask:
    """By ratio and algorithm: `label@ratio`, or a label at every ratio. Either part can be a pattern."""
    if not names_a_ratio(cube, name):
        return np.outer(np.ones(cube.sizes["ratio"], bool), _matches(given, cube["algorithm"], name))
    label, _, ratio = str(name).rpartition("@")
    algorithms = _matches(given, cube["algorithm"], label)
    # A report cuts its cube down to one ratio, and the name is no less valid there.
    ratios = np.array([stored["label"] for stored in cube.attrs["labels"]["ratio"]], float)
    ratios = np.union1d(ratios, cube["ratio"].to_numpy())
    if not _in_range(ratios, ratio).any():
        hint = choices("", map(_number_text, np.sort(ratios)))
        raise InputError(f"{given}={name}: the cube has no such algorithm at such a ratio. {hint}")
    return np.outer(_in_range(cube["ratio"].to_numpy(), ratio), algorithms)


def crossed(keep: Mapping[str, Mask]) -> Mask:
    """The cells whose five labels are all kept."""
    cells = np.asarray(reduce(np.logical_and.outer, (keep[dimension] for dimension in DIMENSIONS)))
    return cells & keep[PAIRS][:, :, None] if PAIRS in keep else cells


def select(cube: xr.Dataset, where: Where) -> xr.Dataset:
    """The kept labels. A cell among them that `label@ratio` names leave out is empty, and not requested."""
    keep = masks(cube, where)
    if PAIRS in keep:
        cube = _emptied(cube, ~keep[PAIRS][:, :, None])
    return cube.isel({dimension: keep[dimension] for dimension in DIMENSIONS if not keep[dimension].all()})


def _emptied(cube: xr.Dataset, cells: Mask) -> xr.Dataset:
    fills = {name: variable.fill for name, variable in (CELL_VARIABLES | {"status": STATUS}).items()}
    return cube.assign(
        {
            name: values.copy(data=np.where(cells, values.dtype.type(fills[str(name)]), array_of(cube, str(name))))
            for name, values in cube.data_vars.items()
            if name in fills
        }
    )


def _absences(given: str, coordinate: xr.DataArray, value: Any) -> Mask:
    """The algorithms that lack this part of a space, if the value asks for those."""
    values, key = coordinate.to_numpy(), SPACE_COORDINATES.get(str(coordinate.name))
    if value not in ("", "none") or (value == "none" and "none" in values.tolist()):
        return np.zeros(len(values), bool)
    if key == "scale" and value == "none":
        raise InputError(
            f'{given}=none: no algorithm has scale = "none", which leaves the inputs unscaled. '
            f"For those that take the dataset's scale, write space_scale={ABSENT[key]}."
        )
    return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == ABSENT.get(key or "", ""))


def _matches(given: str, coordinate: xr.DataArray, value: Any) -> Mask:
    values = coordinate.to_numpy()
    if coordinate.name == "filter" and value == "" and "" not in values:
        value = "none"  # which the stored cube leaves empty
    if str(coordinate.name).startswith("space_") and (absent := _absences(given, coordinate, value)).any():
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
