"""The main workloads, each written once for every contender.

A workload takes a contender's name and a Site, does its untimed set-up and returns the function
to time. That function returns a digest of the values it read, or a function that computes one,
so compare.py can check that all contenders read the same data.
"""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Timed = Callable[[], Any]
NESTED = {
    "combine": "nested",
    "concat_dim": "time",
    "coords": "minimal",
    "data_vars": "minimal",
    "compat": "override",
}
PIPELINES = {
    "zarrs": "zarrs.ZarrsCodecPipeline",
    "zarr-fused": "zarr.core.codec_pipeline.FusedCodecPipeline",
}
LEVELS_13 = [8, 10, 12, 14, 16, 17, 19, 21, 23, 25, 30, 33, 36]


@dataclass(frozen=True)
class Site:
    data: Path  # what make_data.py wrote
    url: str  # the same folder behind object_server.py
    scratch: Path  # empty, on disk
    shm: Path  # empty, in memory

    def netcdf(self, dataset: str) -> list[str]:
        return sorted(map(str, (self.data / dataset).glob("*.nc")))


def digest(values: np.ndarray) -> float:
    return float(values[..., ::61, ::67].sum(dtype="f8"))


def zarr_array(who: str, store: Any, version: Any = 2) -> Any:
    import zarr

    if who == "zarrs":
        import zarrs  # noqa: F401
    if who in PIPELINES:
        zarr.config.set({"codec_pipeline.path": PIPELINES[who]})
    return zarr.open_array(store, mode="r", zarr_format=version)


def tensorstore_array(path: str, cache: int = 0, driver: str = "zarr") -> Any:
    import tensorstore

    spec = {
        "driver": driver,
        "kvstore": f"{path}/" if "://" in path else f"file://{path}/",
        "recheck_cached_data": False,
        "context": {"cache_pool": {"total_bytes_limit": cache}},
    }
    return tensorstore.open(spec).result()


def tensorstore_read(array: Any, key: Any) -> Any:
    return array[key].read().result()


