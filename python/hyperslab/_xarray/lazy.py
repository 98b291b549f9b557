"""The lazy array inside xarray's variables.

xarray's own lazy wrapper sorts outer keys, which costs a copy of the result, and broadcasts
vectorised keys to the result's shape, which costs eight bytes for each element and axis. This one
keeps a `Selection`, and reads once, straight into the result.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from .. import _pickle
from .._array import Array
from .._reading import Reading
from .._selection import Selection, outer, vectorized
from ..errors import Error

# A coordinate of at most this many bytes goes into a pickle by value.
MAX_CARRIED = 16 << 20


class LazyArray(indexing.ExplicitlyIndexedNDArrayMixin):
    __slots__ = ("_dtype", "coordinate", "decode", "selection", "source")

    def __init__(
        self,
        source: Array,
        decode: bool,
        dtype: np.dtype[Any],
        selection: Selection,
        coordinate: bool = False,
    ) -> None:
        self.source, self.decode, self.selection = source, decode, selection
        self._dtype = dtype
        self.coordinate = coordinate

    @property
    def shape(self) -> tuple[int, ...]:
        return self.selection.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def with_selection(self, selection: Selection) -> LazyArray:
        return LazyArray(self.source, self.decode, self._dtype, selection, self.coordinate)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> LazyArray:
        return self.with_selection(self.selection.then(outer(key.tuple, self.shape)))

    def _oindex_get(self, indexer: indexing.OuterIndexer) -> LazyArray:
        return self[indexer]

    def _vindex_get(self, indexer: indexing.VectorizedIndexer) -> LazyArray:
        points = vectorized(indexer.tuple, self.shape, points_first=True)
        return self.with_selection(self.selection.then(points))

    def transpose(self, order: Sequence[int]) -> LazyArray:
        return self.with_selection(self.selection.transpose(order))

    def _typed(self, values: NDArray[Any]) -> NDArray[Any]:
        """Only strings differ: xarray marks their type, or takes NumPy's StringDType."""
        if not self._dtype.hasobject:
            return values
        if values.dtype.kind == "S":
            values = np.asarray(np.char.decode(values, "utf-8", "replace"))
        return values.astype(self._dtype)

    def get_duck_array(self) -> NDArray[Any]:
        return self._typed(Reading(self.source, self.selection, self.decode).run())

    async def async_get_duck_array(self) -> NDArray[Any]:
        import asyncio

        from .._futures import submit

        future = submit(Reading(self.source, self.selection, self.decode))
        return self._typed(await asyncio.wrap_future(future))

    def __reduce__(self) -> tuple[Any, ...]:
        if self.coordinate and self.size * self._dtype.itemsize <= MAX_CARRIED:
            try:
                return _pickle.loaded_array, (_pickle.VERSION, self.get_duck_array())
            except Error:
                pass  # it stays lazy, and whoever reads it gets the error
        state = self.source, self.decode, self._dtype, *self.selection
        return _pickle.lazy_array, (_pickle.VERSION, *state)

    def __copy__(self) -> LazyArray:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> LazyArray:
        stand_in = memo.get(id(self.source))  # from `with_source`
        if stand_in is None:
            return self
        return LazyArray(stand_in, self.decode, self._dtype, self.selection)

    def __dask_tokenize__(self) -> object:
        selection = self.selection
        return self.source.__dask_tokenize__(), self.decode, selection.shape, *selection.plan()

    def __repr__(self) -> str:
        return f"hyperslab.LazyArray({self.source.name!r}, shape={self.shape}, dtype={self._dtype})"


def with_source(data: Any, old: Array, new: Array) -> Any:
    """A copy of `data`, a `LazyArray` inside any of xarray's decoders, that reads `new` in place of
    `old` and is never pickled by value.
    """
    return copy.deepcopy(data, {id(old): new})


def is_lazy(data: Any) -> bool:
    """Whether this is a `LazyArray`, bare or inside xarray's decoders."""
    while isinstance(data, indexing.ExplicitlyIndexed) and not isinstance(data, LazyArray):
        if isinstance(data, (indexing.MemoryCachedArray, indexing.CopyOnWriteArray)):
            return False
        data = getattr(data, "array", None)
    return isinstance(data, LazyArray)


def unwrapped(variable: xr.Variable) -> Any:
    """A variable's data: a `LazyArray` if the engine alone can read it, wherever that lies among
    xarray's wrappers and ours. No public call gives it.
    """
    data: Any = variable._data
    while isinstance(data, (indexing.MemoryCachedArray, indexing.CopyOnWriteArray)):
        data = data.array
    if hasattr(type(data), "unread") and (lazy := getattr(data.unread, "lazy", None)) is not None:
        return lazy
    return data
