"""Sources that are objects: bytes, files, mappings, and those of fsspec and zarr.

One that stands for a path or URL goes to the engine by that name, so that no byte passes through
Python. Any other becomes a store of the engine's, by way of an adapter.
"""

from __future__ import annotations

import io
import json
import mmap
import os
import sys
from collections import ChainMap, UserDict, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from .._context import Context, shared_context
from ..errors import ArgumentError, DeniedError, UnsupportedError
from .adapters import DOCUMENTS, Adapter, Bytes, File, Keys, Mapper, ZarrStore, plain_file
from .kinds import is_a, is_fsspec_mapper, is_lazy_references, is_zarr
from .urls import FSSPEC_ONLY

T = TypeVar("T")

_LONGEST_PATH = 4096
_BUFFERS = (bytearray, memoryview, mmap.mmap)
# The file systems whose URLs the engine reads. A subclass may read them in some other way.
_SCHEMES = {
    "fsspec.implementations.local.LocalFileSystem": "file",
    "fsspec.implementations.http.HTTPFileSystem": "http",
    "s3fs.core.S3FileSystem": "s3",
    "gcsfs.core.GCSFileSystem": "gs",
    "adlfs.spec.AzureBlobFileSystem": "az",
}


class Stored(os.PathLike[str]):
    """The URL of an adapter's store, which lives at least as long as this."""

    def __init__(self, adapter: Adapter, key: str = "") -> None:
        self._arguments = adapter, key
        self._store = adapter.register()
        self._url = f"{self._store.url()}/{key}".rstrip("/")

    def __fspath__(self) -> str:
        return self._url

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, self._arguments


class Remote(NamedTuple):
    """An object that stands for a URL, and the way to read through the object after all."""

    url: str
    scheme: str
    options: dict[str, Any]
    indirect: Callable[[], Stored]


def is_object(source: object) -> bool:
    """Whether `source` is one source, although it may be iterable."""
    return (
        isinstance(source, _BUFFERS)
        or hasattr(source, "read")
        or is_a(source, "fsspec.core", "OpenFile")
        or is_zarr(source)
    )


def _is_content(data: bytes) -> bool:
    """Bytes are a path unless they cannot be one, or are JSON. Every binary format has a NUL."""
    if len(data) > _LONGEST_PATH or b"\0" in data:
        return True
    text = data.removeprefix(b"\xef\xbb\xbf").strip()
    return text.startswith(b"{") and text.endswith(b"}") and not os.path.lexists(data)


def _is_stored_value(value: object) -> bool:
    """Whether a mapping's value is an object's own bytes, and no reference to them."""
    if isinstance(value, bytes):
        return not value.startswith(b"base64:")
    return isinstance(value, _BUFFERS) or hasattr(value, "as_numpy_array")


def _holds_bytes(mapping: Mapping[str, Any]) -> bool:
    """Tells a Zarr store from references, some of which are not bytes."""
    if isinstance(mapping, (dict, UserDict, ChainMap, MappingProxyType)):
        return len(mapping) > 0 and all(map(_is_stored_value, mapping.values()))
    # Any other mapping may fetch its values, so two must do. Small arrays are often inlined among
    # references, so the chunk is one of the array that has the most.
    documents: list[str] = []
    chunks: dict[str, list[str]] = defaultdict(list)
    for key in mapping:
        folder, _, leaf = str(key).rpartition("/")
        (documents if leaf in DOCUMENTS else chunks[folder]).append(key)
    longest = max(sorted(chunks), key=lambda folder: len(chunks[folder]), default="")
    samples = [min(keys, key=str) for keys in (documents, chunks[longest]) if keys]
    return bool(samples) and all(_is_stored_value(mapping[key]) for key in samples)


def _by_name(system: Any, path: str, indirect: Callable[[], Stored]) -> str | Remote | Stored:
    system = getattr(system, "sync_fs", system)  # zarr wraps those that are not asynchronous
    scheme = _SCHEMES.get(f"{type(system).__module__}.{type(system).__qualname__}")
    if scheme == "file":
        return path
    # The engine would take these for a pattern or a query.
    special = set("*[" if scheme == "http" else "*[?#").intersection(
        path.partition("://")[2] or path
    )
    if scheme is None or special or system.storage_args:
        return indirect()
    options = {k: v for k, v in system.storage_options.items() if k not in FSSPEC_ONLY}
    url = path if scheme == "http" else f"{scheme}://{system._strip_protocol(path)}"
    return Remote(url, scheme, options, indirect)


def _local_path(file: Any) -> str | None:
    """The path that leads to an open file, if one does."""
    raw = plain_file(file)
    if raw is None or isinstance(raw.name, int):
        return None
    with suppress(OSError):
        if os.path.samestat(os.stat(raw.name), os.fstat(raw.fileno())):
            return os.path.realpath(os.fsdecode(raw.name))
    return None