def train(levels: Any, remote: bool, who: str, site: Site, dataset: str = "train") -> Timed:
    """Four threads draw 16 samples of two random steps from four stores. Nothing is cached:
    the real archive is thousands of times larger than memory."""
    stores = [f"{site.url if remote else site.data}/{dataset}/part{i}.zarr" for i in range(4)]
    if who in ("hyperslab", "hyperslab-cache"):
        import hyperslab

        options = {"memory": "256MB", "cache": 0} if who == "hyperslab" else {}
        context = hyperslab.Context(**options)
        lazy = hyperslab.open_mfdataset(stores, concat_dim="time", context=context).temperature

        def sample(steps: list[int]) -> Any:
            return lazy.isel(time=steps, level=levels).values

    elif who == "xarray":
        import xarray

        lazy = xarray.open_mfdataset(stores, engine="zarr", **NESTED).temperature

        def sample(steps: list[int]) -> Any:
            return lazy.isel(time=steps, level=levels).values

    elif who == "tensorstore":
        parts = [tensorstore_array(f"{store}/temperature") for store in stores]

        def sample(steps: list[int]) -> Any:
            return [f.result() for f in [parts[t // 4][t % 4, levels].read() for t in steps]]

    else:
        parts = [zarr_array(who, f"{store}/temperature") for store in stores]

        def sample(steps: list[int]) -> Any:
            return [parts[t // 4].oindex[t % 4, levels] for t in steps]

    rng = np.random.default_rng(0)
    draws = [rng.choice(16, 2, replace=False).tolist() for _ in range(16)]
    sample(draws[0])
    return lambda: sum(ThreadPoolExecutor(4).map(lambda t: sum(map(digest, sample(t))), draws))


def sharded(whole: bool, who: str, site: Site) -> Timed:
    """Read a whole sharded zstd array, or 400 random chunk-sized windows in four threads."""
    store = str(site.data / "sharded" / "field.zarr")
    if who == "hyperslab":
        import hyperslab

        read = hyperslab.open(store, context=hyperslab.Context(memory="256MB", cache=0))[
            ""
        ].__getitem__
    elif who == "tensorstore":
        array = tensorstore_array(store, driver="zarr3")
        read = partial(tensorstore_read, array)
    else:
        read = zarr_array(who, store, 3).__getitem__
    if whole:
        return lambda: digest(read(...))
    corners = np.random.default_rng(0).integers(0, (188, 540, 1080), (400, 3)).tolist()
    keys = [np.s_[t : t + 4, y : y + 180, x : x + 360] for t, y, x in corners]
    return lambda: sum(ThreadPoolExecutor(4).map(lambda key: digest(read(key)), keys))


_read_steps: Callable[[slice], np.ndarray]


def _start_worker(who: str, site: Site, shared: bool) -> None:
    global _read_steps
    store = f"{site.url}/jobs/climate.zarr"
    if who == "hyperslab":
        import hyperslab

        tier = (
            {"cache": 0, "cache_dir": site.shm, "cache_dir_size": "1GB"}
            if shared
            else {"cache": "1GB"}
        )
        context = hyperslab.Context(memory="1.25GB", **tier)
        _read_steps = hyperslab.open(store, context=context)["temperature"].__getitem__
    elif who == "tensorstore":
        array = tensorstore_array(f"{store}/temperature", cache=10**9)
        _read_steps = partial(tensorstore_read, array)
    else:
        from zarr.experimental.cache_store import CacheStore
        from zarr.storage import FsspecStore, MemoryStore

        remote = FsspecStore.from_url(f"{store}/temperature", read_only=True)
        _read_steps = zarr_array(who, CacheStore(remote, cache_store=MemoryStore())).__getitem__


def _job(start: int) -> float:
    return digest(_read_steps(slice(start, start + 4)))


def jobs(processes: bool, who: str, site: Site) -> Timed:
    """Eight workers run 500 jobs of four steps, in random order, from a cold 1 GB cache."""
    pool: Executor
    if processes:
        spawn = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(8, spawn, _start_worker, (who, site, True))
        list(pool.map(time.sleep, [4] * 8))  # lets every worker start before the clock does
    else:
        _start_worker(who, site, False)
        pool = ThreadPoolExecutor(8)
    starts = np.random.default_rng(0).integers(0, 237, 500).tolist()
    return lambda: sum(pool.map(_job, starts))


def warm_points(who: str, site: Site) -> Timed:
    """2,000 time series from a warm cache, which for hyperslab is a directory."""
    _start_worker(who, site, True)
    series: Any = _read_steps
    series(np.s_[:])
    keys = [
        np.s_[:, z, y, x]
        for z, y, x in np.random.default_rng(0).integers(0, (8, 180, 360), (2000, 3)).tolist()
    ]
    return lambda: float(np.sum([series(key) for key in keys], dtype="f8"))


def layer(who: str, site: Site) -> Timed:
    """The top layer (507 MB) of a 30 GB variable that the references describe as one chunk."""
    import resource

    import xarray

    resource.setrlimit(resource.RLIMIT_AS, (12 << 30, 12 << 30))
    name = "ocean.nc" if who == "netcdf4" else "ocean.json"
    lazy = xarray.open_dataset(str(site.data / "layer" / name), engine=who).TEMP
    return lambda: digest(lazy.isel(z_t=0).values)


def scan(who: str, site: Site) -> Timed:
    """Open ten deflated NetCDF-4 files and load all 951 MB."""
    import xarray

    files = site.netcdf("years")
    if who == "hyperslab":
        import hyperslab

        return lambda: digest(hyperslab.open_mfdataset(files, concat_dim="time").tasmax.values)
    return lambda: digest(xarray.open_mfdataset(files, chunks={"time": 73}, **NESTED).tasmax.values)


def open_many(who: str, site: Site) -> Timed:
    """Open 1,000 NetCDF-4 files as one xarray dataset and read its last day."""
    import xarray

    files = site.netcdf("many")
    if who == "hyperslab":
        import hyperslab

        opener = partial(hyperslab.open_mfdataset, concat_dim="time")
    else:
        opener = partial(xarray.open_mfdataset, **NESTED)
    return lambda: digest(opener(files).tasmax.isel(time=-1).values)


def rechunk(who: str, site: Site) -> Timed:
    """Ten yearly NetCDF-4 files to (3650, 16, 16) Blosc-LZ4 chunks, in 256 MB where settable."""
    import numcodecs
    import xarray
    import zarr

    files, target = site.netcdf("years"), str(site.scratch / "target.zarr")
    chunks = {"time": 3650, "lat": 16, "lon": 16}
    if who == "hyperslab":
        import hyperslab
    elif who == "rechunker":
        import rechunker
    elif who == "cubed":
        import cubed

    def run() -> Timed:
        if who == "hyperslab":
            hyperslab.rechunk(
                files,
                target,
                chunks=chunks,
                zarr_format=2,
                compressor="blosc-lz4",
                context=hyperslab.Context(memory="256MB"),
            )
        elif who == "cubed":  # allowed_mem is for each of two threads, and fits 20 steps
            spec = cubed.Spec(work_dir=str(site.scratch), allowed_mem="128MB")
            years = [xarray.open_dataset(file, cache=False).tasmax.variable for file in files]
            source = cubed.concat([cubed.from_array(y, (20, -1, -1), spec=spec) for y in years])
            wanted = tuple(chunks.values())
            result = zarr.create_array(
                f"{target}/tasmax",
                shape=source.shape,
                dtype=source.dtype,
                chunks=wanted,
                zarr_format=2,
                compressors=numcodecs.Blosc("lz4", 5, 1),
            )
            cubed.store(source.rechunk(wanted), result)
        else:
            source = xarray.open_mfdataset(files, chunks={"time": 365}, **NESTED).drop_encoding()
            if who == "rechunker":  # max_mem is for each of two threads
                plan = {"tasmax": chunks, "time": None, "lat": None, "lon": None}
                rechunker.rechunk(
                    source, plan, "128MB", target, temp_store=f"{target}.tmp"
                ).execute()
            else:
                blosc = {"tasmax": {"compressors": [numcodecs.Blosc("lz4", 5, 1)]}}
                source.chunk(chunks).to_zarr(target, zarr_format=2, encoding=blosc)
        return lambda: digest(zarr.open_array(f"{target}/tasmax", mode="r")[:])

    return run
