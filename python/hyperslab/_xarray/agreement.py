"""Making the tasks of a dataset's variables agree with each other, and with their `encoding`.

Much of xarray refuses a dataset whose variables cut a dimension in different places.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .chunking import Edges, fits_whole
from .views import Selected

Pair: TypeAlias = tuple[Any, Selected]  # with its xarray.Variable


def _shared(pairs: list[Pair]) -> list[Edges]:
    """Along a dimension, each takes the finest cuts of all, or else of those stored like it."""
    own = [view.task_edges() for _, view in pairs]
    keys = [
        [(dim, cuts.tobytes()) for dim, cuts in zip(variable.dims, view.outer_edges(), strict=True)]
        for variable, view in pairs
    ]
    finest: dict[Hashable, NDArray[np.int64]] = {}
    for names, edges in zip(keys, own, strict=True):
        for key, cuts in zip(names, edges, strict=True):
            for among in key, key[:1]:
                finest[among] = max(finest.get(among, cuts), cuts, key=len)
    for (_, view), names, edges in zip(pairs, keys, own, strict=True):
        anywhere = view.array._handle.storage()["partial_reads"]
        # Zarr's chunks are to be written again as they are.
        at_will = anywhere and not fits_whole(view.array)
        for axis, (stored, outer) in enumerate(zip(view.edges(), view.outer_edges(), strict=True)):
            alike, of_all = finest[names[axis]], finest[names[axis][:1]]
            # Else a chunk would be decoded again for each task in it.
            if at_will or np.isin(of_all, outer).all():
                edges[axis] = of_all
            elif anywhere or np.isin(alike, stored).all():
                edges[axis] = alike
    return own


def _cuts_chunks(view: Selected) -> bool:
    if view.fixed_edges is None:
        return not fits_whole(view.array)
    pairs = zip(view.fixed_edges(), view.outer_edges(), strict=True)
    return not all(np.isin(tasks, chunks).all() for tasks, chunks in pairs)


def agreed(pairs: list[Pair]) -> list[Pair]:
    # Variables that are alike agree in any selection.
    if len({(v.dims, view.dtype.itemsize, view.array.chunks) for v, view in pairs}) > 1:
        shared = zip(pairs, _shared(pairs), strict=True)
        pairs = [(v, view.with_edges(edges.copy)) for (v, view), edges in shared]
    for variable, view in pairs:
        # `to_zarr` refuses tasks that cut the chunks it is to write, so it is to take the tasks'.
        if "chunks" in variable.encoding and _cuts_chunks(view):
            variable.encoding = {
                k: v for k, v in variable.encoding.items() if k not in ("chunks", "shards")
            }
    return pairs
