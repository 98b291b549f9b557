"""Small series of files for the tests of the Python package."""

import json

import numpy as np
import pandas as pd
import xarray as xr

LEVELS = [50, 250, 500, 850, 1000]


def weather(steps=12):
    """Surface, level and static fields, six hours apart."""
    rng = np.random.default_rng(0)

    def field(*dims):
        sizes = {"time": steps, "level": len(LEVELS), "lat": 6, "lon": 8}
        return dims, rng.normal(280, 10, [sizes[dim] for dim in dims]).astype("f4")

    return xr.Dataset(
        {
            "temperature": field("time", "level", "lat", "lon"),
            "pressure": field("time", "lat", "lon"),
            "orography": field("lat", "lon"),
        },
        coords={
            "time": pd.date_range("2020-01-01", periods=steps, freq="6h", unit="ns"),
            "level": LEVELS,
            "lat": np.linspace(-75, 75, 6),
            "lon": np.arange(8) * 45.0,
            "area": field("lat", "lon"),
        },
        attrs={"title": "weather"},
    )


def references_to(path, piece):
    """Writes each variable's bytes into `path`, and returns kerchunk references to them."""
    refs = {".zgroup": '{"zarr_format": 2}', ".zattrs": json.dumps(piece.attrs)}
    with open(path, "wb") as file:
        for name, variable in piece.variables.items():
            attrs = {"_ARRAY_DIMENSIONS": variable.dims}
            values = variable.values
            if name == "time":
                attrs["units"] = "hours since 1970-01-01"
                values = values.astype("M8[h]").astype("i8")
            by_step = variable.ndim > 1 and variable.dims[0] == "time"
            refs[f"{name}/.zattrs"] = json.dumps(attrs)
            refs[f"{name}/.zarray"] = json.dumps(
                {
                    "zarr_format": 2,
                    "shape": values.shape,
                    "chunks": (1, *values.shape[1:]) if by_step else values.shape,
                    "dtype": values.dtype.str,
                    "order": "C",
                    "compressor": None,
                    "filters": None,
                    "fill_value": None,
                }
            )
            for number, chunk in enumerate(values if by_step else [values]):
                key = ".".join([str(number)] + ["0"] * (values.ndim - 1))
                refs[f"{name}/{key}"] = [str(path), file.tell(), file.write(chunk.tobytes())]
    return refs


def write_series(folder, dataset, kind="netcdf", steps=4):
    """One source of `kind` for each `steps` times. Returns their paths."""
    paths = []
    for number, start in enumerate(range(0, dataset.sizes["time"], steps)):
        piece = dataset.isel(time=slice(start, start + steps))
        path = folder / f"part{number:04}.{'nc' if kind == 'netcdf' else kind}"
        timed = {k: (1, *v.shape[1:]) for k, v in piece.data_vars.items() if v.ndim > 2}
        encoding = {"time": {"units": "hours since 2020-01-01"}}
        if kind == "netcdf":
            encoding |= {name: {"zlib": True, "chunksizes": shape} for name, shape in timed.items()}
            piece.to_netcdf(path, encoding=encoding, unlimited_dims=["time"])
        elif kind == "zarr":
            encoding |= {name: {"chunks": shape} for name, shape in timed.items()}
            piece.to_zarr(path, encoding=encoding, zarr_format=2)
        else:
            refs = references_to(path.with_suffix(".bin"), piece)
            refs[".zattrs"] = json.dumps(piece.attrs | {"coordinates": "area"})
            path.write_text(json.dumps({"version": 1, "refs": refs}))
        paths.append(str(path))
    return paths
