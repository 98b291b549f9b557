"""Arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _attrs, _core, _pickle
from ._reading import Reading, allocate
from ._records import record_type
from ._selection import Selection, basic, outer, vectorized

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ._context import Context
    from ._dataset import Contents

_Parser = Callable[[Any, tuple[int, ...]], Selection]


class Array:
    """One array of a dataset. `a[key]` and `a.vindex[key]` follow NumPy; in `a.oindex[key]`, and
    in the methods that take a key, each list selects along its own axis.
    """

    __slots__ = (
        "__weakref__",
        "_attrs",
        "_contents",
        "_context",
        "_handle",
        "chunks",
        "decoded_dtype",
        "dims",
        "dtype",
        "name",
        "shape",
    )

    def __init__(self, contents: Contents, name: str, handle: _core.Array) -> None:
        self._contents = contents
        self._context: Context = contents.context
        self._handle = handle
        self._attrs: dict[str, Any] | None = None
        self.name = name
        self.shape, self.dims, self.chunks, dtype, decoded = handle.describe()
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.decoded_dtype: np.dtype[Any] = np.dtype(decoded)
        if self.dtype.kind == "V":
            self.dtype = self.decoded_dtype = record_type(handle.storage()["fields"], self.dtype)

    @property
    def attrs(self) -> dict[str, Any]:
        if self._attrs is None:
            self._attrs = _attrs.to_dict(self._handle.attrs())
        return self._attrs

    @property
    def context(self) -> Context:
        return self._context

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def oindex(self) -> Indexer:
        return Indexer(self, outer)

    @property
    def vindex(self) -> Indexer:
        return Indexer(self, vectorized)

    def _reading(
        self, parse: _Parser, key: Any, out: NDArray[Any] | None = None, decode: bool = False
    ) -> Reading:
        selection = parse(key, self.shape)
        scalar = not selection.shape and not any(
            item is ... for item in (key if isinstance(key, tuple) else (key,))
        )
        return Reading(self, selection, decode, out, scalar)

    def __getitem__(self, key: Any) -> Any:
        quick = basic(key, self.shape)
        if quick is None or self.dtype.hasobject or 0 in quick[1]:
            return self._reading(vectorized, key).run()
        positions, shape = quick
        result = allocate(self._context, shape, self.dtype)
        _core.read(((self._handle, positions, 0, result, False),))
        return result if shape else result[()]

    def read(self, key: Any = ..., *, out: NDArray[Any] | None = None, decode: bool = False) -> Any:
        """Reads a selection, into `out` if given. `decode` masks and unpacks as xarray does."""
        return self._reading(outer, key, out, decode).run()

    def submit(
        self, key: Any = ..., *, out: NDArray[Any] | None = None, decode: bool = False
    ) -> Future[Any]:
        """Starts `read` and returns at once. The future can be cancelled until it is done."""
        from ._futures import submit

        return submit(self._reading(outer, key, out, decode))

    def explain(self, key: Any = ...) -> dict[str, int]:
        """What a read would cost with cold caches. Reads chunk tables, but no data."""
        index, points, _ = outer(key, self.shape).plan()
        return _core.explain((self._handle, index, points, None, False))

    def prefetch(self, key: Any = ..., *, wait: bool = False) -> None:
        """Loads a selection into the cache tiers. Failures are left for the read to report."""
        index, points, _ = outer(key, self.shape).plan()
        _core.prefetch((self._handle, index, points, None, False), wait)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array without axes")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a hyperslab array cannot be viewed without reading it")
        return np.asarray(self.read(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickle.array, (_pickle.VERSION, self._contents, self.name)

    def __copy__(self) -> Array:
        return self

    def __deepcopy__(self, memo: object) -> Array:
        return self

    def __dask_tokenize__(self) -> object:
        return self._contents.token(), self.name

    def __repr__(self) -> str:
        from ._repr import array_text

        return array_text(self)

    def _repr_html_(self) -> str:
        from ._repr import array_html

        return array_html(self)


class Indexer:
    """What `oindex` and `vindex` return."""

    __slots__ = ("_array", "_parse")

    def __init__(self, array: Array, parse: _Parser) -> None:
        self._array, self._parse = array, parse

    def __getitem__(self, key: Any) -> Any:
        return self._array._reading(self._parse, key).run()
