"""`hyperslab.open_mfdataset`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from .._args import Executor, run_on
from .._context import Context
from .._sources.open import Sources, flattened, nested_options, open_listed
from .._sources.options import OpenOptions
from ..errors import ArgumentError, CombineError, NotFoundError
from .keywords import Keywords, engine_for_xarray, sort_keywords, take_fsspec_options

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    Dimension: TypeAlias = str | pd.Index | xr.DataArray | None


def _dimensions(concat_dim: Any, combine: str) -> tuple[Any, list[xr.DataArray]]:
    """The names of the joining dimensions, and the labels that were given in place of some."""
    import pandas as pd
    import xarray as xr

    if concat_dim is None:
        return None, []
    dims, labels = [], []
    for dim in concat_dim if isinstance(concat_dim, (list, tuple)) else [concat_dim]:
        if isinstance(dim, (pd.Index, xr.DataArray, xr.Variable)):
            if combine != "nested" or dim.ndim != 1:
                raise ArgumentError("labels in concat_dim need one dimension, and combine='nested'")
            labels.append(
                xr.DataArray(dim, dims=[dim.name or "concat_dim"])
                if isinstance(dim, pd.Index)
                else xr.DataArray(dim)
            )
            dim = labels[-1].dims[0]
        dims.append(dim)
    return dims, labels


def _labelled(result: xr.Dataset, labels: xr.DataArray) -> xr.Dataset:
    (dim,) = labels.dims
    if (length := result.sizes.get(dim, 1)) != labels.size:
        raise ArgumentError(f"concat_dim has {labels.size} labels, but {dim!r} has length {length}")
    return result.assign_coords({dim: labels.variable})


def _active_client() -> Any:
    """The Dask client that computations go to, if there is one."""
    if "distributed" not in sys.modules:
        return None
    from .dask_arrays import scheduler_chosen

    try:
        return sys.modules["distributed"].default_client() if scheduler_chosen() else None
    except ValueError:
        return None


def _open_lazy(
    placed: list[tuple[Any, tuple[int, ...]]],
    keywords: Keywords,
    indexes: bool,
    edit: Callable[[xr.Dataset], Any] | None,
    chunks: Any,
) -> xr.Dataset:
    from .decoding import Decoder
    from .variables import deferred

    opening = dict(keywords.opening)
    context: Context | None = opening.pop("context", None)
    combine_attrs = opening.get("combine_attrs", "override")
    if callable(combine_attrs):
        del opening["combine_attrs"]
        edit = edit or (lambda data: data)
    listed = [source for source, _ in placed]
    options = nested_options(OpenOptions.of(**opening), [place for _, place in placed])
    decoder = Decoder(keywords.decoders, indexes=indexes, **keywords.presenting)
    if edit is None:
        return deferred(decoder.root(open_listed(listed, context, options)), chunks)
    from .preprocess import open_edited

    return open_edited(listed, context, options, decoder, edit, chunks, combine_attrs)


def open_mfdataset(
    sources: Sources | None = None,
    chunks: Mapping[str, Any] | int | str | None = None,
    concat_dim: Dimension | Sequence[Dimension] = None,
    compat: str | None = None,
    preprocess: Callable[[xr.Dataset], xr.Dataset | xr.DataArray] | None = None,
    engine: Any = None,
    *,
    paths: Sources | None = None,
    combine: str = "by_coords",
    parallel: bool = False,
    create_default_indexes: bool = True,
    chunked_array_type: Any = None,
    from_array_kwargs: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    **keywords: Any,
) -> xr.Dataset:
    """Opens and joins `sources` as `hyperslab.open` does, and gives a lazy `xarray.Dataset`.

    It takes the keywords of `xarray.open_mfdataset` and of `hyperslab.open`. Selections stay
    unread, and statistics of them are computed in the engine. With `chunks` the variables are Dask
    arrays; `{}` takes the stored chunks. With `parallel` and a Dask client, a worker opens all.
    """
    import xarray as xr

    from .errors import MergeError

    sources = paths if sources is None else sources
    if sources is None:
        raise TypeError("open_mfdataset() needs the sources to open")
    given = {"chunked_array_type": chunked_array_type, "from_array_kwargs": from_array_kwargs}
    if (engine := engine_for_xarray({"engine": engine, **given, **keywords})) is not None:
        given |= {"combine": combine, "parallel": parallel}
        given |= {"chunks": chunks, "concat_dim": concat_dim, "preprocess": preprocess} | (
            {"compat": compat} if compat else {}
        )
        return xr.open_mfdataset(sources, engine=engine, **given, **keywords)  # type: ignore[arg-type]
    if compat is None and xr.get_options().get("use_new_combine_kwarg_defaults"):
        compat = "override"
    dims, labels = _dimensions(concat_dim, combine)
    placed = flattened(take_fsspec_options(sources, keywords))
    if not placed:
        raise NotFoundError("no files to open")
    sorted_keywords = sort_keywords(
        "open_mfdataset", keywords | {"concat_dim": dims, "compat": compat, "combine": combine}
    )
    if (
        parallel
        and executor is None
        and (executor := _active_client()) is not None
        and chunks is None
    ):
        from .variables import FITTED

        chunks = FITTED
    job = partial(_open_lazy, placed, sorted_keywords, create_default_indexes, preprocess, chunks)
    try:
        result = job() if executor is None else run_on(executor, job)
    except CombineError as error:
        raise MergeError(*error.args) from None
    for each in labels:
        result = _labelled(result, each)
    return result
