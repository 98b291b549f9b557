"""Datasets and their groups."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from . import _attrs, _core, _pickle
from ._args import location
from ._array import Array
from ._context import Context
from .errors import ArgumentError, NoSuchArrayError


class Group(NamedTuple):
    attrs: dict[str, Any]
    dims: dict[str, int]  # those that a NetCDF group defines; none for Zarr
    unlimited_dims: tuple[str, ...]


class Contents:
    """What a dataset shares with its arrays, which outlive its `close`. A pickle holds it once,
    however many of the arrays it has, and it comes back as a `Dataset`.
    """

    __slots__ = ("__weakref__", "_digest", "context", "handle")

    def __init__(self, handle: _core.Dataset, context: Context) -> None:
        self.handle, self.context = handle, context
        self._digest: str | None = None

    def digest(self) -> object:
        """Equal for datasets that read the same values."""
        if self._digest is None:
            self._digest = self.handle.digest()
        return self._digest

    def token(self) -> object:
        return self.digest(), self.context.__dask_tokenize__()

    def __reduce__(self) -> tuple[Any, ...]:
        state = _pickle.VERSION, self.handle.serialize(), self.context
        return _pickle.dataset, (*state, *_core.adapters_of(self.handle))


class Dataset(Mapping[str, Array]):
    """Arrays by name, "group/name" too. Made by `hyperslab.open`, and never changed."""

    def __init__(self, handle: _core.Dataset, context: Context) -> None:
        self._open: Contents | None = Contents(handle, context)
        self._positions = {name: position for position, name in enumerate(handle.names())}
        self._arrays: dict[str, Array] = {}
        self._groups: dict[str, Group] | None = None
        self.format, self.source, self.source_count, self.concat_dim = handle.describe()

    @property
    def _contents(self) -> Contents:
        contents = self._open
        if contents is None:
            raise ArgumentError(f"{self.source}: the dataset is closed")
        return contents

    @property
    def _handle(self) -> _core.Dataset:
        return self._contents.handle

    @property
    def context(self) -> Context:
        return self._contents.context

    @property
    def groups(self) -> dict[str, Group]:
        """By name: "" for the root, else "a/b"."""
        if self._groups is None:
            self._groups = {
                name: Group(
                    _attrs.to_dict(attrs),
                    {dim: length for dim, length, _ in dims},
                    tuple(dim for dim, _, unlimited in dims if unlimited),
                )
                for name, attrs, dims in self._handle.groups()
            }
        return self._groups

    @property
    def attrs(self) -> dict[str, Any]:
        return self.groups[""].attrs

    def __getitem__(self, name: str) -> Array:
        array = self._arrays.get(name)
        if array is None:
            contents = self._contents
            if name not in self:
                known = ", ".join(map(repr, list(self)[:20])) + (", ..." if len(self) > 20 else "")
                raise NoSuchArrayError(f"{self.source}: no array {name!r} among [{known}]")
            name = name.removeprefix("/")
            array = Array(contents, name, contents.handle.array(self._positions[name]))
            array = self._arrays.setdefault(name, array)
        return array

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.removeprefix("/") in self._positions

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an index file, which `hyperslab.open` opens without touching a source."""
        self._handle.save(location(path))

    def to_references(self, path: str | os.PathLike[str]) -> None:
        """Writes kerchunk references: Parquet for a name in ".parquet" or ".parq", else JSON."""
        name = os.fsdecode(location(path))
        if name.rstrip("/").lower().endswith((".parquet", ".parq")):
            from ._write.parquet import write

            write(self._handle, name)
        else:
            _core.save_references(self._handle, location(path))

    def close(self) -> None:
        """Lets go of the metadata. Arrays already taken, and reads in flight, keep working."""
        self._open = None
        self._arrays = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return copy.copy, (self._contents,)

    def __copy__(self) -> Dataset:
        twin = Dataset(self._handle, self.context)
        twin._open = self._contents
        return twin

    def __deepcopy__(self, memo: object) -> Dataset:
        return self.__copy__()

    def __dask_tokenize__(self) -> object:
        return self._contents.token()

    def __repr__(self) -> str:
        from ._repr import dataset_text

        return dataset_text(self)

    def _repr_html_(self) -> str:
        from ._repr import dataset_html

        return dataset_html(self)
