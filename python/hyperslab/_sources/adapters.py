"""Python objects as stores of the engine, which calls them on any of its threads.

Pickles name `restore`, the classes here and their arguments, so those are permanent.
"""

from __future__ import annotations

import io
import os
import pickle
import threading
import weakref
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any, TypeAlias

from .. import _core
from ..errors import ArgumentError

Listing: TypeAlias = "list[tuple[bytes, bool]] | None"

DOCUMENTS = frozenset(("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"))


def as_view(value: Any) -> memoryview:
    """The bytes of a buffer, or of one of zarr's."""
    view = memoryview(value.as_numpy_array() if hasattr(value, "as_numpy_array") else value)
    return view if view.c_contiguous else memoryview(view.tobytes())


def plain_file(file: Any) -> io.FileIO | None:
    """The descriptor under `file`, unless something between them could change the bytes."""
    raw = file.raw if type(file) in (io.BufferedReader, io.BufferedRandom) else file
    return raw if type(raw) is io.FileIO else None


class Adapter:
    """A store by its name, which is new at each opening, so that nothing is cached between."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.name = os.urandom(16).hex()

    def register(self) -> _core.Store:
        return _core.store(self, self.name, None)

    def open(self, key: str) -> memoryview | int | None:
        """An object's bytes, or its size if `read` is to be asked; None if it is absent."""
        raise NotImplementedError

    def read(self, key: str, offset: int, size: int) -> bytes | memoryview:
        raise NotImplementedError

    def list(self, folder: str) -> Listing:
        """The names directly in a folder, and whether each is one; None if there is no telling."""
        return None

    def portable(self) -> Any:
        return self.source

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            state = pickle.dumps(self.portable())
        except Exception as error:
            raise ArgumentError(
                f"a dataset that reads from a {type(self.source).__name__} cannot be pickled, "
                f"because that cannot ({type(error).__name__}); open its bytes, path or URL instead"
            ) from error
        return restore, (type(self), self.name, state)


def restore(kind: type[Adapter], name: str, state: bytes) -> Adapter:
    adapter = kind(pickle.loads(state))
    adapter.name = name
    return adapter


class Bytes(Adapter):
    """The contents of one file. What could be written to is copied."""

    def __init__(self, source: Any) -> None:
        view = as_view(source)
        owner = view.obj
        constant = view.readonly and memoryview(owner).readonly
        whole = type(owner) is bytes and len(owner) == view.nbytes
        super().__init__(owner if whole else view if constant else view.tobytes())

    def register(self) -> _core.Store:
        return _core.store(self, self.name, self.source)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bytes, (bytes(self.source),)


class _Cursor:
    """Guards the position of one file object, however many datasets read it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.process = os.getpid()


_cursors: weakref.WeakValueDictionary[int, _Cursor] = weakref.WeakValueDictionary()
_cursors_lock = threading.Lock()


def _reset_in_child() -> None:
    global _cursors_lock
    _cursors_lock = threading.Lock()
    _cursors.clear()


os.register_at_fork(after_in_child=_reset_in_child)


class File(Adapter):
    """A file object that can seek, as the one object of a store."""

    KEY = "file.bin"

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        with _cursors_lock:
            self._cursor = _cursors.setdefault(id(source), _Cursor())
        self._size: int | None = None

    def _own_file(self) -> tuple[Any, _Cursor]:
        """A forked child may share a position or connection with its parent, so needs a copy."""
        if self._cursor.process != os.getpid():
            with _cursors_lock:
                if self._cursor.process != os.getpid():
                    try:
                        copy = pickle.loads(pickle.dumps(self.source))
                    except Exception as error:
                        raise OSError(
                            f"a {type(self.source).__name__} cannot be read after a fork, since it "
                            "cannot be copied; open its bytes, path or URL instead"
                        ) from error
                    self._inherited, self.source = self.source, copy  # closing it might flush it
                    self._cursor = _Cursor()
        return self.source, self._cursor

    def open(self, key: str) -> int | None:
        if key != self.KEY:
            return None
        if raw := plain_file(self.source):
            return os.fstat(raw.fileno()).st_size
        if self._size is None:
            file, cursor = self._own_file()
            with cursor.lock:
                file.seek(0, os.SEEK_END)
                self._size = file.tell()
        return self._size

    def read(self, key: str, offset: int, size: int) -> bytes:
        if raw := plain_file(self.source):
            return os.pread(raw.fileno(), size, offset)
        file, cursor = self._own_file()
        pieces = []
        with cursor.lock:
            file.seek(offset)
            while size > 0 and (piece := file.read(size)):
                pieces.append(piece)
                size -= len(piece)
        return b"".join(pieces)


def _names_in(folder: str, keys: Iterable[Any]) -> Listing:
    prefix = f"{folder}/" if folder else ""
    below = (key[len(prefix) :] for key in keys if isinstance(key, str) and key.startswith(prefix))
    found = {key.partition("/")[:2] for key in below}
    return [(os.fsencode(name), bool(slash)) for name, slash in found if name]


class Keys(Adapter):
    """A mapping from a Zarr store's keys to bytes."""

    source: Mapping[str, Any]

    def open(self, key: str) -> memoryview | None:
        try:
            value = self.source[key]
        except KeyError:
            return None
        if isinstance(value, (str, list, tuple)):
            raise ArgumentError("the mapping holds references among its bytes: give dict(mapping)")
        return as_view(value)

    def list(self, folder: str) -> Listing:
        return _names_in(folder, tuple(self.source))


class Mapper(Keys):
    """An fsspec mapper, whose file system can list one folder alone."""

    source: Any

    def list(self, folder: str) -> Listing:
        path = f"{self.source.root}/{folder}".rstrip("/")
        try:
            found = self.source.fs.ls(path, detail=True)
        except FileNotFoundError:
            return []
        names = ((item["name"].rstrip("/"), item["type"] == "directory") for item in found)
        return [
            (os.fsencode(name.rpartition("/")[2]), is_folder)
            for name, is_folder in names
            if name.strip("/") != path.strip("/")
        ]


class ZarrStore(Adapter):
    """A store of zarr-python 3, run on zarr's event loop, to which its connections belong."""

    WHOLE = 512 << 10  # an object of at most this size is not worth reading in ranges

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        self._stores = import_module("zarr.abc.store")
        self._sync = import_module("zarr.core.sync").sync
        self._prototype = import_module("zarr.core.buffer.cpu").buffer_prototype
        self._sync(source._ensure_open())  # as zarr does before it uses a store

    def open(self, key: str) -> memoryview | int | None:
        if not key:
            return None
        # The inherited `getsize` fetches the object.
        if type(self.source).getsize is not self._stores.Store.getsize:
            try:
                size: int = self._sync(self.source.getsize(key))
            except (FileNotFoundError, KeyError):
                size = 0
            if size > self.WHOLE:
                return size
        value = self._sync(self.source.get(key, self._prototype))
        return None if value is None else as_view(value)

    def read(self, key: str, offset: int, size: int) -> memoryview:
        wanted = self._stores.RangeByteRequest(offset, offset + size)
        value = self._sync(self.source.get(key, self._prototype, wanted))
        return as_view(b"" if value is None else value)

    async def _names(self, folder: str) -> Listing:
        """A store does not say which names are folders. In a group, all but its documents are."""
        names = {name.strip("/") async for name in self.source.list_dir(folder)}
        return [(os.fsencode(name), name not in DOCUMENTS) for name in names if name]

    def list(self, folder: str) -> Listing:
        names: Listing = self._sync(self._names(folder)) if self.source.supports_listing else None
        return names
