"""Attributes, in the types that netCDF4 and zarr-python give them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ._core import _Attr

TEXT, STRINGS, VALUES, JSON = range(4)  # slab_attr_kind


def _value(kind: int, dtype: str, data: Any) -> Any:
    if kind == TEXT:
        return data.decode("utf-8", "replace")
    if kind == JSON:
        import json

        return json.loads(data.decode("utf-8", "replace"))
    if isinstance(data, tuple):
        return data[0] if len(data) == 1 else list(data)
    values = np.frombuffer(data, dtype) if data else np.empty(0, dtype)
    return values[0] if len(values) == 1 else values.copy()


def to_dict(attrs: Iterable[_Attr], *, implied: bool = False) -> dict[str, Any]:
    """`implied` includes those that stand for other metadata, such as Zarr 2's fill value."""
    return {
        name: _value(kind, dtype, data)
        for name, kind, dtype, is_implied, data in attrs
        if implied or not is_implied
    }
