"""How an array is stored, in the words of xarray's `encoding`."""

from __future__ import annotations

import json
from typing import Any

from .._array import Array

# HDF5's filters by their registered numbers, and where among their values the level is.
_SZIP, _BLOSC = 4, 32001
_LEVEL_AT = {1: 0, 307: 0, _BLOSC: 4, 32015: 0}
_BLOSC_CODECS = ("lz", "lz4", "lz4hc", "snappy", "zlib", "zstd")
_SZIP_NEAREST_NEIGHBOUR = 32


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
    if len(szip := filters.get(_SZIP, ())) >= 2:
        coding = "nn" if szip[0] & _SZIP_NEAREST_NEIGHBOUR else "ec"
        encoding |= {"szip": {"coding": coding, "pixels_per_block": szip[1]}, "complevel": 0}
    if len(blosc := filters.get(_BLOSC, ())) >= 7 and blosc[6] < len(_BLOSC_CODECS):
        encoding["blosc"] = {"compressor": f"blosc_{_BLOSC_CODECS[blosc[6]]}", "shuffle": blosc[5]}
    return encoding
