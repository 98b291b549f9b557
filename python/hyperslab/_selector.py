"""`isel`, `sel`, `method`, `tolerance` and `points` as the engine's `slab_selector`.

This only sorts values by type. What they mean is decided in the engine, as for the command.
"""

from __future__ import annotations

import datetime
import enum
import numbers
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._args import items_by_name, location
from .errors import ArgumentError

# Text is bytes. A date is (year, month, day, nanoseconds), and a duration (days, nanoseconds).
Value = int | float | bytes | tuple[int, ...] | None


class Kind(enum.IntEnum):
    """`slab_indexer_kind`."""

    ONE = 0
    LIST = 1
    SLICE = 2
    MASK = 3


class Indexer(NamedTuple):
    name: bytes
    by_value: bool
    kind: Kind
    values: tuple[Value, ...] | bytes


class Selector(NamedTuple):
    """It pickles, and holds the table of points itself, for workers that cannot see its file."""

    indexers: tuple[Indexer, ...] = ()
    method: str | None = None
    tolerance: Value = None
    point_columns: tuple[Indexer, ...] = ()
    points_csv: bytes | None = None


def _times(values: NDArray[Any]) -> tuple[Value, ...]:
    if np.isnat(values).any():
        raise ArgumentError("NaT cannot be selected")
    fields: list[NDArray[Any]]
    if values.dtype.kind == "M":
        years, months, days = (values.astype(f"M8[{unit}]") for unit in "YMD")
        fields = [years.astype(np.int64) + 1970, months - years + 1, days - months + 1]
    elif np.datetime_data(values.dtype)[0] in ("Y", "M", "generic"):
        raise ArgumentError(f"a duration of type {values.dtype} has no fixed length")
    else:
        days = values.astype("m8[D]")
        fields = [days]
    fields.append((values - days).astype("m8[ns]"))
    return tuple(zip(*(field.astype(np.int64).tolist() for field in fields), strict=True))


def _nanoseconds(seconds: int, microseconds: int, nanoseconds: int) -> int:
    return (seconds * 1_000_000 + microseconds) * 1000 + nanoseconds


def _date(value: Any) -> Value:
    """Of the standard library, pandas or cftime."""
    if value != value:
        raise ArgumentError("NaT cannot be selected")
    if getattr(value, "tzinfo", None) is not None:
        value = value.astimezone(datetime.UTC)
    fields = ("hour", "minute", "second", "microsecond", "nanosecond")
    hour, minute, second, micro, nano = (getattr(value, name, 0) for name in fields)
    clock = _nanoseconds((hour * 60 + minute) * 60 + second, micro, nano)
    return value.year, value.month, value.day, clock


def _value(value: Any) -> Value:
    if getattr(value, "shape", None) == ():  # such as one element of a DataArray
        value = np.asarray(value)[()]
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return _times(np.array([value]))[0]
    if isinstance(value, (numbers.Integral, np.bool_)):
        return max(-(2**63), min(int(value), 2**64 - 1))
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, datetime.timedelta):
        nano = getattr(value, "nanoseconds", 0)
        return value.days, _nanoseconds(value.seconds, value.microseconds, nano)
    if hasattr(value, "isoformat") and hasattr(value, "year"):
        return _date(value)
    if _is_list(value):
        raise ArgumentError("isel and sel take lists of one dimension")
    return str(value).encode(errors="surrogateescape")


def _is_list(value: Any) -> bool:
    scalar = isinstance(value, (str, bytes)) or getattr(value, "shape", None) == ()
    return isinstance(value, Iterable) and not scalar


def _indexer(name: bytes, by_value: bool, value: Any) -> Indexer:
    if isinstance(value, slice):
        ends = tuple(map(_value, (value.start, value.stop, value.step)))
        return Indexer(name, by_value, Kind.SLICE, ends)
    if not _is_list(value):
        if not by_value and isinstance(value, (bool, np.bool_)):
            raise ArgumentError(f"isel takes integers, slices, lists and masks, not {value!r}")
        return Indexer(name, by_value, Kind.ONE, (_value(value),))
    # NumPy would make text of the numbers in a mixed list, so only what is an array stays one.
    array = np.asarray(value) if hasattr(value, "__array__") else np.fromiter(value, object)
    if array.ndim > 1:
        raise ArgumentError("isel and sel take lists of one dimension")
    if array.size and all(isinstance(item, (bool, np.bool_)) for item in array):
        return Indexer(name, by_value, Kind.MASK, array.astype(bool).tobytes())
    if array.dtype.kind in "Mm":
        return Indexer(name, by_value, Kind.LIST, _times(array))
    items = array.tolist() if array.dtype.kind in "iuf" else map(_value, array)
    return Indexer(name, by_value, Kind.LIST, tuple(items))


def _cell(value: Any) -> Value:
    """A table may have further columns, of anything."""
    plain = value is None or isinstance(value, (bytes, numbers.Real))
    return _value(value if plain else str(value))


def _column(name: object, values: Any) -> Indexer:
    items = values.tolist() if hasattr(values, "tolist") else values
    if hasattr(items, "to_numpy"):
        items = items.to_numpy().tolist()
    cells = tuple(map(_cell, items if _is_list(items) else [items]))
    return Indexer(str(name).replace("\0", "").encode(errors="replace"), True, Kind.LIST, cells)


def _columns(points: Any) -> tuple[Indexer, ...]:
    if hasattr(points, "columns") and hasattr(points, "reset_index"):  # the index may be the names
        points = points.reset_index(allow_duplicates=True).items()
    elif hasattr(points, "to_dict") and hasattr(points, "columns"):
        points = points.to_dict().items()
    elif isinstance(points, Mapping):
        points = getattr(points, "variables", points).items()  # xarray's, with the coordinates
    else:
        kind = type(points).__name__
        raise ArgumentError(f"points must be a CSV file's path, a data frame or a dict, not {kind}")
    columns = tuple(_column(name, values) for name, values in points)
    if not columns:
        raise ArgumentError("points has no columns")
    return columns


def selector(
    *,
    isel: Mapping[str, Any] | None = None,
    sel: Mapping[str, Any] | None = None,
    method: str | None = None,
    tolerance: Any = None,
    points: Any = None,
) -> Selector:
    if method is not None and not isinstance(method, str):
        raise ArgumentError(f"method must be text such as 'nearest', not {method!r}")
    indexers = [_indexer(name, False, value) for name, value in items_by_name("isel", isel)]
    indexers += [_indexer(name, True, value) for name, value in items_by_name("sel", sel)]
    plain = Selector(tuple(indexers), method, _value(tolerance))
    if isinstance(points, (str, os.PathLike)):
        path = Path(os.fsdecode(location(points))).expanduser()
        return plain._replace(points_csv=path.read_bytes())
    return plain if points is None else plain._replace(point_columns=_columns(points))
