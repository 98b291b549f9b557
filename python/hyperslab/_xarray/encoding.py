"""How an array is stored, in the words of xarray's `encoding`."""

from __future__ import annotations

import json
import warnings
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from .._array import Array

# HDF5's filters by their registered numbers, and where among their values the level is.
_SZIP, _LZF, _BLOSC = 4, 32000, 32001
_LEVEL_AT = {1: 0, 307: 0, _BLOSC: 4, 32015: 0}
_BLOSC_CODECS = ("lz", "lz4", "lz4hc", "snappy", "zlib", "zstd")
_SZIP_NEAREST_NEIGHBOUR = 32


def compact(lengths: tuple[int, ...]) -> int | tuple[int, ...]:
    """One length, if all but a shorter last one have it."""
    return (
        lengths[0] if lengths[-1] <= lengths[0] and set(lengths[:-1]) <= {lengths[0]} else lengths
    )


def rectilinear_chunks(array: Array) -> list[int | tuple[int, ...]] | None:
    """The outer chunks of one Zarr array whose grid is rectilinear."""
    storage = array._handle.storage()
    if storage["parts"] > 1 or '"rectilinear"' not in (storage["declared"] or ""):
        return None
    axes = json.loads(storage["declared"] or "")["chunk_grid"]["configuration"]["chunk_shapes"]
    runs = [
        [
            run if isinstance(run, list) else [run, 1]
            for run in ([axis] if isinstance(axis, int) else axis)
        ]
        for axis in axes
    ]
    return [compact(tuple(n for n, count in each for _ in range(count)) or (1,)) for each in runs]


def netcdf4_encoding(array: Array) -> dict[str, Any]:
    """What xarray's engine "netcdf4" takes from a variable's filters and chunking."""
    storage = array._handle.storage()
    filters = {n: rest for n, *rest in json.loads(storage["declared"] or "{}").get("filters", [])}
    compressor = storage["compressor"]
    contiguous = storage["contiguous"] and storage["parts"] == 1
    encoding: dict[str, Any] = {
        "zlib": compressor == "zlib" or 1 in filters,
        "szip": False,
        "zstd": compressor == "zstd" or 32015 in filters,
        "bzip2": compressor == "bz2" or 307 in filters,
        "blosc": False,
        "shuffle": storage["shuffled"] or 2 in filters,
        "fletcher32": storage["checksum"] == "fletcher32" or 3 in filters,
        "contiguous": contiguous,
        "chunksizes": None if contiguous or not array.shape else array.chunks,
    }
    levels = [filters[n][at] for n, at in _LEVEL_AT.items() if at < len(filters.get(n, ()))]
    if levels or not compressor:
        encoding["complevel"] = levels[0] if levels else 0
    if _LZF in filters:  # which only h5netcdf knows
        encoding |= {"compression": "lzf", "compression_opts": None}
    if len(szip := filters.get(_SZIP, ())) >= 2:
        coding = "nn" if szip[0] & _SZIP_NEAREST_NEIGHBOUR else "ec"
        encoding |= {"szip": {"coding": coding, "pixels_per_block": szip[1]}, "complevel": 0}
    if len(blosc := filters.get(_BLOSC, ())) >= 7 and blosc[6] < len(_BLOSC_CODECS):
        encoding["blosc"] = {"compressor": f"blosc_{_BLOSC_CODECS[blosc[6]]}", "shuffle": blosc[5]}
    return encoding


@lru_cache(maxsize=256)
def _zarr_codecs(declared: str, version: int) -> dict[str, Any]:
    document = json.loads(declared)
    if version == 2:
        from numcodecs import get_codec

        compressor = document.get("compressor")
        filters = tuple(get_codec(dict(each)) for each in document.get("filters") or ())
        return {
            "compressors": (get_codec(dict(compressor)),) if compressor else (),
            "filters": filters,
        }
    from zarr.abc.codec import ArrayArrayCodec, ArrayBytesCodec
    from zarr.registry import get_codec_class

    listed = document.get("codecs", [])
    if [each["name"] for each in listed] == ["sharding_indexed"]:
        listed = listed[0]["configuration"]["codecs"]
    codecs = [get_codec_class(each["name"]).from_dict(each) for each in listed]
    return {
        "compressors": tuple(
            c for c in codecs if not isinstance(c, (ArrayArrayCodec, ArrayBytesCodec))
        ),
        "filters": tuple(c for c in codecs if isinstance(c, ArrayArrayCodec)),
        "serializer": next(c for c in codecs if isinstance(c, ArrayBytesCodec)),
    }


def zarr_encoding(array: Array) -> dict[str, Any]:
    """What xarray's engine "zarr" takes from an array. Codecs are objects of zarr-python, so they
    are left out where that is absent or does not know them, and could not write them anyway."""
    storage = array._handle.storage()
    encoding: dict[str, Any] = {"shards": storage["shards"]}
    if not storage["declared"]:
        return encoding
    if storage["convention"] == "zarr3" and array.dtype.kind in "biuf":
        fill = json.loads(storage["declared"]).get("fill_value")
        with suppress(ValueError, TypeError, OverflowError):
            encoding["fill_value"] = array.dtype.type(fill)
    if _has_zarr():
        with (
            suppress(KeyError, ValueError, TypeError, StopIteration),
            warnings.catch_warnings(action="ignore"),
        ):
            encoding |= _zarr_codecs(
                storage["declared"], 2 if storage["convention"] == "zarr2" else 3
            )
    return encoding


@lru_cache
def _has_zarr() -> bool:
    return find_spec("zarr") is not None and int(version("zarr").partition(".")[0]) >= 3
