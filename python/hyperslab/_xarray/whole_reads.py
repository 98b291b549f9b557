"""Computing all of a selection, as `load()` does, in one read that needs no second copy to join."""

from __future__ import annotations

import operator
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array
from dask.core import flatten
from dask.task_spec import Task, TaskRef
from dask.utils import ensure_dict
from numpy.typing import NDArray

from .._dask import block_slices
from .chunking import Chunks, edges_of
from .views import View


class WholeRead:
    """Of the Dask array `name`. Its blocks become views of the one result."""

    def __init__(self, name: str, view: View, chunks: Chunks) -> None:
        self._name, self._view, self._chunks = name, view, chunks
        self._results: list[weakref.ref[NDArray[Any]]] = []
        _waiting[threading.get_ident(), name] = self

    def _read(self) -> NDArray[Any]:
        values = self._view.read()
        self._results.append(weakref.ref(values))
        return values

    def tasks(self, keys: list[Any]) -> dict[Any, Task]:
        whole, edges = f"whole-{self._name}", edges_of(self._chunks)
        tasks = {
            key: Task(key, operator.getitem, TaskRef(whole), (*block_slices(edges, key[1:]), ...))
            for key in keys
        }
        return tasks | {whole: Task(whole, partial(self._read))}

    def joined(self, join: Callable[..., Any], blocks: Any, *args: Any) -> Any:
        whole = self._results.pop()() if self._results else None
        return join(blocks, *args) if whole is None else whole


# Each lasts as long as the computation that is to join its blocks.
_waiting: weakref.WeakValueDictionary[tuple[int, str], WholeRead] = weakref.WeakValueDictionary()


class Optimizer:
    """Dask groups the collections of one `compute` by their optimizers, and then hands out the
    results in the order of the groups. So this must count as that of any other Dask array.
    """

    def __eq__(self, other: object) -> bool:
        return other is dask.array.optimize or isinstance(other, Optimizer)

    def __hash__(self) -> int:
        return hash(dask.array.optimize)

    def __call__(self, graph: Any, keys: Any, **kwargs: Any) -> Any:
        wanted: dict[Any, list[Any]] = {}
        for key in dict.fromkeys(flatten(keys)):
            wanted.setdefault(key[0] if isinstance(key, tuple) else key, []).append(key)
        tasks: dict[Any, Task] = {}
        others = []
        for name, blocks in wanted.items():
            if (read := _waiting.get((threading.get_ident(), name))) is None:
                others += blocks
            else:
                tasks |= read.tasks(blocks)
        if not tasks:
            return dask.array.optimize(graph, keys, **kwargs)
        return (
            ensure_dict(dask.array.optimize(graph, others, **kwargs)) | tasks if others else tasks
        )
