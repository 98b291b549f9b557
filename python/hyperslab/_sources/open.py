"""`hyperslab.open`."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias, cast

from .. import _core
from .._args import Executor, location, names, run_on
from .._context import Context, resolve_context
from .._dataset import Dataset
from ..errors import ArgumentError, UnsupportedError
from .options import OpenOptions

Source: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Dataset"
Sources: TypeAlias = "Source | Iterable[Source]"


def as_list(sources: Sources) -> list[Source]:
    if type(sources).__module__.startswith("xarray."):
        raise ArgumentError(
            "an xarray object is not a source; give the paths or URLs that it was opened from"
        )
    if isinstance(sources, (str, bytes, os.PathLike, Mapping)):
        return [sources]
    if hasattr(sources, "read") or not isinstance(sources, Iterable):
        raise ArgumentError(
            f"a source is a path, a URL or a dict of references, not a {type(sources).__name__}"
        )
    return list(sources)


def _open_each(sources: list[Source], context: Context, options: OpenOptions) -> _core.Dataset:
    """The slower way, for sources that the engine cannot open by name."""
    from .references import open_members

    members = [member for source in sources for member in open_members(source, context, options)]
    return _core.join(context._handle, tuple(members), **options.keywords())


def open(
    sources: Sources,
    *,
    concat_dim: str | list[str] | None = None,
    group: str | None = None,
    drop_variables: str | Iterable[str] | None = None,
    overlap: str = "error",
    combine: str = "by_coords",
    compat: str = "no_conflicts",
    mask_default_fill: bool = False,
    consolidated: bool | None = None,
    zarr_format: int | None = None,
    reuse_index: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    context: Context | None = None,
) -> Dataset:
    """Opens Zarr stores, NetCDF files, kerchunk references or index files as one dataset.

    `sources` is a path, URL, glob, folder, reference dict, fsspec reference mapper or open dataset,
    or a list of them. With `executor`, one of its workers opens them, so this process need not see
    them. Files that the index file `reuse_index` knows, and that have not changed, are not opened.
    """
    listed = as_list(sources)
    if isinstance(concat_dim, (list, tuple)) and len(concat_dim) == 1:
        concat_dim = concat_dim[0]  # as xarray takes it
    options = OpenOptions(
        concat_dim=cast("str | None", concat_dim),
        group=group,
        drop_variables=tuple(names(drop_variables)),
        overlap=overlap,
        combine=combine,
        compat=compat,
        mask_default_fill=mask_default_fill,
        consolidated=consolidated,
        zarr_format=zarr_format,
        reuse_index=None if reuse_index is None else os.fsdecode(location(reuse_index)),
    )
    first = listed[0] if listed else None
    if context is None and isinstance(first, Dataset):
        context = first.context
    elif context is None and hasattr(first, "fs"):
        from .references import mapper_context

        context = mapper_context(first)
    context = resolve_context(context)
    unchanged = len(listed) == 1 and options == OpenOptions()
    if unchanged and isinstance(first, Dataset) and first.context is context:
        return copy.copy(first)
    if executor is not None:
        data = run_on(executor, partial(_open_serialized, listed, context, options))
        return Dataset(_core.restore(context._handle, data), context)
    return Dataset(_open(listed, context, options), context)


def _open(sources: list[Source], context: Context, options: OpenOptions) -> _core.Dataset:
    paths = [source for source in sources if isinstance(source, (str, bytes, os.PathLike))]
    if len(paths) == len(sources):
        # Parquet references are refused so. For anything else the slower way raises the same.
        with suppress(UnsupportedError):
            return _core.open(context._handle, tuple(map(location, paths)), **options.keywords())
    return _open_each(sources, context, options)


def _open_serialized(sources: list[Source], context: Context, options: OpenOptions) -> bytes:
    return _open(sources, context, options).serialize()
