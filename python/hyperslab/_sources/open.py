"""`hyperslab.open`."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO, TypeAlias, TypeVar

from .. import _core
from .._args import Executor, is_xarray, location, run_on
from .._context import Context, resolve_context
from .._dataset import Dataset
from ..errors import (
    ArgumentError,
    EngineWarning,
    FormatError,
    NotFoundError,
    StoreError,
    UnsupportedError,
)
from .kinds import is_fsspec_mapper, is_lazy_references
from .options import OpenOptions
from .urls import is_fsspec_url, through_fsspec

T = TypeVar("T")
Source: TypeAlias = "str | bytes | os.PathLike[str] | BinaryIO | Mapping[Any, Any] | Dataset"
Sources: TypeAlias = "Source | Iterable[Any]"
_PATHS = (str, os.PathLike)


def _is_one(source: object) -> bool:
    if isinstance(source, (*_PATHS, bytes, Mapping)) or is_xarray(source):
        return True
    if isinstance(source, (list, tuple)):
        return False
    from .stores import is_object

    return is_object(source) or not isinstance(source, Iterable)


def flattened(sources: Any, place: tuple[int, ...] = ()) -> list[tuple[Any, tuple[int, ...]]]:
    """The sources in nested lists, each with its place in those."""
    if _is_one(sources):
        return [(sources, place or (0,))]
    return [each for n, item in enumerate(sources) for each in flattened(item, (*place, n))]


def nested_options(options: OpenOptions, places: Sequence[tuple[int, ...]]) -> OpenOptions:
    depth = max(len(options.concat_dims), 1)
    if options.combine != "nested":
        return options
    if not all(depth - 1 <= len(place) <= depth for place in places):
        raise ArgumentError("nested lists of sources need a concat_dim for each depth")
    return replace(options, places=tuple(place[: depth - 1] for place in places))


def unless_unreadable(errors: str, opener: Callable[[], T]) -> T | None:
    """`errors` for a source that Python opens."""
    try:
        return opener()
    except (NotFoundError, FormatError, StoreError) as error:
        if errors == "raise":
            raise
        if errors == "warn":
            warnings.warn(f"{error}. Ignoring.", EngineWarning, stacklevel=2)
        return None


def join_opened(
    members: Sequence[Sequence[_core.Dataset]], context: Context, options: OpenOptions
) -> _core.Dataset:
    """`members` has what each of the given sources stands for."""
    places = [place for place, each in zip(options.places, members, strict=False) for _ in each]
    options = replace(options, places=tuple(places))
    return _core.join(
        context._handle, tuple(one for each in members for one in each), **options.keywords()
    )


def open(
    sources: Sources,
    *,
    concat_dim: str | Sequence[str | None] | None = None,
    group: str | None = None,
    drop_variables: str | Iterable[str] | None = None,
    overlap: str = "error",
    combine: str = "by_coords",
    compat: str = "no_conflicts",
    join: str | None = None,
    data_vars: str | Iterable[str] | None = "minimal",
    coords: str | Iterable[str] = "minimal",
    combine_attrs: str = "override",
    attrs_file: str | os.PathLike[str] | None = None,
    errors: str = "raise",
    from_names: str | None = None,
    from_attr: str | None = None,
    mask_default_fill: bool = False,
    consolidated: bool | None = None,
    zarr_format: int | None = None,
    filter_by_keys: Mapping[str, Any] | None = None,
    keep_dim: str | None = None,
    branch: str | None = None,
    tag: str | None = None,
    snapshot: str | None = None,
    virtual: str | Iterable[str] | None = None,
    reuse_index: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    context: Context | None = None,
) -> Dataset:
    """Opens Zarr, NetCDF, GRIB, Icechunk, kerchunk references or index files as one dataset.

    `sources` is a path, URL, glob, folder, reference dict, open dataset, xarray object, or bytes, a
    file or a store, or a list of them. The options of joining are xarray's. With `executor`, one
    of its workers opens them, so this process need not see them. Files that the index file
    `reuse_index` knows, and that have not changed, are not opened.
    """
    keywords = {
        name: value
        for name, value in locals().items()
        if name not in ("sources", "executor", "context")
    }
    placed = flattened(sources)
    listed = [source for source, _ in placed]
    options = nested_options(OpenOptions.of(**keywords), [place for _, place in placed])
    if context is not None:
        resolve_context(context)
    job = partial(open_listed, listed, context, options)
    return job() if executor is None else run_on(executor, job)


def open_listed(sources: list[Any], context: Context | None, options: OpenOptions) -> Dataset:
    first = sources[0] if len(sources) == 1 else None
    if isinstance(first, Dataset) and options == OpenOptions() and context in (None, first.context):
        return copy.copy(first)
    if any(map(is_fsspec_url, sources)):
        placed = flattened(through_fsspec(sources, None))
        places = tuple(options.places[place[0]] for _, place in placed) if options.places else ()
        sources, options = [source for source, _ in placed], replace(options, places=places)
    if all(isinstance(source, _PATHS) for source in sources):
        return _open_named(sources, context, options)
    from .stores import open_objects

    if any(map(is_xarray, sources)):
        from .xarray_source import from_xarray

        sources = [from_xarray(each, context) if is_xarray(each) else each for each in sources]
    return open_objects(sources, context, partial(_open_named, options=options))


def _open_named(sources: list[Any], context: Context | None, options: OpenOptions) -> Dataset:
    first = sources[0] if sources else None
    if context is None and isinstance(first, Dataset):
        context = first.context
    elif context is None and (is_fsspec_mapper(first) or is_lazy_references(first)):
        from .references import mapper_context

        context = mapper_context(first)
    context = resolve_context(context)
    if all(isinstance(source, (*_PATHS, bytes)) for source in sources):
        # Parquet references are refused so. For anything else the slower way raises the same.
        with suppress(UnsupportedError):
            return Dataset(
                _core.open(context._handle, tuple(map(location, sources)), **options.keywords()),
                context,
            )
    from .references import open_members

    members: list[Any] = [
        unless_unreadable(options.errors, partial(list, open_members(source, context, options)))
        or []
        for source in sources
    ]
    return Dataset(join_opened(members, context, options), context)
