"""`preprocess`: open each file, call the function, open its result, join."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .. import _core
from .._args import location
from .._array import Array
from .._context import Context, resolve_context
from .._dataset import Dataset
from .._sources.open import flattened, join_opened, open_listed, unless_unreadable
from .._sources.options import OpenOptions
from .._sources.urls import is_fsspec_url, through_fsspec
from .._sources.xarray_source import ADVICE, PACKING, Converter, as_dataset
from ..errors import ArgumentError, BudgetError, NotFoundError
from .decoding import Decoder
from .deferred import SMALL
from .lazy import unwrapped
from .variables import deferred

_REMOTE_THREADS = 32
_STORAGE = {
    *PACKING,
    "dtype",
    "chunks",
    "chunksizes",
    "preferred_chunks",
    "original_shape",
    "shards",
    "contiguous",
}


class Edited:
    """The sources of one call, each opened alone and edited."""

    def __init__(
        self,
        sources: list[Any],
        context: Context | None,
        options: OpenOptions,
        decoder: Decoder,
        edit: Callable[[xr.Dataset], Any],
        chunks: Any,
    ) -> None:
        self._context, self._options, self._decoder, self._edit, self._chunks = (
            context,
            options,
            decoder,
            edit,
            chunks,
        )
        self._alone = replace(
            options.of_format(options.group or ""), mask_default_fill=options.mask_default_fill
        )
        self.dates: list[tuple[Any, Array]] = []  # of the last file, before its edit
        self.files = [
            unless_unreadable(options.errors, partial(self._matches, source)) or []
            for source in sources
        ]

    def _matches(self, source: Any) -> list[Any]:
        if is_fsspec_url(source):
            return [each for each, _ in flattened(through_fsspec(source, None))]
        if not isinstance(source, (str, os.PathLike)):
            return [source]
        return _core.find_sources(resolve_context(self._context)._handle, (location(source),))

    def _open(self, source: Any) -> tuple[Dataset, xr.Dataset]:
        dataset = open_listed([source], self._context, self._alone)
        return dataset, self._decoder.root(dataset)

    def __iter__(self) -> Iterator[tuple[int, Dataset, xr.Dataset]]:
        """For each file: the number of its source, how it is stored, and how it was edited."""
        files = [(number, file) for number, matches in enumerate(self.files) for file in matches]
        with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
            openers = [
                pool.submit(self._open, file).result
                if "://" in str(file)
                else partial(self._open, file)
                for _, file in files
            ]
            try:
                for (number, _), opener in zip(files, openers, strict=True):
                    if opened := unless_unreadable(self._options.errors, opener):
                        stored, data = opened
                        self.dates = [
                            (index.values.copy(), stored[name])
                            for name, index in data.indexes.items()
                            if isinstance(index, xr.CFTimeIndex)
                            and "month_lengths" not in stored[name].attrs
                        ]
                        yield number, stored, as_dataset(self._edit(deferred(data, self._chunks)))
            finally:
                pool.shutdown(cancel_futures=True)


def _computed_bytes(data: xr.Dataset) -> int:
    arrays = (
        (v, unwrapped(v)) for v in data.variables.values() if not isinstance(v, xr.IndexVariable)
    )
    return sum(
        v.nbytes
        for v, array in arrays
        if not hasattr(array, "selection") and getattr(array, "unread", None) is None
    )


def _decoders(
    models: Mapping[Hashable, xr.Variable], given: Mapping[str, Any], coordinates: bool
) -> dict[str, Any]:
    """Those that make each variable of the join what it was after the edit."""

    def times(variable: xr.Variable) -> Any:
        if variable.dtype.kind == "M":
            return xr.coders.CFDatetimeCoder(time_unit=np.datetime_data(variable.dtype)[0])  # type: ignore[arg-type]
        return variable.dtype.kind == "O" and xr.coders.CFDatetimeCoder(use_cftime=True)

    dated = {name: times(variable) for name, variable in models.items()}
    return {
        "decode_times": dated if any(dated.values()) else False,
        "decode_timedelta": {name: variable.dtype.kind == "m" for name, variable in models.items()},
        "mask_and_scale": {
            name: variable.attrs.keys().isdisjoint(PACKING) for name, variable in models.items()
        },
        "concat_characters": False,
        "decode_coords": given.get("decode_coords", True) or coordinates,
    }


def _by_xarray(edited: Edited, options: OpenOptions, combine_attrs: Any) -> xr.Dataset:
    """xarray's own join, of variables that Dask computes."""
    if options.overlap != "error" or options.from_names or options.from_attr or options.attrs_file:
        raise ArgumentError(
            "overlap, from_names, from_attr and attrs_file need a preprocess "
            "that does not compute on large variables"
        )
    opened = list(edited)
    keywords: dict[str, Any] = {
        "data_vars": list(options.data_var_names)
        or (None if options.data_vars == "minimal" else options.data_vars),
        "coords": list(options.coord_names) or options.coords,
        "compat": "override" if options.compat == "indexes" else options.compat,
        "join": options.join or "exact",
        "combine_attrs": combine_attrs,
    }
    if options.combine != "nested":
        return as_dataset(xr.combine_by_coords([data for _, _, data in opened], **keywords))
    lists: list[Any] = []
    for number, _, data in opened:
        row = lists
        for n in options.places[number]:
            row += [[] for _ in range(n + 1 - len(row))]
            row = row[n]
        row.append(data)
    dims = [dim or None for dim in options.concat_dims] or [options.concat_dim]
    return as_dataset(xr.combine_nested(lists, dims, **keywords))


def open_edited(
    sources: list[Any],
    context: Context | None,
    options: OpenOptions,
    decoder: Decoder,
    edit: Callable[[xr.Dataset], Any],
    chunks: Any,
    combine_attrs: Any,
) -> xr.Dataset:
    edited = Edited(sources, context, options, decoder, edit, chunks)
    count = sum(map(len, edited.files))
    converter = Converter(context, native_times=True)
    members: list[list[_core.Dataset]] = [[] for _ in sources]
    models: dict[Hashable, xr.Variable] = {}
    coordinates, attrs, computed = False, [], 0
    for done, (number, stored, data) in enumerate(edited):
        size = _computed_bytes(data)
        expected = computed + size * (count - done if not done else 1)
        computed += size
        if chunks is not None and expected > SMALL:
            return _by_xarray(edited, options, combine_attrs)
        if expected > stored.context.stats()["memory_limit"]:
            raise BudgetError(
                f"preprocess computes {expected / 1e6:.0f} MB of values or more, "
                f"which is over the memory budget; {ADVICE}"
            )
        converter.origin, converter.context = stored, converter.context or stored.context
        converter.decoded = edited.dates
        members[number].append(converter.convert({"": data})._handle)
        models = {**data.variables, **models}
        coordinates = coordinates or not set(data.coords) <= set(data.dims)
        attrs.append(data.attrs)
    if not attrs:
        raise NotFoundError("none of the sources could be opened")
    context = resolve_context(converter.context)
    joining = replace(options, group=None, drop_variables=(), mask_default_fill=False)
    joined = Dataset(join_opened(members, context, joining), context)
    result = Decoder(
        _decoders(models, decoder.decoders, coordinates), indexes=decoder.indexes
    ).root(joined)
    for name, variable in result.variables.items():
        kept = models[name].encoding if name in models else {}
        lazy = name not in converter.by_value
        variable.encoding = {
            **variable.encoding,
            **{k: v for k, v in kept.items() if not (lazy and k in _STORAGE)},
        }
    if callable(combine_attrs):
        result.attrs = combine_attrs(attrs, context=None)
    return deferred(result, chunks)
