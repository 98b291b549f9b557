"""Reductions have the same bits whatever the threads, the budget or the executor."""

import contextlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr

import hyperslab as hs

SHAPE = (1200, 60, 130)
JOBS = {
    "maps": {"stat": ["mean", "var"], "dim": "time"},
    "all": {"stat": ["sum", "var", "max"]},
    "months": {"stat": ["mean", "std"], "dim": "time", "by": "time.month"},
    "steps": {"stat": ["std"], "dim": ["time", "lon"], "diff": "time"},
    "high": {
        "stat": ["mean", "quantile"],
        "dim": "time",
        "by": "time.month",
        "window": 3,
        "q": 0.97,
    },
    "middle": {"stat": ["quantile", "var"], "q": [0.5, 0.001]},
}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """The same float64 values as maps and in cubes."""
    folder = tmp_path_factory.mktemp("stores")
    values = np.random.default_rng(0).standard_normal(SHAPE, "f4").astype("f8") * np.pi
    values[::7, ::5] = np.nan
    data = xr.Dataset(
        {"t": (("time", "lat", "lon"), values)}, {"time": xr.date_range("2001", periods=SHAPE[0])}
    )
    blosc = [zarr.codecs.BloscCodec(cname="lz4", clevel=1)]
    for name, chunks in ("maps", (1, 60, 130)), ("cubes", (50, 40, 50)):
        data.to_zarr(
            folder / name,
            consolidated=False,
            encoding={"t": {"chunks": chunks, "compressors": blosc}},
        )
    return folder, data.t


def opened(path, **options):
    context = hs.Context(**options)
    return hs.open_mfdataset([path], context=context).t, context


def assert_same_bits(found, expected):
    for stat, values in expected.items():
        assert found[stat].values.tobytes() == values.values.tobytes(), stat


@pytest.mark.parametrize(
    ("store", "job"), [*(("maps", job) for job in JOBS), ("cubes", "months"), ("cubes", "all")]
)
def test_the_same_bits_everywhere(stores, store, job):
    path, options = stores[0] / store, JOBS[job]
    roomy = hs.reduce(opened(path, memory="1GB", threads=3)[0], **options)
    tight, context = opened(path, memory="8MB", threads=1)
    assert_same_bits(hs.reduce(tight, **options), roomy)
    assert context.stats()["peak_memory"] <= 8_000_000
    with ThreadPoolExecutor(2) as executor:
        assert_same_bits(
            hs.reduce(opened(path, memory="40MB")[0], **options, executor=executor), roomy
        )
    values = stores[1].values
    if job == "all":
        np.testing.assert_allclose(roomy["var"], np.nanvar(values), 1e-13)
    if job == "months":
        june = values[stores[1].time.dt.month == 6]
        np.testing.assert_allclose(roomy["std"].sel(month=6), np.nanstd(june, 0), 1e-13)
    if job == "middle":
        np.testing.assert_array_equal(roomy["quantile"], np.nanquantile(values, options["q"]))


@pytest.mark.parametrize(
    ("memory", "dim", "method"),
    [
        ("1GB", "time", "memory"),
        ("75MB", "time", "reread"),
        ("8MB", "time", "scratch"),
        ("8MB", None, "histogram"),
    ],
)
def test_a_dry_run_names_the_method_and_reads_nothing(stores, memory, dim, method):
    data, context = opened(stores[0] / "maps", memory=memory)
    before = context.stats()["bytes_decoded"]
    assert hs.reduce(data, "quantile", dim, q=0.999, dry_run=True)["method"] == method
    assert context.stats()["bytes_decoded"] == before
    if dim:
        np.testing.assert_array_equal(hs.reduce(data, "quantile", dim, q=1), stores[1].max(dim))


def test_statistics_share_one_pass(stores):
    data, context = opened(stores[0] / "cubes", memory="100MB")
    hs.reduce(data, "mean", "time")
    once = context.stats()["bytes_decoded"]
    hs.reduce(data, ["mean", "std", "quantile"], "time", q=0.99)
    assert context.stats()["bytes_decoded"] <= 2 * once


def test_other_processes(stores):
    data = opened(stores[0] / "maps", memory="60MB")[0]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        found = hs.reduce(data, **JOBS["months"], executor=executor)
    assert_same_bits(found, hs.reduce(data, **JOBS["months"]))


def test_progress_ends_at_the_total_and_can_cancel(stores):
    data, context = opened(stores[0] / "maps", memory="60MB", cache=0)
    seen = []
    hs.reduce(data, "mean", progress=lambda *figures: seen.append(figures))
    assert seen == sorted(seen)
    assert seen[-1] == (data.nbytes, data.nbytes)

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hs.reduce(data, "quantile", "time", q=0.5, progress=interrupt)
    assert context.stats()["memory"] < 5_000_000


def test_a_result_larger_than_memory_is_refused(tmp_path):
    shape, names = (2, 10**7, 10**7), ["time", "y", "x"]
    zarr.open_group(tmp_path).create_array(
        "t", shape=shape, chunks=(1, 1000, 1000), dtype="f4", dimension_names=names
    )
    with pytest.raises(hs.BudgetError, match="the result would take"):
        hs.reduce(opened(tmp_path)[0], "mean", "time")


@pytest.mark.parametrize("codec", [numcodecs.Blosc("zstd"), numcodecs.LZ4()])
def test_a_budget_that_barely_holds_a_chunk_is_refused_or_decodes_it_a_few_times(tmp_path, codec):
    values = np.random.default_rng(0).integers(0, 99, (16, 4, 100, 100)).astype("f4")
    names = ["time", "level", "y", "x"]
    zarr.open_group(tmp_path, zarr_format=2).create_array(
        "t",
        data=values,
        chunks=values.shape,
        compressors=codec,
        attributes={"_ARRAY_DIMENSIONS": names},
    )
    done = 0
    for memory in range(2_000_000, 10_000_000, 250_000):
        context = hs.Context(memory=memory, threads=1)
        with contextlib.suppress(hs.BudgetError):
            sums = hs.reduce(hs.open_dataset(tmp_path, context=context).t, "sum", "time")
            np.testing.assert_array_equal(sums, values.sum(0))
            assert context.stats()["bytes_decoded"] < 60 * values.nbytes
            done += 1
    assert done > 8
