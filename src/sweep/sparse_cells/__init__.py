"""Arrays over a cube's cells that hold only the values of the few cells that have one.

Several specs in one store can leave millions of crossings that none asked for. The variables of such a cube are
`SparseCells`, on which code written for NumPy gives the same results, at a cost that follows the cells. They cannot be
changed in place. `np.asarray`, xarray's `.values` and `.to_numpy()`, and any function not listed here make them dense.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.sparse_cells.indexing import join, lookups_for

Array = NDArray[Any]

# A plain array is quicker up to this size, or with fewer entries than this for each value.
_LARGEST_DENSE = 2**16
_LEAST_ENTRIES_PER_VALUE = 16
_ENTRIES_AT_ONCE = 2**20


def is_sparse(shape: Sequence[int], n_values: int) -> bool:
    """Whether such an array is better held as `SparseCells`. One of two axes never is, as it becomes a table."""
    return len(shape) > 2 and math.prod(shape) > max(_LARGEST_DENSE, _LEAST_ENTRIES_PER_VALUE * n_values)


def cell_array(shape: Sequence[int], positions: Ints, values: Array, fill: Any) -> Array:
    """With `values` at the distinct flat `positions`, and `fill` elsewhere. It is sparse if that pays."""
    fill = np.asarray(fill, values.dtype)[()]
    if is_sparse(shape, len(positions)):
        kept = np.flatnonzero(~_same(values, fill))
        kept = kept[np.argsort(positions[kept], kind="stable")]
        return cast(Array, SparseCells(tuple(shape), positions[kept], values[kept], fill))
    dense = np.full(shape, fill, values.dtype)
    dense.put(positions, values)
    return dense


def filled(shape: Sequence[int], fill: Any, dtype: Any = None, *, like: Array) -> Array:
    """`np.full`, which takes no memory if `like` is sparse."""
    if isinstance(like, SparseCells):
        return cell_array(shape, np.empty(0, np.int64), np.full(0, fill, dtype), fill)
    return np.full(shape, fill, dtype)


def held_like(values: Array, fill: Any, like: Array) -> Array:
    """The same values, sparse if `like` is: for a small array that indexing is about to spread over the cells."""
    if isinstance(values, SparseCells) or not isinstance(like, SparseCells):
        return values
    positions = np.flatnonzero(~_same(values, fill))
    return cast(Array, SparseCells(values.shape, positions, values.take(positions), values.dtype.type(fill)))


def by_rows(function: Callable[[Array], Array], values: Array) -> Array:
    """`function(values)`, for one that turns each row along the last axis into a number or into another row."""
    if not isinstance(values, SparseCells):
        return function(values)
    *others, length = values.shape
    of_blank = function(np.full((1, length), values.fill))[0]
    fill, width = np.ravel(of_blank)[0], np.size(of_blank)
    if not _same(of_blank, fill).all():
        return function(np.asarray(values))
    positions, results = [np.empty(0, np.int64)], [np.full(0, fill)]
    for rows, table in values.filled_rows():
        found = function(table).ravel()
        kept = np.flatnonzero(~_same(found, fill))
        positions.append(rows[kept // width] * width + kept % width)
        results.append(found[kept])
    return cell_array((*others, *np.shape(of_blank)), np.concatenate(positions), np.concatenate(results), fill)


def _same(values: Any, fill: Any) -> NDArray[np.bool_]:
    return np.asarray(values != values if fill != fill else values == fill)


class SparseCells(NDArrayOperatorsMixin):
    """Made by `cell_array`. Every result goes through that too, so a small or well-filled one is a plain array."""

    def __init__(self, shape: tuple[int, ...], positions: Ints, stored: Array, fill: Any) -> None:
        self.shape, self.ndim, self.size, self.dtype = shape, len(shape), math.prod(shape), stored.dtype
        self.positions, self.stored, self.fill = positions, stored, fill  # rising; no stored value is the fill

    @cached_property
    def indices(self) -> tuple[Ints, ...]:
        return np.unravel_index(self.positions, self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise ValueError("The truth value of an array is ambiguous.")

    def __repr__(self) -> str:
        return f"SparseCells({self.shape}, {self.dtype}, {len(self.stored)} values, else {self.fill})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        dense = np.full(self.shape, self.fill, dtype or self.dtype)
        dense.put(self.positions, self.stored)
        return dense

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and ufunc.nout == 1 and not ufunc.signature and options.keys() <= {"out"}:
            result = _elementwise(ufunc, *inputs)
            if "out" not in options or isinstance(options["out"][0], SparseCells):
                return result  # `a &= b` binds the name anew
            options["out"][0][...] = result
            return options["out"][0]
        if method == "reduce" and options.keys() <= {"axis", "keepdims", "initial"}:
            return self._reduced(ufunc, options.pop("axis", 0), **options)
        if method == "reduceat" and inputs[0] is self and options.keys() == {"axis"}:
            return self._along(lambda table: ufunc.reduceat(table, inputs[1], -1), options["axis"])
        return getattr(ufunc, method)(*_densified(inputs), **_densified(options))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.where and len(arguments) == 3:
            return _elementwise(np.where, *arguments)
        if function is np.result_type:
            return function(*(one.dtype if isinstance(one, SparseCells) else one for one in arguments))
        if function in _FUNCTIONS and arguments and arguments[0] is self:
            return _FUNCTIONS[function](*arguments, **options)
        return function(*_densified(arguments), **_densified(options))

    def __getitem__(self, key: Any) -> Any:
        shape, lookups = lookups_for(self.shape, key)
        sources, places = np.arange(len(self.stored)), np.zeros(len(self.stored), np.int64)
        for lookup in sorted(lookups, key=lambda lookup: len(lookup.wanted)):
            lengths = [self.shape[axis] for axis in lookup.axes]
            present = np.ravel_multi_index([self.indices[axis][sources] for axis in lookup.axes], lengths)
            matched, partners = join(np.asarray(present), lookup.wanted)
            sources, places = sources[matched], places[matched] + lookup.places[partners]
        result = cell_array(shape, places, self.stored[sources], self.fill)
        if isinstance(result, np.ndarray):
            result.flags.writeable = False  # it is no view, so a change would be lost
        return _unwrapped(result)

    def at(self, positions: Ints) -> Array:
        """The values at flat positions."""
        if positions is self.positions:
            return self.stored
        found = np.searchsorted(self.positions, positions)
        is_stored = np.append(self.positions, -1)[found] == positions
        return np.where(is_stored, np.append(self.stored, self.fill)[found], self.fill)

    def filled_rows(self) -> Iterator[tuple[Ints, Array]]:
        """The numbers of the rows along the last axis that hold a value, and those rows, some at a time."""
        length = self.shape[-1]
        rows, row_of = np.unique(self.positions // length, return_inverse=True)
        step = max(1, _ENTRIES_AT_ONCE // length)
        for first in range(0, len(rows), step):
            chosen, some = slice(*np.searchsorted(row_of, [first, first + step])), rows[first : first + step]
            # By columns, as the splits lie in a dense cube, so that sums are rounded alike. A lone row would not be.
            table = np.full((max(len(some), 2), length), self.fill, order="F")
            table[row_of[chosen] - first, self.positions[chosen] % length] = self.stored[chosen]
            yield some, table

    def astype(self, dtype: Any, **_: Any) -> Array:
        return _elementwise(lambda values: values.astype(dtype), self)

    def round(self, decimals: int = 0, out: None = None) -> Array:
        return _elementwise(lambda values: values.round(decimals), self)

    def copy(self) -> "SparseCells":
        return self

    def reshape(self, *shape: Any) -> Array:
        lengths = np.broadcast_to(False, self.size).reshape(*shape).shape
        return cell_array(lengths, self.positions, self.stored, self.fill)

    def transpose(self, *axes: Any) -> Array:
        order = normalize_axis_tuple(axes[0] if len(axes) == 1 else axes or range(self.ndim)[::-1], self.ndim)
        shape = [self.shape[axis] for axis in order]
        positions = np.ravel_multi_index([self.indices[axis] for axis in order], shape)
        return cell_array(shape, np.asarray(positions), self.stored, self.fill)

    def take(self, indices: Any, axis: int | None = None) -> Any:
        if axis is None:
            return self.at(np.asarray(indices))
        return self[(slice(None),) * normalize_axis_index(axis, self.ndim) + (indices,)]

    def nonzero(self) -> tuple[Ints, ...]:
        return np.asarray(self).nonzero() if self.fill else self.indices

    def any(self, axis: Any = None, keepdims: bool = False) -> Any:
        if self.fill:
            return self._reduced(np.logical_or, axis, keepdims)
        axes = self._axes(axis)
        shape = [1 if i in axes else length for i, length in enumerate(self.shape)]
        indices = [np.zeros_like(index) if i in axes else index for i, index in enumerate(self.indices)]
        positions = np.unique(np.ravel_multi_index(indices, shape))
        shape = self._shape_without(axes, keepdims)
        return _unwrapped(cell_array(shape, positions, np.ones(len(positions), bool), False))

    def all(self, axis: Any = None, keepdims: bool = False) -> Any:
        return ~np.logical_not(self).any(axis=axis, keepdims=keepdims)

    def sum(self, axis: Any = None, keepdims: bool = False, dtype: None = None) -> Any:
        return self._reduced(np.add, axis, keepdims)

    def min(self, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Any:
        return self._reduced(np.minimum, axis, keepdims, initial)

    def max(self, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Any:
        return self._reduced(np.maximum, axis, keepdims, initial)

    def mean(self, axis: Any = None) -> Any:
        return self.sum(axis) / math.prod(self.shape[i] for i in self._axes(axis))

    def _axes(self, axis: Any) -> tuple[int, ...]:
        return normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)

    def _shape_without(self, axes: tuple[int, ...], keepdims: bool) -> list[int]:
        return [1 if i in axes else length for i, length in enumerate(self.shape) if keepdims or i not in axes]

    def _along(self, function: Callable[[Array], Array], axis: int) -> Array:
        return np.moveaxis(by_rows(function, np.moveaxis(cast(Array, self), axis, -1)), -1, axis)

    def _reduced(self, ufunc: np.ufunc, axis: Any, keepdims: bool = False, initial: Any = None) -> Any:
        result, axes = cast(Array, self), self._axes(axis)
        for one in sorted(axes, key=lambda one: -self.shape[one]):
            rows = np.moveaxis(result, one, -1)
            result = np.moveaxis(by_rows(lambda table: ufunc.reduce(table, -1, keepdims=True), rows), -1, one)
        result = result.reshape(self._shape_without(axes, keepdims))
        return _unwrapped(result if initial is None else ufunc(result, initial))


def _unwrapped(result: Array) -> Any:
    return result if result.ndim else result[()]


def _moveaxis(array: SparseCells, source: Any, destination: Any) -> Array:
    # NumPy works out the order on a stand-in whose lengths name its axes.
    return array.transpose(np.moveaxis(np.empty(range(array.ndim)), source, destination).shape)


def _broadcast_to(array: SparseCells, shape: tuple[int, ...]) -> Array:
    if math.prod(shape) == array.size:
        return array.reshape(shape)
    return np.broadcast_to(np.asarray(array), shape)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): getattr(SparseCells, name) for name in ("any", "all", "sum", "min", "max", "take")},
    **{getattr(np, name): getattr(SparseCells, name) for name in ("transpose", "reshape", "round", "nonzero")},
    np.moveaxis: _moveaxis,
    np.broadcast_to: _broadcast_to,
    np.shape: lambda array: array.shape,
    np.ndim: lambda array: array.ndim,
    np.isin: lambda array, wanted: _elementwise(lambda values: np.isin(values, wanted), array),
    np.flatnonzero: lambda array: np.flatnonzero(np.asarray(array)) if array.fill else array.positions,
    np.count_nonzero: lambda array: int((array != 0).sum()),
    np.zeros_like: lambda array, dtype=None: filled(array.shape, 0, dtype or array.dtype, like=array),
    np.ones_like: lambda array, dtype=None: filled(array.shape, 1, dtype or array.dtype, like=array),
    np.full_like: lambda array, fill_value, dtype=None: filled(
        array.shape, fill_value, dtype or array.dtype, like=array
    ),
}


def _densified(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _densified(one) for key, one in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_densified, value))
    return np.asarray(value) if isinstance(value, SparseCells) else value


def _elementwise(function: Callable[..., Any], *operands: Any) -> Array:
    """Sparse if the cells that no sparse operand holds all get the same result."""
    shape = np.broadcast_shapes(*map(np.shape, operands))
    operands = tuple(
        one if np.isscalar(one) or (isinstance(one, SparseCells) and one.shape == shape) else np.asarray(one)
        for one in operands
    )
    sparse = [one for one in operands if isinstance(one, SparseCells)]
    if not sparse:
        return cast(Array, function(*operands))
    positions = sparse[0].positions
    if not all(np.array_equal(one.positions, positions) for one in sparse[1:]):
        positions = np.unique(np.concatenate([one.positions for one in sparse]))
    values = function(*(_values_at(one, positions, shape) for one in operands))

    blanks = [np.full(1, one.fill) if isinstance(one, SparseCells) else one for one in operands]
    # A mask has only two values, so a large one need not be read to know what it can give.
    cases = [np.array([[False], [True]]) if _is_mask(one) else [one] for one in blanks]
    with np.errstate(all="ignore"):
        outcomes = [function(*case) for case in product(*cases)]
        fill = outcomes[0].flat[0]
        if all(_same(outcome, fill).all() for outcome in outcomes):
            return cell_array(shape, positions, values, fill)
        result = np.asarray(function(*blanks))
    result = result if result.shape == shape else np.broadcast_to(result, shape).copy()
    result.flat[positions] = values
    return result


def _is_mask(operand: Any) -> bool:
    return isinstance(operand, np.ndarray) and operand.dtype == bool and operand.size > 1


def _values_at(operand: Any, positions: Ints, shape: tuple[int, ...]) -> Any:
    if isinstance(operand, SparseCells):
        return operand.at(positions)
    return np.broadcast_to(operand, shape)[np.unravel_index(positions, shape)] if np.ndim(operand) else operand
