"""A slice of an array that xarray would hold in NumPy is a view, so a write to it reaches both."""

from __future__ import annotations

import copy
import numbers
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Base(NamedTuple):
    """The array that a slice was taken from."""

    array: Any
    key: Any

    def write(self, write: Callable[[Any], object], *, in_numpy: bool) -> None:
        """Does to the array's part, as it is now, what is about to be done to the slice."""
        part = self.array[self.key]
        part = np.array(part) if in_numpy else copy.copy(part)
        write(part)
        self.array.write_back(self.key, part)


def gives_view(key: Any) -> bool:
    items = key if isinstance(key, tuple) else (key,)
    return all(item is ... or isinstance(item, (slice, numbers.Integral)) for item in items)


def _caller() -> str:
    """The module that called the operator which asks."""
    return str(sys._getframe(3).f_globals.get("__name__"))


def indexed_by_xarray() -> bool:
    """Whether a `__getitem__` was called for `isel` or its kin, and not on `.data`.

    xarray's own selections from an unread variable are no views, and scripts rely on that. Nothing
    in the key tells the two apart.
    """
    return _caller() == "xarray.core.indexing"


def updated_by_dask() -> bool:
    """Dask's functions, such as `cov`, use `-=` on their arguments, and mean no change to them."""
    return _caller().startswith("dask.")
