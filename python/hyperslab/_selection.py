"""Selections: what every kind of key becomes, and how it maps onto one request.

A selection says, for each axis of an array, which positions to take and along which axes of the
result they run. Nothing is broadcast before the read, so selections compose in space proportional
to their keys, and none is ever wider than its result.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import SelectionError

if TYPE_CHECKING:
    from ._core import _Index

# The result's axes, and positions with one axis for each of them: an int has none, a range one.
# Positions are within bounds and not negative.
Axis: TypeAlias = tuple[tuple[int, ...], int | range | NDArray[np.int64]]


class Plan(NamedTuple):
    """A selection in the engine's terms."""

    positions: _Index
    points: int  # a bit for each pointwise axis
    order: list[int]  # the result's axes as the engine lays them out, less any that nothing varies


class Selection(NamedTuple):
    shape: tuple[int, ...]
    axes: tuple[Axis, ...]

    @staticmethod
    def whole(shape: tuple[int, ...]) -> Selection:
        return Selection(shape, tuple(((d,), range(size)) for d, size in enumerate(shape)))

    def then(self, other: Selection) -> Selection:
        """The selection that `other` makes from this one's result."""
        return Selection(other.shape, tuple(_compose(axis, other.axes) for axis in self.axes))

    def transpose(self, order: Sequence[int]) -> Selection:
        moved = {old: new for new, old in enumerate(order)}
        return Selection(
            tuple(self.shape[d] for d in order),
            tuple((tuple(moved[d] for d in dims), values) for dims, values in self.axes),
        )

    def plan(self) -> Plan:
        order = [d for dims, _ in self.axes for d in dims]
        if len(order) == len(set(order)):
            return Plan(tuple([_item(values) for _, values in self.axes]), 0, order)
        # Axes that share an axis of the result advance together.
        shared = {d for d in order if order.count(d) > 1}
        group = sorted({d for dims, _ in self.axes if shared.intersection(dims) for d in dims})
        shape = [self.shape[d] for d in group]
        index, points, order = [], 0, []
        for number, (dims, values) in enumerate(self.axes):
            if shared.intersection(dims):
                index.append(_item(np.broadcast_to(_spread((dims, values), group), shape)))
                order += [] if points else group
                points |= 1 << number
            else:
                index.append(_item(values))
                order += dims
        return Plan(tuple(index), points, order)

    @property
    def is_outer(self) -> bool:
        """Whether each axis of the array is selected from on its own."""
        used = [d for dims, _ in self.axes for d in dims]
        return len(used) == len(set(used)) and all(len(dims) < 2 for dims, _ in self.axes)

    def key(self) -> tuple[tuple[Any, ...], list[int]]:
        """An outer key if `is_outer`, else a vectorised one; and the `order` of what it gives."""
        order = [d for dims, _ in self.axes for d in dims]
        if self.is_outer:
            return tuple(_slice(v) if isinstance(v, range) else v for _, v in self.axes), order
        order = sorted(set(order))
        return tuple(_spread(axis, order) for axis in self.axes), order

    def take(self, values: NDArray[Any]) -> NDArray[Any]:
        """The selection from an array in memory."""
        key, order = self.key()
        if not self.is_outer:
            return self.arrange(values[key], order)
        for axis, item in reversed(list(enumerate(key))):
            values = values[(*[slice(None)] * axis, item, ...)]
        return self.arrange(values, order)

    def bounds(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The starts and stops of the least box that holds the selection."""
        if 0 in self.shape:
            return (0,) * len(self.axes), (0,) * len(self.axes)
        ends = [(v[0], v[-1]) if isinstance(v, range) else v for _, v in self.axes]
        return tuple(int(np.min(e)) for e in ends), tuple(int(np.max(e)) + 1 for e in ends)

    def arrange(self, raw: NDArray[Any], order: list[int]) -> NDArray[Any]:
        """The result, from values that the engine laid out in `order`."""
        if order != sorted(order):
            raw = raw.transpose(np.argsort(order))
        if raw.shape == self.shape:
            return raw
        raw = raw.reshape([size if d in order else 1 for d, size in enumerate(self.shape)])
        return raw if raw.shape == self.shape else np.broadcast_to(raw, self.shape).copy()


def _slice(run: range) -> slice:
    return slice(run.start, run.stop if run.stop >= 0 else None, run.step) if run else slice(0)


def _item(values: int | range | NDArray[np.int64]) -> tuple[int, int, int] | bytes:
    if isinstance(values, range):
        count = len(values)
        return (values.start, values.step, count) if count > 1 else (values.start * count, 1, count)
    return (values, 1, 1) if isinstance(values, int) else values.tobytes()


def _spread(axis: Axis, group: Sequence[int]) -> NDArray[np.int64]:
    """The positions as an array with one axis for each of `group`, which is sorted."""
    dims, values = axis
    if isinstance(values, range):
        values = np.arange(values.start, values.stop, values.step, dtype=np.int64)
    array = np.asarray(values, np.int64)
    sizes = dict(zip(dims, array.shape, strict=True))
    if len(dims) > 1:
        array = array.transpose(np.argsort(dims))
    return array.reshape([sizes.get(d, 1) for d in group])


def _compose(axis: Axis, taken: tuple[Axis, ...]) -> Axis:
    dims, values = axis
    if isinstance(values, int):
        return axis
    if isinstance(values, range):
        new_dims, inner = taken[dims[0]]
        if isinstance(inner, int):
            return new_dims, values[inner]
        start, step = values.start, values.step
        if not isinstance(inner, range):
            return new_dims, inner if (start, step) == (0, 1) else start + step * inner
        return new_dims, range(
            start + step * inner.start, start + step * inner.stop, step * inner.step
        )
    group = sorted({new for d in dims for new in taken[d][0]})
    picked = values[tuple(_spread(taken[d], group) for d in dims)]
    return tuple(group), picked if group else int(picked)


def _outside(position: int, axis: int, size: int) -> SelectionError:
    return SelectionError(f"index {position} is out of bounds for axis {axis} with size {size}")


def _position(item: int, axis: int, size: int) -> int:
    if not -size <= item < size:
        raise _outside(item, axis, size)
    return item + size if item < 0 else item


def _run(item: slice, size: int) -> range:
    try:
        run = range(size)[item]
    except (TypeError, ValueError) as error:
        raise SelectionError(f"cannot index with {item}: {error}") from None
    return run if len(run) > 1 else range(run.start, run.start + 1) if run else range(0)


def _positions(item: NDArray[Any], axis: int, size: int) -> NDArray[np.int64]:
    """A private copy, since a lazy selection may be read after the caller reuses its list."""
    values = item.astype(np.int64)
    if item.size:
        low, high = int(item.min()), int(item.max())
        if low < -size or high >= size:
            raise _outside(low if low < -size else high, axis, size)
        if low < 0:
            values[values < 0] += size
    return values


def _classify(item: Any) -> Any:
    """An int, or an array of integers or booleans."""
    if isinstance(item, (int, np.integer)) and not isinstance(item, bool):
        return int(item)
    try:
        array = np.asarray(item)
    except ValueError as error:
        raise SelectionError(f"cannot index with this list: {error}") from None
    if array.dtype.kind in "iu":
        return array if array.ndim else int(array)
    if array.dtype.kind == "b":
        return array
    if array.ndim == 0 and hasattr(item, "__index__") and array.dtype.kind == "O":
        return operator.index(item)
    if array.size == 0 and not isinstance(item, np.ndarray):
        return array.astype(np.int64)
    what = f"an array of {array.dtype}" if array.ndim else repr(item)
    raise SelectionError(
        f"an index is an integer, a slice, ..., None, or integers or booleans; not {what}"
    )


def _expand(key: Any, rank: int) -> list[Any]:
    """Classified items that cover every axis. `...` stays, after the slices that it stands for."""
    items: list[Any] = []
    used = 0
    ellipsis = -1
    for item in key if isinstance(key, tuple) else (key,):
        if type(item) is int or type(item) is slice:
            used += 1
        elif item is ...:
            if ellipsis >= 0:
                raise SelectionError("an index can only have a single ellipsis ('...')")
            ellipsis = len(items)
        elif item is not None:
            item = _classify(item)
            used += item.ndim if isinstance(item, np.ndarray) and item.dtype == bool else 1
        items.append(item)
    if used > rank:
        raise SelectionError(f"too many indices: the array has {rank} axes, the key {used}")
    at = ellipsis if ellipsis >= 0 else len(items)
    items[at:at] = [slice(None)] * (rank - used)
    return items


def _check_mask(mask: NDArray[Any], axis: int, shape: tuple[int, ...]) -> None:
    wanted = shape[axis : axis + mask.ndim]
    if mask.shape != wanted:
        raise SelectionError(f"a mask of shape {mask.shape} does not fit {wanted} at axis {axis}")


def basic(key: Any, shape: tuple[int, ...]) -> tuple[_Index, list[int]] | None:
    """A short cut for the commonest keys, of plain integers and slices: the engine's positions and
    the result's shape. None for any other key.
    """
    items = key if type(key) is tuple else (key,)
    if len(items) > len(shape):
        return None
    positions, result = [], []
    for item, size in zip(items, shape, strict=False):
        if type(item) is int and -size <= item < size:
            positions.append((item, 1, 1))
        elif type(item) is slice:
            run = _run(item, size)
            positions.append((run.start, run.step, len(run)))
            result.append(len(run))
        else:
            return None
    for size in shape[len(items) :]:
        positions.append((0, 1, size))
        result.append(size)
    return tuple(positions), result


def outer(key: Any, shape: tuple[int, ...]) -> Selection:
    """Each list or mask selects along its own axis."""
    axes: list[Axis] = []
    result: list[int] = []
    values: range | NDArray[np.int64]
    for item in _expand(key, len(shape)):
        axis = len(axes)
        if type(item) is int:
            axes.append(((), _position(item, axis, shape[axis])))
        elif item is None:
            result.append(1)
        elif item is not ...:
            if type(item) is slice:
                values = _run(item, shape[axis])
            elif item.ndim != 1:
                raise SelectionError(f"an outer index has one axis, not {item.ndim}; see vindex")
            elif item.dtype == bool:
                _check_mask(item, axis, shape)
                values = np.flatnonzero(item).astype(np.int64, copy=False)
            else:
                values = _positions(item, axis, shape[axis])
            axes.append(((len(result),), values))
            result.append(len(values))
    return Selection(tuple(result), tuple(axes))


def _broadcast(items: Iterable[Any]) -> tuple[int, ...]:
    shapes = [
        (int(np.count_nonzero(item)),) if item.dtype == bool else item.shape
        for item in items
        if isinstance(item, np.ndarray)
    ]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise SelectionError(f"index arrays of shapes {shapes} do not broadcast") from None


def vectorized(key: Any, shape: tuple[int, ...], *, points_first: bool = False) -> Selection:
    """NumPy's rules. With `points_first` the arrays' axes always lead the result, as in xarray."""
    items = _expand(key, len(shape))
    if not any(isinstance(item, np.ndarray) for item in items):
        return outer(tuple(items), shape)
    block = _broadcast(items)
    advanced = [n for n, item in enumerate(items) if isinstance(item, (int, np.ndarray))]
    adjacent = advanced[-1] - advanced[0] == len(advanced) - 1 and not points_first
    at = sum(item is not ... for item in items[: advanced[0]]) if adjacent else 0

    axes: list[Axis] = []
    others: list[int] = []  # the result's shape without the block
    for item in items:
        axis = len(axes)
        if type(item) is int:
            axes.append(((), _position(item, axis, shape[axis])))
        elif item is None:
            others.append(1)
        elif type(item) is slice:
            run = _run(item, shape[axis])
            axes.append(((len(others) + (len(block) if len(others) >= at else 0),), run))
            others.append(len(run))
        elif item is not ...:
            lists = [item]
            if item.dtype == bool:
                _check_mask(item, axis, shape)
                lists = list(item.nonzero()) if item.ndim else []
            for values in lists:
                axes.append(_in_block(values, len(axes), shape, block, at))
    return Selection((*others[:at], *block, *others[at:]), tuple(axes))


def _in_block(
    values: NDArray[Any], axis: int, shape: tuple[int, ...], block: tuple[int, ...], at: int
) -> Axis:
    """Drops the axes along which `values` is only broadcast."""
    varies = [
        n != 1 and (step != 0 or n == 0)
        for n, step in zip(values.shape, values.strides, strict=True)
    ]
    first = at + len(block) - values.ndim
    dims = tuple(first + d for d, kept in enumerate(varies) if kept)
    values = np.asarray(values[tuple(slice(None) if kept else 0 for kept in varies)])
    # As in NumPy, positions that an empty result never uses are not checked.
    checked = (
        np.zeros(values.shape, np.int64) if 0 in block else _positions(values, axis, shape[axis])
    )
    return dims, checked if dims else int(checked)
