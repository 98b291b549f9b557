"""What stands for an array that cannot be read."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from .._array import Array
from ..errors import UnsupportedError


class Unreadable:
    """`load()` leaves an array of an unknown kind alone, so this does not stop the others."""

    def __init__(self, array: Array, shape: tuple[int, ...]) -> None:
        self._array, self.shape, self.ndim = array, shape, len(shape)
        self.dtype = array.dtype

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(
            f"array {self._array.name!r} cannot be read: "
            f"{self._array._handle.storage()['unreadable']}"
        )

    __array__ = __array_function__ = __array_ufunc__ = _refuse

    def __getitem__(self, key: Any) -> Unreadable:
        return Unreadable(self._array, np.broadcast_to(False, self.shape)[key].shape)

    def transpose(self, order: Any) -> Unreadable:
        return Unreadable(self._array, tuple(self.shape[axis] for axis in order))

    def __repr__(self) -> str:
        return "[cannot be read]"
