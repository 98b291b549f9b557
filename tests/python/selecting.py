"""Selecting through a rechunk, for comparison with xarray."""

import itertools

import xarray as xr

import hyperslab as hs

_NUMBERS = itertools.count()


def saved(folder, data):
    path = folder / f"{next(_NUMBERS)}.nc"
    data.to_netcdf(path)
    return path


def selected(path, decode_times=True, **options):
    target = path.with_name(f"{next(_NUMBERS)}.zarr")
    hs.rechunk(path, target, **options)
    return xr.load_dataset(target, engine="hyperslab", decode_times=decode_times)
