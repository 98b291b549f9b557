"""The chunks of Dask arrays: those that were asked for, or those that suit the budget."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._array import Array
from .._selection import Selection

Chunks: TypeAlias = tuple[tuple[int, ...], ...]
# For each axis, rising positions from 0 to its length.
Edges: TypeAlias = list[NDArray[np.int64]]

# Each thread of Dask holds a task's values, their temporaries and results that wait to be merged.
# A rolling window of five takes all of this.
_TASKS_IN_BUDGET_PER_THREAD = 16
# A Zarr chunk is not cut while the budget has room for this many on each thread.
_WHOLE_CHUNKS_PER_THREAD = 4
# Below the first, Dask's cost for each task shows. Above the second, NumPy's temporaries leave the
# CPU's cache and come from the system each time.
_TASK_BYTES = 1 << 20, 16 << 20
# More tasks than this take longer to schedule than a smaller size saves.
_MANY_TASKS = 1 << 14


def edges_of(chunks: Sequence[Sequence[int]]) -> Edges:
    return [np.cumsum((0, *lengths), dtype=np.int64) for lengths in chunks]


def chunks_of(edges: Edges) -> Chunks:
    return tuple(tuple(np.diff(cuts).tolist()) for cuts in edges)


def _every(length: int, size: int) -> NDArray[np.int64]:
    return np.append(np.arange(0, size, max(length, 1), dtype=np.int64), size)


def stored_edges(array: Array) -> Edges:
    handle = array._handle
    return edges_of([handle.chunk_lengths(k) if n else (0,) for k, n in enumerate(array.shape)])


def part_edges(array: Array) -> Edges:
    """Where the files of a join begin."""
    handle = array._handle
    return edges_of([handle.part_lengths(k) if n else (0,) for k, n in enumerate(array.shape)])


def narrowed(edges: Edges, selection: Selection) -> Edges:
    """The edges of `selection` from an array that has these."""
    result = [np.array([0, size], np.int64) for size in selection.shape]
    users = [d for dims, _ in selection.axes for d in dims]
    for cuts, (dims, values) in zip(edges, selection.axes, strict=True):
        if isinstance(values, int) or len(dims) != 1 or users.count(dims[0]) > 1 or not len(values):
            continue
        if isinstance(values, range):
            if values.step > 0:
                found = -((values.start - cuts) // values.step)
            else:
                found = (values.start - cuts) // -values.step + 1
        elif (np.diff(values) >= 0).all():
            found = np.searchsorted(values, cuts)
        else:
            found = _every(int(np.diff(cuts).max()), len(values))
        result[dims[0]] = np.union1d(result[dims[0]], found.clip(0, len(values)))
    return result


def evened(edges: Edges) -> Edges:
    """Tasks of one length along each axis but for the last, since `to_zarr` takes no others."""
    return [
        _every(length, int(cuts[-1])) if cuts[-1] else cuts
        for cuts, length in zip(edges, _longest(edges), strict=True)
    ]


def _longest(edges: Edges) -> list[int]:
    return [int(np.diff(cuts).max(initial=1)) for cuts in edges]


def _merged(cuts: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    """Some of the cuts, about `length` apart or closer."""
    group = max(length // int(np.diff(cuts).max(initial=1)), 1)
    return np.union1d(cuts[::group], cuts[-1:])


def fits_whole(array: Array) -> bool:
    """Whether these are Zarr's chunks or shards, and the budget allows tasks of whole ones."""
    storage, stats = array._handle.storage(), array.context.stats()
    size = math.prod(storage["shards"] or array.chunks) * array.dtype.itemsize
    room = stats["memory_limit"] // (_WHOLE_CHUNKS_PER_THREAD * stats["threads"])
    return storage["convention"] in ("zarr2", "zarr3") and size <= room


def outer_edges(array: Array) -> Edges:
    """Of the shards if there are any, else of the chunks."""
    storage = array._handle.storage()
    if storage["shards"] is None:
        return stored_edges(array)
    return [
        np.unique(
            np.concatenate([start + _every(shard, stop - start) for start, stop in pairwise(cuts)])
        )
        for shard, cuts in zip(storage["shards"], part_edges(array), strict=True)
    ]


def fitted(
    edges: Edges, array: Array, dtype: np.dtype[Any], scale: int = 1, cut: bool = True
) -> Edges:
    """Tasks of whole chunks, or with `cut` of parts that can be read alone, sized for the budget.

    `scale` allows them to be so many times as large.
    """
    stats, itemsize = array.context.stats(), max(dtype.itemsize, 1)
    share = scale * stats["memory_limit"] // (_TASKS_IN_BUDGET_PER_THREAD * stats["threads"])
    total = itemsize * math.prod(int(cuts[-1]) for cuts in edges)
    least, most = _TASK_BYTES
    wanted = max(least, min(share, max(most, total // _MANY_TASKS))) // itemsize
    edges, lengths = list(edges), _longest(edges)
    if total == 0:
        return edges
    if math.prod(lengths) <= wanted:
        for axis in reversed(range(len(edges))):
            edges[axis] = _merged(edges[axis], lengths[axis] * (wanted // math.prod(lengths)))
            lengths = _longest(edges)
    elif cut and math.prod(lengths) > 2 * wanted and array._handle.storage()["partial_reads"]:
        for axis in range(len(edges)):
            inner = math.prod(lengths[axis + 1 :])
            if (pieces := -(-lengths[axis] // max(wanted // inner, 1))) > 1:
                # All of one length, since `to_zarr` takes no others.
                edges[axis] = _every(-(-lengths[axis] // pieces), int(edges[axis][-1]))
            if inner <= wanted:
                break
    return edges


def times_decoded(stored: Edges, tasks: Edges) -> float:
    """How often a stored chunk is decoded, on average, if each task reads its own."""
    return math.prod(
        (len(np.union1d(ours, theirs)) - 1) / max(len(ours) - 1, 1)
        for ours, theirs in zip(stored, tasks, strict=True)
    )
