"""Contexts, and which of them a process shares."""

from __future__ import annotations

import gc
import numbers
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from . import _core, _pickle
from .errors import ArgumentError

Size: TypeAlias = int | float | str
Credentials: TypeAlias = Callable[[str], Mapping[str, Any]]

_LEAST_MEMORY = 10**6


def parse_size(name: str, value: Size) -> int:
    """Bytes, from a number or from text such as "256MB"."""
    if isinstance(value, str):
        try:
            return _core.parse_size(value)
        except ValueError as error:
            raise ArgumentError(f"{name}: {error}") from None
    if isinstance(value, numbers.Real) and value is not True and 0 <= value < 2**63:
        return int(value)
    raise ArgumentError(f"{name} must be a number of bytes or text such as '256MB', not {value!r}")


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ArgumentError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) < 2**63:
        raise ArgumentError(f"{name} must be at least {least} and below 2**63, not {value}")
    return int(value)


def _seconds(name: str, value: float) -> float:
    if not isinstance(value, numbers.Real) or not value >= 0:
        raise ArgumentError(f"{name} must be a number of seconds, not {value!r}")
    return float(value)


def _text(name: str, value: str) -> str:
    if not isinstance(value, str):
        raise ArgumentError(f"{name} must be text, not {value!r}")
    return value


def _folder(_: str, value: str | os.PathLike[str]) -> bytes:
    path = os.fsencode(value)
    return os.path.abspath(os.path.expanduser(path)) if path else b""


def _options_json(name: str, options: Mapping[str, Any]) -> str:
    import json

    def plain(value: object) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        # The value itself may be a secret.
        raise ArgumentError(
            f"{name} cannot hold a {type(value).__name__}; "
            "pass tokens as text, or through a `credentials` callback"
        )

    if not isinstance(options, Mapping):
        raise ArgumentError(f"{name} must be a dict, not a {type(options).__name__}")
    return json.dumps(options, sort_keys=True, default=plain)


def _supply(credentials: Credentials, service: str) -> bytes | str:
    """JSON for the engine as bytes, or else what went wrong."""
    try:
        return _options_json("its result", credentials(service)).encode()
    except Exception as error:
        return f"raised {type(error).__name__}: {error}"


def _dask_worker_memory() -> int:
    """The `memory_limit` of the Dask workers in this process; 0 if there is none.

    `get_worker` answers only inside a task, and a task's context is unpickled before it starts.
    """
    if (module := sys.modules.get("distributed.worker")) is None:
        return 0
    kinds = module.Worker, *module.Worker.__subclasses__()
    workers = [found for found in gc.get_referrers(*kinds) if type(found) in kinds]
    managers = [getattr(w, "memory_manager", None) for w in workers if w.status.name != "closed"]
    return sum(manager.memory_limit or 0 for manager in managers if manager)


