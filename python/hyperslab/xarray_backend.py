"""The xarray engine "hyperslab"."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint

from ._xarray.keywords import DECODERS
from ._xarray.openers import prepare


class HyperslabBackend(BackendEntrypoint):
    """Takes whatever `hyperslab.open` takes, with its options."""

    description = (
        "Open Zarr, NetCDF, GRIB, kerchunk references and .slab index files with hyperslab"
    )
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
        **options: Any,
    ) -> xr.Dataset:
        dataset, decoder = prepare(
            "open_dataset", filename_or_obj, options | {"drop_variables": drop_variables}, False
        )
        return decoder.root(dataset)

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, xr.Dataset]:
        dataset, decoder = prepare("open_groups", filename_or_obj, options, False)
        return decoder.groups(dataset, bool(options.get("group")))

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xr.DataTree:
        return xr.DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **options))
