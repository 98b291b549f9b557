"""The arrays among the arguments of a NumPy function, which may be inside lists."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


def leaves(value: Any) -> Iterator[Any]:
    if type(value) in (list, tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def replaced(value: Any, kind: type[T], change: Callable[[T], Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(replaced(item, kind, change) for item in value)
    return change(value) if isinstance(value, kind) else value
