"""A Dask array that stands where xarray's own call would have given a NumPy array.

A script may write to the `.values` of such a variable, or of what it computes from one. So values
that were handed out are kept, and from then on NumPy does the work.
"""

from __future__ import annotations

import copy
import math
import operator
import uuid
from collections.abc import Callable
from functools import partial, partialmethod
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from .._selection import Selection, outer, vectorized
from .arguments import leaves, replaced
from .chunking import chunks_of, edges_of, evened
from .dask_type import EqualsDaskArray
from .deferred import Deferred, Manner, index_arrays
from .slices import Base, gives_view, updated_by_dask

_KEEPING = Manner(like_dask=False, keep=True, share=1.0)
# Each write is a layer of the graph, which every later read walks. A script that writes to slice
# after slice has the array in NumPy from this many on, as it had with xarray.
_MOST_WRITTEN_BACK = 32


def from_values(values: NDArray[Any]) -> Any:
    """One chunk that is `values` itself, which `from_array` would copy and hash."""
    name = f"array-{uuid.uuid4().hex}"
    chunks = tuple((size,) for size in values.shape)
    return dask.array.Array({(name, *[0] * values.ndim): values}, name, chunks, meta=values)


class KeepingArray(dask.array.Array, metaclass=EqualsDaskArray):
    """None of Dask's own fields is set: they are looked up in `_tasks`, an ordinary Dask array."""

    __slots__ = ()
    _tasks: dask.array.Array
    _manner: Manner = _KEEPING
    _kept: NDArray[Any] | None = None
    _base: Base | None = None
    _written_back = 0

    def __new__(cls, tasks: dask.array.Array) -> KeepingArray:
        self = object.__new__(cls)
        vars(self).update(_tasks=tasks)
        return self

    def _become(self, tasks: dask.array.Array, kept: NDArray[Any] | None = None) -> None:
        manner = self._manner if self._manner.like_dask else _KEEPING
        links = {"_base": self._base, "_written_back": self._written_back}
        vars(self).clear()
        object.__setattr__(self, "__class__", KeepingArray)
        vars(self).update(_tasks=tasks, _manner=manner, _kept=kept, **links)

    def __getattr__(self, name: str) -> Any:
        if not hasattr(dask.array.Array, name):
            raise AttributeError(f"'Array' object has no attribute {name!r}")
        return getattr(self._tasks, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Dask changes an array in place, as for an assignment. It is then no selection."""
        tasks = self._tasks
        setattr(tasks, name, value)
        self._become(tasks)

    def __dask_keys__(self) -> Any:
        return self._tasks.__dask_keys__()

    # ---- Selecting ----

    def _select(self, step: Selection) -> Any:
        assert self._kept is not None
        return step.take(self._kept)

    def _step(self, key: Any) -> Selection | None:
        """None for a key that is left to Dask."""
        items = key if isinstance(key, tuple) else (key,)
        lists = [items[n] for n in index_arrays(key)]
        fields = any(isinstance(item, (str, dask.array.Array)) for item in items)
        if fields or len(lists) > 1 or any(np.ndim(item) != 1 for item in lists):
            return None
        step = outer(key, self.shape)
        if (
            lists
            and not self._manner.like_dask
            and vectorized(key, self.shape).plan().order != step.plan().order
        ):
            # On this error xarray indexes one axis at a time.
            raise NotImplementedError(
                "NumPy and Dask order the axes differently where a slice stands between an integer "
                "and a list: index one axis at a time"
            )
        return step

    def __getitem__(self, key: Any) -> Any:
        if self._manner.like_dask:
            return self._tasks[key]
        step = self._step(key)
        if self._kept is not None:
            return self._tasks[key].compute() if step is None else self._select(step)
        tasks = self._tasks[key]
        if step is not None and not index_arrays(key):
            tasks = tasks.rechunk(chunks_of(evened(edges_of(tasks.chunks))))
        return self._as_slice(self._result(tasks.copy()), key)

    def _as_slice(self, part: Any, key: Any) -> Any:
        is_view = self._manner.keep and not self._manner.like_dask and gives_view(key)
        if is_view and isinstance(part, (Deferred, KeepingArray)):
            object.__setattr__(part, "_base", Base(self, key))
        return part

    # ---- Writing ----

    def write_back(self, key: Any, part: Any) -> None:
        count = self._written_back + 1
        if count > _MOST_WRITTEN_BACK:
            np.asarray(self)
        self[key] = part
        vars(self).update(_written_back=count)

    def _update(self, name: str, other: Any) -> Any:
        """`+=` and its kin. Dask has none, so Python gives a new array, of any shape and type."""
        if self._manner.like_dask or updated_by_dask():
            return NotImplemented
        if isinstance(other, (xr.DataArray, xr.Variable)):
            other = other.data
        if not (np.isscalar(other) or isinstance(other, (Deferred, dask.array.Array))):
            other = np.asarray(other)
        in_place = getattr(operator, f"__i{name}__")
        if self._base is not None:
            self._base.write(lambda part: in_place(part, other), in_numpy=self._kept is not None)
        if self._kept is not None:
            in_place(self._kept, other if np.isscalar(other) else np.asarray(other))
            return self
        # NumPy raises here where it would on the values.
        in_place(np.empty(0, self.dtype), other if np.isscalar(other) else np.empty(0, other.dtype))
        if np.broadcast_shapes(self.shape, np.shape(other)) != self.shape:
            raise ValueError(f"an array of shape {np.shape(other)} does not fit into {self.shape}")
        result = getattr(operator, f"__{name}__")(self, other).astype(self.dtype, copy=False)
        if isinstance(result, np.ndarray):
            self._become(from_values(result), result)
        else:
            self._become(getattr(result, "_tasks", result))
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._base is not None:
            write = partial(_assign, key=key, value=value)
            self._base.write(write, in_numpy=self._kept is not None)
        if self._kept is not None:
            self._kept[key] = value
            return
        if not self._manner.like_dask:
            self._step(key)  # which refuses a key that Dask would take otherwise than NumPy
        super().__setitem__(key, value)  # type: ignore[no-untyped-call]

    # ---- Computing ----

    def _result(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self._result, value))
        ordinary = type(value) is dask.array.Array and not math.isnan(value.size)
        return KeepingArray(value) if ordinary and not self._manner.like_dask else value

    def _call(
        self, of_values: Callable[..., Any], of_dask: Callable[[], Any], args: Any, kwargs: Any
    ) -> Any:
        """A graph on kept values would see what is written to them later."""
        arrays = [a for a in leaves([args, *kwargs.values()]) if isinstance(a, KeepingArray)]
        if all(array._kept is None for array in arrays):
            result = of_dask()  # Dask may hand an argument back, where NumPy would copy it
            return copy.copy(result) if any(result is a for a in arrays) else self._result(result)
        others = {name: replaced(value, KeepingArray, _operand) for name, value in kwargs.items()}
        return of_values(*replaced(args, KeepingArray, _operand), **others)

    def __array_ufunc__(self, numpy_ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        of_dask: Any = super().__array_ufunc__
        return self._call(
            getattr(numpy_ufunc, method),
            lambda: of_dask(numpy_ufunc, method, *inputs, **kwargs),
            inputs,
            kwargs,
        )

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        of_dask: Any = super().__array_function__
        return self._call(func, lambda: of_dask(func, types, args, kwargs), args, kwargs)

    # ---- Reading ----

    def compute(self, **kwargs: Any) -> Any:
        return self._tasks.compute(**kwargs) if self._kept is None else self._kept

    def __array__(self, dtype: DTypeLike | None = None, copy: Any = None, **kwargs: Any) -> Any:
        values = np.asarray(self.compute())
        if not self._manner.keep:
            return np.asarray(values, dtype)
        if self._kept is None:
            values = np.require(values, requirements="W")
            self._become(from_values(values), values)
        return np.array(values, dtype) if copy else np.asarray(values, dtype)

    def item(self, *position: int) -> Any:
        return np.asarray(self).item(*position)

    # ---- Copies ----

    def __copy__(self) -> Any:
        return self.copy()  # type: ignore[no-untyped-call]

    def __reduce__(self) -> Any:
        return self._tasks.__reduce__() if self._kept is None else (np.asarray, (self._kept,))


def _assign(array: Any, key: Any, value: Any) -> None:
    array[key] = value


def _operand(array: KeepingArray) -> Any:
    return array if array._kept is None else array._kept


def _shared_method(name: str) -> Callable[..., Any]:
    def of_values(array: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(array, name)(*args, **kwargs)

    def method(*args: Any, **kwargs: Any) -> Any:
        of_dask = getattr(dask.array.Array, name)
        return args[0]._call(of_values, lambda: of_dask(*args, **kwargs), args, kwargs)

    return method


_BINARY = "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"
_OTHERS = "neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"
_METHODS = "astype", "clip", "copy", "cumprod", "cumsum", "dot", "ravel", "reshape", "round"
_METHODS_ON_AXES = "all", "any", "argmax", "argmin", "prod", "squeeze", "swapaxes", "transpose"
_STATISTICS = "max", "mean", "min", "std", "sum", "var"
for _name in (
    *[f"__{side}{name}__" for name in _BINARY for side in ("", "r")],
    *[f"__{name}__" for name in _OTHERS],
    *_METHODS,
    *_METHODS_ON_AXES,
    *_STATISTICS,
):
    setattr(KeepingArray, _name, _shared_method(_name))
for _name in set(_BINARY) - {"matmul"}:
    setattr(KeepingArray, f"__i{_name}__", partialmethod(KeepingArray._update, _name))
