"""The limits of joining, selecting, rechunking and Parquet, each refused under a memory cap."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hyperslab as hs
from command import run
from zarr_documents import GROUP, named, store, v2, v3, write

CAP = ["--data=300000000"]
OPENING = """
import sys, hyperslab
for path in sys.argv[1:]:
    try:
        print(hyperslab.open(path)["a"].shape)
    except hyperslab.FormatError as error:
        print(error)
"""


def array(kind="uint8", units=None, **sizes):
    """All of it is fill, so its size costs nothing."""
    return v3(
        shape=list(sizes.values()),
        chunks=[min(size, 2**20) for size in sizes.values()],
        dimension_names=list(sizes),
        data_type=kind,
        codecs=[named("bytes", endian="little")],
        attributes={"units": units} if units else {},
    )


def capped(*args, code=0):
    done = run(*args, code=code, limits=CAP)
    return done.stderr if code else done.stdout


def test_parquet_files(tmp_path):
    for name, count in ("most", 100_000), ("more", 100_001), ("absurd", 2**70), ("large", 1):
        metadata = {".zgroup": GROUP[2], "a/.zarray": v2(shape=[count], chunks=[1])}
        write(tmp_path, {f"{name}/.zmetadata": {"metadata": metadata, "record_size": 1}})
    os.truncate(write(tmp_path / "large/a", {"refs.0.parq": b"PAR1"}) / "refs.0.parq", 2**30 + 1)
    command = ["prlimit", "--data=900000000", sys.executable, "-c", OPENING]
    command += [tmp_path / name for name in ("most", "more", "absurd", "large")]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[0] == "(100000,)"
    assert all("more files than the limit of 100000" in line for line in lines[1:3])
    assert re.search("refs.0.parq.*limit", lines[3])


@pytest.mark.parametrize(
    "coordinate",
    [
        array(x=2**26 + 1),
        array(named("null_terminated_bytes", length_bytes=1024), x=2**20 + 1) | {"fill_value": ""},
    ],
)
def test_a_coordinate(tmp_path, coordinate):
    path = store(tmp_path, x=coordinate)
    for command in ["explain", path, "--sel", "x=0"], ["info", path, path, "--concat-dim", "x"]:
        assert "more than 67108864 values or 1 GiB" in capped(*command, code=1)


def test_times_of_floats_in_other_units(tmp_path):
    def years(kind, width):
        for year in 2001, 2002:
            units = f"days since {year}-01-01"
            seen = array(kind, units, time=1, x=width)
            yield store(tmp_path / str(year), time=array("int32", units, time=1), seen=seen)

    assert "seen(time=2, x=2097152)" in capped("info", *years("float32", 2**21))
    assert "limit of 4194304 values" in capped("info", *years("float32", 2**21 + 1), code=1)
    assert "seen(time=2, x=1099511627776)" in capped("info", *years("int32", 2**40))


def test_positions(tmp_path):
    path = store(tmp_path, x=array(x=2**24 + 1))
    assert "shape: [16777216]" in capped("explain", path, "--isel", "x=1:,")
    assert "shape: [16777217]" in capped("explain", path, "--isel", "x=:")
    for option in ["--isel", "x=:,"], ["--sel", "x=0:1"]:
        assert "more than 16777216 positions" in capped("explain", path, *option, code=2)


@pytest.mark.parametrize("kind", ["times", "floats", "labels"])
def test_a_long_list_in_sel(tmp_path, kind):
    """Values are looked up in a sorted copy, and taken in the order given."""
    rng = np.random.default_rng(0)
    numbers = rng.permutation(100_000)
    values = {
        "times": pd.Timestamp("1979") + pd.to_timedelta(numbers, "h"),
        "floats": (numbers / 10).astype("f4"),
        "labels": numbers.astype("S6"),
    }[kind]
    xr.Dataset({"v": ("x", numbers)}, {"x": values}).to_netcdf(tmp_path / "in.nc")
    taken = rng.integers(0, len(numbers), 20_000)
    hs.rechunk(tmp_path / "in.nc", tmp_path / "out", sel={"x": values[taken]})
    np.testing.assert_array_equal(hs.open(tmp_path / "out")["v"][:], numbers[taken])


def test_tasks(tmp_path):
    path = store(tmp_path / "in", v=array(x=2**50))
    command = ["rechunk", path, "-o", tmp_path / "out", "--chunks", "x=65536", "--threads", 2]
    refusal = capped(*command, "--memory", "8MB", code=1)
    enough = re.search("needs a memory budget of (.*), but", refusal)[1]
    tasks = re.findall(r"(\d+) tasks", capped(*command, "--memory", enough, "--dry-run"))
    assert 2**23 < sum(map(int, tasks)) <= 2**24
    assert not (tmp_path / "out").exists()


def test_a_blosc_chunk(tmp_path):
    path = store(tmp_path / "in", v=array(x=2**32))
    command = ["rechunk", path, "-o", tmp_path / "out", "--memory", "64GB", "--chunks"]
    capped(*command, f"x={2**31 - 2**20}", "--dry-run")
    capped(*command, "x=-1", "--compressor", "zstd", "--dry-run")
    assert "Blosc cannot hold" in capped(*command, f"x={2**31 - 16}", code=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("option", "inside", "outside", "stated"),
    [
        ("threads", 4096, 4097, "from 1 to 4096"),
        ("workers", 10**6, 10**6 + 1, "to 1000000"),
        ("lease", 0.1, 0.09, "from 0.1 to 3600"),
        ("lease", 3600, 3601, "from 0.1 to 3600"),
    ],
)
def test_settings(tmp_path, option, inside, outside, stated):
    path = store(tmp_path / "in", v=array(x=4))
    command = ["rechunk", path, "-o", tmp_path / "out", "--memory", "64GB", f"--{option}"]
    capped(*command, inside, "--dry-run")
    assert stated in capped(*command, outside, code=2)


def test_memory(tmp_path):
    path = store(tmp_path, v=array(x=4))
    assert json.loads(capped("info", path, "--memory", "1MB", "--json"))["dims"] == {"x": 4}
    assert "at least 1" in capped("info", path, "--memory", 999_999, code=2)
