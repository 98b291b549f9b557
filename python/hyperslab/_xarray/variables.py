"""Giving the variables of a dataset that was just opened their deferred or Dask arrays."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from ..errors import ArgumentError
from .agreement import agreed
from .chunking import Edges, chunks_of, edges_of, narrowed, part_edges
from .decoding import dask_chunks
from .deferred import Deferred, Manner, fits, nbytes
from .lazy import is_lazy, unwrapped
from .lazy_dask import variable_data
from .views import Selected

# As `chunks`: Dask arrays whose tasks suit the budget. It is itself after pickling.
FITTED: Any = ...


def _fair_share(sizes: Sequence[int], budget: int) -> float:
    """The part of the budget that each variable may take, if an operation reads them all."""
    left = budget
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > left:
            return left / (len(sizes) - done) / budget
        left -= size
    return 1.0


def _chosen_edges(view: Selected, dims: tuple[Hashable, ...], wanted: Any) -> Edges:
    """As in xarray: the stored chunks along the dimensions that are not named."""
    import dask.array

    if wanted is FITTED:
        return view.task_edges()
    normalize: Any = dask.array.core.normalize_chunks
    rank = len(view.selection.axes)
    whole = edges_of(normalize(tuple(dask_chunks(view.array)[:rank]), view.array.shape[:rank]))
    edges = narrowed(whole, view.selection)
    named = [wanted.get(dim) if isinstance(wanted, Mapping) else wanted for dim in dims]
    if not any(named):
        return edges
    stored = chunks_of(edges)
    # xarray cuts each file by itself. A chunk that is longer than any file takes in several.
    files = narrowed(part_edges(view.array)[:rank], view.selection)
    spec = tuple(
        tuple(min(ours, n - at) for n in np.diff(cuts).tolist() for at in range(0, n, ours))
        if isinstance(ours, numbers.Integral)
        and 0 < int(ours) <= np.diff(cuts).max()
        and len(cuts) > 2
        else ours or theirs
        for ours, theirs, cuts in zip(named, stored, files, strict=True)
    )
    # Dask sizes "auto" by the type, and refuses to guess for objects.
    dtype = np.dtype("V64") if view.dtype.hasobject else view.dtype
    return edges_of(normalize(spec, view.shape, dtype=dtype, previous_chunks=stored))


def _protect(dataset: xr.Dataset, others: set[int], keep: bool) -> None:
    """Wraps lazy arrays as xarray's openers do, so that they can be written to."""
    for variable in dataset.variables.values():
        data: Any = variable._data
        if id(variable) not in others and is_lazy(data):
            data = indexing.CopyOnWriteArray(data)
            variable._data = indexing.MemoryCachedArray(data) if keep else data  # type: ignore[assignment]


def deferred(
    dataset: xr.Dataset, chunks: Any = None, *, like_dask: bool = True, keep: bool = False
) -> xr.Dataset:
    """Changes `dataset` in place. Without `chunks`, coordinates keep xarray's own laziness."""
    if not (
        chunks is None or chunks is FITTED or isinstance(chunks, (Mapping, numbers.Integral, str))
    ):
        raise ArgumentError(f"chunks must be a dict, a number or 'auto', not {chunks!r}")
    names = dataset.data_vars if chunks is None else dataset.variables
    variables = [dataset.variables[name] for name in names if name not in dataset.xindexes]
    views = [(v, view) for v in variables if (view := Selected.of(unwrapped(v))) is not None]
    if chunks is None and not like_dask:
        views = [pair for pair in views if pair[0].ndim]
    _protect(dataset, {id(variable) for variable, _ in views}, keep)
    if not views:
        return dataset
    if chunks is None:
        budget = views[0][1].array.context.stats()["memory_limit"]
        share = _fair_share([nbytes(view) for _, view in views], budget) if like_dask else 1.0
        manner = Manner(like_dask, keep, share)
        for variable, view in agreed([pair for pair in views if not fits(pair[1], manner)]):
            variable._data = variable_data(view, manner)
        for variable, view in views:
            if fits(view, manner):
                variable._data = Deferred(view, manner)
        return dataset

    from .dask_arrays import DaskSelection

    for variable, view in agreed(views) if chunks is FITTED else views:
        edges = partial(_chosen_edges, view, variable.dims, chunks)
        variable._data = array = DaskSelection(view, Manner(True, False, 1.0), edges)
        if chunks:
            array.chunks  # noqa: B018 (so that chunks which make no sense are refused here)
    return dataset
