"""xarray's openers of one source: `open_dataset`, `open_dataarray`, `open_zarr` and their kin."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._dataset import Dataset
from .._sources.open import open
from ..errors import ArgumentError
from .keywords import engine_for_xarray, sort_keywords, take_fsspec_options

if TYPE_CHECKING:
    import xarray as xr

    from .decoding import Decoder

_AS_NEEDED: Any = object()


def prepare(
    function: str, source: Any, keywords: Mapping[str, Any], indexes: bool
) -> tuple[Dataset, Decoder]:
    from .decoding import Decoder

    keywords = dict(keywords)
    source = take_fsspec_options(source, keywords)
    opening, decoders, presenting = sort_keywords(function, keywords)
    # xarray decodes a variable in the light of dropped ones, such as bounds by their time's units.
    # So the engine drops them only where they could stand in the way of a join.
    if isinstance(source, Dataset) or (
        isinstance(source, (str, os.PathLike)) and not set("*?[").intersection(str(source))
    ):
        opening.pop("drop_variables", None)
    return open(source, **opening), Decoder(decoders, indexes=indexes, **presenting)


def _groups(
    function: str, source: Any, whole_tree: bool, like_dask: bool = False, **keywords: Any
) -> dict[str, xr.Dataset]:
    from .variables import deferred

    chunks, cache = keywords.pop("chunks", None), keywords.pop("cache", None)
    overwrite = keywords.pop("overwrite_encoded_chunks", False)
    for name in "engine", "chunked_array_type", "from_array_kwargs":
        keywords.pop(name, None)
    indexes = keywords.pop("create_default_indexes", True)
    dataset, decoder = prepare(function, source, keywords, indexes)
    groups = (
        decoder.groups(dataset, bool(keywords.get("group")))
        if whole_tree
        else {"": decoder.root(dataset)}
    )
    for data in groups.values():
        deferred(data, chunks, like_dask=like_dask, keep=not like_dask and cache is not False)
        for variable in data.variables.values() if overwrite else ():
            if variable.chunks is not None:
                variable.encoding["chunks"] = tuple(lengths[0] for lengths in variable.chunks)
    return groups


def _for_xarray(keywords: dict[str, Any]) -> bool:
    """Also tells xarray the engine."""
    if (engine := engine_for_xarray(keywords)) is not None:
        keywords["engine"] = engine
    return engine is not None


def open_dataset(filename_or_obj: Any, **keywords: Any) -> xr.Dataset:
    """`xarray.open_dataset`, with its keywords and those of `hyperslab.open`."""
    import xarray as xr

    if _for_xarray(keywords):
        return xr.open_dataset(filename_or_obj, **keywords)
    return _groups("open_dataset", filename_or_obj, False, **keywords)[""]


def open_dataarray(filename_or_obj: Any, **keywords: Any) -> xr.DataArray:
    """`xarray.open_dataarray`: the one data variable of a source."""
    dataset = open_dataset(filename_or_obj, **keywords)
    if len(dataset.data_vars) != 1:
        raise ArgumentError(
            f"open_dataarray needs one data variable, "
            f"and the source has {list(dataset.data_vars)}; use open_dataset"
        )
    (array,) = dataset.data_vars.values()
    name = dataset.attrs.get("__xarray_dataarray_name__", array.name)
    array.name = None if name == "__xarray_dataarray_variable__" else name
    return array


def open_zarr(
    store: Any, group: str | None = None, chunks: Any = _AS_NEEDED, **keywords: Any
) -> xr.Dataset:
    """`xarray.open_zarr`. Without `chunks`, its variables are as in `open_mfdataset`."""
    if chunks is not _AS_NEEDED or _for_xarray(keywords):
        return open_dataset(
            store, group=group, chunks={} if chunks is _AS_NEEDED else chunks, **keywords
        )
    return _groups("open_zarr", store, False, True, group=group, **keywords)[""]


def open_groups(filename_or_obj: Any, **keywords: Any) -> dict[str, xr.Dataset]:
    """`xarray.open_groups`: a dataset for each group, by its path."""
    import xarray as xr

    if _for_xarray(keywords):
        return xr.open_groups(filename_or_obj, **keywords)
    return _groups("open_groups", filename_or_obj, True, **keywords)


def open_datatree(filename_or_obj: Any, **keywords: Any) -> xr.DataTree:
    """`xarray.open_datatree`."""
    import xarray as xr

    keywords.pop("max_concurrency", None)
    groups = open_groups(filename_or_obj, **keywords)
    tree = xr.DataTree.from_dict(groups)
    tree.encoding.setdefault("source", next(iter(groups.values())).encoding.get("source"))
    return tree


def load_dataset(filename_or_obj: Any, **keywords: Any) -> xr.Dataset:
    """`open_dataset`, and then `load`."""
    return open_dataset(filename_or_obj, **keywords).load()


def load_dataarray(filename_or_obj: Any, **keywords: Any) -> xr.DataArray:
    """`open_dataarray`, and then `load`."""
    return open_dataarray(filename_or_obj, **keywords).load()


def load_datatree(filename_or_obj: Any, **keywords: Any) -> xr.DataTree:
    """`open_datatree`, and then `load`."""
    return open_datatree(filename_or_obj, **keywords).load()
