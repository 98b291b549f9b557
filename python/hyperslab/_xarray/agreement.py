"""Making the tasks of a dataset's variables agree with each other, and with their `encoding`.

Much of xarray refuses a dataset whose variables cut a dimension in different places.
"""

from __future__ import annotations

import weakref
from collections.abc import Hashable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._dataset import Contents
from .._selection import Selection
from .chunking import Edges, evened, fits_whole
from .views import Selected, View

Pair: TypeAlias = tuple[Any, Selected]  # with its xarray.Variable

# Work along an axis, such as on groups of times, begins by moving it last. It makes few
# temporaries, and the longer the tasks are, the fewer come of its result.
_SCALE_ALONG_AXIS = 2

# The datasets from whose tasks other Dask arrays have been derived.
_derived_from: weakref.WeakSet[Contents] = weakref.WeakSet()


def note_derived(view: View) -> None:
    _derived_from.add(view.array._contents)


def task_edges(view: View, like_dask: bool) -> Edges:
    """A script that had NumPy arrays from xarray never had to rechunk them for `to_zarr`."""
    return view.task_edges() if like_dask else evened(view.task_edges())


def _moves_first_axis_last(step: Selection) -> bool:
    return len(step.shape) == len(step.axes) > 1 and step.axes[0][0] == (len(step.shape) - 1,)


def selected(view: View, step: Selection, like_dask: bool) -> View:
    """A selection has tasks that suit it, unless it may stand beside the same selection of a
    derived array, which keeps the tasks that it came from.
    """
    if isinstance(view, Selected):
        if view.fixed_edges or view.array._contents in _derived_from:
            view = view.with_edges(partial(task_edges, view, like_dask))
        elif _moves_first_axis_last(step):
            view = view.with_edges(partial(view.task_edges, _SCALE_ALONG_AXIS))
    return view.select(step)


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
