"""Who called a method of ours, where xarray, Dask and a script mean different things by it."""

from __future__ import annotations

import sys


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
