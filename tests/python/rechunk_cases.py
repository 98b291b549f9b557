"""Sources for the rechunk tests, and ways to interrupt one."""

import json
import subprocess
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import zarr

import hyperslab as hs

CLI = str(Path(hs.__file__).with_name("hyperslab"))
CHUNKS = {"time": -1, "lat": 8, "lon": 8}
# With this budget and the default `years`, the compressor and chunks decide the method.
MEMORY = "6MB"
METHODS = {
    "append": {"chunks": CHUNKS | {"lat": 16, "lon": 16}, "compressor": "blosc-lz4"},
    "scratch": {"chunks": CHUNKS, "compressor": "zstd:1"},
    "direct": {"chunks": {"time": 30, "lat": 32}, "compressor": "zstd:1"},
}

# Kills its own process once the given share of the work is done.
DOOMED = """
import json, os, sys, hyperslab as hs
sources, target, share, context, options = json.loads(sys.argv[1])
def progress(done, total):
    if done >= share * total:
        os.kill(os.getpid(), 9)
hs.rechunk(sources, target, progress=progress, context=hs.Context(**context), **options)
"""


def years(folder, lengths=(365, 366, 365), ny=50, nx=70):
    """Yearly files of daily maps, deflated one day to a chunk. Returns the paths and the values."""
    values = np.random.default_rng(0).integers(0, 999, (sum(lengths), ny, nx)).astype("f4")
    paths, start = [], 0
    for year, length in enumerate(lengths):
        paths.append(str(folder / f"tas_{year}.nc"))
        with netCDF4.Dataset(paths[-1], "w") as nc:
            axes = {"time": start + np.arange(length), "lat": np.arange(ny), "lon": np.arange(nx)}
            for name, axis in axes.items():
                nc.createDimension(name, None if name == "time" else len(axis))
                nc.createVariable(name, "f8", (name,))[:] = axis
            nc["time"].units = "days since 2003-01-01"
            tas = nc.createVariable(
                "tas", "f4", tuple(axes), zlib=True, complevel=1, chunksizes=(1, ny, nx)
            )
            tas[:] = values[start : start + length]
        start += length
    return paths, values


def small(**options):
    return hs.Context(memory=MEMORY, threads=2, **options)


def kill_at(share, sources, target, context=None, **options):
    context = {"memory": MEMORY, "threads": 2} | (context or {})
    arguments = json.dumps([sources, str(target), share, context, options])
    done = subprocess.run([sys.executable, "-c", DOOMED, arguments], capture_output=True, text=True)
    assert done.returncode == -9, done.stderr


def stop_at(share, sources, target, context=None, **options):
    def progress(done, total):
        if done >= share * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hs.rechunk(sources, target, progress=progress, context=context or small(), **options)


def assert_unopenable(target):
    with pytest.raises(FileNotFoundError):
        zarr.open(target, mode="r")
    with pytest.raises(hs.Error, match="unfinished"):
        hs.open(target)


def assert_finished(target, values):
    np.testing.assert_array_equal(zarr.open_group(target, mode="r")["tas"][...], values)
    assert [p.name for p in Path(target).rglob(".hyperslab*")] == [".hyperslab-journal"]


def snapshot(folder):
    return {p: (p.stat().st_mtime_ns, p.stat().st_size) for p in [folder, *folder.rglob("*")]}
