"""The exceptions that are also xarray's."""

import xarray as xr

from ..errors import CombineError


class MergeError(CombineError, xr.MergeError):
    """The sources do not form one dataset."""
