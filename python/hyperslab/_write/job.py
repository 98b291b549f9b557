"""A rechunk's arguments in the engine's terms, and its plan in Python's."""

from __future__ import annotations

import datetime
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._args import location, names
from .._context import whole_number
from .._dataset import Dataset
from ..errors import ArgumentError


class ArrayPlan(NamedTuple):
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    shards: tuple[int, ...] | None
    dtype: str
    method: str


class PassPlan(NamedTuple):
    tasks: int
    bytes: int
    bytes_read: int
    reads: int
    writes: int


@dataclass(frozen=True)
class RechunkPlan:
    """What a rechunk does. Sizes are decoded bytes, and printing it gives a report."""

    target: str
    arrays: dict[str, ArrayPlan]
    passes: list[PassPlan]
    bytes: int
    scratch: int
    memory: int
    done_before: int
    """How much of the passes' bytes an earlier run had finished."""
    _report: str = field(compare=False)

    def __repr__(self) -> str:
        return self._report.rstrip()


def plan_of(rechunker: _core.Rechunker) -> RechunkPlan:
    target, arrays, passes, size, scratch, memory, done, report = rechunker.plan()
    return RechunkPlan(
        target,
        {name: ArrayPlan(*facts) for name, facts in arrays},
        [PassPlan(*facts) for facts in passes],
        size,
        scratch,
        memory,
        done,
        report,
    )


def _absolute(path: str | os.PathLike[str]) -> bytes:
    """Workers may have another working directory and home."""
    text = location(path)
    if not text:
        raise ArgumentError("a target or scratch folder needs a name")
    return text if b"://" in text else os.path.join(os.getcwdb(), os.path.expanduser(text))


def _name(what: str, name: object) -> bytes:
    if not isinstance(name, str) or "\0" in name:
        raise ArgumentError(f"{what}: a name must be text, not {name!r}")
    return os.fsencode(name)


def _items(what: str, mapping: Mapping[str, Any] | None) -> list[tuple[bytes, Any]]:
    if mapping is not None and not isinstance(mapping, Mapping):
        raise ArgumentError(f"{what} must be a dict by dimension, not {mapping!r}")
    return [(_name(what, dim), value) for dim, value in (mapping or {}).items()]


def _sizes(what: str, sizes: Mapping[str, Any] | None) -> tuple[tuple[bytes, int], ...]:
    """As in Dask, None is the whole dimension."""
    return tuple(
        (dim, -1 if size is None else whole_number(f"{what}[{os.fsdecode(dim)!r}]", size, -1))
        for dim, size in _items(what, sizes)
        if not (isinstance(size, str) and size == "auto")
    )


def _term(what: str, value: Any) -> str:
    if getattr(value, "shape", None) == ():  # such as one element of a DataArray
        value = np.asarray(value)[()]
    if what == "isel" and (isinstance(value, bool) or not isinstance(value, numbers.Integral)):
        raise ArgumentError(f"isel takes integers, slices and lists of integers, not {value!r}")
    if isinstance(value, datetime.timedelta):
        return str(np.timedelta64(getattr(value, "asm8", value)))  # pandas keeps nanoseconds there
    # A date as text stands for a whole second, day or year, but as an object for its first instant.
    # A fraction says so.
    if isinstance(value, datetime.date) and not isinstance(value, datetime.datetime):
        value = np.datetime64(value)
    if isinstance(value, np.datetime64):
        return str(value.astype(np.promote_types(value.dtype, "M8[ms]")))
    if hasattr(value, "isoformat"):
        return re.sub(r"T\d\d:\d\d:\d\d(?!\.)", r"\g<0>.0", value.isoformat())
    return value.decode() if isinstance(value, bytes) else str(value)


