"""What pickles call. They name these functions, so the names and signatures are permanent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _core
from .errors import FormatError

if TYPE_CHECKING:
    from ._array import Array
    from ._context import Context, Credentials
    from ._dataset import Dataset
    from ._sources.adapters import Adapter
    from ._xarray.lazy import LazyArray
    from ._xarray.views import View

VERSION = 1


def _check(version: int) -> None:
    if version != VERSION:
        raise FormatError(
            f"this pickle has version {version} and hyperslab {_core.VERSION} reads {VERSION}: "
            "install the same release on every machine"
        )


def context(
    version: int, settings: dict[str, Any], credentials: Credentials | None, origin: bytes | None
) -> Context:
    from ._context import shared_context

    _check(version)
    return shared_context(settings, credentials, origin)


def dataset(version: int, data: bytes, context: Context, *adapters: Adapter) -> Dataset:
    from ._dataset import Dataset

    _check(version)
    stores = [adapter.register() for adapter in adapters]
    handle = _core.restore(context._handle, data)
    stores.clear()  # the dataset holds them now
    return Dataset(handle, context)


def array(version: int, dataset: Dataset, name: str) -> Array:
    _check(version)
    return dataset[name]


def lazy_array(
    version: int, array: Array, decode: bool, dtype: Any, shape: tuple[int, ...], axes: Any
) -> LazyArray:
    from ._selection import Selection
    from ._xarray.lazy import LazyArray

    _check(version)
    return LazyArray(array, decode, dtype, Selection(shape, axes))


def selected(
    version: int, data: Any, array: Array, shape: tuple[int, ...], axes: Any, edges: Any = None
) -> View:
    from ._selection import Selection
    from ._xarray.views import Selected

    _check(version)
    return Selected(data, array, Selection(shape, axes), edges.copy if edges else None)


def deferred(
    version: int, view: View, like_dask: bool, keep: bool, share: float, chunks: Any = None
) -> Any:
    from ._xarray.chunking import edges_of
    from ._xarray.deferred import Manner, defer

    _check(version)
    if chunks is None:
        return defer(view, Manner(like_dask, keep, share))
    from ._xarray.dask_arrays import DaskSelection

    return DaskSelection(view, Manner(like_dask, keep, share), lambda: edges_of(chunks))


def loaded_array(version: int, values: Any) -> Any:
    from xarray.core.indexing import as_indexable

    _check(version)
    return as_indexable(values)
