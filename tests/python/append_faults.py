"""Stops an append at each disk call or request in turn. The store must then hold the old steps or
all of them, and the next run must finish it. Each sweep returns how often it found which.
"""

import collections
import itertools
import os
import subprocess
from pathlib import Path

import numpy as np
import xarray as xr
import zarr
from zarr.core.buffer.cpu import Buffer

import buckets
import hyperslab as hs
from overwrite_faults import files_of, lay_out, state_of
from rechunk_cases import CLI

WHOLE = xr.Dataset({"tas": (("time", "x"), np.arange(16.0).reshape(8, 2))}, {"time": np.arange(8)})
OLD = 4


def prepare(folder, zarr_format):
    WHOLE.isel(time=slice(OLD)).to_netcdf(folder / "a.nc")
    WHOLE.isel(time=slice(OLD, None)).to_netcdf(folder / "b.nc")
    hs.rechunk(
        folder / "a.nc", folder / "old", chunks={"time": 3}, append="time", zarr_format=zarr_format
    )
    return [folder / "a.nc", folder / "b.nc"], files_of(folder / "old")


def state_in(files, url, context):
    group = zarr.open_group(
        zarr.storage.MemoryStore({k: Buffer.from_bytes(v) for k, v in files.items()}), mode="r"
    )
    found = {name: array[...].tolist() for name, array in group.arrays()}
    length = len(found["time"])
    assert length in (OLD, 8)
    assert found == {name: WHOLE[name][:length].values.tolist() for name in ("tas", "time")}
    assert {name: a[...].tolist() for name, a in hs.open(url, context=context).items()} == found
    return "old" if length == OLD else "new"


def assert_finished(files, url, context):
    assert state_in(files, url, context) == "new"
    assert not [key for key in files if "work/" in key and not key.endswith("/lock")]
    assert not any(b"hyperslab_append" in data for data in files.values())
    assert b"b.nc" in files[".hyperslab-sources"]


def sweep_disk(folder, zarr_format, kills, every=1):
    sources, old = prepare(folder, zarr_format)
    library, target = folder / "faults.so", folder / "out.zarr"
    subprocess.run(
        [
            "cc",
            "-shared",
            "-fPIC",
            "-o",
            library,
            Path(__file__).with_name("disk_faults.c"),
            "-ldl",
        ],
        check=True,
    )
    command = [CLI, "rechunk", *sources, "-o", target, "--append", "time", "--threads", "1"]
    env = os.environ | {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}"}
    env |= {"FAULT_KILLS": "1"} if kills else {}
    counts, seen = collections.Counter(), {}
    for number in itertools.count(0, every):
        lay_out(target, old)
        done = subprocess.run(command, env=env | {"FAULT_AT": str(number)}, capture_output=True)
        if done.stdout != b"fault":
            assert_finished(files_of(target), target, hs.Context())
            return counts
        state = state_of(files_of(target))
        if state not in seen:
            seen[state] = state_in(files_of(target), target, hs.Context())
            subprocess.run(command, check=True)
            assert_finished(files_of(target), target, hs.Context())
        assert done.returncode or seen[state] == "new"
        counts[seen[state]] += 1
    raise AssertionError


def sweep_bucket(folder, zarr_format, bucket, kills, every=1):
    sources, old = prepare(folder, zarr_format)

    def files():
        return {key.removeprefix("o.zarr/"): data for key, data in bucket.objects.items()}

    def fill(files):
        bucket.objects = {f"o.zarr/{k}": v for k, v in files.items() if not k.endswith("/lock")}

    def context():
        return hs.Context(storage_options=options, threads=1)

    def append(intercept=lambda request: None):
        bucket.intercept = intercept
        try:
            hs.rechunk(sources, bucket.url, append="time", context=context(), lease=60)
        finally:
            bucket.intercept = lambda request: None

    def after_failing(number):
        fill(old)
        requests = itertools.count()
        try:
            append(lambda request: (403, b"", {}) if next(requests) == number else None)
        except OSError:
            return files()
        assert state_in(files(), bucket.url, context()) == "new"
        return files()

    with buckets.serving(bucket) as options:
        fill(old)
        states = []
        append(lambda request: states.append(files()))
        counts, seen = collections.Counter(), {}
        for number in range(0, len(states), every):
            left = states[number] if kills else after_failing(number)
            state = state_of(left)
            if state not in seen:
                fill(left)
                seen[state] = state_in(left, bucket.url, context())
                append()
                assert_finished(files(), bucket.url, context())
            counts[seen[state]] += 1
    return counts
