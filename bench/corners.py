"""Workloads for what the main ones leave out. They are written like those in jobs.py."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from jobs import Site, Timed, digest, tensorstore_array, train, zarr_array


def reader(who: str, store: str, version: int, cache: int = 0) -> Callable[[Any], Any]:
    if who == "hyperslab":
        import hyperslab

        context = hyperslab.Context(memory=256_000_000 + cache, cache=cache)
        return hyperslab.open(store, context=context)[""].__getitem__
    if who == "tensorstore":
        array = tensorstore_array(store, cache, "zarr3" if version == 3 else "zarr")
        return lambda key: array[key].read().result()
    return zarr_array(who, store, version).__getitem__


def point_series(who: str, site: Site) -> Timed:
    """All 240 steps at each of 50 points, from Blosc chunks of 12 steps."""
    read = reader(who, str(site.data / "jobs/climate.zarr/temperature"), 2)
    points = np.random.default_rng(0).integers(0, (8, 180, 360), (50, 3)).tolist()
    return lambda: sum(float(read((slice(None), *point)).sum(dtype="f8")) for point in points)


def netcdf(key: Any, who: str, site: Site) -> Timed:
    """Open each of ten deflated NetCDF-4 files and read `key`, without xarray."""
    library = importlib.import_module("netCDF4" if who == "netcdf4" else who)

    def read(file: str) -> Any:
        if who == "hyperslab":
            return library.open(file)["tasmax"][key]
        if who == "hidefix":
            return library.Index(file)["tasmax"][key]
        with library.Dataset(file) as dataset:
            dataset.set_auto_mask(False)
            return dataset["tasmax"][key]

    def total(values: Any) -> float:
        return digest(values) if values.size > 365 else float(values.sum(dtype="f8"))

    return lambda: sum(total(read(file)) for file in site.netcdf("years"))


def million(store: str, who: str, site: Site) -> Timed:
    """All of an array of a million 256-byte chunks."""
    read = reader(who, str(site.data / "million" / store), 3)
    return lambda: digest(read(...))


def warm_element(who: str, site: Site) -> Timed:
    """20,000 single elements of chunks that are in the memory cache."""
    read = reader(who, str(site.data / "jobs/climate.zarr/temperature"), 2, cache=10**9)
    keys = list(
        map(tuple, np.random.default_rng(0).integers(0, (12, 8, 180, 360), (20000, 4)).tolist())
    )
    for _ in range(3):
        read(slice(0, 12))
    return lambda: sum(float(read(key)) for key in keys)


def import_time(who: str, site: Site) -> Timed:
    """Importing the package, with NumPy already loaded."""
    return lambda: float(bool(importlib.import_module(who)))


def train_with_cache(who: str, site: Site) -> Timed:
    """train-37 in a default context, whose cache the scan cannot profit from."""
    return train(slice(None), False, "hyperslab-cache" if who == "hyperslab" else "hyperslab", site)
