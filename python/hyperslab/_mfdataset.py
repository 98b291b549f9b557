"""`hyperslab.open_mfdataset`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ._context import Context
from ._dataset import Dataset
from ._open import Executor, Source, Sources, as_list, names, open, run_on
from .errors import ArgumentError

if TYPE_CHECKING:
    import xarray as xr


def _open_both(
    sources: list[Source], options: dict[str, Any], decoders: dict[str, Any]
) -> tuple[Dataset, xr.Dataset]:
    import xarray as xr

    from .xarray_backend import HyperslabBackend

    dataset: Any = open(sources, **options)
    return dataset, xr.open_dataset(dataset, engine=HyperslabBackend, cache=False, **decoders)


def open_mfdataset(
    sources: Sources,
    *,
    concat_dim: str | list[str] | None = None,
    chunks: Mapping[str, Any] | int | str | None = None,
    group: str | None = None,
    drop_variables: str | Iterable[str] | None = None,
    overlap: str = "error",
    combine: str = "by_coords",
    compat: str = "no_conflicts",
    coords: str = "minimal",
    data_vars: str = "minimal",
    mask_default_fill: bool = False,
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
) -> xr.Dataset:
    """Opens and joins `sources` as `hyperslab.open` does, and gives a lazy `xarray.Dataset`.

    Dask is used only with `chunks`; `{}` takes the stored chunks.
    """
    for name, value in (("coords", coords), ("data_vars", data_vars)):
        if value != "minimal":
            raise ArgumentError(
                f"{name} must be 'minimal', not {value!r}: "
                "variables without the joining dimension are never broadcast"
            )
    options = {
        "concat_dim": concat_dim,
        "group": group,
        "drop_variables": names(drop_variables),
        "overlap": overlap,
        "combine": combine,
        "compat": compat,
        "mask_default_fill": mask_default_fill,
        "context": context,
    }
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
    job = partial(_open_both, as_list(sources), options, decoders)
    dataset, result = job() if executor is None else run_on(executor, job)
    if chunks is None:
        return result

    from ._dask import chunked

    return chunked(result, dataset, chunks, decoders)
