"""One batch of a `Loader`: its arrays, and the requests that fill them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .. import _core
from .._context import Context
from .._xarray.lazy import LazyArray, unwrapped
from ..errors import ArgumentError, Error, SelectionError
from .memory import BatchMemory
from .preprocessing import Preprocessing, Sample, select
from .stack import Stack


class Conversion(NamedTuple):
    """What the engine does to the values on their way: the end of a `_core._Request`."""

    type: tuple[int, int]  # the letter of its kind and its size; zeros keep the type
    norm: _core._Norm | None
    transform: str | None
    fill_nan: float | None
    refuses_overflow: bool = True


@contextlib.contextmanager
def _annotated(sample: Sample) -> Iterator[None]:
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


def _engine_view(out: NDArray[Any], data: LazyArray, order: list[int]) -> NDArray[Any] | None:
    """`out` with the axes of the stored array, or None if the engine cannot fill it."""
    if out.dtype.hasobject or len(order) != out.ndim:
        return None
    view = (out.view(np.uint16) if out.dtype.name == "bfloat16" else out).transpose(order)
    if view.flags.c_contiguous:
        return view
    if not data.selection.is_outer:
        return None
    return view[tuple(slice(None) if dims else None for dims, _ in data.selection.axes)]


def _positions(samples: Sequence[Sample], dim: Hashable) -> NDArray[Any] | None:
    """The samples' positions along `dim`, if they make an array of a row each."""
    keys = [sample.get(dim) for sample in samples]
    if not set(map(type, keys)) <= {int, list, np.int64, np.ndarray}:
        return None
    try:
        positions = np.array(keys)
    except ValueError:
        return None
    return positions if positions.dtype.kind in "iu" and positions.ndim <= 2 else None


class Run:
    """What the batches of one pass over the samples share."""

    def __init__(
        self, preprocessing: Preprocessing, stacks: Sequence[Stack], static: dict[Any, Any]
    ) -> None:
        self.preprocessing, self.stacks, self.memory = preprocessing, stacks, BatchMemory()
        self.indexed: set[Hashable] = set()  # the dimensions that samples have named
        stacked = {name for stack in stacks for name in stack.members}
        self.unstacked = [name for name in preprocessing.variables if name not in stacked]
        self._static = static

    def whole(self, name: Hashable, dtype: np.dtype[Any]) -> NDArray[Any]:
        """A variable that is the same in every batch."""
        if (name, dtype) not in self._static:
            values = np.empty(self.preprocessing.variables[name].shape, dtype)
            self.preprocessing.convert(name, {}, values)
            self._static[name, dtype] = values
        found: NDArray[Any] = self._static[name, dtype]
        return found

    def context(self, names: Sequence[Hashable]) -> Context | None:
        arrays = (unwrapped(self.preprocessing.variables[name]) for name in names)
        return next((data.source.context for data in arrays if isinstance(data, LazyArray)), None)


