"""The time that a workload's unavoidable work takes: the bare decompressor, or memcpy, on all
cores, from memory to memory that is already mapped. No file, socket or page fault is in it."""

import ctypes
import multiprocessing
import os
import struct
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

LEVEL = 721 * 1440 * 4
SHARDED_CHUNK = 4 * 180 * 360 * 4
YEARS = 3650 * 181 * 360 * 4
SECONDS = 0.5

# A sample is a list of (stored bytes, decoded size), and a function of (stored, address, size).
Sample = tuple[list[tuple[bytes, int]], Callable[[bytes, Any, int], Any]]


def lz4(data: Path) -> Sample:
    """The streams of a Blosc chunk's whole blocks."""
    chunk = (data / "train/part0.zarr/temperature/0.0.0.0").read_bytes()
    item, size, block = struct.unpack_from("<3xBII", chunk)
    streams = []
    for start in struct.unpack_from(f"<{size // block}I", chunk, 16):
        at = start
        for _ in range(item):
            (length,) = struct.unpack_from("<I", chunk, at)
            streams.append((chunk[at + 4 : at + 4 + length], block // item))
            at += 4 + length
    decode = ctypes.CDLL("liblz4.so.1").LZ4_decompress_safe
    return (
        streams,
        lambda stored, out, size: (
            ctypes.memmove(out, stored, size)
            if len(stored) == size
            else decode(stored, out, len(stored), size)
        ),
    )


def zstd(data: Path) -> Sample:
    """The inner chunks of a shard."""
    shard = (data / "sharded/field.zarr/c/0/0/0").read_bytes()
    index = np.frombuffer(shard[-96 * 16 - 4 : -4], "<u8").reshape(-1, 2).tolist()
    library = ctypes.CDLL("libzstd.so.1")
    library.ZSTD_createDCtx.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.ZSTD_createDCtx())
    return [(shard[at : at + length], SHARDED_CHUNK) for at, length in index], (
        lambda stored, out, size: library.ZSTD_decompressDCtx(state, out, size, stored, len(stored))
    )


def deflate(data: Path) -> Sample:
    """The chunks of a yearly file."""
    import h5py

    with h5py.File(data / "years/tasmax_1981.nc") as file:
        chunks = [file["tasmax"].id.read_direct_chunk((day, 0, 0))[1] for day in range(365)]
    library = ctypes.CDLL("libdeflate.so.0")
    library.libdeflate_alloc_decompressor.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.libdeflate_alloc_decompressor())
    return [
        (chunk, YEARS // 3650) for chunk in chunks
    ], lambda stored, out, size: library.libdeflate_zlib_decompress(
        state, stored, len(stored), out, size, None
    )


def memcpy(data: Path) -> Sample:
    pieces = [(os.urandom(1 << 19), 1 << 19) for _ in range(256)]
    return pieces, lambda stored, out, size: ctypes.memmove(out, stored, size)


def one_core(sample: Callable[[Path], Sample], data: Path, barrier: Any) -> float:
    pieces, decode = sample(data)
    out = np.ones(sum(size for _, size in pieces), "u1")
    barrier.wait()
    began, done = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        at = out.ctypes.data
        for stored, size in pieces:
            decode(stored, ctypes.c_void_p(at), size)
            at += size
        done += out.size
    return done / (time.perf_counter() - began)


@cache
def rate(sample: Callable[[Path], Sample], data: Path) -> float:
    """Decoded bytes a second on all cores: the best of three."""
    cores = len(os.sched_getaffinity(0))
    with multiprocessing.Manager() as manager, ProcessPoolExecutor(cores) as pool:
        arguments = [sample] * cores, [data] * cores, [manager.Barrier(cores)] * cores
        return max(sum(pool.map(one_core, *arguments)) for _ in range(3))


def windows_bytes() -> int:
    """Each chunk that a window touches, up to the last row that it needs."""
    corners = np.random.default_rng(0).integers(0, (188, 540, 1080), (400, 3)).tolist()

    def ends(start: int, length: int) -> list[int]:
        return [length, start % length] if start % length else [length]

    rows = sum(
        ((steps - 1) * 180 + last_rows) * len(ends(x, 360))
        for t, y, x in corners
        for steps in ends(t, 4)
        for last_rows in ends(y, 180)
    )
    return rows * 360 * 4


JOBS = [(lz4, 240 * 8 * 180 * 360 * 4), (memcpy, 500 * 4 * 8 * 180 * 360 * 4)]
WORK: dict[str, list[tuple[Callable[[Path], Sample], int]]] = {
    "train-37": [(lz4, 32 * 37 * LEVEL)],
    "train-13": [(lz4, 32 * 13 * LEVEL)],
    "train-1": [(lz4, 32 * LEVEL)],
    "train-13-remote": [(lz4, 32 * 13 * LEVEL)],
    "sharded-all": [(zstd, 768 * SHARDED_CHUNK)],
    "sharded-windows": [(zstd, windows_bytes())],
    "jobs-threads": JOBS,
    "jobs-processes": JOBS,
    "layer": [(memcpy, 1032 * 384 * 320 * 4)],
    "scan": [(deflate, YEARS)],
    "scan-hidefix": [(deflate, YEARS)],
    "point-series-netcdf": [(deflate, YEARS)],
    "rechunk": [(deflate, YEARS), (memcpy, YEARS)],
}


def limit_seconds(workload: str, data: Path) -> float | None:
    if workload not in WORK:
        return None
    return sum(size / rate(sample, data) for sample, size in WORK[workload])
