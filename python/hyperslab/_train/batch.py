"""One batch of a `Loader`: its arrays, and the requests that fill them."""

from __future__ import annotations

import contextlib
import math
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .. import _core
from .._context import Context
from .._dataset import Dataset
from .._reading import LARGE_RESULT, allocate
from .._selection import Plan
from .._xarray.lazy import LazyArray, unwrapped
from ..errors import ArgumentError, Error, SelectionError

Sample = Mapping[str, Any]
Moments = tuple[xr.Variable, xr.Variable]  # mean and std, with the same dimensions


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


class Recipe:
    """What is the same for every batch: each variable's type and normalisation."""

    def __init__(self, source: object, normalize: Any, dtype: np.dtype[Any] | None) -> None:
        self.dataset = dataset = _as_dataset(source, "data", "dataset").copy()
        for variable in dataset.variables.values():
            if isinstance(data := unwrapped(variable), LazyArray):
                variable.data = data  # which is the quickest to index
        if dtype is not None and (dtype.kind not in "biuf" or not dtype.isnative):
            raise ArgumentError(f"dtype must be a native type of real numbers, not {dtype}")
        numeric = [name for name, array in dataset.data_vars.items() if array.dtype.kind in "biuf"]
        self.moments: dict[Hashable, Moments] = {}
        if normalize is not None:
            self._find_moments(normalize, numeric)
        self.dtypes = {name: variable.dtype for name, variable in dataset.variables.items()}
        for name in numeric:
            if dtype is not None:
                self.dtypes[name] = dtype
            elif name in self.moments:
                self.dtypes[name] = np.result_type(self.dtypes[name], np.float32)
        if self.moments and dtype is not None and dtype.kind != "f":
            raise ArgumentError(f"normalised values need a float dtype, not {dtype}")

    def _find_moments(self, normalize: Any, numeric: list[Hashable]) -> None:
        if not isinstance(normalize, (tuple, list)) or len(normalize) != 2:
            raise ArgumentError("normalize must be a pair of datasets, (mean, std)")
        only = next(iter(numeric), None)
        mean, std = (_as_dataset(value, only, "each of normalize") for value in normalize)
        for name in numeric:
            if (name in mean) != (name in std):
                raise ArgumentError(f"{name!r} is in only one of mean and std")
            if name in mean:
                centre = _aligned(mean[name], self.dataset[name], "mean")
                spread = _aligned(std[name], self.dataset[name], "std")
                sizes = {**centre.sizes, **spread.sizes}
                self.moments[name] = centre.set_dims(sizes), spread.set_dims(sizes)
        if not self.moments:
            raise ArgumentError(f"normalize has none of the variables {numeric}")

    def moments_of(self, name: Hashable, sample: Sample, like: xr.Variable) -> list[NDArray[Any]]:
        """Mean and std with the axes of the sample `like`; empty if there are none."""
        moments = self.moments.get(name, ())
        if moments:  # a Variable would ignore the dimensions of a DataArray of points
            sample = {
                k: v.variable if isinstance(v, xr.DataArray) else v for k, v in sample.items()
            }
        return [m.isel(sample, missing_dims="ignore").set_dims(like.dims).values for m in moments]


