"""A Dask array that stands where xarray's own call would have given a NumPy array.

A script may write to the `.values` of such a variable, or of what it computes from one. So values
that were handed out are kept, and from then on NumPy does the work.
"""

from __future__ import annotations

import copy
import math
import operator
import threading
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial, partialmethod
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray
from xarray.core.nputils import NumpyVIndexAdapter

from .._selection import Selection, outer
from ..errors import EngineWarning
from .arguments import leaves, replaced
from .callers import calling_package, indexed_by_xarray
from .chunking import chunks_of, edges_of, evened
from .dask_type import EqualsDaskArray
from .deferred import BINARY, SMALL, WRITING, Deferred, Indexer, Manner, index_arrays, is_positional
from .slices import Base, gives_view

_KEEPING = Manner(like_dask=False, keep=True, share=1.0)
# Each write is a layer of the graph, which every later read walks. A script that writes to slice
# after slice has the array in NumPy from this many on, as it had with xarray.
_MOST_WRITTEN_BACK = 32
# A small result that is this many times smaller than its operand is computed at once.
_REDUCTION = 16
# How Dask says that it lacks something. If NumPy lacks it too, that will say so.
_REFUSALS = NotImplementedError, ValueError, TypeError, IndexError
# Dask only estimates these.
_ESTIMATED = {np.percentile}
# NumPy's methods that Dask's arrays lack.
_WRITING_METHODS = {"fill", "put", "sort"}
_OF_NUMPY = {"argsort", "take", "tobytes", "tofile", "tolist", *_WRITING_METHODS}


def from_values(values: NDArray[Any]) -> Any:
    """One chunk that is `values` itself, which `from_array` would copy and hash."""
    name = f"array-{uuid.uuid4().hex}"
    chunks = tuple((size,) for size in values.shape)
    return dask.array.Array({(name, *[0] * values.ndim): values}, name, chunks, meta=values)


def _orders_differ(items: tuple[Any, ...], listed: int) -> bool:
    """NumPy moves the list's axis to the front in `[:, [1, 2], :, 0]`, and Dask does not."""
    runs = [item is None or item is ... or isinstance(item, slice) for item in items]
    advanced = [n for n, run in enumerate(runs) if not run]
    return advanced[-1] - advanced[0] >= len(advanced) and any(runs[:listed])


