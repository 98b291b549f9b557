"""Many threads, forks, Ctrl-C and the hard budget."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numcodecs
import numpy as np
import pytest
import zarr

import hyperslab as hs

VALUES = np.arange(8 * 6 * 200 * 300, dtype="f4").reshape(8, 6, 200, 300)
# HYPERSLAB_TEST_SECONDS=60 gives the long run.
SECONDS = float(os.environ.get("HYPERSLAB_TEST_SECONDS", "1.5"))


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    for part in range(4):
        group = zarr.open_group(folder / f"{part}.zarr", zarr_format=2)
        dims = {"_ARRAY_DIMENSIONS": ["time", "level", "y", "x"]}
        codec = numcodecs.Zstd(1) if part == 3 else numcodecs.Blosc("lz4", 1)
        data = VALUES[2 * part : 2 * part + 2]
        group.create_array(
            "v", data=data, chunks=(1, 6, 200, 300), compressors=codec, attributes=dims
        )
        times = np.arange(2) + 2 * part + 1
        group.create_array("time", data=times, attributes={"_ARRAY_DIMENSIONS": ["time"]})
    return f"{folder}/*.zarr"


def sample(array, rng):
    times, levels = rng.integers(0, 8, 2), rng.integers(0, 6, 3)
    return np.array_equal(array.oindex[times, levels], VALUES[np.ix_(times, levels)])


def sample_until(array, seed, stop):
    rng = np.random.default_rng(seed)
    results = [sample(array, rng)]
    while not stop():
        results.append(sample(array, rng))
    return results


@pytest.mark.parametrize("cache", [0, None])
def test_sixteen_threads(stores, cache):
    context = hs.Context(memory="12MB", cache=cache)
    array = hs.open(stores, concat_dim="time", context=context)["v"]
    deadline = time.monotonic() + SECONDS
    with ThreadPoolExecutor(16) as pool:
        runs = pool.map(
            lambda seed: sample_until(array, seed, lambda: time.monotonic() > deadline), range(16)
        )
    assert all(map(all, runs))
    assert 0 < context.stats()["peak_memory"] <= 12e6


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_with_reads_in_flight(stores):
    array = hs.open(stores, concat_dim="time", context=hs.Context(memory="12MB"))["v"]
    stop = threading.Event()
    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(sample_until, array, seed, stop.is_set) for seed in range(3)]
        try:
            for seed in range(10):
                child = os.fork()
                if child == 0:
                    status = 1
                    try:
                        signal.alarm(60)
                        rng = np.random.default_rng(seed)
                        submitted = np.array_equal(array.submit(1).result(), VALUES[1])
                        status = int(not (submitted and sample(array, rng)))
                    finally:
                        os._exit(status)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            stop.set()
    assert all(all(reader.result()) for reader in readers)


def run_python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return json.loads(
        subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=300).stdout
    )


ENDLESS = """
import json, signal, sys, numpy as np, hyperslab as hs
context = hs.Context(cache=0)
array = hs.open(sys.argv[1], context=context)[""]
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.2)
try:
    array[:, -1]
except KeyboardInterrupt:
    print(json.dumps([context.stats()["bytes_decoded"] / array.nbytes, int(array[5, 7])]))
"""


def test_an_interrupt_ends_a_read_and_leaves_the_array_usable(tmp_path):
    row, rows = np.arange(4_000_000, dtype="i4"), 5000
    options = {"zarr_format": 2, "dtype": "i4", "compressors": numcodecs.Zlib(1)}
    zarr.create_array(tmp_path / "a", shape=(rows, row.size), chunks=(1, row.size), **options)[
        0
    ] = row
    for i in range(1, rows):
        os.link(tmp_path / "a" / "0.0", tmp_path / "a" / f"{i}.0")
    share, value = run_python(ENDLESS, tmp_path / "a")
    assert share < 0.5
    assert value == 7


RESIDENT = """
import json, re, sys, numpy as np, hyperslab as hs
from concurrent.futures import ThreadPoolExecutor
def resident(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
context = hs.Context(memory="32MB")
array = hs.open(sys.argv[1], context=context)[""]
before = resident("VmRSS")
with ThreadPoolExecutor(8) as pool:
    sums = list(pool.map(lambda level: float(array[level].mean()), [36, 0, 20, 5, 36, 11, 30, 2]))
print(json.dumps([resident("VmHWM") - before, context.stats()["peak_memory"], sums]))
"""


@pytest.mark.parametrize("codec", [numcodecs.Blosc(), numcodecs.Zstd(1), numcodecs.Zlib(1), None])
def test_resident_memory_on_a_chunk_five_times_the_budget(tmp_path, codec):
    values = np.broadcast_to(np.arange(37, dtype="f4")[:, None, None], (37, 721, 1440))
    options = {"zarr_format": 2, "chunks": values.shape, "compressors": codec}
    zarr.create_array(tmp_path / "a", data=np.ascontiguousarray(values), **options)
    grown, peak, means = run_python(RESIDENT, tmp_path / "a")
    assert means == [36, 0, 20, 5, 36, 11, 30, 2]
    assert peak <= 32e6
    assert grown <= 32e6 + 8 * values[0].nbytes + 32e6