class Context:
    """Threads, a memory budget, caches and connections, shared by the datasets opened in it.

    An argument left at None comes from its variable (HYPERSLAB_MEMORY and so on), and failing that
    has its default, worked out in the process that reads. Sizes are bytes, or text such as "256MB"
    (10^6) and "256MiB".
    """

    def __init__(
        self,
        *,
        memory: Size | None = None,
        threads: int | None = None,
        cache: Size | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_dir_size: Size | None = None,
        memcached: str | None = None,
        revalidate: str | None = None,
        missing: str | None = None,
        storage_options: Mapping[str, Any] | None = None,
        retry_timeout: float | None = None,
        lease_timeout: float | None = None,
        credentials: Credentials | None = None,
    ) -> None:
        given: tuple[tuple[str, Any, Callable[[str, Any], Any]], ...] = (
            ("memory", memory, parse_size),
            ("threads", threads, partial(whole_number, least=1)),
            ("cache", cache, parse_size),
            ("cache_dir", cache_dir, _folder),
            ("cache_dir_size", cache_dir_size, parse_size),
            ("memcached", memcached, _text),
            ("revalidate", revalidate, _text),
            ("missing", missing, _text),
            ("storage_options", storage_options, _options_json),
            ("retry_timeout", retry_timeout, _seconds),
            ("lease_timeout", lease_timeout, _seconds),
        )
        if credentials is not None and not callable(credentials):
            raise ArgumentError("credentials must be a function of the service's name")
        settings = {name: parse(name, value) for name, value, parse in given if value is not None}
        self._start(settings, credentials, None if credentials is None else os.urandom(8))

    def _start(
        self, settings: dict[str, Any], credentials: Credentials | None, origin: bytes | None
    ) -> None:
        self._settings = settings
        self._credentials = credentials
        # Copies of a callback need not compare equal, so this tells which context they came from.
        self._origin = origin
        supplier = None if credentials is None else partial(_supply, credentials)
        self._handle = _core.context(**settings, credentials=supplier)
        if "memory" not in settings and not os.environ.get("HYPERSLAB_MEMORY"):
            share = _dask_worker_memory() // 4
            if 0 < share < self.stats()["memory_limit"]:
                fitted = {"memory": max(share, settings.get("cache", 0), _LEAST_MEMORY)}
                self._handle = _core.context(**settings, **fitted, credentials=supplier)

    def stats(self) -> dict[str, Any]:
        """Totals since the context was made, or since the fork in a child process.

        `tiers` holds the `hits` and `bytes` of "memory", "directory" and "memcached".
        """
        return self._handle.stats()

    def __reduce__(self) -> tuple[Any, ...]:
        with _lock:
            _shared.setdefault(_key(self._settings, self._origin), self)
        return _pickle.context, (_pickle.VERSION, self._settings, self._credentials, self._origin)

    def __copy__(self) -> Context:
        return self

    def __deepcopy__(self, memo: object) -> Context:
        return self

    def __dask_tokenize__(self) -> object:
        """The settings that can change what a read gives. The options may name another server."""
        return self._settings.get("missing"), self._settings.get("storage_options")

    def __repr__(self) -> str:
        shown = dict(self._settings)
        if "cache_dir" in shown:
            shown["cache_dir"] = os.fsdecode(shown["cache_dir"])
        parts = [f"{k}=..." if k == "storage_options" else f"{k}={v!r}" for k, v in shown.items()]
        if self._credentials is not None:
            parts.append("credentials=...")
        return f"hyperslab.Context({', '.join(parts)})"


_lock = threading.RLock()
_default: Context | None = None
_shared: weakref.WeakValueDictionary[object, Context] = weakref.WeakValueDictionary()
# A worker holds no dataset between two tasks, and the cache must survive that. The bound lets go of
# contexts whose tokens have been replaced.
_recent: deque[Context] = deque(maxlen=8)


def _key(settings: dict[str, Any], origin: bytes | None) -> object:
    return tuple(sorted(settings.items())), origin


def default_context() -> Context:
    """The context of datasets that were opened without one."""
    global _default
    with _lock:
        if _default is None:
            _default = Context()
        return _default


def resolve_context(context: Context | None) -> Context:
    if context is None:
        return default_context()
    if not isinstance(context, Context):
        raise ArgumentError(f"context must be a hyperslab.Context, not a {type(context).__name__}")
    return context


def refuse_context_options(options: Mapping[str, Any]) -> None:
    """For calls that pass their other keywords on, where Python's own message would mislead."""
    for name in options:
        if name in (Context.__init__.__kwdefaults__ or ()):
            raise TypeError(
                f"{name} belongs to a context: pass context=hyperslab.Context({name}=...)"
            )


def shared_context(
    settings: dict[str, Any], credentials: Credentials | None, origin: bytes | None
) -> Context:
    """This process's one context with these arguments."""
    if not settings and credentials is None:
        return default_context()
    key = _key(settings, origin)
    with _lock:
        found = _shared.get(key)
        if found is None:
            alike = (c for c in _shared.values() if c._settings == settings)
            found = next((c for c in alike if c._credentials == credentials), None)
        if found is None:
            found = Context.__new__(Context)
            found._start(settings, credentials, origin)
            _recent.append(found)
        _shared[key] = found
        return found


def _reset_in_child() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_reset_in_child)
