"""The keywords of `xarray.open_mfdataset` that a join in the engine has no use for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._context import refuse_context_options
from ..errors import ArgumentError

ADVICE = 'For xarray\'s own join of the same files, call xr.open_mfdataset(..., engine="hyperslab")'

# They say how xarray is to do the work, and leave the result as it is.
IDLE = {"parallel", "lock", "autoclose", "inline_array"}
# xarray takes these in `backend_kwargs` too.
_OF_FORMAT = {"consolidated", "zarr_format"}
# What may be given, and why nothing else may.
_LIMITED: dict[str, tuple[tuple[object, ...], str]] = {
    "engine": (
        (None, "hyperslab", "netcdf4", "h5netcdf", "scipy", "zarr", "kerchunk"),
        "hyperslab reads NetCDF, Zarr and kerchunk references, and tells them by their content",
    ),
    "join": (
        ("exact", "outer", "inner", "left", "right", "override"),
        "it must be 'exact', 'outer', 'inner', 'left', 'right' or 'override'",
    ),
    "preprocess": (
        (None,),
        "the files are joined before xarray sees them. Apply the function to the result, or leave "
        f"variables out with drop_variables. {ADVICE}",
    ),
    "combine_attrs": (("override",), f"attributes come from the first file. {ADVICE}"),
    "attrs_file": ((None,), f"attributes come from the first file. {ADVICE}"),
    "errors": (("raise",), f"a file that does not open is never skipped. {ADVICE}"),
    "chunked_array_type": ((None, "dask"), f"`chunks` gives Dask arrays. {ADVICE}"),
    "from_array_kwargs": ((None, {}), f"the arrays are not made by from_array. {ADVICE}"),
}


def format_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `hyperslab.open` that were given in `backend_kwargs`."""
    inner = keywords.get("backend_kwargs") or {}
    return {name: inner[name] for name in _OF_FORMAT.intersection(inner)}


def check_keywords(keywords: Mapping[str, Any]) -> None:
    """Passes those whose meaning the result has anyway."""
    for name, value in keywords.items():
        if name in _LIMITED:
            allowed, why = _LIMITED[name]
            if value not in allowed:
                shown = name if callable(value) else f"{name}={value!r}"
                raise ArgumentError(f"open_mfdataset cannot take {shown}: {why}")
        elif name == "backend_kwargs":
            refuse_context_options(value or {})
            for inner in sorted(set(value or {}) - IDLE - _OF_FORMAT):
                raise ArgumentError(f"give {inner} as a keyword of its own, not in backend_kwargs")
        elif name not in IDLE and not (name == "cache" and isinstance(value, bool | None)):
            refuse_context_options({name: value})
            raise TypeError(f"open_mfdataset() got an unexpected keyword argument {name!r}")
