"""`hyperslab.open_mfdataset`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from .._args import Executor, names, run_on
from .._context import Context
from .._sources.open import Source, Sources, as_list, open
from ..errors import ArgumentError
from .keywords import ADVICE, check_keywords, format_keywords

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    Dimension: TypeAlias = str | pd.Index | xr.DataArray


def _dimension(concat_dim: Any, combine: str) -> tuple[Any, xr.DataArray | None]:
    """The name of the joining dimension, and its labels if they were given in place of that."""
    import pandas as pd
    import xarray as xr

    if isinstance(concat_dim, (list, tuple)) and len(concat_dim) > 1:
        raise ArgumentError(f"files join along one dimension, not {len(concat_dim)}. {ADVICE}")
    if isinstance(concat_dim, (list, tuple)) and concat_dim:
        (concat_dim,) = concat_dim
    if not isinstance(concat_dim, (pd.Index, xr.DataArray)):
        return concat_dim, None
    if combine != "nested" or concat_dim.ndim != 1:
        raise ArgumentError("labels in concat_dim need one dimension, and combine='nested'")
    if isinstance(concat_dim, pd.Index):
        concat_dim = xr.DataArray(concat_dim, dims=[concat_dim.name or "concat_dim"])
    return concat_dim.dims[0], concat_dim


def _labelled(result: xr.Dataset, labels: xr.DataArray) -> xr.Dataset:
    (dim,) = labels.dims
    if dim not in result.dims and labels.size == 1:  # one source is not stacked
        result = result.expand_dims(dim)
    if (length := result.sizes.get(dim, 1)) != labels.size:
        raise ArgumentError(f"concat_dim has {labels.size} labels, but {dim!r} has length {length}")
    return result.assign_coords({dim: labels.variable})


def _open_lazy(
    sources: list[Source], options: dict[str, Any], decoders: dict[str, Any]
) -> xr.Dataset:
    import xarray as xr

    from ..xarray_backend import HyperslabBackend

    dataset: Any = open(sources, **options)
    return xr.open_dataset(dataset, engine=HyperslabBackend, cache=False, **decoders)


def open_mfdataset(
    sources: Sources,
    *,
    concat_dim: Dimension | Sequence[Dimension] | None = None,
    chunks: Mapping[str, Any] | int | str | None = None,
    group: str | None = None,
    drop_variables: str | Iterable[str] | None = None,
    overlap: str = "error",
    combine: str = "by_coords",
    compat: str = "no_conflicts",
    coords: str = "minimal",
    data_vars: str | None = "minimal",
    mask_default_fill: bool = False,
    consolidated: bool | None = None,
    zarr_format: int | None = None,
    decode_cf: bool | None = None,
    mask_and_scale: bool | Mapping[str, bool] | None = None,
    decode_times: Any = None,
    decode_timedelta: Any = None,
    use_cftime: bool | Mapping[str, bool] | None = None,
    concat_characters: bool | Mapping[str, bool] | None = None,
    decode_coords: bool | str | None = None,
    create_default_indexes: bool = True,
    executor: Executor | None = None,
    context: Context | None = None,
    **xarray_keywords: Any,
) -> xr.Dataset:
    """Opens and joins `sources` as `hyperslab.open` does, and gives a lazy `xarray.Dataset`.

    Dask is used only with `chunks`; `{}` takes the stored chunks. The other keywords of
    `xarray.open_mfdataset`, such as `parallel` and `engine`, are taken unless they ask for another
    result.
    """
    check_keywords(xarray_keywords)
    for name, value in (("coords", coords), ("data_vars", data_vars)):
        if value != "minimal" and (name, value) != ("data_vars", None):
            raise ArgumentError(
                f"{name} must be 'minimal', not {value!r}: "
                f"variables without the joining dimension are never broadcast. {ADVICE}"
            )
    # In xarray it is `join`, and not `compat`, that says whether indexes are compared.
    if compat == "override" and xarray_keywords.get("join", "override") != "override":
        compat = "indexes"
    concat_dim, labels = _dimension(concat_dim, combine)
    options = {
        "concat_dim": concat_dim,
        "group": group,
        "drop_variables": names(drop_variables),
        "overlap": overlap,
        "combine": combine,
        "compat": compat,
        "mask_default_fill": mask_default_fill,
        "consolidated": consolidated,
        "zarr_format": zarr_format,
        "context": context,
    }
    options |= format_keywords(xarray_keywords)
    decoders = {
        "decode_cf": decode_cf,
        "mask_and_scale": mask_and_scale,
        "decode_times": decode_times,
        "decode_timedelta": decode_timedelta,
        "use_cftime": use_cftime,
        "concat_characters": concat_characters,
        "decode_coords": decode_coords,
        "create_default_indexes": create_default_indexes,
    }
    job = partial(_open_lazy, as_list(sources), options, decoders)
    result = job() if executor is None else run_on(executor, job)
    from .variables import deferred

    result = deferred(result, chunks)
    return result if labels is None else _labelled(result, labels)
