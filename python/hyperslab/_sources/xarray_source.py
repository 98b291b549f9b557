"""An xarray object as a source: views of what is still unread, and copies of the rest."""

from __future__ import annotations

import json
import operator
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .. import _attrs, _core
from .._args import engine_name
from .._array import Array
from .._context import Context, resolve_context
from .._dataset import Dataset
from .._records import record_fields
from .._selection import Selection
from .._xarray.lazy import LazyArray, unwrapped
from .._xarray.views import Selected
from ..errors import ArgumentError, BudgetError

if TYPE_CHECKING:
    from .._core import _Content, _DType, _Elements, _NewArray, _NewAttr, _NewGroup

PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
_TIME = ("units", "calendar")
_LINKS = ("bounds", "climatology", "grid_mapping", "cell_measures", "formula_terms", "geometry")
_TEXT_SIZE = 16  # of a slab_string
_UNNAMED = "__xarray_dataarray_variable__"
ADVICE = "give chunks={} so that Dask computes it in pieces, or do the computing after the join"


def _elements(values: NDArray[Any], what: object) -> tuple[_DType, _Elements]:
    if values.dtype.kind in "OT":
        items = values.ravel().tolist()
        if all(isinstance(item, bytes) for item in items) and items:
            return (ord("O"), _TEXT_SIZE, ""), tuple(items)
        if not all(isinstance(item, str) or item is None or item != item for item in items):
            raise ArgumentError(
                f"{what!r} holds Python objects other than text, which cannot be stored"
            )
        return (ord("T"), _TEXT_SIZE, ""), tuple(
            item.encode() if isinstance(item, str) else b"" for item in items
        )
    if values.dtype.hasobject:
        raise ArgumentError(f"the records of {what!r} hold Python objects, which cannot be stored")
    dtype = values.dtype.newbyteorder("=")
    unit = dtype.str.partition("[")[2][:-1]
    return (ord(dtype.kind), dtype.itemsize, unit), values.astype(dtype, copy=False).tobytes()


def _attr(name: Hashable, value: Any) -> _NewAttr:
    """Python's own numbers and lists go as JSON, and so come back as they were."""
    key, plain = str(name).encode(), (ord("S"), 1, "")
    if isinstance(value, str):
        return key, _attrs.TEXT, plain, False, value.encode(errors="replace")
    if (
        isinstance(value, (np.generic, np.ndarray, bytes))
        and np.asarray(value).dtype.kind in "biufcSMm"
    ):
        dtype, data = _elements(np.asarray(value), name)
        return key, _attrs.VALUES, dtype, False, data
    text = json.dumps(
        value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item)
    )
    return key, _attrs.JSON, plain, False, text.encode()


def _new_attrs(attrs: Mapping[Any, Any]) -> tuple[_NewAttr, ...]:
    return tuple(_attr(name, value) for name, value in attrs.items())


def _stored_view(variable: xr.Variable) -> tuple[Array, Selection, tuple[str, ...]] | None:
    """What an unread variable shows of a stored array, and the attributes that decode that."""
    data = unwrapped(variable)
    if isinstance(data, LazyArray):
        if data.dtype.hasobject and not data.source.dtype.hasobject:
            return None
        return data.source, data.selection, PACKING if data.decode else ()
    view = getattr(data, "unread", None)
    if not isinstance(view, Selected) or len(view.selection.axes) != view.array.ndim:
        return None
    timed = (
        view.dtype.kind in "mMO" and view.array.dtype.kind in "iuf" and "units" in view.array.attrs
    )
    return (view.array, view.selection, (*PACKING, *_TIME, "dtype")) if timed else None


