"""A rechunk's arguments in the engine's terms, and its plan in Python's."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._args import engine_name, items_by_name, location, names
from .._context import whole_number
from .._dataset import Dataset
from .._selector import selector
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


def _sizes(what: str, sizes: Mapping[str, Any] | None) -> tuple[tuple[bytes, int], ...]:
    """As in Dask, None is the whole dimension."""
    return tuple(
        (dim, -1 if size is None else whole_number(f"{what}[{os.fsdecode(dim)!r}]", size, -1))
        for dim, size in items_by_name(what, sizes)
        if not (isinstance(size, str) and size == "auto")
    )


def _dtype(dtype: DTypeLike | None) -> tuple[int, int]:
    if dtype is None:
        return 0, 0
    try:
        parsed = np.dtype(dtype)
    except TypeError as error:
        raise ArgumentError(f"dtype: {error}") from None
    return ord(parsed.kind), parsed.itemsize


def chosen_variables(variables: str | Iterable[str] | None) -> tuple[bytes, ...]:
    chosen = tuple(engine_name("variables", name) for name in names(variables))
    if variables is not None and not chosen:
        raise ArgumentError("variables is empty; None takes them all")
    return chosen


def _plain(value: object) -> object:
    if isinstance(value, (np.generic, np.ndarray)) and value.ndim == 0:
        return value.item()
    if isinstance(value, (type, np.dtype)):
        return np.dtype(value).name
    raise ArgumentError(f"encoding takes numbers, text and types, not {value!r}")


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
        method: str | None,
        tolerance: Any,
        points: Any,
        dtype: DTypeLike | None,
        shards: Mapping[str, Any] | None,
        zarr_format: int,
        compressor: str | None,
        overwrite: bool,
        scratch: str | os.PathLike[str] | None,
        workers: int,
        lease: float,
        encoding: Mapping[str, Mapping[str, Any]] | None,
        append: str | None,
        rewrite: bool,
    ) -> None:
        if append is not None:
            engine_name("append", append)
        if compressor is not None and not isinstance(compressor, str):
            raise ArgumentError(f"compressor must be text such as 'zstd:5', not {compressor!r}")
        self.dataset = dataset
        self.target = _absolute(target)
        self.workers = workers
        self._options: dict[str, Any] = {
            "scratch": b"" if scratch is None else _absolute(scratch),
            "chunks": _sizes("chunks", chunks),
            "shards": _sizes("shards", shards),
            "variables": chosen_variables(variables),
            "selector": selector(
                isel=isel, sel=sel, method=method, tolerance=tolerance, points=points
            ),
            "dtype": _dtype(dtype),
            "zarr_format": whole_number("zarr_format", zarr_format, 2),
            "compressor": "none" if compressor is None else compressor,
            "workers": workers,
            "lease": lease,
            "overwrite": overwrite,
            "encoding": None if encoding is None else json.dumps(encoding, default=_plain),
            "append": append,
            "rewrite": rewrite,
        }

    def rechunker(self) -> _core.Rechunker:
        return _core.rechunker(self.dataset._handle, self.target, **self._options)
