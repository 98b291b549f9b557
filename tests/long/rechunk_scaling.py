"""Rechunks the benchmark's yearly files, and then ten times as many, in the same budget.

Usage: python tests/long/rechunk_scaling.py DATA/years [COMPRESSOR]

The larger run reads each file ten times over, joined as given. It needs 6 GB beside DATA, and 10 GB
more with a compressor that takes scratch.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import netCDF4
import numpy as np
import zarr

RUN = """
import json, re, sys, time, hyperslab as hs
def peak():
    return int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]) * 1024e-6
files, target, compressor = json.loads(sys.argv[1])
rechunk, before, began, cpu = hs.rechunk, peak(), time.perf_counter(), time.process_time()
rechunk(files, target, chunks={"time": -1, "lat": 16, "lon": 16}, zarr_format=2, combine="nested",
        overlap="keep", compressor=compressor, context=hs.Context(memory="256MB"))
print(json.dumps([time.perf_counter() - began, time.process_time() - cpu, peak() - before]))
"""


def measure(files, folder, compressor):
    with tempfile.TemporaryDirectory(dir=folder) as target:
        command = [sys.executable, "-c", RUN, json.dumps([files, target, compressor])]
        seconds, cpu, grown = json.loads(subprocess.check_output(command))
        with netCDF4.Dataset(files[-1]) as nc:
            last = nc["tasmax"][-1, -20:, -20:]
        assert np.array_equal(zarr.open_array(f"{target}/tasmax")[-1, -20:, -20:], last)
    print(f"{len(files)} files: {seconds:.2f} s, {cpu:.2f} s of CPU, memory grew by {grown:.0f} MB")
    assert grown <= 256 + 32
    return seconds


def main(years, compressor="blosc-lz4"):
    files = sorted(map(str, Path(years).glob("*.nc")))
    small, large = (measure(files * n, Path(years).parent, compressor) for n in (1, 10))
    print(f"ten times the data took {large / small:.1f} times as long")
    return large > 13 * small


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
