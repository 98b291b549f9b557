"""Where the tasks of a selection begin, when its user has not chosen."""

from __future__ import annotations

import weakref
from functools import partial

from .._dataset import Contents
from .._selection import Selection
from .chunking import Edges, evened
from .views import Selected, View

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
