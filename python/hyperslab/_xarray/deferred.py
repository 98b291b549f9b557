"""The array under a variable of `hyperslab.open_mfdataset` and its kin.

Indexing and rearranging it give another such array, and read nothing. Anything else reads it and
goes on in NumPy. A selection that is too large for that is a Dask array instead (`dask_arrays`).
"""

from __future__ import annotations

import copy
import math
import operator
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial, partialmethod
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray
from xarray.core import indexing
from xarray.namedarray.utils import is_duck_dask_array

from .. import _pickle
from .._selection import Selection, outer, vectorized
from ..errors import EngineWarning
from .arguments import leaves, replaced
from .callers import calling_package, indexed_by_xarray, is_being_persisted
from .functions import rearranged
from .reduced import Reduced, reduced
from .slices import Base, gives_view
from .views import View

# A selection of at most this many bytes is kept once it is computed with.
SMALL = 16 << 20
# The same for `.values`, whose caller gets a copy to change, and pays for that.
_TINY = 1 << 20
# What scripts that were written for Dask arrays call. `chunks` would make xarray take this for one.
_DASK_MEMBERS = {"blocks", "chunksize", "npartitions", "numblocks", "partitions", "rechunk", "topk"}
_DASK_MEMBERS |= {"map_blocks", "map_overlap", "store", "visualize"}
_DASK_MEMBERS |= {"to_dask_dataframe", "to_delayed", "to_hdf5", "to_zarr"}
BINARY = "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"
WRITING = {np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal}


class Manner(NamedTuple):
    """How a variable's arrays behave, which follows what xarray's own call would have given."""

    like_dask: bool  # not like NumPy: in its rules of indexing, and in that `.values` is a copy
    keep: bool  # whatever is read is kept, as with xarray's `cache=True`
    share: float  # of the budget, that a selection may take in NumPy


@cache
def has_dask() -> bool:
    return find_spec("dask") is not None


def nbytes(view: View) -> int:
    return math.prod(view.shape) * view.dtype.itemsize


def fits(view: View, manner: Manner) -> bool:
    return bool(nbytes(view) <= manner.share * view.array.context.stats()["memory_limit"])


def defer(view: View, manner: Manner) -> Any:
    if fits(view, manner) or not has_dask():
        return Deferred(view, manner)
    from .dask_arrays import DaskSelection

    return DaskSelection(view, manner)


def statistic(view: Reduced, manner: Manner) -> Any:
    """It waits to be asked for where Dask's would, and where it is too large to be held."""
    return defer(view, manner) if manner.like_dask or not fits(view, manner) else view.read()[()]


def index_arrays(key: Any) -> list[int]:
    """The places in `key` of lists and arrays."""
    items = key if isinstance(key, tuple) else (key,)
    return [
        n for n, item in enumerate(items) if isinstance(item, list) or getattr(item, "ndim", 0) > 0
    ]


def is_positional(key: Any) -> bool:
    """Whether a key has neither names of fields nor Dask arrays."""
    return not any(isinstance(item, str) or is_duck_dask_array(item) for item in leaves(key))


def _selection(key: Any, shape: tuple[int, ...], like_dask: bool) -> Selection:
    """NumPy moves a list's axis to the front in `[0, :, [1, 2]]`, and Dask does not."""
    if like_dask and isinstance(key, tuple):
        places = index_arrays(key)
        if len(places) == 1 and np.ndim(key[places[0]]) == 1:
            return outer(key, shape)
    return vectorized(key, shape)


