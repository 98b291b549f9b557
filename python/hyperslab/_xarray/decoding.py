"""One group of a dataset as an `xarray.Dataset`.

xarray decodes the variables as it does for its own engines, which settles their types, attributes,
encodings and warnings. Where all it would do to the values is mask and unpack them, the engine's
kernel then takes over.
"""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from xarray.conventions import decode_cf_variables
from xarray.indexes import PandasIndex

from .. import _attrs
from .._array import Array
from .._dataset import Dataset
from .._selection import Selection
from .dates import is_model_time, model_dates, name_calendars
from .encoding import compact, netcdf4_encoding, rectilinear_chunks, zarr_encoding
from .lazy import LazyArray
from .unreadable import Unreadable

MAX_UNCOMPRESSED_CHUNK = 128 << 20
_MAX_LISTED_CHUNKS = 1 << 20  # along one axis of `preferred_chunks`
_MASKS = frozenset({"_FillValue", "missing_value"})
_PACKING = _MASKS | {"scale_factor", "add_offset", "_Unsigned"}
_ZARR = ("zarr2", "zarr3")
# UDUNITS takes a zone without a sign, and pandas takes that for the time of day.
_UNSIGNED_ZONE = re.compile(r"( since .*\d:\d\d(?::\d\d(?:\.\d*)?)?) +(\d\d?):(\d\d) *$")


