"""URLs that only fsspec reads: its other file systems, and chains such as `simplecache::s3://`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from ..errors import NotFoundError

# These say how fsspec runs, and not what it reads.
FSSPEC_ONLY = frozenset(("asynchronous", "loop", "skip_instance_cache", "max_concurrency"))
_PROTOCOL = re.compile(r"([a-z]\w+)(?:::|://)")
_OURS = {"file", "http", "https", "s3", "s3a", "gs", "gcs", "az", "abfs", "abfss"}


def is_fsspec_url(source: object) -> bool:
    found = _PROTOCOL.match(source) if isinstance(source, str) else None
    if found is None or found[1] in _OURS or find_spec("fsspec") is None:
        return False
    from fsspec import available_protocols

    return found[1] in available_protocols()


def through_fsspec(sources: Any, options: Mapping[str, Any] | None) -> Any:
    """The sources, with a list of fsspec's mappers or files in place of each such URL."""
    if isinstance(sources, (list, tuple)):
        return [through_fsspec(source, options) for source in sources]
    if not is_fsspec_url(sources):
        return sources
    import fsspec

    system, pattern = fsspec.url_to_fs(sources, **(options or {}))
    paths = sorted(system.glob(pattern)) if set("*?[").intersection(pattern) else [pattern]
    found = [
        system.open(path) if system.isfile(path) else system.get_mapper(path)
        for path in paths
        if system.exists(path) or not path
    ]
    if not found:
        raise NotFoundError(f"no files to open: {sources.partition('?')[0]}")
    return found[0] if len(found) == 1 else found