def _call(func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`func` on what the arguments stand for: NumPy arrays, or Dask arrays beside another."""
    beside_dask = any(map(is_duck_dask_array, leaves([args, *kwargs.values()])))
    change = Deferred.to_dask if beside_dask else Deferred.operand
    others = {
        k: replaced(v, Deferred, Deferred.edited if k == "out" else change)
        for k, v in kwargs.items()
    }
    return func(*replaced(args, Deferred, change), **others)


def _through(func: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: func(self, *args, **kwargs)


def _of_values(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(self.operand(), name)(*args, **kwargs)


# xarray's `.data` reads whatever is ExplicitlyIndexed, and its `load()` leaves any other array
# unread, but for this one base class.
class Deferred(NDArrayOperatorsMixin, indexing.ImplicitToExplicitIndexingAdapter):
    __slots__ = ("_base", "_manner", "_values", "_view")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, view: View, manner: Manner, values: NDArray[Any] | None = None) -> None:
        self._view, self._manner, self._values = view, manner, values
        self._base: Base | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._view.dtype

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return nbytes(self._view)

    @property
    def unread(self) -> View | None:
        """What the array shows, unless it holds values that its user may have changed."""
        return None if self._values is not None and self._manner.keep else self._view

    # ---- Reading ----

    def _read(self, kept_bytes: int = _TINY) -> NDArray[Any]:
        values = self._values
        if values is None:
            values = self._view.read()
            costly = isinstance(self._view, Reduced)
            if not self._manner.keep and values.nbytes > kept_bytes and not costly:
                return values
            if self._values is None:  # unless another thread was first
                self._values = values
            values = self._values
        return values if self._manner.keep else values.copy()

    def get_duck_array(self) -> NDArray[Any]:
        """For `load()` and `compute()`. The result is theirs, and shallow copies stay unread."""
        if not self._manner.keep:
            return self._read()
        if self._values is None:
            return self._view.read()
        return self._values.copy() if self._manner.like_dask else self._values

    async def async_get_duck_array(self) -> NDArray[Any]:
        import asyncio

        return await asyncio.to_thread(self.get_duck_array)

    def __array__(self, dtype: DTypeLike | None = None, /, *, copy: bool | None = None) -> Any:
        values = np.asarray(self._read(), dtype)
        return values.copy() if copy and values is self._values else values

    def operand(self) -> NDArray[Any]:
        """The values, for a computation that their user might expect to stay lazy."""
        if self._values is None and not fits(self._view, self._manner._replace(share=1)):
            warnings.warn(
                f"this loads {self.nbytes / 1e6:.0f} MB of {self._view.array.name!r}, more than "
                "the memory budget. hyperslab.reduce computes statistics within it, and with the "
                "extra hyperslab[dask] any computation is done in pieces",
                EngineWarning,
                stacklevel=2,
            )
        return self._read(SMALL)

    def edited(self) -> NDArray[Any]:
        """The values, which from here on are all that the array is."""
        values = self._values = self.operand()
        self._manner = self._manner._replace(keep=True)
        return values

    def _write(self, write: Callable[[NDArray[Any]], Any]) -> Any:
        if self._base is not None:
            self._base.write(write, in_numpy=True)
        return write(self.edited())

    def write_back(self, key: Any, part: Any) -> None:
        self[key] = part

    def _write_by(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Calls a function that writes to this array, which is among its arguments."""

        def write(values: NDArray[Any]) -> Any:
            def own(value: Any) -> Any:
                return replaced(value, Deferred, lambda array: values if array is self else array)

            return _call(func, own(args), {name: own(value) for name, value in kwargs.items()})

        return self._write(write)

    def to_dask(self) -> Any:
        from .dask_arrays import DaskSelection
        from .keeping import from_values

        if self._values is not None:
            return from_values(self._values.copy() if self._manner.keep else self._values)
        return DaskSelection(self._view, self._manner)

    def compute(self, **_: Any) -> Any:
        return self._read()[()]

    def persist(self, **_: Any) -> Deferred:
        return Deferred(self._view, self._manner._replace(keep=True), self._read())

    # ---- Selecting ----

    def _select(self, step: Selection, of_values: Callable[[NDArray[Any]], Any]) -> Any:
        """`of_values` does the same to values that are here already."""
        if self._values is None:
            return defer(self._view.select(step), self._manner)
        if self._manner.keep:
            part = of_values(self._values)
            return copy.copy(part) if self._manner.like_dask else part
        return Deferred(self._view.select(step), self._manner, np.asarray(of_values(self._values)))

    def gives_element(self, key: Any) -> bool:
        """Whether NumPy would give a scalar for the key that selected this. Dask's would wait, but
        xarray looks at the first of an array of objects so."""
        if self.shape or any(item is ... for item in leaves(key)):
            return False
        return not self._manner.like_dask or self.dtype.hasobject

    def __getitem__(self, key: Any) -> Any:
        if not is_positional(key):
            return _call(lambda array, items: array[items], (self, key), {})
        step = _selection(key, self.shape, self._manner.like_dask)
        if self._manner.like_dask and len(index_arrays(key)) == 1:
            return self._select(step, step.take)
        part = self._select(step, lambda values: values[key])
        if isinstance(part, Deferred) and part.gives_element(key):
            return part.compute()
        is_view = self._manner.keep and not self._manner.like_dask and gives_view(key)
        if is_view and self._base is not None and isinstance(part, np.ndarray):
            # A view of these values would not reach the array that they are a slice of.
            part = Deferred(self._view.select(step), self._manner, part.copy())
        if is_view and isinstance(part, Deferred) and (self._base or not indexed_by_xarray()):
            part._base = Base(self, key)
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        self._write(operator.methodcaller("__setitem__", key, value))

    def _update(self, name: str, other: Any) -> Any:
        """`+=` and its kin. With Dask's arrays, Python makes a new one."""
        if self._manner.like_dask or is_duck_dask_array(other):
            return NotImplemented
        # xarray puts the result in the variable's place, and its shallow copies stay unread.
        alone = self._values is None and self._base is None and calling_package() == "xarray"
        return getattr(NDArrayOperatorsMixin, f"__i{name}__")(
            self.__copy__() if alone else self, other
        )

    @property
    def vindex(self) -> Indexer:
        def select(key: Any) -> Any:
            step = vectorized(key, self.shape, points_first=True)
            return self._select(step, step.take)

        return Indexer(select)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any, **kwargs: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **kwargs)

    def astype(self, dtype: DTypeLike, **kwargs: Any) -> Any:
        if self._values is None and np.dtype(dtype) == self.dtype:
            return self.__copy__()
        return self.operand().astype(dtype, **kwargs)

    T = property(_through(np.transpose))
    squeeze, swapaxes = _through(np.squeeze), _through(np.swapaxes)

    # ---- Computing ----

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "at" and isinstance(inputs[0], Deferred):
            return inputs[0]._write_by(ufunc.at, inputs, kwargs)
        if any(map(is_duck_dask_array, inputs)) and kwargs.get("out", (None,))[0] is self:
            del kwargs["out"]  # which Dask cannot write to
        if isinstance(out := kwargs.get("out", (None,))[0], Deferred):
            result = out._write_by(getattr(ufunc, method), inputs, kwargs)
            return out if out._base and result is out._values else result
        return _call(getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if args and args[0] is self:
            if func in (np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj):
                blank = np.broadcast_to(np.empty((), self.dtype), self.shape)
                return func(blank, *args[1:], **kwargs)
            if (step := rearranged(func, self.shape, args[1:], kwargs)) is not None:
                return self._select(step, lambda values: func(values, *args[1:], **kwargs))
            if (
                self._values is None
                and self.nbytes > SMALL
                and (view := reduced(func, self._view, args[1:], kwargs))
            ):
                return statistic(view, self._manner)
            if func in WRITING:
                return self._write_by(func, args, kwargs)
        if kwargs.get("out") is self:
            return self._write_by(func, args, kwargs)
        return _call(func, args, kwargs)

    mean, std, var = _through(np.mean), _through(np.std), _through(np.var)
    min, max, sum = _through(np.min), _through(np.max), _through(np.sum)
    __bool__, __int__, __float__ = (
        _of_values("__bool__"),
        _of_values("__int__"),
        _of_values("__float__"),
    )
    __complex__, __index__ = _of_values("__complex__"), _of_values("__index__")
    __contains__ = _of_values("__contains__")

    def __iter__(self) -> Iterator[Any]:
        if self._base is None or self.ndim < 2:
            return iter(self.operand())
        return (self[n] for n in range(self.shape[0]))

    def __format__(self, spec: str) -> str:
        return format(self.operand(), spec) if spec or not self.shape else str(self)

    def __str__(self) -> str:
        return repr(self) if self._manner.like_dask else str(self.operand())

    def __getattr__(self, name: str) -> Any:
        # They pass over all but Dask arrays, and their user may go on to overwrite the source.
        asks_for_dask = name in ("chunks", "__dask_graph__")
        if (
            asks_for_dask
            and self._manner.like_dask
            and self._values is None
            and is_being_persisted()
        ):
            self._values = self._view.read()
        if name in _DASK_MEMBERS and self._manner.like_dask and has_dask():
            return getattr(self.to_dask(), name)
        # netCDF4 takes whatever has `data` for a NumPy array.
        if name.startswith("_") or name == "data" or not hasattr(np.ndarray, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if name in ("fill", "partition", "put", "sort"):
            return lambda *args, **kwargs: self._write(operator.methodcaller(name, *args, **kwargs))
        if name == "flat":
            return self.edited().flat
        if callable(getattr(np.ndarray, name)):
            return partial(_of_values(name), self)
        return getattr(self.operand(), name)

    # ---- Copies ----

    def __copy__(self) -> Deferred:
        values = self._values
        own = values.copy() if values is not None and self._manner.keep else values
        return Deferred(self._view, self._manner, own)

    def __deepcopy__(self, memo: object) -> Deferred:
        return self.__copy__()

    def copy(self, order: Any = "C") -> Any:
        if self._values is not None:
            return self._values.copy(order)
        if not self._manner.like_dask and calling_package() != "dask":
            return self._view.read()
        return _Copy(self._view, self._manner)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.unread is None:
            return np.asarray, (self._values,)
        return _pickle.deferred, (_pickle.VERSION, self._view, *self._manner)

    def __dask_tokenize__(self) -> object:
        from dask.base import normalize_token

        return normalize_token(self._values if self.unread is None else self._view)

    def _repr_inline_(self, width: int) -> str:
        from xarray.core.formatting import format_array_flat

        return "..." if self._values is None else str(format_array_flat(self._values, width))

    def __repr__(self) -> str:
        if self._values is None:
            return f"[{self.size} values with dtype={self.dtype}]"
        return repr(self._values)


for _name in BINARY:
    setattr(Deferred, f"__i{_name}__", partialmethod(Deferred._update, _name))


class _Copy(Deferred):
    """Dask's `from_array` indexes a copy of its argument, and its tasks must give NumPy arrays."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(super().__getitem__(key))

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("copy"), (self.__copy__(),)


class Indexer:
    def __init__(
        self, select: Callable[[Any], Any], assign: Callable[[Any, Any], None] | None = None
    ) -> None:
        self._select, self._assign = select, assign

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._assign is None:
            raise TypeError("vindex does not support item assignment")
        self._assign(key, value)

    def __getitem__(self, key: Any) -> Any:
        return self._select(key)
