"""Pickles, Dask graphs and clusters."""

import copy
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cloudpickle
import dask
import distributed
import numpy as np
import pytest
import xarray as xr

import cluster_jobs
import hyperslab as hs
from series import weather, write_series

TRUTH = weather()
FIXTURE = Path(__file__).parents[1] / "fixtures/pickle-v1.pickle"


def travelled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("travel")
    for kind in "zarr", "netcdf", "json":
        write_series(folder, TRUTH, kind)
    return folder


@pytest.mark.parametrize("kind", ["zarr", "netcdf", "json"])
def test_unpickling_needs_no_source(tmp_path, kind):
    (tmp_path / "data").mkdir()
    context = hs.Context(memory="77MB", cache=0)
    dataset = hs.open(write_series(tmp_path / "data", TRUTH, kind), context=context)
    lazy = hs.open_mfdataset(dataset).isel(level=[3, 1])
    data = pickle.dumps((dataset, dataset["pressure"], lazy))
    assert data.count(dataset._handle.serialize()) == 1
    shutil.move(tmp_path / "data", tmp_path / "away")

    before = travelled(context).stats()["requests"]
    dataset, array, lazy = pickle.loads(data)
    assert dataset.context is array.context and dataset.attrs["title"] == "weather"
    assert "pressure" in repr(dataset) and "pressure" in repr(lazy)
    np.testing.assert_array_equal(lazy.sel(lat=15).area, TRUTH.sel(lat=15).area)
    graph = lazy.chunk(time=1).mean()
    assert dataset.context.stats()["requests"] == before
    with pytest.raises(hs.Error, match="part0000"):
        array[0]

    shutil.move(tmp_path / "away", tmp_path / "data")
    np.testing.assert_array_equal(array, TRUTH.pressure)
    xr.testing.assert_allclose(graph.compute(), TRUTH.isel(level=[3, 1]).mean())


def test_equal_contexts_unpickle_to_one():
    first, second, other = (hs.Context(memory=size) for size in ("71MB", 71_000_000, "72MB"))
    assert travelled(first) is travelled(second) is not travelled(other)
    assert travelled(hs.Context()) is hs.default_context()
    assert copy.deepcopy(second) is second


def test_contexts_with_callbacks_are_told_apart():
    def context_of(token):
        return hs.Context(credentials=lambda service: {"token": token})

    first, second = (cloudpickle.dumps(context_of(token)) for token in "ab")
    assert pickle.loads(first) is pickle.loads(first) is not pickle.loads(second)


def requests_so_far(array):
    array.read()
    return array.context.stats()["requests"]


def test_a_worker_keeps_its_context_between_tasks(folder):
    array = hs.open(folder / "*.zarr", context=hs.Context(memory="73MB", cache=0))["pressure"]
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        first, second = (pool.submit(requests_so_far, array).result() for _ in range(2))
        assert second > first > 0
        opened = hs.open(folder / "*.nc", executor=pool, context=array.context)
        with pytest.raises(hs.NotFoundError, match="absent"):
            hs.open(folder / "absent", executor=pool)
    assert opened.context is array.context
    np.testing.assert_array_equal(opened["pressure"], TRUTH.pressure)


def test_the_stored_pickle_of_version_1_opens():
    context, dataset, array, lazy, coordinate = pickle.loads(FIXTURE.read_bytes())
    assert dataset.context is context and context.stats()["memory_limit"] == 64_000_000
    assert dataset.attrs == {"title": "fixture"} and array.dims == ("x",)
    assert array[:].tolist() == [2, 4, 6, 8]
    assert lazy.get_duck_array().tolist() == [4.0, 1.0]
    assert coordinate.get_duck_array().tolist() == [2, 4, 6, 8]


def test_a_pickle_of_another_version_is_refused():
    restore, (_, *state) = hs.Context().__reduce__()
    with pytest.raises(hs.FormatError, match="version 99"):
        restore(99, *state)


@pytest.mark.parametrize("kind", ["zarr", "netcdf"])
def test_sizes_of_pickles_and_tasks(tmp_path, kind):
    paths = write_series(tmp_path, weather(32), kind, steps=2)

    def sizes(count):
        lazy = hs.open_mfdataset(paths[:count], chunks={})
        assert len(lazy.temperature.data.dask.layers) == 1
        tasks = lazy.temperature.data.dask.values()
        return len(pickle.dumps(hs.open(paths[:count]))), max(len(pickle.dumps(t)) for t in tasks)

    (few, small_task), (many, large_task) = sizes(4), sizes(16)
    assert (many - few) / 12 < 300
    assert large_task <= small_task + 16  # larger numbers may take more bytes


