"""Reads of every format, jobs, opens, forks and faults, with memory and descriptors watched.

python tests/long/soak.py [SECONDS]
"""

import gzip
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import icechunk
import numcodecs
import numpy as np
import xarray as xr

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
import gribs
import hyperslab as hs

SERVER = Path(__file__).resolve().parents[2] / "bench/object_server.py"
VALUES = np.random.default_rng(0).integers(0, 999, (12, 600, 900)).astype("f4")
MEMORY = 48_000_000
# How often each is done.
ACTIONS = {"read": 60, "series": 12, "reopen": 6, "cancel": 6, "fault": 6, "fork": 2}
ACTIONS |= {"reduce": 3, "load": 3, "write": 2}


def write_sources(folder):
    data = xr.Dataset({"v": (("time", "y", "x"), VALUES)}, {"time": range(12)})
    blosc = {"chunks": (6, 600, 900), "compressors": [numcodecs.Blosc()]}
    data.to_zarr(folder / "blosc.zarr", zarr_format=2, encoding={"v": blosc})
    shards = {"chunks": (1, 100, 100), "shards": (4, 600, 900)}
    data.to_zarr(folder / "shards.zarr", encoding={"v": shards})
    data.to_netcdf(
        folder / "deflate.nc", encoding={"v": {"zlib": True, "chunksizes": (1, 300, 300)}}
    )
    data.to_netcdf(folder / "classic.nc", format="NETCDF3_CLASSIC")
    data.to_zarr(folder / "broken.zarr", zarr_format=2, encoding={"v": blosc})
    os.truncate(folder / "broken.zarr/v/0.0.0", 5000)
    shutil.make_archive(folder / "shards.zarr", "zip", folder / "shards.zarr")
    (folder / "classic.nc.gz").write_bytes(gzip.compress((folder / "classic.nc").read_bytes(), 1))
    storage = icechunk.local_filesystem_storage(str(folder / "repository"))
    session = icechunk.Repository.create(storage).writable_session("main")
    data.to_zarr(session.store, consolidated=False)
    session.commit("all")
    grid = {"latitudeOfLastGridPointInDegrees": 0.1, "longitudeOfLastGridPointInDegrees": 99.9}
    grid |= {"iDirectionIncrementInDegrees": 0.1, "jDirectionIncrementInDegrees": 0.1}
    fields = [gribs.message(plane, shortName="v", step=n, **grid) for n, plane in enumerate(VALUES)]
    (folder / "forecast.grib2").write_bytes(b"".join(fields))
    plain = ["blosc.zarr", "shards.zarr", "deflate.nc", "classic.nc", "repository"]
    return [*plain, "shards.zarr.zip", "classic.nc.gz", "forecast.grib2"]


def read(array, rng):
    y, x = rng.randrange(500), rng.randrange(800)
    key = np.s_[rng.sample(range(12), 2), y : y + rng.randrange(1, 600), x :: rng.choice([1, 1, 5])]
    assert np.array_equal(array.oindex[key], VALUES[key])


def series(array, rng):
    y, x = rng.randrange(600), rng.randrange(900)
    assert np.array_equal(array[:, y, x], VALUES[:, y, x])


def window(source, context, rng):
    """A band of rows, in xarray and in NumPy."""
    rows = slice(first := rng.randrange(500), first + 40)
    return hs.open_mfdataset(source, context=context).v[:, rows], VALUES[:, rows]


def reduce(lazy, right):
    assert np.array_equal(hs.reduce(lazy, "max", lazy.dims[0]), right.max(0))


def load(lazy, right):
    samples = [{lazy.dims[0]: n} for n in range(4)]
    batches = [batch["v"].copy() for batch in hs.Loader(lazy, samples, batch_size=2)]
    assert np.array_equal(np.concatenate(batches), right[:4])


def write(source, context, rng):
    with tempfile.TemporaryDirectory() as folder:
        dataset = hs.open(source, context=context)
        band = {dataset["v"].dims[1]: slice(40)}
        job, name = rng.choice([(hs.extract, "a.nc"), (hs.rechunk, "a.zarr")])
        job(dataset, f"{folder}/{name}", isel=band)
        assert np.array_equal(hs.open(f"{folder}/{name}", context=context)["v"][:], VALUES[:, :40])


def fork(array, rng):
    child = os.fork()
    if child == 0:
        status = 1
        try:
            signal.alarm(120)
            read(array, rng)
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def cancel(array, rng):
    future = array.submit(slice(rng.randrange(11), None))
    time.sleep(rng.random() / 100)
    future.cancel()


def work(seed, sources, broken, context, stop):
    rng, done = random.Random(seed), Counter()
    arrays = [hs.open(source, context=context)["v"] for source in sources]
    while not stop.is_set():
        number = rng.randrange(len(arrays))
        (action,) = rng.choices(list(ACTIONS), list(ACTIONS.values()))
        if action == "reopen":
            arrays[number] = hs.open(sources[number], context=context)["v"]
        elif action in ("reduce", "load"):
            {"reduce": reduce, "load": load}[action](*window(sources[number], context, rng))
        elif action == "write":
            write(sources[number], context, rng)
        elif action == "fault":
            try:
                hs.open(rng.choice(broken), context=context)["v"][3]
                raise AssertionError("a broken source was read")
            except (hs.FormatError, hs.NotFoundError):
                pass
        else:
            {"read": read, "series": series, "cancel": cancel, "fork": fork}[action](
                arrays[number], rng
            )
        done[action] += 1
    return done


def usage():
    resident = int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return resident * 1024 / 1e6, len(os.listdir("/proc/self/fd"))


def soak(folder, names, url, seconds):
    context = hs.Context(memory=MEMORY, cache_dir=f"{folder}/cache", cache_dir_size="150MB")
    stop = threading.Event()
    sources = [f"{root}/{name}" for root in (folder, url) for name in names]
    broken = [f"{root}/{name}" for root in (folder, url) for name in ("broken.zarr", "absent.nc")]
    samples, deadline = [], time.monotonic() + seconds
    with ThreadPoolExecutor(6) as pool:
        workers = [pool.submit(work, seed, sources, broken, context, stop) for seed in range(6)]
        while time.monotonic() < deadline and not any(worker.done() for worker in workers):
            time.sleep(seconds / 200)
            samples.append(usage())
        stop.set()
    print(dict(sum((worker.result() for worker in workers), Counter())))
    fifths = np.array([np.median(part, axis=0) for part in np.array_split(samples, 5)])
    print("median resident MB by fifth:", fifths[:, 0].round(), "descriptors:", fifths[:, 1])
    print({name: context.stats()[name] for name in ("requests", "retries", "peak_memory")})
    assert context.stats()["peak_memory"] <= MEMORY
    assert fifths[4, 0] - fifths[1, 0] < 16
    assert fifths[4, 1] - fifths[1, 1] < 16


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        written = write_sources(Path(temporary))
        command = [sys.executable, SERVER, temporary, "--latency", "0.003", "--faults", "0.05"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                base = server.stdout.readline().strip()
                soak(temporary, written, base, float(sys.argv[1]) if sys.argv[1:] else 600)
            finally:
                server.terminate()