class Converter:
    """Turns xarray datasets into ours, and counts the bytes that it had to read or copy for that.

    With `native_times`, datetime64 and timedelta64 stay so, and are not counted in CF's units."""

    def __init__(self, context: Context | None, native_times: bool = False) -> None:
        self.context, self.native_times = context, native_times
        self.origin: Dataset | None = None
        self.by_value: set[Hashable] = set()
        self.copied = 0
        # Dates that were decoded from these arrays need not be encoded again, while they last.
        self.decoded: list[tuple[NDArray[Any], Array]] = []

    def _view(self, variable: xr.Variable, attrs: dict[Any, Any]) -> _Content | None:
        found = _stored_view(variable)
        for values, array in self.decoded if isinstance(variable, xr.IndexVariable) else ():
            if variable.shape == values.shape and all(map(operator.is_, variable.values, values)):
                found = array, Selection.whole(array.shape), (*PACKING, *_TIME)
        if found is None or not found[1].is_outer or any(name in attrs for name in found[2]):
            return None
        array, selection, decoding = found
        stored = _attrs.to_dict(array._handle.attrs(), implied=True) if decoding else {}
        attrs |= {name: stored[name] for name in decoding if name in stored}
        self.context = self.context or array.context
        self.origin = self.origin or Dataset(array._contents.handle, array.context)
        return (
            array._handle,
            selection.plan().positions,
            tuple(dims[0] if dims else -1 for dims, _ in selection.axes),
        )

    def _values(
        self, name: Hashable, variable: xr.Variable, attrs: dict[Any, Any], like: Mapping[Any, Any]
    ) -> _Content:
        """`like` are the stored attributes of the variable whose bounds these are."""
        if not isinstance(variable, xr.IndexVariable):
            self.copied += variable.nbytes
            limit = resolve_context(self.context).stats()["memory_limit"]
            if not variable._in_memory and self.copied > limit:
                raise BudgetError(
                    f"{name!r} is computed, or not read by hyperslab, "
                    "and holding it takes more than the memory budget; "
                    "write it with to_zarr first, or select without computing"
                )
        self.by_value.add(name)
        values = variable.to_numpy()
        dates = values.dtype.kind == "O" and values.size > 0 and hasattr(values.flat[0], "calendar")
        if dates or (values.dtype.kind in "mM" and not self.native_times):
            encoding = {
                key: value
                for key in _TIME
                if (value := like.get(key) or variable.encoding.get(key))
            }
            if like and encoding:
                encoding["dtype"] = "f8"
            coder = (
                xr.coders.CFTimedeltaCoder()
                if values.dtype.kind == "m"
                else xr.coders.CFDatetimeCoder()
            )
            encoded = coder.encode(xr.Variable(variable.dims, values, {}, encoding), name)
            values = encoded.to_numpy()
            attrs |= encoded.attrs
        return _elements(values, name)

    def _arrays(self, data: xr.Dataset, prefix: str) -> tuple[list[_NewArray], list[str]]:
        """Also gives the coordinates that no variable lists."""
        variables = data.variables
        described = {
            name: set(variables[name].dims)
            for name in data.coords
            if variables[name].dims != (name,)
        }
        parents = {
            bounds: name
            for name, v in variables.items()
            if isinstance(bounds := v.attrs.get("bounds", v.encoding.get("bounds")), str)
        }
        unlisted, stored, arrays = set(described), dict[Hashable, Any](), {}
        for name in sorted(variables, key=parents.__contains__):
            variable = variables[name]
            attrs = stored[name] = {
                key: variable.encoding[key] for key in _LINKS if key in variable.encoding
            } | variable.attrs
            listed = (
                []
                if name in data.coords
                else [
                    other
                    for other, dims in described.items()
                    if dims <= set(variable.dims) and other not in parents
                ]
            )
            if listed and name not in parents:
                attrs["coordinates"] = " ".join(map(str, listed))
                unlisted.difference_update(listed)
            content = self._view(variable, attrs) or self._values(
                name, variable, attrs, stored.get(parents.get(str(name)), {})
            )
            path = prefix.encode() + engine_name("a variable", name)
            dims = tuple(engine_name("a dimension", dim) for dim in variable.dims)
            dtype = variable.dtype
            fields = record_fields(dtype.newbyteorder("=")) if dtype.kind == "V" else None
            arrays[name] = path, variable.shape, dims, _new_attrs(attrs), content, fields
        return [arrays[name] for name in variables], [
            str(name) for name in described if name in unlisted
        ]

    def convert(self, groups: Mapping[str, xr.Dataset]) -> Dataset:
        new_groups: list[_NewGroup] = []
        new_arrays: list[_NewArray] = []
        for path, data in groups.items():
            arrays, unlisted = self._arrays(data, f"{path}/" if path else "")
            attrs = data.attrs | ({"coordinates": " ".join(unlisted)} if unlisted else {})
            unlimited = data.encoding.get("unlimited_dims", ())
            dims = tuple(
                (str(dim).encode(), size, dim in unlimited) for dim, size in data.sizes.items()
            )
            new_groups.append((path.encode(), _new_attrs(attrs), dims))
            new_arrays += arrays
        context = resolve_context(self.context)
        origin = None if self.origin is None else self.origin._handle
        return Dataset(
            _core.build(context._handle, origin, tuple(new_groups), tuple(new_arrays)), context
        )


def as_dataset(data: Any) -> xr.Dataset:
    if isinstance(data, xr.DataArray):
        return data.to_dataset(name=_UNNAMED if data.name is None else data.name)
    if not isinstance(data, xr.Dataset):
        raise ArgumentError(
            f"expected a Dataset or DataArray of xarray, not a {type(data).__name__}"
        )
    return data


def from_xarray(data: Any, context: Context | None) -> Dataset:
    if isinstance(data, xr.DataTree):
        groups = {
            node.relative_to(data).lstrip("."): node.to_dataset(inherit=False)
            for node in data.subtree
        }
    else:
        groups = {"": as_dataset(data)}
    return Converter(context).convert(groups)
