"""NumPy's statistics of a selection, computed by the engine."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from .._array import Array
from .._selection import Axis, Selection
from .chunking import Edges, fitted, narrowed
from .views import Selected, View

_STATISTICS: dict[Any, tuple[str, bool]] = {
    getattr(np, prefix + name): (name, bool(prefix))
    for name in ("mean", "std", "var", "min", "max", "sum", "median")
    for prefix in ("", "nan")
}
_STATISTICS |= {np.amin: ("min", False), np.amax: ("max", False)}
_signature = cache(inspect.signature)


@dataclass(frozen=True, eq=False)
class Reduced:
    """`selection` of the statistic over the `axes` of `source`. Pickles name this class."""

    source: Selected
    stat: str
    axes: tuple[int, ...]
    skipna: bool
    ddof: float
    dtype: np.dtype[Any]
    selection: Selection

    @property
    def array(self) -> Array:
        return self.source.array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.selection.shape

    def select(self, step: Selection) -> Reduced:
        return replace(self, selection=self.selection.then(step))

    def _narrowed(self) -> Reduced:
        """The same values, from a source that has only the positions that they need."""
        shape, taken = list(self.source.shape), []
        axes: list[Any] = []
        kept = iter(self.selection.axes)
        for axis, size in enumerate(shape):
            positions: Any = range(size)
            if axis not in self.axes:
                dims, positions = next(kept)
                if isinstance(positions, range):
                    axes.append((dims, range(len(positions))))
                else:
                    positions, inverse = np.unique(
                        np.asarray(positions, np.int64), return_inverse=True
                    )
                    axes.append((dims, inverse.astype(np.int64) if dims else 0))
            shape[axis] = len(positions)
            taken.append(((axis,), positions))
        shown: list[Axis] = [*axes]
        source = self.source.select(Selection(tuple(shape), tuple(taken)))
        return replace(self, source=source, selection=Selection(self.shape, tuple(shown)))

    def read(self) -> NDArray[Any]:
        from .._reduce.job import reduce_axes  # which opening a dataset need not load

        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        own = self._narrowed()
        lazy = own.source.lazy
        assert lazy is not None
        stat, q = ("quantile", 0.5) if self.stat == "median" else (self.stat, None)
        values = reduce_axes(
            lazy, stat, self.axes, skipna=self.skipna, ddof=self.ddof, q=q, dtype=self.dtype
        )
        return np.asarray(own.selection.take(values))

    def edges(self) -> Edges:
        kept = [cuts for axis, cuts in enumerate(self.source.edges()) if axis not in self.axes]
        return narrowed(kept, self.selection)

    def task_edges(self) -> Edges:
        return fitted(self.edges(), self.array, self.dtype, cut=False)

    def excerpt(self) -> Reduced:
        own = self._narrowed()
        return replace(own, source=own.source.excerpt())

    def __dask_tokenize__(self) -> object:
        from dask.base import normalize_token

        return normalize_token(
            (
                self.source,
                self.stat,
                self.axes,
                self.skipna,
                self.ddof,
                self.dtype.str,
                self.shape,
                *self.selection.plan(),
            )
        )


def reduced(
    func: Callable[..., Any], view: View, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Reduced | None:
    """What `func(view, *args, **kwargs)` gives, unless the engine cannot compute it."""
    if func not in _STATISTICS or not isinstance(view, Selected) or view.lazy is None:
        return None
    given = {
        name: value
        for name, value in _signature(func).bind(None, *args, **kwargs).arguments.items()
        if value is not None
    }
    axis, keepdims = given.pop("axis", range(len(view.shape))), given.pop("keepdims", False)
    ddof, dtype = given.pop("ddof", given.pop("correction", 0)), given.pop("dtype", None)
    shown = sorted(d for dims, _ in view.selection.axes for d in dims)
    plain = view.selection.is_outer and shown == list(range(len(view.shape)))
    if (
        given
        or not plain
        or view.dtype.kind not in "iuf"
        or 0 in view.shape
        or np.dtype(dtype).kind != "f"
    ):
        return None
    from .._reduce.job import result_dtype

    stat, skipna = _STATISTICS[func]
    axes = tuple(sorted(normalize_axis_tuple(tuple(np.atleast_1d(axis).tolist()), len(view.shape))))
    kept = [d for d in range(len(view.shape)) if d not in axes]
    selection = Selection.whole(tuple(view.shape[d] for d in kept))
    if keepdims is True:
        shape = tuple(1 if d in axes else size for d, size in enumerate(view.shape))
        selection = Selection(shape, tuple(((d,), range(shape[d])) for d in kept))
    natural = result_dtype("mean" if stat == "median" else stat, view.dtype)
    return Reduced(
        view, stat, axes, skipna, ddof, natural if dtype is None else np.dtype(dtype), selection
    )