class Batch:
    """Starts reading when made. Samples that differ along one dimension are one request."""

    def __init__(self, run: Run, samples: Sequence[Sample]) -> None:
        self._run, self._samples = run, samples
        self._requests: dict[Context, list[_core._Request]] = {}
        self._by_engine: list[Callable[[], None]] = []  # the same work, in NumPy
        # What the engine cannot do, such as a Dask array or a time, is done at the end.
        self._remainder: list[Callable[[], None]] = []
        self._pending: list[_core.Pending] = []
        self._repeats: list[tuple[NDArray[Any], NDArray[Any]]] = []
        self._failure: Exception | None = None
        try:
            self._plan()
            for requests in self._requests.values():
                self._pending.append(_core.pending(tuple(requests)))
                self._pending[-1].start(False)
        except Exception as error:
            self._failure = error

    def _plan(self) -> None:
        run = self._run
        named = set[Hashable]().union(*self._samples)
        if not named <= run.preprocessing.dataset.sizes.keys():
            run.preprocessing.dataset.isel(dict.fromkeys(named, 0))  # for xarray's own error
        run.indexed |= named
        self._positions = {dim: _positions(self._samples, dim) for dim in named}
        self._arrays: dict[Hashable, NDArray[Any] | None] = {
            stack.name: self._plan_stack(stack) for stack in run.stacks
        }
        for name in run.unstacked:
            sampled = run.indexed.intersection(run.preprocessing.variables[name].dims)
            self._arrays[name] = self._plan_variable(name) if sampled else None

    def _merged(self, dims: Sequence[Hashable]) -> tuple[Hashable, NDArray[Any]] | None:
        """If the samples name just one of `dims`: that, and their positions."""
        named = [dim for dim in dims if dim in self._positions]
        positions = self._positions[named[0]] if len(named) == 1 else None
        return None if positions is None else (named[0], positions)

    def _plan_variable(self, name: Hashable) -> NDArray[Any]:
        preprocessing, samples = self._run.preprocessing, self._samples
        variable = preprocessing.variables[name]
        first = select(variable, samples[0])
        order = list(range(first.ndim))
        if isinstance(data := unwrapped(first), LazyArray):
            # A transposed variable lies in memory as it is stored, and is handed out as a view.
            stored = data.selection.plan().order
            order = stored if len(stored) == first.ndim else order
        shape = [len(samples), *(first.shape[d] for d in order)]
        context = self._run.context([name])
        raw = self._run.memory.allocate(name, context, shape, preprocessing.dtype_of(name))
        result = raw.transpose(0, *(1 + order.index(d) for d in range(first.ndim)))
        merged = self._merged(variable.dims)
        if merged and merged[0] == variable.dims[0] and order == sorted(order):
            rows = raw.reshape(merged[1].size, *variable.shape[1:])
            self._fill(name, {merged[0]: merged[1].ravel()}, rows)
            return result
        for row, sample in enumerate(samples):
            self._fill(name, sample, result[row, ...], first)
        return result

    def _plan_stack(self, stack: Stack) -> NDArray[Any]:
        run, samples = self._run, self._samples
        for sample in samples if run.indexed - {stack.step} else samples[:1]:
            stack.check(sample)
        shape = [len(samples), *stack.shape(samples[0])]
        context = run.context(list(stack.members))
        raw = run.memory.allocate((stack.name,), context, shape, stack.dtype)
        groups: list[tuple[Sample, NDArray[Any]]]
        for name in stack.members:
            dims = run.preprocessing.variables[name].dims
            merged = self._merged([*dims, *(d for d in stack.grid if d not in dims)])
            if merged and merged[0] == stack.step and merged[1].size == shape[0] * shape[1]:
                groups = [({stack.step: merged[1].ravel()}, raw.reshape(-1, *shape[2:]))]
            elif run.indexed.isdisjoint(dims):
                groups = [({}, raw.reshape(-1, *shape[2:]))]
            else:
                groups = [(stack.keys(sample), raw[row]) for row, sample in enumerate(samples)]
            for keys, steps in groups:
                self._fill_channels(stack, name, keys, steps)
        return raw

    def _fill_channels(
        self, stack: Stack, name: Hashable, keys: Sample, steps: NDArray[Any]
    ) -> None:
        variable = self._run.preprocessing.variables[name]
        place = stack.place(name, steps)  # the variable's axes, then those that it lacks
        if place.ndim == variable.ndim:
            self._fill(name, keys, place)
            return
        if keys.keys().isdisjoint(variable.dims):
            values = self._run.whole(name, stack.dtype)
        else:
            values = np.empty(place.shape[: variable.ndim], stack.dtype)
            self._fill(name, keys, values)
        spread = values.reshape(values.shape + (1,) * (place.ndim - values.ndim))
        self._repeats.append((place, spread))

    def _fill(
        self, name: Hashable, keys: Sample, out: NDArray[Any], like: xr.Variable | None = None
    ) -> None:
        preprocessing = self._run.preprocessing
        variable = select(preprocessing.variables[name], keys)
        dims = variable.dims if like is None else like.dims
        if (variable.dims, variable.shape) != (dims, out.shape):
            raise SelectionError(
                f"it gives {name!r} the sizes {dict(variable.sizes)}, "
                f"but the first of its batch gives {dict(zip(dims, out.shape, strict=False))}"
            )
        in_numpy = partial(preprocessing.convert, name, keys, out)
        data = unwrapped(variable)
        if isinstance(data, LazyArray) and variable.size:
            plan = data.selection.plan()
            view = _engine_view(out, data, plan.order)
            if view is not None and (name not in preprocessing.moments or data.selection.is_outer):
                letter = "E" if out.dtype.name == "bfloat16" else out.dtype.kind
                kind = (0, 0) if out.dtype == data.dtype else (ord(letter), out.itemsize)
                norm = _norm(preprocessing.moments_of(name, keys, variable), data, plan.order)
                fill = preprocessing.fill_nan if name in preprocessing.converted else None
                conversion = Conversion(kind, norm, preprocessing.transforms.get(name), fill)
                head = data.source._handle, plan.positions, plan.points, view, data.decode
                request = (*head, *conversion)
                self._requests.setdefault(data.source.context, []).append(request)
                self._by_engine.append(in_numpy)
                return
        self._remainder.append(in_numpy)

    def cancel(self) -> None:
        for pending in self._pending:
            pending.cancel()

    def _complete(self) -> dict[Any, NDArray[Any]]:
        try:
            if self._failure:
                raise self._failure
            for fill in self._remainder:
                fill()
            for pending in self._pending:
                pending.wait()
        finally:
            self._pending.clear()  # stops what is left, and waits for that
        for place, values in self._repeats:
            place[...] = values
        run = self._run
        return {
            name: run.whole(name, run.preprocessing.dtype_of(name)) if array is None else array
            for name, array in self._arrays.items()
        }

    def _raise_for_sample(self) -> None:
        """One failure stands for all requests, so look for the sample and channel that have it."""
        for sample in self._samples:
            with _annotated(sample):
                alone = Batch(self._run, [sample])
                try:
                    alone._complete()
                except ArgumentError:
                    for convert in alone._by_engine:
                        convert()
                    raise
        for sample in self._samples[1:]:  # each is right alone, but may not fit the first
            with _annotated(sample):
                Batch(self._run, [self._samples[0], sample])._complete()

    def finish(self) -> dict[Any, NDArray[Any]]:
        try:
            return self._complete()
        except Exception as error:
            failure = error
        self._raise_for_sample()
        raise failure
