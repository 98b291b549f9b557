"""A selection as a Dask array: one layer of tasks that each read a block, built when Dask asks."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from functools import cache, cached_property, partial, partialmethod
from typing import Any

import dask.array
import numpy as np
from dask.base import get_scheduler, tokenize
from dask.highlevelgraph import HighLevelGraph

from .. import _pickle
from .._dask import read_layer
from .._selection import Selection, vectorized
from .callers import indexed_by_xarray
from .chunking import Chunks, Edges, chunks_of, edges_of, narrowed, times_decoded
from .deferred import Deferred, Indexer, Manner, defer, is_positional, statistic
from .functions import rearranged
from .keeping import KeepingArray
from .reduced import reduced
from .selection_tasks import note_derived, selected, task_edges
from .views import View
from .whole_reads import Optimizer, WholeRead

# Tasks of other chunks than the stored ones read for themselves, until that decodes this many
# times as much as reading once and letting Dask move the pieces.
_MOST_DECODED = 2


def _plain(view: View, chunks: Chunks) -> dask.array.Array:
    name = f"{view.array.name or 'array'}-{tokenize(view, chunks)}"
    graph = HighLevelGraph({name: read_layer(name, view, edges_of(chunks))}, {name: set()})
    return dask.array.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), view.dtype))


def scheduler_chosen() -> bool:
    """Whether the user has said where Dask's tasks run. A worker reads for itself."""
    if (distributed := sys.modules.get("distributed")) is None:  # which get_scheduler would import
        return dask.config.get("scheduler", None) is not None
    try:
        distributed.get_worker()
    except ValueError:
        return get_scheduler() is not None
    return False


class DaskSelection(KeepingArray):
    """With `edges` it has the chunks that its user chose, and its selections stay Dask arrays."""

    __slots__ = ()
    _view: View
    _edges: Callable[[], Edges] | None

    def __new__(
        cls, view: View, manner: Manner, edges: Callable[[], Edges] | None = None
    ) -> DaskSelection:
        self = object.__new__(cls)
        vars(self).update(_view=view, _manner=manner, _edges=edges and cache(edges))
        vars(self).update(shape=view.shape, ndim=len(view.shape), _lock=threading.RLock())
        return self

    @cached_property
    def _tasks(self) -> dask.array.Array:  # type: ignore[override]
        edges = self._edges() if self._edges else task_edges(self._view, self._manner.like_dask)
        return _plain(self._view, chunks_of(edges))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._view.dtype

    @property
    def unread(self) -> View:
        return self._view

    # ---- Selecting ----

    def _select(self, step: Selection) -> Any:
        if (edges := self._edges) is None:
            return defer(selected(self._view, step, self._manner.like_dask), self._manner)
        return DaskSelection(self._view.select(step), self._manner, lambda: narrowed(edges(), step))

    def __getitem__(self, key: Any) -> Any:
        by_xarray = indexed_by_xarray()
        step = self._step(key, by_xarray)
        if step is None and not self._manner.like_dask and is_positional(key):
            step = vectorized(key, self.shape)
        if step is None:
            return self._index_otherwise(key)
        part = self._select(step)
        if by_xarray:
            return part if self._base is None else self._as_slice(part, key)
        is_element = isinstance(part, Deferred) and part.gives_element(key)
        return part.compute() if is_element else self._as_slice(part, key)

    @property
    def vindex(self) -> Any:
        def select(key: Any) -> Any:
            items = key if isinstance(key, tuple) else (key,)
            if any(isinstance(item, dask.array.Array) for item in items):
                return self._tasks.vindex[key]
            return self._select(vectorized(key, self.shape, points_first=True))

        return Indexer(select, self._assign_points)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def squeeze(self, axis: Any = None) -> Any:
        return np.squeeze(self, axis)

    def _statistic(self, name: str, *args: Any, **kwargs: Any) -> Any:
        of_dask = (
            "split_every" in kwargs
            or scheduler_chosen()
            or not reduced(getattr(np, name), self._view, args, kwargs)
        )
        if of_dask:
            return getattr(KeepingArray, name)(self, *args, **kwargs)
        return getattr(np, name)(self, *args, **kwargs)

    mean, std, var, min, max, sum = (
        partialmethod(_statistic, "mean"),
        partialmethod(_statistic, "std"),
        partialmethod(_statistic, "var"),
        partialmethod(_statistic, "min"),
        partialmethod(_statistic, "max"),
        partialmethod(_statistic, "sum"),
    )

    def rechunk(self, chunks: Any = "auto", *args: Any, **kwargs: Any) -> Any:
        if not args and not any(kwargs.values()):
            wanted = chunks
            if isinstance(chunks, dict):
                wanted = tuple(chunks.get(k, chunks.get(k - self.ndim)) for k in range(self.ndim))
            if isinstance(wanted, (list, tuple)) and len(wanted) == self.ndim:
                pairs = zip(wanted, self.chunks, strict=True)
                wanted = tuple(old if new is None else new for new, old in pairs)
            normalize: Any = dask.array.core.normalize_chunks
            edges = edges_of(normalize(wanted, self.shape, None, self.dtype, self.chunks))
            view = self._view
            if (
                not view.array._handle.storage()["compressed"]
                or times_decoded(view.edges(), edges) <= _MOST_DECODED
            ):
                manner = self._manner._replace(like_dask=True, keep=False)
                return DaskSelection(view, manner, lambda: edges)
        return self._tasks.rechunk(chunks, *args, **kwargs).copy()

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if args and args[0] is self:
            step = rearranged(func, self.shape, args[1:], kwargs)
            if step is not None:
                return self._select(step)
            if not scheduler_chosen() and (view := reduced(func, self._view, args[1:], kwargs)):
                if self._edges is None:
                    return statistic(view, self._manner)
                chosen = self._edges
                return DaskSelection(
                    view,
                    self._manner,
                    lambda: narrowed(
                        [cuts for d, cuts in enumerate(chosen()) if d not in view.axes],
                        view.selection,
                    ),
                )
        return super().__array_function__(func, types, args, kwargs)

    # ---- Reading ----

    def compute(self, **kwargs: Any) -> Any:
        if kwargs or scheduler_chosen():
            return self._tasks.compute(**kwargs)
        return self._view.read()[()]

    def __dask_layers__(self) -> Any:
        """Dask asks when it builds on this array."""
        note_derived(self._view)
        return self._tasks.__dask_layers__()

    @property
    def __dask_optimize__(self) -> Any:
        usual = self._tasks.__dask_optimize__
        return Optimizer() if usual is dask.array.optimize and not scheduler_chosen() else usual

    def __dask_postcompute__(self) -> Any:
        join, args = self._tasks.__dask_postcompute__()
        if scheduler_chosen():
            return join, args
        return partial(WholeRead(self.name, self._view, self.chunks).joined, join), args

    def to_delayed(self, optimize_graph: bool = True) -> Any:
        return self._tasks.to_delayed(optimize_graph)

    # ---- Copies ----

    def copy(self) -> Any:
        return DaskSelection(self._view, self._manner, self._edges)

    def __reduce__(self) -> tuple[Any, ...]:
        chunks = self.chunks if self._edges else None
        return _pickle.deferred, (_pickle.VERSION, self._view, *self._manner, chunks)
