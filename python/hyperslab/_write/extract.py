"""`hyperslab.extract`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from .. import _core
from .._args import location
from .._context import Context, refuse_context_options
from .._selector import selector
from .._sources.open import Sources
from .._sources.open import open as open_dataset
from .job import chosen_variables


def extract(
    sources: Sources,
    target: str | os.PathLike[str],
    variables: str | Iterable[str] | None = None,
    isel: Mapping[str, Any] | None = None,
    sel: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    *,
    method: str | None = None,
    tolerance: Any = None,
    points: Any = None,
    context: Context | None = None,
    **open_options: Any,
) -> None:
    """Writes a selection as one file, within the context's memory: CSV if `target` ends in ".csv",
    else NetCDF-4. It selects as `hyperslab.rechunk` does. Other options are `hyperslab.open`'s.
    """
    refuse_context_options(open_options)
    path, chosen = location(target), chosen_variables(variables)
    selection = selector(isel=isel, sel=sel, method=method, tolerance=tolerance, points=points)
    dataset = open_dataset(sources, context=context, **open_options)
    # xarray's threads may be in the same copy of netCDF-C, which is not thread-safe.
    engine = None if path.lower().endswith(b".csv") else sys.modules.get("xarray.backends.netCDF4_")
    with getattr(engine, "NETCDF4_PYTHON_LOCK", nullcontext()):
        _core.extract(dataset._handle, path, chosen, selection, overwrite)
