"""The NumPy functions that only rearrange an array, as selections from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._selection import Axis, Selection

_PERMUTING = {np.transpose, np.moveaxis, np.swapaxes, np.rollaxis}
_RESHAPING = {np.expand_dims, np.squeeze, np.reshape, np.atleast_1d}


def _with_other_unit_axes(old: tuple[int, ...], new: tuple[int, ...]) -> Selection | None:
    if [n for n in old if n != 1] != [n for n in new if n != 1]:
        return None
    if old == new:
        return Selection.whole(old)
    places = iter(d for d, n in enumerate(new) if n != 1)
    return Selection(new, tuple(((), 0) if n == 1 else ((next(places),), range(n)) for n in old))


def _broadcast(old: tuple[int, ...], new: tuple[int, ...]) -> Selection:
    first = len(new) - len(old)
    axes: list[Axis] = [
        ((d,), range(n)) if n == new[d] else ((), 0) for d, n in enumerate(old, first)
    ]
    return Selection(new, tuple(axes))


def rearranged(
    func: Callable[..., Any],
    shape: tuple[int, ...],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
) -> Selection | None:
    """What `func(array, *args, **kwargs)` selects from an array of `shape`; None if it does more.

    NumPy itself checks the arguments, on an array that takes no memory.
    """
    if func in _PERMUTING:
        order = func(np.empty(range(len(shape)), bool), *args, **kwargs).shape
        return Selection.whole(shape).transpose(order)
    if func in _RESHAPING or func is np.broadcast_to:
        if "copy" in kwargs or (func is np.atleast_1d and args):
            return None
        new = func(np.broadcast_to(False, shape), *args, **kwargs).shape
        return (
            _broadcast(shape, new) if func is np.broadcast_to else _with_other_unit_axes(shape, new)
        )
    return None
