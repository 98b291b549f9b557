"""What several functions take as arguments. This imports no other module but `errors`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeVar

from .errors import ArgumentError

T = TypeVar("T")


class Executor(Protocol):
    """A `concurrent.futures.Executor`, a Dask `Client` or the like."""

    def submit(self, function: Callable[..., Any], /, *args: Any) -> Any: ...


def _call(job: Callable[[], T], nonce: str) -> T:
    return job()


def run_on(executor: Executor, job: Callable[[], T]) -> T:
    # Without the nonce, Dask would answer a repeated call from memory although the files changed.
    result: T = executor.submit(_call, job, os.urandom(8).hex()).result()
    return result


def is_xarray(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(
        value, (xarray.Dataset, xarray.DataArray, xarray.DataTree)
    )


def names(value: str | Iterable[str] | None) -> list[str]:
    return [] if value is None else [value] if isinstance(value, str) else list(value)


def location(path: str | bytes | os.PathLike[str]) -> bytes:
    """A path or URL as the engine takes it."""
    try:
        encoded = os.fsencode(path)
    except TypeError:
        raise ArgumentError(f"expected a path or URL, not a {type(path).__name__}") from None
    if b"\0" in encoded:
        raise ArgumentError("a path or URL cannot hold a NUL character")
    return encoded


def engine_name(what: str, name: object) -> bytes:
    if not isinstance(name, str) or "\0" in name:
        raise ArgumentError(f"{what}: a name must be text, not {name!r}")
    return os.fsencode(name)


def items_by_name(what: str, mapping: Mapping[str, Any] | None) -> list[tuple[bytes, Any]]:
    if mapping is not None and not isinstance(mapping, Mapping):
        raise ArgumentError(f"{what} must be a dict by dimension, not {mapping!r}")
    return [(engine_name(what, dim), value) for dim, value in (mapping or {}).items()]
