"""Shows that costs follow the job: python scaling.py [append] [update] [join] [reduce]"""

import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr

import hyperslab as hs


def days(first, count, shape=(90, 180)):
    values = np.random.default_rng(first).random((count, *shape), "f4")
    time = ("time", np.arange(first, first + count, dtype="f8"), {"units": "days since 2001-01-01"})
    return xr.Dataset({"t": (("time", "y", "x"), values)}, {"time": time})


def grid_of_files(folder, members, steps):
    """Small files that differ in their two coordinates."""
    marks = 1111.5, 2222.5
    model = xr.Dataset(
        {"t": (("member", "time"), [[1.0]])}, {"member": [marks[0]], "time": [marks[1]]}
    )
    model = bytes(model.to_netcdf(engine="scipy"))
    for member in range(members):
        own = model.replace(struct.pack(">d", marks[0]), struct.pack(">d", member))
        for step in range(steps):
            data = own.replace(struct.pack(">d", marks[1]), struct.pack(">d", step))
            (folder / f"{member}_{step}.nc").write_bytes(data)


def append(folder):
    for year in range(10):
        days(365 * year, 365).to_netcdf(folder / f"{year}.nc")
    options = {"chunks": {"time": 100, "y": 30, "x": 30}, "append": "time"}
    hs.rechunk(f"{folder}/*.nc", folder / "out.zarr", **options)
    days(3650, 1).to_netcdf(folder / "new.nc")
    context = hs.Context()
    hs.rechunk(f"{folder}/*.nc", folder / "out.zarr", context=context, **options)
    fetched, last_chunks = context.stats()["bytes_fetched"], 50 * 90 * 180 * 4
    print(f"append: one day read {fetched} bytes; the last chunks hold {last_chunks}")
    assert fetched < 1.2 * last_chunks


def update(folder):
    grid_of_files(folder, 1, 10_001)
    os.rename(folder / "0_10000.nc", folder / "later")
    time.sleep(0.1)
    hs.open(f"{folder}/*.nc").save(folder / "all.slab")
    os.rename(folder / "later", folder / "0_10000.nc")
    context = hs.Context()
    hs.open(f"{folder}/*.nc", reuse_index=folder / "all.slab", context=context)
    print(f"update: one new file in 10,001 took {context.stats()['requests']} requests")
    assert context.stats()["requests"] < 20


def measured(*arguments):
    command = [sys.executable, __file__, "--one", *map(str, arguments)]
    return subprocess.check_output(command, text=True).strip()


def peak_kb():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def one(job, pattern):
    before, began = peak_kb(), time.perf_counter()
    context = hs.Context(memory="64MB")
    if job == "join":
        assert hs.open(pattern, context=context)["t"].ndim == 2
    else:
        hs.reduce(hs.open_mfdataset(pattern, context=context), ["mean", "std"], "time")
    grown = peak_kb() - before
    held = context.stats()["peak_memory"] / 1e6
    print(f"{time.perf_counter() - began:.2f} s, {grown / 1e3:.0f} MB more, {held:.0f} MB held")


def join(folder):
    grid_of_files(folder, 100, 1000)
    print("join: 10,000 files:", measured("join", f"{folder}/?_*.nc"))
    print("join: 100,000 files:", measured("join", f"{folder}/*.nc"))


def reduce(folder):
    for part in range(10):
        days(2000 * part, 2000).to_netcdf(folder / f"{part}.nc")
    print("reduce: 130 MB:", measured("reduce", f"{folder}/0.nc"))
    print("reduce: 1,300 MB:", measured("reduce", f"{folder}/*.nc"))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (append, update, join, reduce)}
    if sys.argv[1:2] == ["--one"]:
        sys.exit(one(*sys.argv[2:]))
    for name in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory() as home:
            jobs[name](Path(home))
