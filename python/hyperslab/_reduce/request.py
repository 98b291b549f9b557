"""A call of `reduce`, checked, and what it means for each variable."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..errors import ArgumentError
from .groups import Groups, is_time
from .job import Job, result_dtype
from .values import values_of

STATISTICS = ("count", "sum", "mean", "var", "std", "min", "max", "quantile")


def check_dims(data: xr.Dataset, dims: Iterable[Hashable]) -> None:
    for dim in dims:
        if dim not in data.dims:
            known = ", ".join(map(str, data.dims)) or "none"
            raise ArgumentError(f"there is no dimension {dim!r}; there are: {known}")


def window_dim(data: xr.Dataset, dims: list[Hashable], groups: Groups | None) -> Hashable:
    """That of the groups, or else the only one that is reduced, or else the time."""
    times = [dim for dim in dims if is_time(data, dim)]
    for candidates in (groups.codes.dims if groups else (), dims, times):
        if len(candidates) == 1:
            return candidates[0]
    raise ArgumentError("a window needs one dimension to run along: reduce one, or group by one")


def aligned_weights(
    data: xr.Dataset, weights: object, diff: Hashable | None
) -> tuple[xr.Dataset, xr.Variable]:
    """As in xarray, only the labels that both have count."""
    if not isinstance(weights, xr.DataArray) or weights.dtype.kind not in "biuf":
        raise ArgumentError("weights must be a DataArray of numbers")
    try:
        data, weights = xr.align(data, weights, join="inner", copy=False, exclude=[diff])
        if diff in weights.indexes and diff in data.indexes:
            weights = weights.reindex({diff: data.indexes[diff][1:]})
    except ValueError as error:
        raise ArgumentError(f"the weights are not on the data's grid: {error}") from None
    return data, weights.variable.compute()


def _spread(variable: xr.Variable, dims: tuple[Hashable, ...]) -> NDArray[Any]:
    return np.asarray(variable.set_dims(dims))


@dataclass(frozen=True)
class Request:
    stats: list[str]
    dims: list[Hashable]
    groups: Groups | None
    weights: xr.Variable | None
    window: tuple[Hashable, int] | None
    diff: Hashable | None
    q: NDArray[np.float64] | None
    method: str
    ddof: float
    skipna: bool

    def is_grouped(self, variable: xr.Variable) -> bool:
        return self.groups is not None and any(d in variable.dims for d in self.groups.codes.dims)

    def widened(self, variable: xr.Variable) -> xr.Variable:
        """With every dimension of the labels and the weights."""
        sizes: dict[Hashable, int] = {}
        if self.groups and self.is_grouped(variable):
            sizes |= self.groups.codes.sizes
        if self.weights is not None:
            sizes |= self.weights.sizes
        missing = {dim: size for dim, size in sizes.items() if dim not in variable.dims}
        return variable.set_dims({**variable.sizes, **missing}) if missing else variable

    def _dtypes(self, variable: xr.Variable) -> Mapping[str, np.dtype[Any]]:
        dtype = variable.dtype
        if self.diff in variable.dims and dtype.kind in "iu":
            dtype = np.dtype("i8")  # in which a difference neither overflows nor lacks its sign
        if self.weights is not None:
            dtype = np.result_type(dtype, self.weights.dtype)
        if self.window and dtype.kind != "f":  # xarray pads with NaN
            dtype = np.dtype("f4" if dtype.itemsize <= 2 else "f8")
        dtypes = {stat: result_dtype(stat, dtype, self.method) for stat in self.stats}
        if self.groups and self.is_grouped(variable) and self.groups.any_empty:
            return {stat: d if d.kind == "f" else np.dtype("f8") for stat, d in dtypes.items()}
        return dtypes

    def job(self, variable: xr.Variable) -> Job:
        """For a variable of real numbers that is `widened`."""
        dims = variable.dims
        if len(set(dims)) < len(dims):
            raise ArgumentError(f"cannot reduce a variable that repeats a dimension: {dims}")
        diff = dims.index(self.diff) if self.diff in dims else None
        if diff is not None and variable.dtype.kind == "b":  # whose differences are changes
            variable, diff = xr.DataArray(variable).diff(self.diff).variable, None
        groups = self.groups if self.is_grouped(variable) else None
        window = self.window if self.window and self.window[0] in dims else None
        return Job(
            values_of(variable),
            tuple(max(n - (axis == diff), 0) for axis, n in enumerate(variable.shape)),
            tuple(axis for axis, dim in enumerate(dims) if dim in self.dims),
            self._dtypes(variable),
            labels=_spread(groups.codes, dims) if groups else None,
            groups=groups.coordinate.size if groups else 1,
            weights=None if self.weights is None else _spread(self.weights, dims),
            window=(dims.index(window[0]), window[1]) if window else None,
            diff=diff,
            q=() if self.q is None else tuple(self.q.ravel().tolist()),
            method=self.method,
            ddof=self.ddof,
            skipna=self.skipna,
        )
