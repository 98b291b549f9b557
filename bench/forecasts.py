"""Workloads on GRIB: twelve files of 40 global fields."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jobs import NESTED, Site, Timed, digest


def files_of(packing: str, site: Site) -> list[Path]:
    return sorted((site.data / "forecasts" / packing).glob("*.grib2"))


def grib_open(who: str, site: Site) -> Timed:
    """From the names of the files to one field, with no index at hand."""
    import cfgrib  # noqa: F401
    import xarray

    import hyperslab

    files = files_of("complex", site)

    def run() -> float:
        if who == "hyperslab":
            forecast = hyperslab.open_mfdataset(files, context=hyperslab.Context(memory="256MB"))
        else:
            joining = NESTED | {"concat_dim": "step", "data_vars": "all"}
            forecast = xarray.open_mfdataset(
                files, {"isobaricInhPa": 1}, engine="cfgrib", indexpath="", **joining
            )
        return digest(forecast.t[-1].sel(isobaricInhPa=900).values)

    return run


def decode_file(path: Path) -> float:
    import eccodes

    with eccodes.FileReader(str(path)) as messages:
        fields = (eccodes.codes_get_float_array(each._handle, "values") for each in messages)
        return sum(digest(values.reshape(721, 1440)) for values in fields)


def grib_all(packing: str, who: str, site: Site) -> Timed:
    """Every field, as float32, on all cores."""
    import eccodes  # noqa: F401

    import hyperslab

    files = files_of(packing, site)

    def ours() -> float:
        forecast = hyperslab.open(files, context=hyperslab.Context(memory="256MB", cache=0))
        return sum(digest(forecast[name][step]) for name in "tuvqr" for step in range(len(files)))

    cores = len(os.sched_getaffinity(0))
    return (
        ours
        if who == "hyperslab"
        else lambda: sum(ThreadPoolExecutor(cores).map(decode_file, files))
    )
