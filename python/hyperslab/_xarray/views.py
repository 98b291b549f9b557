"""Values that are not read yet: a selection of a variable, or a statistic of one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from xarray.core import indexing

from .. import _pickle
from .._array import Array
from .._dataset import Dataset
from .._selection import Selection
from .chunking import Edges, fits_whole, fitted, narrowed, outer_edges, stored_edges
from .lazy import LazyArray, with_source


class View(Protocol):
    @property
    def array(self) -> Array:
        """The stored array that the values come from."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def select(self, step: Selection) -> View: ...
    def read(self) -> NDArray[Any]: ...
    def edges(self) -> Edges:
        """Where the stored chunks begin, along each axis of the view."""

    def task_edges(self) -> Edges:
        """Where Dask's tasks begin, unless the user has chosen."""

    def excerpt(self) -> View:
        """The same values from a dataset that knows no others, and so pickles small."""


@dataclass(frozen=True, eq=False)
class Selected:
    """`data` is all of `array` as xarray decodes it: a `LazyArray`, perhaps inside decoders."""

    data: Any
    array: Array
    selection: Selection
    fixed_edges: Callable[[], Edges] | None = None  # of its tasks, if they must agree with others

    @staticmethod
    def of(data: Any) -> Selected | None:
        """None unless `data` is an unread array of ours."""
        if isinstance(data, LazyArray):
            whole = LazyArray(
                data.source, data.decode, data.dtype, Selection.whole(data.source.shape)
            )
            return Selected(whole, data.source, data.selection)
        inner = data
        while isinstance(inner, indexing.ExplicitlyIndexed) and not isinstance(inner, LazyArray):
            inner = getattr(inner, "array", None)
        if not isinstance(inner, LazyArray) or inner.selection.shape != inner.source.shape:
            return None
        array = inner.source
        return Selected(with_source(data, array, array), array, Selection.whole(data.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.selection.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.data.dtype
        return dtype

    @property
    def lazy(self) -> LazyArray | None:
        """The view as the engine alone can read it; None if xarray has to decode it."""
        return (
            self.data.with_selection(self.selection) if isinstance(self.data, LazyArray) else None
        )

    def select(self, step: Selection) -> Selected:
        fixed = self.fixed_edges
        kept = None if fixed is None else lambda: narrowed(fixed(), step)
        return Selected(self.data, self.array, self.selection.then(step), kept)

    def with_edges(self, edges: Callable[[], Edges]) -> Selected:
        return Selected(self.data, self.array, self.selection, edges)

    def read(self) -> NDArray[Any]:
        if (lazy := self.lazy) is not None:
            return lazy.get_duck_array()
        selection = self.selection
        if 0 in selection.shape:
            return np.empty(selection.shape, self.dtype)
        # The decoders are elementwise, so they need only see the selected elements.
        data, (key, order) = self.data, selection.key()
        if not selection.is_outer:
            data = data.vindex[indexing.VectorizedIndexer(key)]
        elif key:
            data = data.oindex[indexing.OuterIndexer(key)]
        return selection.arrange(np.asarray(data.get_duck_array()), order)

    def edges(self) -> Edges:
        return narrowed(stored_edges(self.array)[: len(self.selection.axes)], self.selection)

    def outer_edges(self) -> Edges:
        return narrowed(outer_edges(self.array)[: len(self.selection.axes)], self.selection)

    def task_edges(self, scale: int = 1) -> Edges:
        if self.fixed_edges:
            return self.fixed_edges()
        if not fits_whole(self.array):
            return fitted(self.edges(), self.array, self.dtype, scale)
        return fitted(self.outer_edges(), self.array, self.dtype, scale, cut=False)

    def excerpt(self) -> Selected:
        array, (start, stop) = self.array, self.selection.bounds()
        joined = array.shape[len(start) :]  # the axis of characters that xarray made strings of
        handle = array._handle.excerpt(start + (0,) * len(joined), stop + joined)
        (excerpt,) = Dataset(handle, array.context).values()
        return Selected(with_source(self.data, array, excerpt), excerpt, self.selection)

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.data, self.array, *self.selection, self.fixed_edges and self.fixed_edges()
        return _pickle.selected, (_pickle.VERSION, *state)

    def __dask_tokenize__(self) -> object:
        from dask.base import normalize_token

        return normalize_token((self.data, self.selection.shape, *self.selection.plan()))
