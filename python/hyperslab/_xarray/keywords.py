"""Sorting the keywords of xarray's openers and engines by who takes them."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._args import names
from .._context import Context, refuse_context_options, shared_context
from .._sources.open import open
from .._sources.urls import FSSPEC_ONLY, is_fsspec_url, through_fsspec
from ..errors import ArgumentError

# hyperslab tells these formats by their content.
ENGINES = (None, "hyperslab", "netcdf4", "h5netcdf", "scipy", "zarr", "kerchunk", "cfgrib")
DECODERS = (
    "mask_and_scale",
    "decode_times",
    "decode_timedelta",
    "use_cftime",
    "concat_characters",
    "decode_coords",
)
# They say how an engine is to do its work, and leave the result as it is.
_IDLE = {
    "parallel",
    "lock",
    "autoclose",
    "inline_array",
    "cache",
    "mmap",
    "format",
    "clobber",
    "diskless",
    "persist",
}
_IDLE |= {
    "invalid_netcdf",
    "driver",
    "driver_kwds",
    "open_kwargs",
    "cache_members",
    "synchronizer",
    "indexpath",
    "decode_vlen_strings",
}
# These have cfgrib lay the fields out in another way, unless they are at their defaults.
_OF_CFGRIB: dict[str, object] = {
    "squeeze": True,
    "time_dims": ("time", "step"),
    "read_keys": [],
    "ignore_keys": [],
    "encode_cf": ("parameter", "time", "geography", "vertical"),
    "extra_coords": {},
    "coords_as_attributes": {},
    "values_dtype": "float32",
}
_IDLE |= {"cache_geo_coords", *_OF_CFGRIB}
# They change how variables are presented, in decoding.py.
_PRESENTING = ("phony_dims", "auto_complex", "use_zarr_fill_value_as_mask")
_OPENING = frozenset(inspect.signature(open).parameters) - {"sources"}


class Keywords(NamedTuple):
    opening: dict[str, Any]  # of hyperslab.open
    decoders: dict[str, Any]
    presenting: dict[str, Any]


def take_fsspec_options(sources: Any, keywords: dict[str, Any]) -> Any:
    """Brings `backend_kwargs` up among the others. Where only fsspec reads the sources, gives them
    as its objects, which then have the `storage_options`."""
    keywords |= keywords.pop("backend_kwargs", None) or {}
    listed = sources if isinstance(sources, (list, tuple)) else [sources]
    if not keywords.get("storage_options") or not all(map(is_fsspec_url, listed)):
        return sources
    return through_fsspec(sources, keywords.pop("storage_options"))


def _asked_of_cfgrib(given: Mapping[str, Any]) -> list[str]:
    return [name for name, default in _OF_CFGRIB.items() if given.get(name, default) != default]


def sort_keywords(function: str, given: Mapping[str, Any]) -> Keywords:
    rest = dict(given)
    if rest.pop("mode", "r") != "r":
        raise ArgumentError(f"{function} only reads, so mode must be 'r'")
    if rest.get("decode_vlen_strings") is False:
        raise ArgumentError(
            f"{function} gives strings as text, so decode_vlen_strings must be True"
        )
    if not isinstance(rest.get("cache"), bool | None):
        refuse_context_options(rest)
    if asked := _asked_of_cfgrib(rest):
        raise ArgumentError(f"{asked[0]} needs engine='cfgrib'")
    rest = {name: value for name, value in rest.items() if value is not None and name not in _IDLE}
    decoders = {name: rest.pop(name) for name in DECODERS if name in rest}
    if rest.pop("decode_cf", True) is False:
        decoders = dict.fromkeys(DECODERS, False)
    decoders["drop_variables"] = names(rest.get("drop_variables"))
    presenting = {name: rest.pop(name) for name in _PRESENTING if name in rest}
    if options := {
        k: v for k, v in rest.pop("storage_options", {}).items() if k not in FSSPEC_ONLY
    }:
        if "context" in rest:
            raise ArgumentError(
                "with a context, give them to that: hyperslab.Context(storage_options=...)"
            )
        rest["context"] = shared_context(Context(storage_options=options)._settings, None, None)
    refuse_context_options(rest)
    for name in sorted(rest.keys() - _OPENING):
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
    return Keywords(rest, decoders, presenting)


def engine_for_xarray(keywords: Mapping[str, Any]) -> Any:
    """The engine with which xarray itself is to open, if only it can do what the keywords ask."""
    engine = keywords.get("engine")
    given = {**keywords, **(keywords.get("backend_kwargs") or {})}
    if engine in (None, "cfgrib") and _asked_of_cfgrib(given):
        return "cfgrib"
    if engine not in ENGINES and getattr(engine, "__name__", "") != "HyperslabBackend":
        return engine
    other_arrays = keywords.get("chunked_array_type") not in (None, "dask")
    return "hyperslab" if other_arrays or keywords.get("from_array_kwargs") else None
