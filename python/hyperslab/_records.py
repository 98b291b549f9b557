"""The NumPy types of arrays whose elements are records."""

from __future__ import annotations

import json
from typing import Any

import numpy as np


def _built(described: Any) -> np.dtype[Any]:
    if isinstance(described, str):
        return np.dtype(described)
    names, types, offsets, shapes = zip(*described["fields"], strict=True)
    formats = [(_built(type_), tuple(shape)) for type_, shape in zip(types, shapes, strict=True)]
    layout = {"names": names, "formats": formats, "offsets": offsets, "itemsize": described["size"]}
    found: np.dtype[Any] = np.dtype(layout)  # type: ignore[call-overload]
    return found


def record_type(fields: str | None, plain: np.dtype[Any]) -> np.dtype[Any]:
    """`plain`, the type of so many bytes, stands where there are no fields that NumPy allows."""
    try:
        built = _built(json.loads(fields)) if fields else plain
    except (KeyError, TypeError, ValueError):
        return plain
    return built if built.itemsize == plain.itemsize and not built.hasobject else plain


def _described(dtype: np.dtype[Any]) -> Any:
    if dtype.fields is None:
        return dtype.str
    fields = [(name, *dtype.fields[name][:2]) for name in dtype.names or ()]
    return {
        "size": dtype.itemsize,
        "fields": [[name, _described(own.base), at, own.shape] for name, own, at in fields],
    }


def record_fields(dtype: np.dtype[Any]) -> str | None:
    """What `record_type` takes, for a type of records."""
    return None if dtype.fields is None else json.dumps(_described(dtype))