@contextlib.contextmanager
def _blame(sample: Sample) -> Iterator[None]:
    """Failures keep their type, and get the sample as `.sample` and in their text."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Error):
            error.args = (f"sample {sample}: {error}",)
        else:
            error.add_note(f"in the sample {sample}")
        error.sample = sample  # type: ignore[attr-defined]
        raise


def _norm(moments: list[NDArray[Any]], data: LazyArray, order: list[int]) -> _core._Norm | None:
    if not moments:
        return None
    shape = moments[0].shape
    sizes = tuple(shape[dims[0]] if dims else 1 for dims, _ in data.selection.axes)
    mean, std = (moment.transpose(order).tobytes() for moment in moments)
    return mean, std, sizes


def _is_direct(data: LazyArray, plan: Plan, normalised: bool) -> bool:
    """Whether the engine can write the sample as it is wanted."""
    if data.dtype.hasobject or len(plan.order) != data.ndim:
        return False
    return not normalised or not (plan.points or any(len(d) > 1 for d, _ in data.selection.axes))


def _convert(out: NDArray[Any], variable: xr.Variable, moments: list[NDArray[Any]]) -> None:
    values = variable.values
    out[...] = (values - moments[0]) / moments[1] if moments else values


class Run:
    """What the batches of one pass over the samples share."""

    def __init__(self) -> None:
        self.indexed: set[Hashable] = set()  # the dimensions that samples have named
        self._spare: dict[Hashable, deque[NDArray[Any]]] = {}

    def allocate(
        self, name: Hashable, context: Context, shape: list[int], dtype: np.dtype[Any]
    ) -> NDArray[Any]:
        """Reuses the memory of a batch that nothing refers to any more. The context does that only
        within its budget, and clearing fresh pages takes as long as filling them.
        """
        if dtype.hasobject or math.prod(shape) * dtype.itemsize < LARGE_RESULT:
            return np.empty(shape, dtype)
        spare = self._spare.setdefault(name, deque(maxlen=2))
        memory = spare.pop() if spare else None
        if memory is None or memory.shape != tuple(shape):
            memory = allocate(context, shape, dtype)
        # The base of `lent` is not an array, so NumPy makes `lent` itself the base of its views.
        lent: NDArray[Any] = np.ndarray(shape, dtype, memory.base)
        weakref.finalize(lent, _give_back, weakref.ref(spare), memory)
        return lent


def _give_back(spare: weakref.ref[deque[NDArray[Any]]], memory: NDArray[Any]) -> None:
    if (pool := spare()) is not None:
        pool.append(memory)


class Batch:
    """Starts reading when made. `static` keeps the variables that no sample indexes."""

    def __init__(
        self,
        recipe: Recipe,
        samples: Sequence[Sample],
        run: Run,
        static: dict[Hashable, NDArray[Any]],
    ) -> None:
        self._recipe, self._run, self._static = recipe, run, static
        self._requests: list[tuple[Sample, Context, _core._Request]] = []
        # What the engine cannot do, such as a Dask array or a time, is left to xarray at the end.
        self._remainder: list[tuple[Sample, Callable[[], None]]] = []
        selected = []
        for sample in samples:
            with _blame(sample):
                selected.append(recipe.dataset.isel(sample).variables)
            run.indexed.update(sample)
        self._arrays: dict[Hashable, NDArray[Any] | None] = {}
        for name, variable in recipe.dataset.variables.items():
            sampled = run.indexed.intersection(variable.dims)
            self._arrays[name] = (
                self._plan(name, samples, [each[name] for each in selected]) if sampled else None
            )
        self._pending = self._start()

    def _plan(
        self, name: Hashable, samples: Sequence[Sample], variables: Sequence[xr.Variable]
    ) -> NDArray[Any]:
        recipe, first = self._recipe, variables[0]
        dtype, data = recipe.dtypes[name], unwrapped(first)
        order = list(range(first.ndim))
        if isinstance(data, LazyArray):
            # A transposed variable lies in memory as it is stored, and is handed out as a view.
            stored = data.selection.plan().order
            order = stored if len(stored) == first.ndim else order
            shape = [len(samples), *(first.shape[d] for d in order)]
            raw = self._run.allocate(name, data.source.context, shape, dtype)
        else:
            raw = np.empty((len(samples), *first.shape), dtype)
        result = raw.transpose(0, *(1 + order.index(d) for d in range(first.ndim)))

        spanned = {dim for moment in recipe.moments.get(name, ()) for dim in moment.dims}
        moments_vary = any(spanned.intersection(sample) for sample in samples)
        for row, (sample, variable) in enumerate(zip(samples, variables, strict=True)):
            if (variable.dims, variable.shape) != (first.dims, first.shape):
                with _blame(sample):
                    raise SelectionError(
                        f"it gives {name!r} the sizes {dict(variable.sizes)}, "
                        f"but the first of its batch gives {dict(first.sizes)}"
                    )
            data = unwrapped(variable)
            if row == 0 or moments_vary:
                moments, norm = recipe.moments_of(name, sample, variable), None
            if isinstance(data, LazyArray) and variable.size:
                plan = data.selection.plan()
                if plan.order == order and _is_direct(data, plan, bool(moments)):
                    kind = (0, 0) if dtype == data.dtype else (ord(dtype.kind), dtype.itemsize)
                    head = data.source._handle, plan.positions, plan.points, raw[row, ...]
                    norm = norm or _norm(moments, data, order)
                    request = (*head, data.decode, kind, norm)
                    self._requests.append((sample, data.source.context, request))
                    continue
            self._remainder.append((sample, partial(_convert, result[row, ...], variable, moments)))
        return result

    def _start(self) -> list[_core.Pending]:
        """One submission for each context, which is nearly always one in all."""
        grouped: dict[Context, list[_core._Request]] = {}
        for _, context, request in self._requests:
            grouped.setdefault(context, []).append(request)
        started = [_core.pending(tuple(requests)) for requests in grouped.values()]
        try:
            for pending in started:
                pending.start(False)
        except Error:
            return []  # `finish` reads the samples one by one, and so finds the one at fault
        return started

    def cancel(self) -> None:
        for pending in self._pending:
            pending.cancel()

    def _whole(self, name: Hashable) -> NDArray[Any]:
        if name not in self._static:
            recipe = self._recipe
            variable = recipe.dataset.variables[name]
            values = np.empty(variable.shape, recipe.dtypes[name])
            _convert(values, variable.copy(deep=False), recipe.moments_of(name, {}, variable))
            self._static[name] = values
        return self._static[name]

    def finish(self) -> dict[Any, NDArray[Any]]:
        try:
            for sample, fill in self._remainder:
                with _blame(sample):
                    fill()
            arrays = {k: self._whole(k) if a is None else a for k, a in self._arrays.items()}
            with contextlib.suppress(Error):
                while self._pending:
                    self._pending[-1].wait()
                    self._pending.pop()
                    if not self._pending:
                        return arrays
        finally:
            self._pending.clear()  # stops what is left, and waits for that
        # The engine reports one failure for all requests, so look for the sample that has it.
        for sample, _, request in self._requests:
            with _blame(sample):
                _core.read((request,))
        return arrays
