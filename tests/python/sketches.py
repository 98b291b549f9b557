"""Small NetCDF files and Zarr stores, written exactly as described, for the tests of joining."""

import netCDF4
import numpy as np
import pytest
import zarr

import hyperslab as hs

DAYS = "days since 2000-01-01"


def var(dims, values, dtype=None, **attrs):
    return dims.split(), np.asarray(values, dtype), attrs


def time(values, dtype="f8", units=DAYS, **attrs):
    return var("time", values, dtype, units=units, **attrs)


def netcdf(path, variables, unlimited=("time",), attrs=None, format="NETCDF4"):
    with netCDF4.Dataset(path, "w", format=format) as root:
        root.setncatts(attrs or {})
        for full, (dims, values, own) in variables.items():
            folder, _, name = full.rpartition("/")
            group = root.createGroup(folder) if folder else root
            for dim, size in zip(dims, values.shape, strict=True):
                inherited = dim in root.dimensions and f"{folder}/{dim}" not in variables
                if dim not in group.dimensions and not inherited:
                    group.createDimension(dim, None if dim in unlimited else size)
            text = values.dtype.kind == "U"
            stored = group.createVariable(
                name, str if text else values.dtype, dims, fill_value=own.get("_FillValue")
            )
            stored.set_auto_maskandscale(False)
            stored.setncatts({k: v for k, v in own.items() if k != "_FillValue"})
            if values.size:
                stored[...] = values.astype(object) if text else values
    return str(path)


def store(path, variables, zarr_format=2):
    root = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    for name, (dims, values, own) in variables.items():
        if zarr_format == 2:
            options = {"fill_value": own.get("_FillValue")}
            own = {k: v for k, v in own.items() if k != "_FillValue"} | {"_ARRAY_DIMENSIONS": dims}
        else:
            options = {"dimension_names": dims}
        array = root.create_array(
            name,
            shape=values.shape,
            dtype=values.dtype,
            attributes=own,
            config={"write_empty_chunks": True},
            **options,
        )
        array[...] = values
    return str(path)


def files(folder, *contents, writer=netcdf, **options):
    """Writes a.nc, b.nc and so on."""
    suffix = "nc" if writer is netcdf else "zarr"
    return [
        writer(folder / f"{name}.{suffix}", variables, **options)
        for name, variables in zip("abcdefghijkl", contents, strict=False)
    ]


def refused(sources, *mentions, **options):
    with pytest.raises(hs.CombineError) as refusal:
        hs.open(sources, **options)
    for word in mentions:
        assert word in str(refusal.value), refusal.value


def values(dataset, name):
    return dataset[name][...].tolist()
