"""A slice of an array that xarray would hold in NumPy is a view, so a write to it reaches both."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Base(NamedTuple):
    """The array that a slice was taken from."""

    array: Any
    key: Any

    def write(self, write: Callable[[Any], object], *, in_numpy: bool) -> None:
        """Does to the array's part, as it is now, what is about to be done to the slice."""
        part = self.array[self.key]
        part = np.array(part) if in_numpy else copy.copy(part)
        write(part)
        self.array.write_back(self.key, part)


def gives_view(key: Any) -> bool:
    items = key if isinstance(key, tuple) else (key,)
    return all(item is ... or isinstance(item, (slice, numbers.Integral)) for item in items)
