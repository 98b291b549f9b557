"""Workloads of everyday tasks: cutting out a box, stations to CSV, a survey, and Icechunk."""

import subprocess
from typing import Any

import numpy as np
from jobs import LEVELS_13, NESTED, Site, Timed, digest


def extract(who: str, site: Site) -> Timed:
    """A box of 40 by 60 degrees from the ten yearly files, to NetCDF."""
    import netCDF4
    import xarray

    import hyperslab

    files, out = site.netcdf("years"), site.scratch / "box.nc"
    box = {"lat": slice(30, 70), "lon": slice(10, 70)}

    def written() -> float:
        with netCDF4.Dataset(out) as file:
            return float(file["tasmax"][:].sum(dtype="f8"))

    def run() -> Any:
        if who == "hyperslab":
            hyperslab.extract(files, out, sel=box, context=hyperslab.Context(memory="256MB"))
        elif who == "cdo":
            command = ["cdo", "-s", "-selindexbox,11,71,121,161", "-mergetime", *files, str(out)]
            subprocess.run(command, check=True)
        else:
            xarray.open_mfdataset(files, **NESTED).sel(box).to_netcdf(out)
        return written

    return run


def stations(who: str, site: Site) -> Timed:
    """The days of 1,000 stations from the ten yearly files, to CSV."""
    import pandas
    import xarray

    import hyperslab

    files, out = site.netcdf("years"), site.scratch / "stations.csv"
    rng = np.random.default_rng(0)
    points = {"lat": rng.integers(-80, 80, 1000) + 0.1, "lon": rng.integers(0, 359, 1000) + 0.1}

    def run() -> Any:
        if who == "hyperslab":
            hyperslab.extract(files, out, points=points, context=hyperslab.Context(memory="256MB"))
        else:
            where = {name: xarray.DataArray(v, dims="point") for name, v in points.items()}
            picked = xarray.open_mfdataset(files, **NESTED).sel(where, method="nearest")
            picked.to_dataframe().to_csv(out)
        return lambda: float(pandas.read_csv(out, usecols=["tasmax"]).tasmax.sum())

    return run


def survey(who: str, site: Site) -> Timed:
    """10,000 files, beside our own opening of them."""
    import hyperslab

    folder = site.data / "ten_thousand"
    if who == "hyperslab":
        return lambda: len(hyperslab.survey(folder)["datasets"][0]["sources"])
    return lambda: hyperslab.open(folder).source_count


def icechunk_reader(who: str, path: str) -> Any:
    """Gives the function that opens the repository's array, whose `oindex` then selects."""
    if who == "hyperslab":
        import hyperslab

        return lambda: hyperslab.open(path)["temperature"]
    import icechunk
    import zarr

    def opened() -> Any:
        repository = icechunk.Repository.open(icechunk.local_filesystem_storage(path))
        return zarr.open_array(
            repository.readonly_session("main").store, path="temperature", mode="r"
        )

    return opened


def icechunk_train(who: str, site: Site) -> Timed:
    """13 of 37 levels of each of four steps."""
    array = icechunk_reader(who, str(site.data / "icechunk/train"))()
    return lambda: sum(digest(array.oindex[step, LEVELS_13]) for step in range(4))


def icechunk_open(who: str, site: Site) -> Timed:
    """Opening a repository of ten million references, and reading one chunk."""
    opened = icechunk_reader(who, str(site.data / "icechunk/references"))
    return lambda: float(opened().oindex[57, 1234])
