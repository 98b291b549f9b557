"""Letting classes of ours count as Dask's array type, without importing it."""

from __future__ import annotations

import sys
from typing import Any


def dask_array_type() -> Any:
    """Until it is imported there are no Dask arrays to be equal to."""
    return getattr(sys.modules.get("dask.array"), "Array", ...)


class EqualsDaskArray(type):
    """xarray refuses to compute arrays together unless the set of their types has one member."""

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is dask_array_type() or isinstance(other, EqualsDaskArray)

    def __hash__(cls) -> int:
        return hash(dask_array_type())
