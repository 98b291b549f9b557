"""Statistics of the ten yearly files, 951 MB, with a budget of 256 MB."""

import subprocess
from collections.abc import Callable
from typing import Any

import numpy as np
from jobs import NESTED, Site, Timed

# What is typed after `open_mfdataset`, and its goal.
SCRIPTS: dict[str, tuple[Callable[[Any], Any], float]] = {
    "mean": (lambda t: t.mean("time"), 5),
    "weighted": (lambda t: t.weighted(np.cos(np.radians(t.lat))).mean(("lat", "lon")), 3),
    "groupby": (lambda t: t.groupby("time.month").mean(), 2),
    "anomaly": (
        lambda t: (t.groupby("time.month") - t.groupby("time.month").mean()).max(("lat", "lon")),
        2,
    ),
}


def script(name: str, who: str, site: Site) -> Timed:
    """One script, with only the opening changed. xarray gets chunks that suit it."""
    import dask.array  # noqa: F401
    import flox  # noqa: F401
    import xarray

    import hyperslab

    def run() -> float:
        files = site.netcdf("years")
        if who == "hyperslab":
            years = hyperslab.open_mfdataset(files, context=hyperslab.Context(memory="256MB"))
        else:
            years = xarray.open_mfdataset(files, {"time": 73}, **NESTED)
        return float(SCRIPTS[name][0](years.tasmax).values.mean(dtype="f8"))

    return run


def climatology(who: str, site: Site) -> Timed:
    """The mean of each calendar month, by `hyperslab.reduce`."""
    import xarray

    import hyperslab

    files, out = site.netcdf("years"), site.scratch / "months.nc"

    def ours() -> float:
        years = hyperslab.open_mfdataset(files, context=hyperslab.Context(memory="256MB"))
        return float(hyperslab.reduce(years.tasmax, "mean", "time", by="time.month").values.mean())

    def cdo() -> Timed:
        subprocess.run(["cdo", "-s", "-ymonmean", "-mergetime", *files, out], check=True)
        return lambda: float(xarray.open_dataset(out).tasmax.mean())

    return ours if who == "hyperslab" else cdo