def test_keys_follow_the_data_and_the_options(folder):
    def name(pattern="*.nc", **options):
        return hs.open_mfdataset(folder / pattern, **{"chunks": {}} | options).temperature.data.name

    code = "import hyperslab as hs, sys; d = hs.open_mfdataset(sys.argv[1], chunks={})\n"
    command = [sys.executable, "-c", code + "print(d.temperature.data.name)", folder / "*.nc"]
    assert name() == subprocess.check_output(command, text=True).strip()
    assert name() == name(context=hs.Context(memory="74MB"))
    others = name("*.zarr"), name(chunks={"time": 2}), name(mask_and_scale=False)
    assert len({name(), *others}) == 4

    lazy = hs.open_mfdataset(folder / "*.nc").temperature
    rows = (lazy[:2], travelled(lazy)[:2], lazy[2:4])
    first, same, other = (row.chunk().data.name for row in rows)
    assert first == same != other


@pytest.mark.parametrize(
    ("chunks", "time", "lat"),
    [({}, (1,) * 12, (6,)), ({"time": 5, "lat": 4}, (5, 5, 2), (4, 2)), (-1, (12,), (6,))],
)
def test_chunks(folder, chunks, time, lat):
    lazy = hs.open_mfdataset(folder / "*.nc", chunks=chunks)
    assert (lazy.temperature.chunksizes["time"], lazy.temperature.chunksizes["lat"]) == (time, lat)
    xr.testing.assert_identical(lazy.compute(), TRUTH)
    key = {"time": [7, 2], "lat": slice(None, None, -2), "level": 1}
    xr.testing.assert_identical(travelled(lazy).isel(key).compute(), TRUTH.isel(key))


def test_chunks_of_variables_that_xarray_decodes(tmp_path):
    truth = xr.Dataset(
        {
            "name": ("time", np.array([b"ab", b"cde"] * 6)),
            "issued": ("time", TRUTH.time.values[::-1]),
            "flag": ("time", np.arange(12) % 3 == 0),
            "height": 2.0,
        },
        coords={"time": TRUTH.time},
    )
    lazy = hs.open_mfdataset(write_series(tmp_path, truth), chunks={"time": 5})
    assert all(dask.is_dask_collection(array) for array in lazy.data_vars.values())
    xr.testing.assert_identical(travelled(lazy).compute(), truth)
    # As in xarray, one `chunks` serves files that have only some of its dimensions.
    xr.testing.assert_identical(hs.open_mfdataset(tmp_path / "*.nc", chunks={"z": 5}), truth)


def test_a_huge_uncompressed_chunk_is_split(tmp_path):
    shape = [2, 60, 1000, 1000]
    with open(tmp_path / "ocean.bin", "wb") as file:
        file.truncate(4 * np.prod(shape))
    zarray = {"zarr_format": 2, "shape": shape, "chunks": shape, "dtype": "<f4", "order": "C"}
    refs = {
        ".zgroup": {"zarr_format": 2},
        "v/.zarray": zarray | dict.fromkeys(["compressor", "filters", "fill_value"]),
        "v/.zattrs": {"_ARRAY_DIMENSIONS": ["t", "z", "y", "x"]},
        "v/0.0.0.0": [tmp_path / "ocean.bin", 0, 4 * np.prod(shape)],
    }
    context = hs.Context(cache=0)
    lazy = hs.open_mfdataset(refs, chunks={}, context=context).v
    assert lazy.chunks == ((1, 1), (33, 27), (1000,), (1000,))
    assert not lazy.isel(t=1, z=40).values.any()
    assert context.stats()["bytes_fetched"] == 4_000_000
    assert not (lazy + 0).isel(t=1, z=40).values.any()
    assert context.stats()["bytes_fetched"] == (1 + 27) * 4_000_000


def test_threads_share_a_threaded_client(folder):
    assert cluster_jobs.threaded_rounds(f"{folder}/*.zarr", TRUTH, 5) == 20


def test_a_client_that_cannot_see_the_data(folder):
    options = {"n_workers": 1, "threads_per_worker": 2, **cluster_jobs.LOOPBACK}
    with distributed.LocalCluster(**options) as cluster:
        script = 'mount -t tmpfs none "$3" && exec "$0" "$1" "$2" "$3"'
        client = [sys.executable, cluster_jobs.__file__, cluster.scheduler_address, folder]
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, *client]
        assert subprocess.check_output(command, text=True).split() == ["zarr", "nc", "json"]
