"""Tells other libraries' objects by their classes, without importing those libraries."""

from __future__ import annotations

import sys


def is_a(source: object, module: str, *names: str) -> bool:
    """A class whose module is not loaded has no instances."""
    loaded = sys.modules.get(module)
    return any(isinstance(source, getattr(loaded, name, ())) for name in names)


def is_zarr(source: object) -> bool:
    return (
        is_a(source, "zarr.abc.store", "Store")
        or is_a(source, "zarr.storage", "StorePath")
        or is_a(source, "zarr", "Group", "Array", "AsyncGroup", "AsyncArray")
    )


def is_fsspec_mapper(source: object) -> bool:
    return is_a(source, "fsspec.mapping", "FSMap")


def is_lazy_references(source: object) -> bool:
    """Whether `source` is fsspec's view of a folder of Parquet references."""
    return is_a(source, "fsspec.implementations.reference", "LazyReferenceMapper")
