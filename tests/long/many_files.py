"""Opens 1,000 and 10,000 NetCDF-4 files with 128 descriptors, and then their index.

    python tests/long/many_files.py [FOLDER]

Prints wall and CPU seconds, the best of five. xarray's time is measured on 200 of the files and
scaled, which flatters it.
"""

import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr

import hyperslab as hs

FEW, MANY, PEER_SAMPLE, DAYS = 1_000, 10_000, 200, 30
MARK = 0.123456789  # the template's times, which each copy replaces


def write_files(folder):
    template = folder / "template"
    with netCDF4.Dataset(template, "w") as nc:
        nc.setncatts({f"attribute_{i}": f"global attribute number {i}" for i in range(30)})
        axes = {"time": np.full(DAYS, MARK), "lat": np.arange(18.0), "lon": np.arange(36.0)}
        for name, axis in axes.items():
            nc.createDimension(name, None if name == "time" else len(axis))
            nc.createVariable(name, "f8", (name,))[:] = axis
        nc["time"].setncatts({"units": "days since 1981-01-01", "calendar": "noleap"})
        nc.createVariable("tas", "f4", tuple(axes), zlib=True, chunksizes=(1, 18, 36))[:] = 280
    before, after = template.read_bytes().split(axes["time"].tobytes())
    paths = [folder / f"{i:05}.nc" for i in range(MANY)]
    for i, path in enumerate(paths):
        path.write_bytes(before + (np.arange(float(DAYS)) + DAYS * i).tobytes() + after)
    return paths


def best(label, action, tries=5):
    times = []
    for _ in range(tries):
        wall, cpu = time.perf_counter(), time.process_time()
        result = action()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        del result
    wall, cpu = np.min(times, axis=0)
    print(f"{label:36} {wall:8.3f} s wall {cpu:8.3f} s CPU", flush=True)
    return cpu


def main(folder):
    warnings.simplefilter("ignore", xr.SerializationWarning)  # the dates run past 2262
    paths = write_files(folder)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    few = best(f"open {FEW} files", lambda: hs.open(paths[:FEW]))
    many = best(f"open {MANY} files", lambda: hs.open(paths))

    index = folder / "all.slab"
    hs.open(paths[::-1], context=hs.Context(threads=256)).save(index)
    indexed = hs.open(index)
    assert np.array_equal(indexed["time"][...], np.arange(DAYS * MANY))
    assert (indexed["tas"][::DAYS, 0, 0] == 280).all()
    best("open their index", lambda: hs.open(index))
    wrapped = best("open their index for xarray", lambda: hs.open_mfdataset(index))

    xr.set_options(file_cache_maxsize=32)
    options = {"combine": "nested", "concat_dim": "time", "compat": "override"}
    options |= {"data_vars": "minimal", "coords": "minimal"}
    sample = paths[:PEER_SAMPLE]
    peer = best(f"xarray on {PEER_SAMPLE} files", lambda: xr.open_mfdataset(sample, **options), 2)
    share = wrapped / (peer * MANY / PEER_SAMPLE)
    print(f"ten times the files take {many / few:.1f} times the CPU")
    print(f"the index has {index.stat().st_size} bytes and takes {share:.2%} of xarray's CPU")
    return 0 if many < 14 * few and share < 0.02 else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        sys.exit(main(Path(scratch)))
