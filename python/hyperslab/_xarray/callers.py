"""Who called a method of ours, where xarray, Dask and a script mean different things by it."""

from __future__ import annotations

import sys
from types import FrameType

_PERSISTING = {
    ("_persist_inplace", "xarray.core.dataset"),
    ("_persist_inplace", "xarray.core.datatree"),
    ("unpack_collections", "dask.base"),
}
_DEPTH = 12  # of the calls between one of those and the question to an array


def _caller() -> str:
    return str(sys._getframe(3).f_globals.get("__name__"))


def indexed_by_xarray() -> bool:
    """Whether the method that asks was called for `isel` or its kin, and not on `.data`.

    xarray's lists each select along their own axis, and its slices of an unread variable are no
    views. Nothing in the key tells that.
    """
    return _caller() == "xarray.core.indexing"


def calling_package() -> str:
    return _caller().partition(".")[0]


def is_being_persisted() -> bool:
    """Whether xarray's `persist`, or Dask's `compute` or `persist`, is looking for Dask arrays."""
    frame: FrameType | None = sys._getframe(2)
    for _ in range(_DEPTH):
        if frame is None:
            break
        if (frame.f_code.co_name, frame.f_globals.get("__name__")) in _PERSISTING:
            return True
        frame = frame.f_back
    return False
