"""The groups that `by` and `resample` stand for, with xarray's labels."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from xarray.groupers import TimeResampler

from ..errors import ArgumentError

_FIELDS = "year, season, quarter, month, day, dayofyear, dayofweek, hour, minute, second"
_FREQUENCIES = "YS, YE, QS, QE, MS, ME, D, h, min, s, and such as 10D, 6h or QS-DEC"


class Groups(NamedTuple):
    codes: xr.Variable  # each element's group, or -1
    coordinate: xr.Variable
    in_xarray: dict[str, Any]  # the argument of `groupby` that makes them

    @property
    def dim(self) -> Hashable:
        return self.coordinate.dims[0]

    @property
    def any_empty(self) -> bool:
        return len(np.setdiff1d(self.codes.values, [-1])) < self.coordinate.size


def is_time(data: xr.Dataset, dim: Hashable) -> bool:
    index = data.indexes.get(dim)
    return isinstance(index, (pd.DatetimeIndex, pd.TimedeltaIndex, xr.CFTimeIndex))


def _labels(data: xr.Dataset, by: str | xr.DataArray) -> xr.DataArray:
    if isinstance(by, xr.DataArray):
        try:
            return xr.align(data.coords.to_dataset(), by, join="exact", copy=False)[1]
        except ValueError as error:
            raise ArgumentError(f"the labels in `by` are not on the data's grid: {error}") from None
    if not isinstance(by, str):
        raise ArgumentError(f"by must be a name or a DataArray, not a {type(by).__name__}")
    try:
        return data[by]
    except (KeyError, AttributeError, TypeError):
        names = ", ".join(map(str, data.variables))
        raise ArgumentError(
            f"cannot group by {by!r}; there are: {names}, and after a time and a dot: {_FIELDS}"
        ) from None


def by_labels(data: xr.Dataset, by: str | xr.DataArray) -> Groups:
    labels = _labels(data, by).compute()
    if not labels.dims or any(data.sizes.get(dim) != n for dim, n in labels.sizes.items()):
        raise ArgumentError(
            f"the labels in `by` have sizes {dict(labels.sizes)}, and the data {dict(data.sizes)}"
        )
    labels = labels.rename("group") if labels.name is None else labels
    codes, found = pd.factorize(labels.to_numpy().ravel(), sort=True)
    found = found.astype(object) if found.dtype.kind == "U" else found
    return Groups(
        xr.Variable(labels.dims, codes.reshape(labels.shape)),
        xr.Variable([labels.name], found, labels.attrs),
        {"group": labels},
    )


def by_periods(
    data: xr.Dataset, resample: str | Mapping[Hashable, str], dims: Sequence[Hashable] | None
) -> Groups:
    if not isinstance(resample, Mapping):
        resample = {dim: resample for dim in dims or data.dims if is_time(data, dim)}
    if len(resample) != 1 or not all(is_time(data, dim) for dim in resample):
        raise ArgumentError(
            "resample needs one dimension of decoded times among those reduced; "
            "name one of several as in resample={'time': 'YS'}"
        )
    ((dim, frequency),) = resample.items()
    index = data.indexes[dim]
    if not len(index) or not index.is_monotonic_increasing:
        raise ArgumentError(f"resample needs values of {dim!r}, in rising order")
    try:
        found = TimeResampler(frequency).factorize(data[dim])
    except (ValueError, TypeError) as error:
        raise ArgumentError(
            f"there is no frequency {frequency!r} for these times; there are: {_FREQUENCIES}"
        ) from error
    return Groups(
        xr.Variable([dim], found.codes.to_numpy()),
        xr.IndexVariable([dim], found.full_index, data[dim].attrs),
        {"group": {dim: TimeResampler(frequency)}},
    )
