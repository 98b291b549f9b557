"""Sources that only Python can open: references in dicts, fsspec mappers and Parquet."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._args import location
from .._context import Context, shared_context
from .._dataset import Dataset
from ..errors import ArgumentError, FormatError, UnsupportedError
from .kinds import is_fsspec_mapper, is_lazy_references
from .options import OpenOptions


def _plain(value: object) -> Any:
    if hasattr(value, "to_bytes") and not isinstance(value, (int, np.integer)):
        value = value.to_bytes()  # a zarr buffer, as kerchunk leaves them
    if isinstance(value, (bytes, bytearray, memoryview)):
        if bytes(value[:7]) == b"base64:":  # encoded already, as fsspec takes it
            return bytes(value).decode("latin-1")
        return "base64:" + base64.b64encode(value).decode()
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise FormatError(f"references cannot hold a {type(value).__name__}")


def _open_dict(
    references: Mapping[str, Any], context: Context, group: str = "", origin: str | None = None
) -> _core.Dataset:
    text = json.dumps(references, default=_plain, separators=(",", ":")).encode()
    where = None if origin is None else location(origin)
    return _core.open_references(
        context._handle, text, (), where, **OpenOptions(group=group or None).keywords()
    )


def _has_unwritten_edits(references: Any) -> bool:
    """fsspec has no public word for this. Its pending chunks are under keys that are pairs."""
    held = references._items
    if any(isinstance(key, tuple) and value for key, value in held.items()):
        return True
    return json.dumps(references.zmetadata) != json.dumps(
        json.loads(held.get(".zmetadata", "{}")).get("metadata")
    )


def _open_lazy(references: Any, context: Context, group: str = "") -> _core.Dataset:
    """fsspec's LazyReferenceMapper is a view of a Parquet folder, with the edits made to it."""
    from .parquet import open_parquet

    if _has_unwritten_edits(references):
        keys = (key for key in references if isinstance(key, str) and key != ".zmetadata")
        present = {key: value for key in keys if (value := references.get(key)) is not None}
        return _open_dict(present, context, group)

    return open_parquet(
        references.fs.unstrip_protocol(references.root), context, OpenOptions(group=group or None)
    )


def _open_mapper(mapper: Any, context: Context, options: OpenOptions) -> Iterator[_core.Dataset]:
    system = mapper.fs
    references = getattr(system, "references", None)
    if references is None:
        yield from open_members(system.unstrip_protocol(mapper.root), context, options)
    elif is_lazy_references(references):
        yield _open_lazy(references, context, mapper.root)
    else:
        if system.target:
            references = {
                key: [system.target, *value[1:]] if _lacks_target(value) else value
                for key, value in references.items()
            }
        # Relative targets resolve beside the file that the references came from.
        given = system.storage_options.get("fo", next(iter(system.storage_args), None))
        origin = given if isinstance(given, str) and "::" not in given else None
        yield _open_dict(references, context, mapper.root, origin)


def _lacks_target(value: object) -> bool:
    return isinstance(value, (list, tuple)) and len(value) > 0 and value[0] is None


def _open_path(path: str, context: Context, options: OpenOptions) -> Iterator[_core.Dataset]:
    for match in _core.find_sources(context._handle, (location(path),)):
        try:
            yield _core.open(context._handle, (location(match),), **options.of_format().keywords())
        except UnsupportedError:
            if _core.detect_format(context._handle, location(match)) != "kerchunk-parquet":
                raise
            from .parquet import open_parquet

            yield open_parquet(match, context, options.of_format())


def open_members(source: object, context: Context, options: OpenOptions) -> Iterator[_core.Dataset]:
    """What one item of `sources` stands for, before joining."""
    if isinstance(source, Dataset):
        yield source._handle
    elif isinstance(source, (str, bytes, os.PathLike)):
        yield from _open_path(os.fsdecode(source), context, options)
    elif not isinstance(source, Mapping):
        raise ArgumentError(
            f"a source is a path, a URL or a dict of references, not a {type(source).__name__}"
        )
    elif is_lazy_references(source):
        yield _open_lazy(source, context)
    elif is_fsspec_mapper(source):
        yield from _open_mapper(source, context, options)
    else:
        yield _open_dict(source, context)


def mapper_context(mapper: Any) -> Context | None:
    """A context with the options that an fsspec mapper has for its data, if it has any."""
    system = mapper.fs
    options = system.storage_options
    if hasattr(system, "references"):
        options = options.get("remote_options")
    if not options:
        return None
    return shared_context(Context(storage_options=options)._settings, None, None)
