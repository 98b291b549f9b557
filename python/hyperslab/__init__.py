"""Read any selection from a pile of NetCDF, GRIB, Zarr or Icechunk sources as one array."""

import atexit
import threading
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _core, errors
from ._array import Array
from ._context import Context, default_context
from ._dataset import Dataset, Group
from ._sources.open import open
from .errors import (
    ArgumentError,
    BudgetError,
    CancelledError,
    ChangedError,
    CombineError,
    DeniedError,
    EngineWarning,
    Error,
    ExistsError,
    FormatError,
    NotFoundError,
    SelectionError,
    StoreError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from ._reduce.api import reduce
    from ._sources.survey import survey
    from ._train.loader import Loader
    from ._train.windows import Windows
    from ._write.extract import extract
    from ._write.job import RechunkPlan
    from ._write.rechunk import rechunk, rechunked
    from ._xarray.mfdataset import open_mfdataset
    from ._xarray.openers import (
        load_dataarray,
        load_dataset,
        load_datatree,
        open_dataarray,
        open_dataset,
        open_datatree,
        open_groups,
        open_zarr,
    )

__version__ = _core.VERSION
__all__ = [
    "ArgumentError",
    "Array",
    "BudgetError",
    "CancelledError",
    "ChangedError",
    "CombineError",
    "Context",
    "Dataset",
    "DeniedError",
    "EngineWarning",
    "Error",
    "ExistsError",
    "FormatError",
    "Group",
    "Loader",
    "NotFoundError",
    "RechunkPlan",
    "SelectionError",
    "StoreError",
    "UnsupportedError",
    "Windows",
    "default_context",
    "extract",
    "load_dataarray",
    "load_dataset",
    "load_datatree",
    "open",
    "open_dataarray",
    "open_dataset",
    "open_datatree",
    "open_groups",
    "open_mfdataset",
    "open_zarr",
    "rechunk",
    "rechunked",
    "reduce",
    "survey",
]

# Imported on first use. These modules load xarray only when they are called.
_LAZY = {
    "Loader": "_train.loader",
    "Windows": "_train.windows",
    "open_mfdataset": "_xarray.mfdataset",
    "rechunk": "_write.rechunk",
    "rechunked": "_write.rechunk",
    "RechunkPlan": "_write.job",
    "reduce": "_reduce.api",
    "extract": "_write.extract",
    "survey": "_sources.survey",
}
_LAZY |= {
    name: "_xarray.openers"
    for name in __all__
    if name.startswith(("open_", "load_")) and name not in _LAZY
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_LAZY[name]}", __name__), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


_core.configure(errors.BY_STATUS, EngineWarning, threading.main_thread().ident or 0)
atexit.register(_core.stop_callbacks)
