"""The xarray engine "hyperslab"."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint

from ._args import names
from ._context import Context, refuse_context_options
from ._dataset import Dataset
from ._sources.open import open
from ._xarray.decoding import arrays_by_group, to_xarray
from ._xarray.keywords import IDLE

DECODERS = (
    "mask_and_scale",
    "decode_times",
    "decode_timedelta",
    "use_cftime",
    "concat_characters",
    "decode_coords",
)


def _open(source: Any, options: dict[str, Any]) -> tuple[Dataset, dict[str, Any]]:
    """The dataset, and those of `options` that are for xarray's decoder."""
    options = {name: value for name, value in options.items() if name not in IDLE}
    decoders = {name: options.pop(name) for name in DECODERS if name in options}
    dropped = decoders["drop_variables"] = names(options.pop("drop_variables", None))
    given = {name: value for name, value in options.items() if value is not None}
    refuse_context_options(given)
    if isinstance(source, Dataset) and not given:
        return source, decoders
    # xarray decodes a variable in the light of dropped ones, such as bounds by their time's units.
    # So the engine drops them only where they could stand in the way of a join.
    single = isinstance(source, (str, os.PathLike)) and not set("*?[").intersection(str(source))
    return open(source, drop_variables=None if single else dropped, **given), decoders


class HyperslabBackend(BackendEntrypoint):
    """Takes whatever `hyperslab.open` takes, with its options."""

    description = "Open Zarr, NetCDF, kerchunk references and .slab index files with hyperslab"
    open_dataset_parameters = ("filename_or_obj", "drop_variables", *DECODERS)
    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        if not isinstance(filename_or_obj, (str, os.PathLike)):
            return False
        path = os.fsdecode(filename_or_obj)
        return (path.partition("?")[0] if "://" in path else path).endswith(".slab")

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        context: Context | None = None,
        **options: Any,
    ) -> xr.Dataset:
        options |= {"drop_variables": drop_variables, "context": context}
        dataset, decoders = _open(filename_or_obj, options)
        return to_xarray(dataset, "", arrays_by_group(dataset)[""], decoders)

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, xr.Dataset]:
        dataset, decoders = _open(filename_or_obj, options)
        relative = bool(options.get("group"))
        return {
            (group or ".") if relative else f"/{group}": to_xarray(dataset, group, arrays, decoders)
            for group, arrays in arrays_by_group(dataset).items()
        }

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xr.DataTree:
        return xr.DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **options))
