"""NumPy's rules of indexing, as lookups of flat positions."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints


class Lookup(NamedTuple):
    """What an index does along some axes, whatever it does along the others."""

    axes: list[int]
    wanted: Ints  # flat positions within those axes
    places: Ints  # what each of them adds to a flat position in the result


def lookups_for(shape: tuple[int, ...], key: Any) -> tuple[list[int], list[Lookup]]:
    """The shape of the result of indexing, and its lookups. Arrays that vary together, as for points, share one."""
    parts = _parts(key, len(shape))
    indexed = [part for part in parts if part is not None and part is not Ellipsis]
    arrays = {axis: np.arange(shape[axis])[part] for axis, part in enumerate(indexed) if not isinstance(part, slice)}
    common = np.broadcast_shapes(*map(np.shape, arrays.values()))
    # NumPy's rule: the arrays' axes replace them if they stand together, and else come first.
    places = [i for i, part in enumerate(parts) if isinstance(part, np.ndarray)]
    together = places and places[-1] - places[0] < len(places)
    first = sum(part is not Ellipsis for part in parts[: places[0]]) if together else 0

    lengths: list[int] = []
    groups: list[tuple[set[int], dict[int, NDArray[Any]]]] = []  # the result's axes along which some indices vary
    axes = iter(range(len(shape)))
    for part in parts:
        if part is None:
            lengths.append(1)
        elif part is not Ellipsis and isinstance(indexed[axis := next(axes)], slice):
            wanted = np.arange(shape[axis])[part]
            groups.append(({len(lengths) + len(common) * (len(lengths) >= first)}, {axis: wanted}))
            lengths.append(len(wanted))
    lengths[first:first] = common
    for axis, wanted in arrays.items():
        start = first + len(common) - np.ndim(wanted)
        varying, members = {start + i for i, length in enumerate(np.shape(wanted)) if length != 1}, {axis: wanted}
        for group in [group for group in groups if group[0] & varying]:
            varying, members = varying | group[0], members | group[1]
            groups = [other for other in groups if other is not group]
        groups.append((varying, members))

    lookups = []
    for varying, members in groups:
        wanted = np.ravel(np.ravel_multi_index(tuple(members.values()), [shape[axis] for axis in members]))
        steps = np.ix_(*(np.arange(lengths[i]) * math.prod(lengths[i + 1 :]) for i in sorted(varying)))
        lookups.append(Lookup(list(members), wanted, np.ravel(sum(steps))))
    return lengths, lookups


def _parts(key: Any, ndim: int) -> list[Any]:
    """A slice or an array of positions for each axis. `None` stays, and so does `...`, before its slices."""
    parts: list[Any] = []
    for part in key if isinstance(key, tuple) else (key,):
        if part is None or part is Ellipsis or isinstance(part, slice):
            parts.append(part)
        elif (index := part if hasattr(part, "__array_function__") else np.asarray(part)).dtype == bool:
            parts += index.nonzero()
        else:
            parts.append(index.astype(np.int64, copy=False))
    rest = [slice(None)] * (ndim - sum(part is not None and part is not Ellipsis for part in parts))
    place = next((i + 1 for i, part in enumerate(parts) if part is Ellipsis), len(parts))
    return [*parts[:place], *rest, *parts[place:]]


def join(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """The positions of every pair of equal numbers."""
    order = np.argsort(second, kind="stable")
    starts, ends = (np.searchsorted(second[order], first, side) for side in ("left", "right"))
    counts = ends - starts
    matched = np.repeat(np.arange(len(first)), counts)
    return matched, order[np.arange(len(matched)) + (starts - (np.cumsum(counts) - counts))[matched]]
