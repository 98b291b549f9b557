"""A small pile of CF files, for the tests of the commands."""

import numpy as np
import xarray as xr


def weather(calendar="standard", days=800):
    time = xr.date_range("2001-01-01T12", periods=days, calendar=calendar)
    lat, lon = np.linspace(60, -60, 5), np.arange(0.0, 360, 45)
    values = np.random.default_rng(0).normal(280, 10, (days, 5, 8)).astype("f4")
    values[::9, 0, 0] = np.nan
    attrs = {
        "units": "K",
        "long_name": "air temperature",
        "grid_mapping": "crs",
        "cell_methods": "area: mean",
    }
    variables = {
        "tas": (("time", "lat", "lon"), values, attrs),
        "crs": ((), 0, {"grid_mapping_name": "latitude_longitude"}),
        "lat_bnds": (("lat", "bnds"), np.add.outer(lat, [15, -15])),
    }
    coords = {
        "time": time,
        "lat": ("lat", lat, {"units": "degrees_north", "bounds": "lat_bnds"}),
        "lon": ("lon", lon, {"units": "degrees_east"}),
        "height": ((), 2.0, {"units": "m"}),
    }
    return xr.Dataset(variables, coords, {"history": "made up"})


def write_years(data, folder, encoding=None, **options):
    folder.mkdir(parents=True, exist_ok=True)
    encoding = {"time": {"units": "days since 2000-01-01", "dtype": "f8"}, "tas": encoding or {}}
    for year in np.unique(data.time.dt.year):
        data.sel(time=str(year)).to_netcdf(
            folder / f"tas_{year}.nc", encoding=encoding, unlimited_dims="time", **options
        )
    return folder
