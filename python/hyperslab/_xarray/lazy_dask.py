"""A variable's Dask array, made when it is first needed.

Importing `dask.array` takes many times as long as opening a thousand files, and a script that only
selects and reads has no use for it. xarray indexes this class as it does its own lazy arrays, and
gets the Dask array from it for anything else.
"""

from __future__ import annotations

import copy
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xarray.core import indexing

from .._selection import Selection, outer, vectorized
from .arguments import replaced
from .dask_type import EqualsDaskArray, dask_array_type
from .deferred import Manner, defer, fits, has_dask, nbytes
from .views import View


def dask_imported() -> bool:
    return "dask.array" in sys.modules


def variable_data(view: View, manner: Manner) -> Any:
    """`defer`, without importing Dask."""
    if dask_imported() or fits(view, manner) or not has_dask():
        return defer(view, manner)
    return LazyDask(view, manner)


def _resolved(value: Any) -> Any:
    return replaced(value, LazyDask, LazyDask.get_duck_array)


class LazyDask(indexing.ExplicitlyIndexedNDArrayMixin, metaclass=EqualsDaskArray):
    def __init__(self, view: View, manner: Manner) -> None:
        self._view, self._manner = view, manner

    @cached_property
    def _array(self) -> Any:
        return defer(self._view, self._manner)

    @property
    def _made(self) -> bool:
        """If so, the Dask array may have been changed in place, and it alone has the values."""
        return "_array" in vars(self) or dask_imported()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._view.dtype

    @property
    def nbytes(self) -> int:
        return nbytes(self._view)

    @property
    def unread(self) -> View | None:
        return getattr(self._array, "unread", None) if self._made else self._view

    # ---- What needs no Dask ----

    def _select(self, key: indexing.ExplicitIndexer, step: Selection) -> Any:
        if self._made:
            return indexing.apply_indexer(indexing.as_indexable(self._array), key)
        return variable_data(self._view.select(step), self._manner)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, indexing.ExplicitIndexer):
            return self._array[key]
        if any(not isinstance(item, (int, slice, np.ndarray)) for item in key.tuple):
            return indexing.apply_indexer(indexing.as_indexable(self._array), key)
        if isinstance(key, indexing.VectorizedIndexer):
            return self._select(key, vectorized(key.tuple, self.shape, points_first=True))
        return self._select(key, outer(key.tuple, self.shape))

    def _oindex_get(self, indexer: indexing.OuterIndexer) -> Any:
        return self[indexer]

    def _vindex_get(self, indexer: indexing.VectorizedIndexer) -> Any:
        return self[indexer]

    def transpose(self, order: Sequence[int]) -> Any:
        if self._made:
            return self._array.transpose(order)
        step = Selection.whole(self.shape).transpose(order)
        return variable_data(self._view.select(step), self._manner)

    def __array__(self, dtype: DTypeLike | None = None, /, *, copy: bool | None = None) -> Any:
        if self._made or self._manner.keep or "dask" in sys.modules:
            return np.asarray(self._array, dtype, copy=copy)
        return np.asarray(self._view.read(), dtype)

    def __copy__(self) -> Any:
        return copy.copy(self._array) if self._made else LazyDask(self._view, self._manner)

    def __deepcopy__(self, memo: object) -> Any:
        return self.__copy__()

    # ---- The rest ----

    def get_duck_array(self) -> Any:
        return self._array

    to_dask_array = get_duck_array

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` falls back on."""
        return LazyDask if dask_array_type() is ... else type(self._array)

    def __getattr__(self, name: str) -> Any:
        if name in ("array", "to_numpy", "__array_namespace__"):  # xarray only asks
            raise AttributeError(name)
        return getattr(self._array, name)

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.set_with_indexer(indexing.as_indexable(self._array), key, value)

    def _oindex_set(self, indexer: indexing.OuterIndexer, value: Any) -> None:
        self[indexer] = value

    def _vindex_set(self, indexer: indexing.VectorizedIndexer, value: Any) -> None:
        self[indexer] = value

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return self.__array_function__(getattr(ufunc, method), (), inputs, kwargs)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return func(*_resolved(args), **{name: _resolved(value) for name, value in kwargs.items()})

    def __reduce__(self) -> Any:
        return self._array.__reduce__()

    def __repr__(self) -> str:
        return repr(self._array)