def _from_file(file: Any) -> str | Remote | Stored:
    if is_a(file, "fsspec.implementations.local", "LocalFileOpener") and not file.compression:
        file = file.f
    if isinstance(file, io.TextIOBase):
        raise ArgumentError("a file must be opened in binary mode, with 'rb'")
    if getattr(file, "closed", False):
        raise ArgumentError(f"the {type(file).__name__} has been closed")
    if hasattr(file, "readable") and not file.readable():
        raise ArgumentError(f"the {type(file).__name__} is not open for reading")
    if type(file) is io.BytesIO:
        return Stored(Bytes(file.getvalue()))
    if not hasattr(file, "seek") or (hasattr(file, "seekable") and not file.seekable()):
        return Stored(Bytes(file.read()))
    if plain_file(file):
        file.flush()

    def indirect() -> Stored:
        return Stored(File(file), File.KEY)

    if is_a(file, "fsspec.spec", "AbstractBufferedFile"):
        # A file may have options of its own, such as a version or headers.
        own = {
            k: v for k, v in (file.kwargs or {}).items() if v is not None and k not in FSSPEC_ONLY
        }
        shared = all(file.fs.storage_options.get(name) == value for name, value in own.items())
        if shared and not getattr(file, "version_id", None):
            return _by_name(file.fs, file.path, indirect)
    return _local_path(file) or indirect()


def _from_zarr(source: Any) -> object:
    place = getattr(source, "store_path", source)
    store, key = (
        (place.store, place.path) if is_a(place, "zarr.storage", "StorePath") else (place, "")
    )

    def indirect() -> Stored:
        return Stored(ZarrStore(store), key)

    stores = sys.modules["zarr.storage"]
    if type(store) is stores.LocalStore:
        return os.path.join(os.path.abspath(store.root), key)
    if type(store) is not stores.FsspecStore:
        return indirect()
    path = f"{store.path.rstrip('/')}/{key}".rstrip("/")
    if hasattr(store.fs, "references"):
        return store.fs.get_mapper(path.strip("/"))
    return _by_name(store.fs, path, indirect)


def _classify(source: Any) -> Any:
    """A path, `Stored` or `Remote` for an object; any other source as it is."""
    if isinstance(source, str):
        return source
    if isinstance(source, list):
        return [_classify(item) for item in source]
    if isinstance(source, _BUFFERS) or (isinstance(source, bytes) and _is_content(source)):
        return Stored(Bytes(source))
    if is_zarr(source):
        return _from_zarr(source)
    if is_a(source, "fsspec.core", "OpenFile"):
        if source.compression:
            return _from_file(source.open())
        return _by_name(
            source.fs, source.path, lambda: Stored(File(source.fs.open(source.path)), File.KEY)
        )
    if is_fsspec_mapper(source):
        if hasattr(source.fs, "references"):
            return source
        return _by_name(source.fs, source.root, lambda: Stored(Mapper(source)))
    if hasattr(source, "read"):
        return _from_file(source)
    ours = type(source).__module__.startswith(("hyperslab.", "xarray."))
    if isinstance(source, Mapping) and not ours and not is_lazy_references(source):
        return Stored(Keys(source)) if _holds_bytes(source) else source
    return source


def _leaves(sources: list[Any]) -> Iterator[Any]:
    for source in sources:
        yield from _leaves(source) if isinstance(source, list) else (source,)


def _context_for(remote: Remote) -> Context | None:
    """A context with the object's storage options, unless the engine does not take them all."""
    with suppress(ArgumentError):
        made = Context(storage_options={remote.scheme: remote.options})
        return shared_context(made._settings, None, None)
    return None


def _can_read(context: Context | None, remote: Remote) -> bool:
    if not remote.options:
        return True
    held = json.loads(context._settings.get("storage_options", "{}")) if context else {}
    return bool(held.get(remote.scheme, held) == remote.options)


def _settle(sources: list[Any], by_name: Callable[[Remote], bool]) -> list[Any]:
    def settled(source: Any) -> Any:
        if isinstance(source, Remote):
            return source.url if by_name(source) else source.indirect()
        return _settle(source, by_name) if isinstance(source, list) else source

    return [settled(source) for source in sources]


def open_objects(
    sources: list[Any], context: Context | None, open: Callable[[list[Any], Context | None], T]
) -> T:
    """Calls `open` with a name in place of each object, and a context that can read those names."""
    classified = _classify(sources)
    leaves = list(_leaves(classified))
    remotes = [source for source in leaves if isinstance(source, Remote)]
    if not remotes:
        return open(classified, context)
    fitted = context
    # An object's secrets are not for the other sources' servers.
    alone = all(
        (source.scheme, source.options) == (remotes[0].scheme, remotes[0].options)
        if isinstance(source, Remote)
        else isinstance(source, Stored) or (isinstance(source, str) and "://" not in source)
        for source in leaves
    )
    if context is None and alone and remotes[0].options:
        fitted = _context_for(remotes[0])
    # The object may sign in, or list a folder, in ways that its options do not tell.
    if any(_can_read(fitted, remote) for remote in remotes):
        with suppress(DeniedError, UnsupportedError):
            return open(_settle(classified, lambda remote: _can_read(fitted, remote)), fitted)
    return open(_settle(classified, lambda _: False), context)