def _selection(what: str, value: Any) -> str:
    if isinstance(value, slice):
        if what == "sel" and value.step is not None:
            raise ArgumentError("a slice in sel cannot have a step; isel can")
        ends = (value.start, value.stop, value.step)[: 3 if what == "isel" else 2]
        return ":".join("" if end is None else _term(what, end) for end in ends)
    if isinstance(value, (str, bytes)) or not isinstance(value, Iterable):
        return _term(what, value)
    listed = np.asarray(value)
    if listed.ndim == 0:
        return _term(what, listed)
    if what == "sel" and not listed.size:
        raise ArgumentError("a list in sel cannot be empty")
    if listed.ndim > 1:
        raise ArgumentError(f"{what} takes lists of one dimension")
    if listed.dtype == bool:
        raise ArgumentError(f"{what} takes no masks; give isel the result of numpy.flatnonzero")
    # The last comma keeps the dimension of a list of one.
    return "".join(f"{_term(what, item)}," for item in listed) or "0:0"


def _selections(what: str, selections: Mapping[str, Any] | None) -> tuple[bytes, ...]:
    return tuple(
        dim + b"=" + _name(what, _selection(what, value)) for dim, value in _items(what, selections)
    )


def _falls(dataset: Dataset, name: str) -> bool:
    """Whether the coordinate of that name, in every group that has one, is of numbers that only
    fall. Dates do not count, since xarray too takes their ranges by value.
    """
    arrays = [array for path, array in dataset.items() if path.rpartition("/")[2] == name]
    if not arrays or any(a.ndim != 1 or a.size < 2 or a.dtype.kind not in "iuf" for a in arrays):
        return False
    if any(" since " in str(array.attrs.get("units")).lower() for array in arrays):
        return False
    ends = (array.read([0, -1], decode=True) for array in arrays)
    wholes = (array.read(decode=True) for array in arrays)
    return all(first > last for first, last in ends) and all(
        (v[:-1] >= v[1:]).all() for v in wholes
    )


def _low_to_high(dataset: Dataset, sel: Mapping[str, Any] | None) -> dict[str, Any]:
    """xarray's slices run in stored order, and the engine's ranges from the low value to the high.
    That matters where an end is open.
    """
    turned = {}
    for encoded, value in _items("sel", sel):
        name = os.fsdecode(encoded)
        half_open = isinstance(value, slice) and (value.start is None) != (value.stop is None)
        turn = half_open and _falls(dataset, name)
        turned[name] = slice(value.stop, value.start, value.step) if turn else value
    return turned


def _dtype(dtype: DTypeLike | None) -> tuple[int, int]:
    if dtype is None:
        return 0, 0
    try:
        parsed = np.dtype(dtype)
    except TypeError as error:
        raise ArgumentError(f"dtype: {error}") from None
    return ord(parsed.kind), parsed.itemsize


class Job:
    """All that a worker needs to make the same plan. It pickles."""

    def __init__(
        self,
        dataset: Dataset,
        target: str | os.PathLike[str],
        *,
        chunks: Mapping[str, Any] | None,
        variables: str | Iterable[str] | None,
        isel: Mapping[str, Any] | None,
        sel: Mapping[str, Any] | None,
        dtype: DTypeLike | None,
        shards: Mapping[str, Any] | None,
        zarr_format: int,
        compressor: str | None,
        overwrite: bool,
        scratch: str | os.PathLike[str] | None,
        workers: int,
        lease: float,
    ) -> None:
        chosen = tuple(_name("variables", name) for name in names(variables))
        if variables is not None and not chosen:
            raise ArgumentError("variables is empty; None takes them all")
        if compressor is not None and not isinstance(compressor, str):
            raise ArgumentError(f"compressor must be text such as 'zstd:5', not {compressor!r}")
        self.dataset = dataset
        self.target = _absolute(target)
        self.workers = workers
        self._arguments = (
            b"" if scratch is None else _absolute(scratch),
            _sizes("chunks", chunks),
            _sizes("shards", shards),
            chosen,
            _selections("isel", isel),
            _selections("sel", _low_to_high(dataset, sel)),
            _dtype(dtype),
            whole_number("zarr_format", zarr_format, 2),
            "none" if compressor is None else compressor,
            workers,
            lease,
            overwrite,
        )

    def rechunker(self) -> _core.Rechunker:
        return _core.rechunker(self.dataset._handle, self.target, *self._arguments)
