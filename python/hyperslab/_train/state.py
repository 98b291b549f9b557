"""Digests of a loader's data and settings, by which a saved state is matched to it."""

from __future__ import annotations

import contextlib
import hashlib
import json
from typing import Any

import numpy as np
import xarray as xr

from .._xarray.deferred import SMALL
from .._xarray.lazy import LazyArray, unwrapped
from ..errors import Error


def _plain(value: Any) -> Any:
    """What stands for a value that JSON has no form for."""
    if isinstance(value, xr.DataArray):
        return value.variable
    if isinstance(value, xr.Variable):
        data = unwrapped(value)
        if value.nbytes <= SMALL:  # it may have been read and kept, so it counts by its values
            with contextlib.suppress(Error):  # one that cannot be read need not be in a batch
                data = value.copy(deep=False).values
        if isinstance(data, LazyArray):
            return (
                value.dims,
                data.source._contents.digest(),
                data.source.name,
                data.selection.plan(),
            )
        # A computed variable is not evaluated for this.
        return value.dims, data if isinstance(data, np.ndarray) else (value.shape, value.dtype)
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.hasobject else (value.shape, value.tobytes())
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else str(value)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()[:32]
