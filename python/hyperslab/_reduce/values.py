"""The numbers that a reduction goes through: a selection that the engine reads, or any array."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from .._array import Array
from .._context import Context, default_context
from .._xarray.lazy import LazyArray, unwrapped
from ..errors import CancelledError

if TYPE_CHECKING:
    from .._core import _Index


class Selected(NamedTuple):
    array: Array
    positions: _Index
    decode: bool
    axes: tuple[int | None, ...]  # the caller's axis for each of the engine's; None if dropped

    @contextmanager
    def arguments(self) -> Iterator[dict[str, Any]]:
        yield {"request": (self.array._handle, self.positions, 0, None, self.decode)}


@cache
def _context_apart(memory: int, threads: int) -> Context:
    """What loads an array may read in the default context, and must not wait for its budget."""
    return Context(memory=memory, threads=threads, cache=0)


def _chunks(variable: xr.Variable) -> tuple[int, ...] | None:
    if variable.chunks is not None:
        return tuple(max(lengths, default=1) for lengths in variable.chunks)
    preferred = variable.encoding.get("preferred_chunks")
    if not preferred:
        return None
    return tuple(int(np.max(preferred.get(dim, 1))) for dim in variable.dims)


class Loaded(NamedTuple):
    """Any other array, which the engine asks for box by box."""

    variable: xr.Variable
    axes: tuple[int, ...]

    @contextmanager
    def arguments(self) -> Iterator[dict[str, Any]]:
        variable, data = self.variable, unwrapped(self.variable)
        in_memory = isinstance(data, np.ndarray)
        context = data.source.context if isinstance(data, LazyArray) else default_context()
        if not in_memory:
            stats = context.stats()
            context = _context_apart(stats["memory_limit"], stats["threads"])
        failures: list[BaseException] = []

        def load(start: tuple[int, ...], count: tuple[int, ...], dtype: str, out: Any) -> bool:
            try:
                box = tuple(slice(at, at + n) for at, n in zip(start, count, strict=True))
                values = data[box] if in_memory else variable[box].to_numpy()
                np.frombuffer(out, dtype).reshape(count)[...] = values
            except BaseException as error:
                failures.append(error)
            return not failures

        chunks = None if in_memory else _chunks(variable)
        dtype = ord(variable.dtype.kind), variable.dtype.itemsize
        try:
            yield {"source": (context._handle, variable.shape, chunks, dtype, load)}
        except CancelledError:
            if failures:
                raise failures[0] from None
            raise


def values_of(data: LazyArray | xr.Variable) -> Selected | Loaded:
    variable = data if isinstance(data, xr.Variable) else None
    inner = data if variable is None else unwrapped(variable)
    if isinstance(inner, LazyArray):
        named = [dims for dims, _ in inner.selection.axes]
        if sorted(filter(None, named)) == [(axis,) for axis in range(len(inner.shape))]:
            axes = tuple(dims[0] if dims else None for dims in named)
            return Selected(inner.source, inner.selection.plan().positions, inner.decode, axes)
    if variable is None:
        variable = xr.Variable([str(axis) for axis in range(len(inner.shape))], inner)
    order = list(range(variable.ndim))
    if isinstance(inner, np.ndarray):  # as it lies in memory
        order.sort(key=lambda axis: -abs(inner.strides[axis]) or -np.inf)
        variable = variable.transpose(*[variable.dims[axis] for axis in order])
    return Loaded(variable, tuple(order))