class KeepingArray(dask.array.Array, metaclass=EqualsDaskArray):
    """None of Dask's own fields is set: they are looked up in `_tasks`, an ordinary Dask array."""

    __slots__ = ()
    _tasks: dask.array.Array
    _manner: Manner = _KEEPING
    _kept: NDArray[Any] | None = None
    _base: Base | None = None
    _written_back = 0
    # Held while it changes, since threads may fill a NumPy array side by side.
    _lock: threading.RLock

    def __new__(cls, tasks: dask.array.Array) -> KeepingArray:
        self = object.__new__(cls)
        vars(self).update(_tasks=tasks, _lock=threading.RLock())
        return self

    def _become(self, tasks: dask.array.Array, kept: NDArray[Any] | None = None) -> None:
        manner = self._manner if self._manner.like_dask else _KEEPING
        lasting = {k: v for k, v in vars(self).items() if k in ("_base", "_lock", "_written_back")}
        object.__setattr__(
            self, "__dict__", lasting | {"_tasks": tasks, "_manner": manner, "_kept": kept}
        )
        object.__setattr__(self, "__class__", KeepingArray)

    def __getattr__(self, name: str) -> Any:
        if name in _OF_NUMPY and not self._manner.like_dask:
            return partial(self._numpy_method, name)
        if not hasattr(dask.array.Array, name):
            raise AttributeError(f"'Array' object has no attribute {name!r}")
        return getattr(self._tasks, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Dask changes an array in place, as for an assignment. It is then no selection."""
        tasks = self._tasks
        setattr(tasks, name, value)
        self._become(tasks)

    def __dask_tokenize__(self) -> object:
        """Dask gives equal arrays one result, where NumPy's copies each had their own."""
        return self.name if self._manner.like_dask else (self.name, id(self))

    def __dask_postpersist__(self) -> Any:
        rebuild, args = self._tasks.__dask_postpersist__()
        return (lambda *given, **more: self._result(rebuild(*given, **more))), args

    def __dask_keys__(self) -> Any:
        return self._tasks.__dask_keys__()

    # ---- Selecting ----

    def _select(self, step: Selection) -> Any:
        assert self._kept is not None
        return step.take(self._kept)

    def _step(self, key: Any, by_xarray: bool) -> Selection | None:
        """None unless the key has at most one list, and means to Dask what it does to its user."""
        items = key if isinstance(key, tuple) else (key,)
        places = index_arrays(key)
        if not is_positional(key):
            return None
        plain = len(places) < 2 and all(np.ndim(items[n]) == 1 for n in places)
        if plain and (self._manner.like_dask or not places or not _orders_differ(items, places[0])):
            return outer(key, self.shape)
        if by_xarray:
            raise NotImplementedError("on this error xarray indexes one axis at a time")
        return None

    def __getitem__(self, key: Any) -> Any:
        if self._manner.like_dask:
            return self._tasks[key]
        step = self._step(key, indexed_by_xarray())
        if step is None:
            return self._index_otherwise(key)
        if self._kept is not None:
            return self._select(step)
        tasks = self._tasks[key]
        if not index_arrays(key):
            tasks = tasks.rechunk(chunks_of(evened(edges_of(tasks.chunks))))
        return self._as_slice(self._result(tasks.copy()), key)

    def _index_otherwise(self, key: Any) -> Any:
        if not self._manner.like_dask and is_positional(key):
            return _for_numpy(self)[key]
        return self._call(operator.getitem, lambda: self._tasks[key], (self, key), {})

    @property
    def vindex(self) -> Any:
        return Indexer(lambda key: self._result(self._tasks.vindex[key]), self._assign_points)

    def _as_slice(self, part: Any, key: Any) -> Any:
        is_view = self._manner.keep and not self._manner.like_dask and gives_view(key)
        if is_view and isinstance(part, (Deferred, KeepingArray)):
            object.__setattr__(part, "_base", Base(self, key))
        return part

    # ---- Writing ----

    def write_back(self, key: Any, part: Any) -> None:
        count = self._written_back + 1
        if count > _MOST_WRITTEN_BACK:
            self._loaded()
        self[key] = part
        vars(self).update(_written_back=count)

    def _update(self, name: str, other: Any) -> Any:
        """`+=` and its kin. Dask has none, so Python gives a new array, of any shape and type."""
        # Dask's functions, such as `cov`, mean no change to their arguments. xarray puts the result
        # in the variable's place, and shallow copies of an unread one stay as they are.
        caller = calling_package()
        if self._manner.like_dask or caller == "dask":
            return NotImplemented
        if caller == "xarray" and self._base is None and hasattr(type(self), "unread"):
            return getattr(operator, f"__i{name}__")(copy.copy(self), other)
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
        if isinstance(value, KeepingArray):  # Dask takes its slices to be Dask arrays
            value = value._tasks if value._kept is None else value._kept
        with self._lock:
            self._set(key, value)

    def _set(self, key: Any, value: Any) -> None:
        if self._base is not None:
            write = operator.methodcaller("__setitem__", key, value)
            self._base.write(write, in_numpy=self._kept is not None)
        if self._kept is not None:
            self._kept[key] = value
            return
        if self._manner.like_dask:
            super().__setitem__(key, value)  # type: ignore[no-untyped-call]
            return
        is_mask = getattr(key, "dtype", None) == np.bool_ and not np.ndim(value)
        if is_mask or self._step(key, by_xarray=False) is not None:
            with suppress(*_REFUSALS):
                super().__setitem__(key, value)  # type: ignore[no-untyped-call]
                return
        self._loaded()[replaced(key, dask.array.Array, np.asarray)] = value

    def _assign_points(self, key: Any, value: Any) -> None:
        if self._manner.like_dask:
            raise TypeError("a Dask array cannot be assigned to at points")

        def write(values: NDArray[Any]) -> None:
            NumpyVIndexAdapter(values)[key] = value

        self._write_in_numpy(write)

    def _write_in_numpy(self, write: Callable[[NDArray[Any]], Any]) -> Any:
        if self._base is not None:
            self._base.write(write, in_numpy=True)
        return write(self._loaded())

    def _loaded(self) -> NDArray[Any]:
        """The values, which from here on are all that the array is."""
        with self._lock:
            if self._kept is None:
                values = np.require(np.asarray(self.compute()), requirements="W")
                self._become(from_values(values), values)
        assert self._kept is not None
        return self._kept

    # ---- Computing ----

    def _result(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self._result, value))
        if type(value) is not dask.array.Array or self._manner.like_dask:
            return value
        if math.isnan(value.size):
            return value.compute()
        return KeepingArray(value)

    def _reduction(self, value: Any) -> Any:
        """xarray refuses a Dask array as an index, a mask to drop by or the labels of groups."""
        lazy = type(value) is KeepingArray and not self._manner.like_dask
        if lazy and value.nbytes <= SMALL and value.size * _REDUCTION <= self.size:
            return value.compute()
        return value

    def _call(
        self, of_values: Callable[..., Any], of_dask: Callable[[], Any], args: Any, kwargs: Any
    ) -> Any:
        """A graph on kept values would see what is written to them later."""
        arrays = [a for a in leaves([args, *kwargs.values()]) if isinstance(a, KeepingArray)]
        change: Callable[[Any], Any] = _operand
        if all(array._kept is None for array in arrays):
            if self._manner.like_dask:
                result = of_dask()
                return copy.copy(result) if any(result is a for a in arrays) else result
            try:
                result = NotImplemented if of_values in _ESTIMATED else of_dask()
            except _REFUSALS:
                result = NotImplemented
            if any(result is a for a in arrays):  # where NumPy would copy it
                return copy.copy(result)
            if result is not NotImplemented:
                return self._reduction(self._result(result))
            if any(_takes_over(a) for a in leaves([args, *kwargs.values()])):
                return NotImplemented
            change = _for_numpy
        others = {name: replaced(value, KeepingArray, change) for name, value in kwargs.items()}
        return of_values(*replaced(args, KeepingArray, change), **others)

    def _numpy_method(self, name: str, *args: Any, **kwargs: Any) -> Any:
        call = operator.methodcaller(name, *args, **kwargs)
        if name not in _WRITING_METHODS:
            return call(_for_numpy(self))
        return self._write_in_numpy(call)

    def __array_ufunc__(self, numpy_ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        of_dask: Any = super().__array_ufunc__
        return self._call(
            getattr(numpy_ufunc, method),
            lambda: of_dask(numpy_ufunc, method, *inputs, **kwargs),
            inputs,
            kwargs,
        )

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if func in WRITING and args and args[0] is self and not self._manner.like_dask:
            rest = replaced(args[1:], dask.array.Array, _computed)
            named = {k: replaced(v, dask.array.Array, _computed) for k, v in kwargs.items()}
            return self._write_in_numpy(lambda values: func(values, *rest, **named))
        of_dask: Any = super().__array_function__
        return self._call(func, lambda: of_dask(func, types, args, kwargs), args, kwargs)

    # ---- Reading ----

    def compute(self, **kwargs: Any) -> Any:
        return self._tasks.compute(**kwargs) if self._kept is None else self._kept

    def __dask_postcompute__(self) -> Any:
        kept = self._kept
        return self._tasks.__dask_postcompute__() if kept is None else (lambda _: kept, ())

    def __array__(self, dtype: DTypeLike | None = None, copy: Any = None, **kwargs: Any) -> Any:
        if not self._manner.keep:
            return np.asarray(self.compute(), dtype)
        return np.array(self._loaded(), dtype) if copy else np.asarray(self._loaded(), dtype)

    def __format__(self, spec: str) -> str:
        return format(np.asarray(self), spec) if spec else str(self)

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def item(self, *position: int) -> Any:
        return np.asarray(self).item(*position)

    # ---- Copies ----

    def __copy__(self) -> Any:
        return self.copy()  # type: ignore[no-untyped-call]

    def __reduce__(self) -> Any:
        return self._tasks.__reduce__() if self._kept is None else (np.asarray, (self._kept,))


def _takes_over(value: Any) -> bool:
    """Whether this is an array of another library, which NumPy will ask next."""
    return hasattr(type(value), "__array_ufunc__") and not isinstance(
        value, (np.ndarray, dask.array.Array)
    )


def _for_numpy(array: KeepingArray) -> NDArray[Any]:
    if array._kept is None and array.nbytes > SMALL:
        warnings.warn(
            f"Dask cannot do this, so it loads {array.nbytes / 1e6:.0f} MB, as xarray would have",
            EngineWarning,
            stacklevel=2,
        )
    return np.asarray(array)


def _computed(array: dask.array.Array) -> Any:
    return array.compute()


def _operand(array: KeepingArray) -> Any:
    return array if array._kept is None else array._kept


def _shared_method(name: str) -> Callable[..., Any]:
    def of_values(array: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(array, name)(*args, **kwargs)

    def method(*args: Any, **kwargs: Any) -> Any:
        of_dask = getattr(dask.array.Array, name)
        return args[0]._call(of_values, lambda: of_dask(*args, **kwargs), args, kwargs)

    return method


_OTHERS = "neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"
_METHODS = "astype", "clip", "copy", "cumprod", "cumsum", "dot", "ravel", "reshape", "round"
_METHODS_ON_AXES = "all", "any", "argmax", "argmin", "prod", "squeeze", "swapaxes", "transpose"
_STATISTICS = "max", "mean", "min", "std", "sum", "var"
for _name in (
    *[f"__{side}{name}__" for name in (*BINARY, "matmul") for side in ("", "r")],
    *[f"__{name}__" for name in _OTHERS],
    *_METHODS,
    *_METHODS_ON_AXES,
    *_STATISTICS,
):
    setattr(KeepingArray, _name, _shared_method(_name))
for _name in BINARY:
    setattr(KeepingArray, f"__i{_name}__", partialmethod(KeepingArray._update, _name))