def stored_chunks(array: Array, limit: float = math.inf) -> list[int | tuple[int, ...]]:
    """For each axis one length, or all of them if they differ and number at most `limit`.
    Uncompressed chunks are split, since any run of them can be read alone.
    """
    storage = array._handle.storage()
    itemsize = max(array.dtype.itemsize, array.decoded_dtype.itemsize)
    splits = not storage["compressed"]
    if storage["regular"]:
        shape = [min(c, n) if n else c for c, n in zip(array.chunks, array.shape, strict=True)]
        if not splits or itemsize * math.prod(shape) <= MAX_UNCOMPRESSED_CHUNK:
            return [*shape]
    axes: list[tuple[int, ...]] = [
        array._handle.chunk_lengths(axis) if 0 < size <= limit * chunk else (chunk,)
        for axis, (size, chunk) in enumerate(zip(array.shape, array.chunks, strict=True))
    ]
    if splits:
        for axis, lengths in enumerate(axes):
            inner = itemsize * math.prod(map(max, axes[axis + 1 :]))
            most = max(1, MAX_UNCOMPRESSED_CHUNK // max(inner, 1))
            if most < max(lengths) and array.shape[axis] <= limit * most:
                axes[axis] = tuple(min(most, n - at) for n in lengths for at in range(0, n, most))
    return list(map(compact, axes))


def dask_chunks(array: Array, limit: float = math.inf) -> list[int | tuple[int, ...]]:
    """As `stored_chunks`, but whole shards, as in xarray, since only those can be written back."""
    storage = array._handle.storage()
    if (declared := rectilinear_chunks(array)) is not None:
        return declared
    if storage["shards"] is None or 0 in array.shape:
        return stored_chunks(array, limit)
    return [
        compact(
            tuple(
                min(shard, n - at)
                for n in array._handle.part_lengths(axis)
                for at in range(0, n, shard)
            )
        )
        if storage["parts"] > 1
        else shard
        for axis, shard in enumerate(storage["shards"])
    ]


def _variable(
    dataset: Dataset, array: Array, dims: tuple[str, ...], fill_is_mask: bool | None
) -> xr.Variable:
    storage = array._handle.storage()
    listed = array._handle.attrs()
    every = _attrs.to_dict(listed, implied=True)
    attrs = {name: every[name] for name, _, _, implied, _ in listed if not implied}
    if isinstance(units := attrs.get("units"), str) and (zone := _UNSIGNED_ZONE.search(units)):
        attrs["units"] = f"{units[: zone.start()]}{zone[1]} +{zone[2]:0>2}:{zone[3]}"
    convention = storage["convention"]
    zarr = convention in _ZARR
    preferred = stored_chunks(array, _MAX_LISTED_CHUNKS)
    outer = dask_chunks(array, _MAX_LISTED_CHUNKS) if zarr else preferred
    encoding: dict[str, Any] = {"preferred_chunks": dict(zip(dims, outer, strict=True))}
    dtype = array.dtype
    # netCDF-C shows HDF5's strings of fixed length as it shows those of variable length.
    fixed_text = convention == "netcdf4" and dtype.kind == "S" and dtype.itemsize > 1
    if "_FillValue" in (attrs if fill_is_mask is False else every):
        fill = every["_FillValue"]
        if convention == "zarr3" and isinstance(fill, (np.number, np.bool_)):
            fill = fill.item() if dtype.kind != "m" else fill  # as xarray's Zarr engine has it
        elif not zarr and dtype.kind == "S" and not fixed_text:
            fill = np.bytes_(fill.encode() if isinstance(fill, str) else fill)
        attrs["_FillValue"] = fill
    if zarr and dtype.kind == "S":  # JSON has no bytes, and text would equal none of the values
        attrs |= {k: np.bytes_(attrs[k].encode()) for k in _MASKS if isinstance(attrs.get(k), str)}
    if zarr:
        encoding |= zarr_encoding(array)
        if storage["parts"] == 1:
            encoding["chunks"] = array.chunks
            if rectilinear_chunks(array) is not None:
                encoding["shards" if storage["shards"] else "chunks"] = tuple(outer)
        elif all(isinstance(length, int) for length in (*preferred, *outer)):
            encoding["chunks"] = tuple(preferred)
        else:
            del encoding["shards"]
        if fill_is_mask and "fill_value" in encoding:
            attrs["_FillValue"] = encoding.pop("fill_value")
        if storage["text"]:
            strings = getattr(np.dtypes, "StringDType", None)
            dtype = encoding["dtype"] = strings() if strings else dtype
    else:
        attrs = _netcdf_attrs(attrs)
        encoding |= {"dtype": dtype, "source": dataset.source, "original_shape": array.shape}
        if convention == "netcdf4":
            encoding |= netcdf4_encoding(array)
        if "least_significant_digit" in attrs:
            encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
        if "_Enum" in every and "_Enum" not in attrs:
            enum = {"enum": every["_Enum"]["members"], "enum_name": every["_Enum"]["name"]}
            encoding["dtype"] = np.dtype(dtype, metadata=enum)
        if (storage["text"] or fixed_text) and not storage["unreadable"]:
            dtype, encoding["dtype"] = np.dtype(object, metadata={"element_type": str}), str
    data = LazyArray(array, False, dtype, Selection.whole(array.shape))
    return xr.Variable(dims, data, attrs, encoding)


def _netcdf_attrs(attrs: dict[str, Any]) -> dict[str, Any]:
    """netCDF4 drops the NULs that C programs leave in text."""
    return {k: v.replace("\0", "") if isinstance(v, str) else v for k, v in attrs.items()}


def _dims(arrays: dict[str, Array]) -> dict[str, tuple[str, ...]]:
    """Axes that the source does not name are shared only where their lengths agree."""
    sizes: dict[str, int] = {}
    result = {}
    unnamed = {name for name, array in arrays.items() if not array._handle.storage()["named_dims"]}
    for name in sorted(arrays, key=unnamed.__contains__):
        array = arrays[name]
        result[name] = tuple(
            dim if sizes.setdefault(dim, size) == size or name not in unnamed else f"{dim}_{size}"
            for dim, size in zip(array.dims, array.shape, strict=True)
        )
    return result


def _complex_dims(variable: xr.Variable) -> bool:
    """Whether its last axis holds real and imaginary parts, as netCDF4's `auto_complex` has it."""
    named = variable.dims[-1:] in (("complex",), ("ri",), ("_pfnc_complex",))
    return named and variable.shape[-1] == 2 and variable.dtype.kind == "f"


def arrays_by_group(dataset: Dataset) -> dict[str, dict[str, Array]]:
    groups: dict[str, dict[str, Array]] = {name: {} for name in dataset.groups}
    for path, array in dataset.items():
        group, _, name = path.rpartition("/")
        groups[group][name] = array
    return groups


def _nothing() -> None:
    """No file stays open."""


@dataclass(frozen=True)
class Decoder:
    """How the groups of a dataset are presented."""

    decoders: Mapping[str, Any]  # xarray's
    indexes: bool = True
    phony_dims: str | None = None  # they are numbered as by netCDF-C, which is h5netcdf's "sort"
    auto_complex: bool | None = None
    use_zarr_fill_value_as_mask: bool | None = None

    def group(self, dataset: Dataset, name: str, arrays: dict[str, Array]) -> xr.Dataset:
        group, dims, fill_is_mask = (
            dataset.groups[name],
            _dims(arrays),
            self.use_zarr_fill_value_as_mask,
        )
        attrs, encoding = dict(group.attrs), dict[str, Any](source=dataset.source)
        if not any(array._handle.storage()["convention"] in _ZARR for array in arrays.values()):
            attrs, encoding["unlimited_dims"] = _netcdf_attrs(attrs), set(group.unlimited_dims)
        stored = {
            key: _variable(dataset, array, dims[key], fill_is_mask) for key, array in arrays.items()
        }
        variables, attrs, coords = _decoded(
            stored, attrs, arrays, self.decoders, fill_is_mask is None
        )
        indexes: dict[Hashable, xr.Index] = {}
        for key, variable in variables.items():
            if self.auto_complex and _complex_dims(variable):
                real, imaginary = variable[..., 0], variable[..., 1]
                variables[key] = real.copy(data=real.values + 1j * imaginary.values)
            if self.indexes and variable.dims == (key,):
                index = indexes[key] = PandasIndex.from_variables({key: variable}, options={})
                variables |= index.create_variables({key: variable})
        if "__values__" in variables:  # as xarray stores a variable that is named None
            variables[None] = variables.pop("__values__")
        ordered = {key: variables[key] for key in sorted(variables, key=coords.__contains__)}
        # The constructor would align the variables, which takes longer than all the rest.
        result = xr.Dataset._construct_direct(
            ordered, coords, attrs=attrs, indexes=indexes, encoding=encoding
        )
        result.set_close(_nothing)  # which xarray's own open_mfdataset calls for each file
        return result

    def root(self, dataset: Dataset) -> xr.Dataset:
        return self.group(dataset, "", arrays_by_group(dataset)[""])

    def groups(self, dataset: Dataset, relative: bool) -> dict[str, xr.Dataset]:
        return {
            (name or ".") if relative else f"/{name}": self.group(dataset, name, arrays)
            for name, arrays in arrays_by_group(dataset).items()
        }


def _decoded(
    stored: dict[str, xr.Variable],
    attrs: dict[str, Any],
    arrays: dict[str, Array],
    decoders: Mapping[str, Any],
    engine_masks: bool,
) -> tuple[dict[Hashable, xr.Variable], dict[Any, Any], set[Hashable]]:
    """The variables, the attributes and the names of the coordinates."""
    lazies = {name: variable._data for name, variable in stored.items()}
    packed = {name: _PACKING.intersection(v.attrs) for name, v in stored.items()}
    # xarray reads from anything with units of time, and an unreadable array must not stop the rest.
    unreadable = [name for name, array in arrays.items() if array._handle.storage()["unreadable"]]
    undecoded = list(unreadable)
    if decoders.get("decode_times", True) is not False:
        undecoded += name_calendars(stored)
    for name in undecoded:
        stored[name].attrs["units"] = ""
    dates = {}
    if decoders.get("decode_times", True) is True and decoders.get("use_cftime") is not False:
        plain = (name for name, v in stored.items() if v.dims == (name,) and name not in undecoded)
        dates = {
            name: found
            for name in plain
            if (found := _model_dates(stored[name], arrays[name])) is not None
        }
        decoders = {**decoders, "decode_times": dict.fromkeys(dates, False) or True}
    variables, kept, coords = decode_cf_variables(stored, attrs, **decoders)
    attrs = dict(kept)
    coords = {name for name, v in variables.items() if name in coords or name in v.dims}
    for name, variable in variables.items():
        array, lazy = arrays[name], lazies[name]
        assert isinstance(lazy, LazyArray)
        lazy.coordinate = name in coords
        if name in undecoded:
            variable.attrs["units"] = array.attrs.get("units")
            if "units" not in array.attrs:
                del variable.attrs["units"]
        unpacked = engine_masks and packed[name] and packed[name].isdisjoint(variable.attrs)
        numbers = array.dtype.kind in "iuf" and variable.dtype.kind in "iuf"
        if name in dates:
            variable.data = dates[name]
            variable.encoding |= {key: variable.attrs.pop(key) for key in ("units", "calendar")}
            continue
        if name in unreadable and array._handle.storage()["parts"] == 1:
            variable.data = Unreadable(array, variable.shape)
        elif array.dtype.names:  # xarray cannot change the byte order of fields
            variable.data = lazy
        elif unpacked and numbers and variable.dtype == array.decoded_dtype:
            variable.data = LazyArray(array, True, variable.dtype, lazy.selection, lazy.coordinate)
    return dict(variables), dict(attrs), coords


def _model_dates(variable: xr.Variable, array: Array) -> Any:
    """Decodes a time axis the quick way, if there is one. Its index would load it anyway."""
    attrs = variable.attrs
    if (
        array.dtype.kind not in "iuf"
        or not variable.size
        or not (_PACKING - _MASKS).isdisjoint(attrs)
    ):
        return None
    if not is_model_time(attrs.get("units"), attrs.get("calendar")):
        return None
    values = array.read()
    if any(np.isin(values, attrs[name]).any() for name in _MASKS.intersection(attrs)):
        return None
    return model_dates(values, attrs["units"], attrs["calendar"])
