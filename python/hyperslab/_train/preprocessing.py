"""What a `Loader` does to each variable's values: transform, normalise, fill and convert."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .._dataset import Dataset
from .._xarray.lazy import LazyArray, unwrapped
from ..errors import ArgumentError

Sample = Mapping[Any, Any]
Moments = tuple[xr.Variable, xr.Variable]  # mean and std, with the same dimensions
TRANSFORMS = ("log", "log1p", "log10", "sqrt", "cbrt")


def _aligned(statistic: xr.DataArray, array: xr.DataArray, what: str) -> xr.Variable:
    """The statistic at the labels of `array`, which may have been narrowed or reordered."""
    try:
        for dim in statistic.dims:
            if dim in statistic.indexes and dim in array.coords:
                labels = array[dim].values
                if not np.array_equal(statistic[dim].values, labels):
                    statistic = statistic.sel({dim: labels})
    except KeyError as error:
        raise ArgumentError(f"the {what} of {array.name!r} lacks a label: {error}") from None
    if any(array.sizes.get(dim) != size for dim, size in statistic.sizes.items()):
        raise ArgumentError(
            f"the {what} of {array.name!r} has sizes {dict(statistic.sizes)}, "
            f"which do not fit {dict(array.sizes)}"
        )
    return xr.Variable(statistic.dims, np.asarray(statistic.values, np.float64))


def _as_dataset(value: object, name: Hashable, what: str) -> xr.Dataset:
    if isinstance(value, xr.DataArray):
        return value.to_dataset(name=name if value.name is None else value.name)
    if isinstance(value, Dataset):
        raise ArgumentError(
            f"{what} must be an xarray.Dataset; hyperslab.open_mfdataset makes one of this"
        )
    if not isinstance(value, xr.Dataset):
        raise ArgumentError(f"{what} must be an xarray.Dataset, not a {type(value).__name__}")
    return value


def _number_type(dtype: Any) -> np.dtype[Any]:
    if isinstance(dtype, str) and dtype == "bfloat16":
        try:
            import ml_dtypes
        except ImportError:
            raise ArgumentError("NumPy needs the package ml_dtypes for bfloat16") from None
        dtype = ml_dtypes.bfloat16
    found: np.dtype[Any] = np.dtype(dtype)
    if (found.kind not in "biuf" and found.name != "bfloat16") or not found.isnative:
        raise ArgumentError(f"dtype must be a native type of real numbers, not {found}")
    return found


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16"


def _is_plain(variable: xr.Variable) -> bool:
    return isinstance(variable.dtype, np.dtype) and not variable.dtype.hasobject


def select(variable: xr.Variable, sample: Sample) -> xr.Variable:
    # A Variable would ignore the dimensions of a DataArray of points.
    keys = {
        dim: key.variable if isinstance(key, xr.DataArray) else key
        for dim, key in sample.items()
        if dim in variable.dims
    }
    return variable.isel(keys) if keys else variable


class Preprocessing:
    """What is the same for every batch."""

    def __init__(
        self,
        source: object,
        stacked: list[Hashable],
        transform: Mapping[Any, str],
        normalize: Any,
        fill_nan: float | None,
        dtype: Any,
    ) -> None:
        self.dataset = dataset = _as_dataset(source, "data", "dataset")
        self.variables = {name: v.to_base_variable() for name, v in dataset.variables.items()}
        # Bare arrays are the quickest to index.
        for name, variable in self.variables.items():
            if isinstance(data := unwrapped(variable), LazyArray):
                variable.data = data
            elif isinstance(dataset.variables[name], xr.IndexVariable) and _is_plain(variable):
                variable.data = variable.values
        self.dtype = None if dtype is None else _number_type(dtype)
        self.fill_nan = None if fill_nan is None else float(fill_nan)
        self.converted = {name for name, v in dataset.data_vars.items() if v.dtype.kind in "biuf"}
        for name in stacked:
            self._include(name, "stack")
        self.transforms = dict(transform)
        for name, function in self.transforms.items():
            self._include(name, "transform")
            if function not in TRANSFORMS:
                raise ArgumentError(f"the transform of {name!r} is none of {TRANSFORMS}")
        self.moments: dict[Hashable, Moments] = {}
        self._unselected_moments: dict[Hashable, list[NDArray[Any]]] = {}
        if normalize is not None:
            self._find_moments(normalize)
        if (self.moments or transform) and self.dtype is not None and not is_float(self.dtype):
            raise ArgumentError(f"normalised values need a float dtype, not {self.dtype}")

    def _include(self, name: Hashable, option: str) -> None:
        """Makes sure that `name` is a variable of numbers, and converts it even if a coordinate."""
        if name not in self.variables or self.variables[name].dtype.kind not in "biuf":
            raise ArgumentError(f"{option} names {name!r}, which is not a variable of numbers")
        self.converted.add(name)

    def dtype_of(self, name: Hashable) -> np.dtype[Any]:
        own: np.dtype[Any] = self.variables[name].dtype
        if self.dtype is not None and name in self.converted:
            return self.dtype
        computed = name in self.moments or name in self.transforms
        return np.result_type(own, np.float32) if computed else own

    def _find_moments(self, normalize: Any) -> None:
        if isinstance(normalize, Mapping) and {"mean", "std"} <= set(normalize):
            normalize = normalize["mean"], normalize["std"]
        if not isinstance(normalize, (tuple, list)) or len(normalize) != 2:
            raise ArgumentError("normalize must be a pair of datasets, (mean, std)")
        numeric = [name for name in self.variables if name in self.converted]
        only = next(iter(numeric), None)
        mean, std = (_as_dataset(value, only, "each of normalize") for value in normalize)
        for name in numeric:
            if (name in mean.data_vars) != (name in std.data_vars):
                raise ArgumentError(f"{name!r} is in only one of mean and std")
            if name in mean.data_vars:
                centre = _aligned(mean[name], self.dataset[name], "mean")
                spread = _aligned(std[name], self.dataset[name], "std")
                useless = (spread.values <= 0) | np.isinf(spread.values)
                if useless.any():
                    where = self._channel(name, {}, spread, useless)
                    raise ArgumentError(f"the std of {where} is {spread.values[useless][0]:g}")
                sizes = {**centre.sizes, **spread.sizes}
                self.moments[name] = centre.set_dims(sizes), spread.set_dims(sizes)
        if not self.moments:
            raise ArgumentError(f"normalize has none of the variables {numeric}")

    def moments_of(self, name: Hashable, sample: Sample, like: xr.Variable) -> list[NDArray[Any]]:
        """Mean and std with the axes of the sample `like`; empty if there are none."""
        moments = self.moments.get(name, ())
        if moments and not sample.keys().isdisjoint(moments[0].dims):
            return [select(m, sample).set_dims(like.dims).values for m in moments]
        key = name, like.dims
        if key not in self._unselected_moments:
            self._unselected_moments[key] = [m.set_dims(like.dims).values for m in moments]
        return self._unselected_moments[key]

    def _channel(self, name: Hashable, sample: Sample, like: xr.Variable, bad: Any) -> str:
        """The variable, and the labels of its first bad value."""
        places = []
        for dim, at in zip(like.dims, np.argwhere(np.atleast_1d(bad))[0], strict=False):
            if dim in self.dataset.dims:
                labels = select(self.dataset[dim].variable, sample).values
                places.append(f"{dim}={labels.flat[at]}")
        return f"{name!r} at {', '.join(places)}" if places else repr(name)

    def convert(self, name: Hashable, sample: Sample, out: NDArray[Any]) -> None:
        """The engine's steps in NumPy, for values that are computed or in memory."""
        variable = select(self.variables[name], sample).copy(deep=False)
        values = variable.values
        if name not in self.converted:
            out[...] = values
            return

        def check(bad: Any, fault: str) -> None:
            if np.any(bad):
                where = self._channel(name, sample, variable, bad)
                raise ArgumentError(f"{where}: {np.asarray(values)[bad].flat[0]:g} {fault}")

        with np.errstate(all="ignore"):
            if function := self.transforms.get(name):
                changed = getattr(np, function)(values, dtype=np.float64)
                check(np.isfinite(values) & ~np.isfinite(changed), f"has no finite {function}")
                values = changed
            if moments := self.moments_of(name, sample, variable):
                changed = (values - moments[0]) / moments[1]
                check(np.isfinite(values) & ~np.isfinite(changed), "is not finite once normalised")
                values = changed
            if self.fill_nan is not None and values.dtype.kind == "f":
                values = np.where(np.isnan(values), self.fill_nan, values)
            out[...] = values
            if is_float(out.dtype):
                check(np.isfinite(values) & ~np.isfinite(out), f"overflows {out.dtype}")
            elif out.dtype.kind != "b":
                whole = np.trunc(values) if values.dtype.kind == "f" else values
                check(whole != out, f"does not fit {out.dtype}")
