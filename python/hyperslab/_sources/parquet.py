"""Kerchunk's Parquet references. Columns go to the engine whole; no row becomes an object."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .._args import location
from .._context import Context
from ..errors import FormatError, NotFoundError, UnsupportedError
from .options import OpenOptions

MAX_FILE_BYTES = 1 << 30
MAX_FILES = 100_000  # of one array


class _Folder:
    def __init__(self, root: str, context: Context) -> None:
        self._remote = "://" in root and not root.startswith("file://")
        self.name, _, self._query = root.partition("?") if self._remote else (root, "", "")
        self.name = self.name.rstrip("/")
        self._context = context

    def url(self, key: str = "") -> bytes:
        path = f"{self.name}/{key}" if key else self.name
        return location(f"{path}?{self._query}" if self._query else path)

    def read(self, key: str) -> bytes:
        if ".." in key.split("/"):
            raise FormatError(f"{self.name}: the array name in {key!r} leaves the folder")
        return _core.fetch(self._context._handle, self.url(key), MAX_FILE_BYTES)


def _chunk_counts(metadata: dict[str, Any]) -> Iterator[tuple[str, int]]:
    for key, value in metadata.items():
        array, _, leaf = key.rpartition("/")
        if leaf == ".zarray":
            zarray = json.loads(value) if isinstance(value, str) else value
            grid = zip(zarray["shape"], zarray["chunks"], strict=True)
            yield (
                array,
                math.prod(-(-int(size) // int(chunk)) if size else 0 for size, chunk in grid),
            )


def _columns(array: str, first: int, count: int, data: bytes) -> _core._Columns:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False).slice(0, count)

    def column(name: str, kind: Any) -> Any:
        if name not in table.column_names or table[name].null_count == len(table):
            return pa.nulls(len(table), kind)
        return table[name].cast(kind).combine_chunks()

    def numbers(values: Any, absent: int) -> bytes:
        return bytes(values.fill_null(absent).to_numpy().tobytes())

    paths = column("path", pa.large_string()).dictionary_encode()
    raw = column("raw", pa.large_binary())
    bounds, blob = None, b""
    if raw.null_count < len(raw):
        _, offsets, values = raw.buffers()
        bounds = np.frombuffer(offsets, np.int64)[raw.offset :][: len(raw) + 1].tobytes()
        blob = values.to_pybytes() if values else b""
    return (
        array,
        first,
        tuple(map(os.fsencode, paths.dictionary.to_pylist())),
        numbers(paths.indices, -1),
        numbers(column("offset", pa.int64()), 0),
        numbers(column("size", pa.int64()), 0),
        bounds,
        blob,
    )


def open_parquet(root: str, context: Context, options: OpenOptions) -> _core.Dataset:
    folder = _Folder(root, context)
    try:
        import pyarrow as pa
    except ImportError:
        raise UnsupportedError(f"{folder.name}: Parquet references need pyarrow") from None
    header = folder.read(".zmetadata")
    try:
        document = json.loads(header)
        metadata, step = document["metadata"], int(document["record_size"])
        if step < 1:
            raise ValueError(f"record_size is {step}")
        records = [(array, range(0, count, step)) for array, count in _chunk_counts(metadata)]
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{folder.name}/.zmetadata is malformed: {error!r}") from None
    for array, firsts in records:
        if firsts.stop > MAX_FILES * step:
            raise FormatError(
                f"{folder.name}: {array!r} has more files than the limit of {MAX_FILES}; "
                f"write the references with a record_size above {step}"
            )

    columns = []
    for array, firsts in records:
        for number, first in enumerate(firsts):
            key = f"{array}/refs.{number}.parq".removeprefix("/")
            try:
                data = folder.read(key)
            except NotFoundError:
                continue  # a record without any stored chunk is not written
            try:
                columns.append(_columns(array, first, min(step, firsts.stop - first), data))
            except (pa.ArrowException, OSError) as error:
                raise FormatError(f"{folder.name}/{key}: {error}") from None
    text = json.dumps({"version": 1, "refs": metadata}).encode()
    return _core.open_references(
        context._handle, text, tuple(columns), folder.url(), **options.keywords()
    )
