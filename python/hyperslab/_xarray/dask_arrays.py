"""Dask arrays over lazy variables: one layer each, whose tasks are made when they are needed."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Collection, Iterator, Mapping, Set
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import Task
from numpy.typing import NDArray
from xarray.core import indexing

from .._array import Array
from .._dataset import Dataset
from ..errors import ArgumentError
from .decoding import stored_chunks
from .lazy import unwrapped, with_source


def read_chunk(data: Any) -> NDArray[Any]:
    return np.asarray(data.get_duck_array())


class ReadLayer(Layer):
    """`data` is `array` as xarray decodes it. A task holds only an excerpt of `array`."""

    has_legacy_tasks = False

    def __init__(
        self, name: str, data: Any, array: Array, chunks: tuple[tuple[int, ...], ...]
    ) -> None:
        super().__init__()
        self.name, self._array = name, array
        self._data = with_source(data, array, array)
        self._edges = [[0, *itertools.accumulate(lengths)] for lengths in chunks]
        self._grid = [range(len(lengths)) for lengths in chunks]

    def __contains__(self, key: object) -> bool:
        return (
            isinstance(key, tuple)
            and len(key) == len(self._grid) + 1
            and key[0] == self.name
            and all(map(operator.contains, self._grid, key[1:]))
        )

    def __iter__(self) -> Iterator[Any]:
        return itertools.product([self.name], *self._grid)

    def __len__(self) -> int:
        return math.prod(map(len, self._grid))

    def __getitem__(self, key: Any) -> Task:
        if key not in self:
            raise KeyError(key)
        start = tuple(edges[n] for edges, n in zip(self._edges, key[1:], strict=True))
        stop = tuple(edges[n + 1] for edges, n in zip(self._edges, key[1:], strict=True))
        array = self._array
        joined = array.shape[len(start) :]  # the axis of characters that xarray made strings of
        handle = array._handle.excerpt(start + (0,) * len(joined), stop + joined)
        (excerpt,) = Dataset(handle, array.context).values()
        data = self._data[indexing.BasicIndexer(tuple(map(slice, start, stop)))]
        return Task(key, read_chunk, with_source(data, array, excerpt))

    def is_materialized(self) -> bool:
        return False

    def get_output_keys(self) -> Set[Any]:
        return self.keys()

    def cull(
        self, keys: set[Any], all_hlg_keys: Collection[Any]
    ) -> tuple[Layer, Mapping[Any, set[Any]]]:
        tasks = {key: self[key] for key in keys if key in self}
        return MaterializedLayer(tasks, self.annotations), {key: set() for key in tasks}


def _chunks_of(variable: xr.Variable, array: Array, wanted: Any) -> tuple[tuple[int, ...], ...]:
    normalize: Any = dask.array.core.normalize_chunks
    stored = normalize(tuple(stored_chunks(array)[: variable.ndim]), variable.shape)
    if not isinstance(wanted, Mapping):
        wanted = dict.fromkeys(variable.dims, wanted)
    spec = tuple(
        lengths if wanted.get(dim) is None else wanted[dim]
        for dim, lengths in zip(variable.dims, stored, strict=True)
    )
    # Dask sizes "auto" by the type, and refuses to guess for objects.
    dtype = np.dtype("V64") if variable.dtype.hasobject else variable.dtype
    chunks: tuple[tuple[int, ...], ...] = normalize(
        spec, variable.shape, dtype=dtype, previous_chunks=stored
    )
    return chunks


def chunked(lazy: xr.Dataset, dataset: Dataset, wanted: Any, decoders: object) -> xr.Dataset:
    """Gives the unread variables of `lazy`, which shows `dataset`, Dask arrays in place."""
    if isinstance(wanted, Mapping):
        unknown = set(wanted) - set(lazy.dims)
        if unknown:
            raise ArgumentError(f"chunks names {unknown}, but the dimensions are {list(lazy.dims)}")
    elif not isinstance(wanted, (int, str)):
        raise ArgumentError(f"chunks must be a dict, a number or 'auto', not {wanted!r}")
    token = tokenize(dataset, decoders)
    for key, variable in lazy.variables.items():
        data = unwrapped(variable)
        if isinstance(variable, xr.IndexVariable):
            continue
        if isinstance(data, (np.ndarray, indexing.NumpyIndexingAdapter)):
            continue
        array = dataset[str(key)]
        chunks = _chunks_of(variable, array, wanted)
        name = f"{key}-{tokenize(token, key, chunks)}"
        graph = HighLevelGraph({name: ReadLayer(name, data, array, chunks)}, {name: set()})
        meta = np.empty((0,) * variable.ndim, variable.dtype)
        variable.data = dask.array.Array(graph, name, chunks, meta=meta)
    return lazy
