"""Kerchunk's Parquet references: a folder of metadata, and of tables that the engine fills."""

from __future__ import annotations

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .. import _core
from ..errors import ArgumentError, ExistsError

RECORD_SIZE = 10_000


def _write_record(
    folder: Path,
    array: str,
    first: int,
    urls: tuple[str, ...],
    url: bytes,
    offset: bytes,
    length: bytes,
    bounds: bytes,
    raw: bytes,
) -> None:
    places = np.frombuffer(url, np.int32)
    held = np.packbits(np.diff(np.frombuffer(bounds, np.int64)) > 0, bitorder="little")
    table = {
        "path": pa.array(urls, pa.string()).take(pa.array(places, mask=places < 0)),
        "offset": np.frombuffer(offset, np.int64),
        "size": np.frombuffer(length, np.int64),
        "raw": pa.Array.from_buffers(
            pa.large_binary(), len(places), list(map(pa.py_buffer, (held, bounds, raw)))
        ),
    }
    (folder / array).mkdir(parents=True, exist_ok=True)
    pq.write_table(
        pa.table(table), folder / array / f"refs.{first // RECORD_SIZE}.parq", compression="zstd"
    )


def _holds_references(folder: Path) -> bool:
    files = [file for file in folder.rglob("*") if not file.is_dir()]
    return folder.is_dir() and all(
        file.name == ".zmetadata" or file.match("refs.*.parq") for file in files
    )


def write(dataset: _core.Dataset, path: str) -> None:
    if "://" in path:
        raise ArgumentError("Parquet references are written to a local folder")
    target = Path(path).expanduser()
    if os.path.lexists(target) and not _holds_references(target):
        raise ExistsError(f"{target} exists, and holds more than references, so it is not replaced")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".hyperslab-partial-", dir=target.parent) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        metadata = _core.references(dataset, RECORD_SIZE, partial(_write_record, new))
        (new / ".zmetadata").write_text(f'{{"record_size": {RECORD_SIZE}, "metadata": {metadata}}}')
        if target.exists():
            target.rename(Path(scratch, "old"))
        new.rename(target)
