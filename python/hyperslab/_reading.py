"""One read: the buffer that the engine fills, and the result that is made of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._selection import Selection
from .errors import ArgumentError, BudgetError

if TYPE_CHECKING:
    from ._array import Array
    from ._context import Context

# From this size on, results lie on huge pages that the context reuses.
LARGE_RESULT = 2 << 20


def allocate(context: Context, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An ordinary writable array with arbitrary contents."""
    size = math.prod(shape) * dtype.itemsize
    if size < LARGE_RESULT or dtype.hasobject:
        return np.empty(shape, dtype)
    if size >= 1 << 62:
        raise BudgetError(f"a result of shape {tuple(shape)} would take {size} bytes")
    pages: Any = _core.result(context._handle, size)  # Python 3.11 has no type for a buffer
    return np.ndarray(shape, dtype, pages)


def _check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray):
        raise ArgumentError(f"out must be a NumPy array, not a {type(out).__name__}")
    if out.shape != shape:
        raise ArgumentError(f"out has shape {out.shape}, but the selection has {shape}")
    if out.dtype != dtype:
        raise ArgumentError(f"out has type {out.dtype}, but the values are {dtype}")
    if not out.flags.writeable:
        raise ArgumentError("out is read-only")


def _direct_view(out: NDArray[Any], selection: Selection) -> NDArray[Any] | None:
    """`out` as the engine can fill it for an outer selection, or None if it needs a copy."""
    if out.dtype.hasobject or not out.flags.aligned:
        return None
    if out.flags.c_contiguous:
        return out
    reach = out.itemsize
    for step, size in sorted(zip(out.strides, out.shape, strict=True)):
        if size > 1:
            if step < reach:  # reversed or overlapping
                return None
            reach += step * (size - 1)
    lengths = [selection.shape[dims[0]] if dims else 1 for dims, _ in selection.axes]
    return np.asarray(out).reshape(lengths)  # a view, since only axes of length 1 come and go


class Reading:
    """Run `requests`, then call `finish`."""

    __slots__ = ("_order", "_out", "_raw", "_scalar", "_selection", "requests")

    def __init__(
        self,
        array: Array,
        selection: Selection,
        decode: bool,
        out: NDArray[Any] | None = None,
        scalar: bool = False,
    ) -> None:
        dtype = array.decoded_dtype if decode else array.dtype
        index, points, order = selection.plan()
        raw: NDArray[Any] | list[Any] | None = None
        if out is not None:
            _check_out(out, selection.shape, dtype)
            raw = _direct_view(out, selection)
        self._order = order if raw is None else None
        empty = 0 in selection.shape
        if raw is None:
            shape = [selection.shape[d] for d in order]
            raw = [] if dtype.hasobject else allocate(array._context, shape, dtype)
        self._selection, self._raw, self._out, self._scalar = selection, raw, out, scalar
        self.requests: tuple[_core._Request, ...] = (
            () if empty else ((array._handle, index, points, raw, decode),)
        )

    @property
    def fills_out(self) -> bool:
        """Whether the engine itself writes to the caller's array."""
        return self._order is None

    def finish(self) -> Any:
        selection, raw, order, out = self._selection, self._raw, self._order, self._out
        if order is None:
            return out
        if isinstance(raw, list):
            elements, raw = raw, np.empty([selection.shape[d] for d in order], object)
            if elements:
                raw.reshape(-1)[:] = elements
        result = selection.arrange(raw, order)
        if out is None:
            return result[()] if self._scalar else result
        out[...] = result
        return out

    def run(self) -> Any:
        if self.requests:
            _core.read(self.requests)
        return self.finish()
