"""The memory of batches, which is used again once nothing refers to it."""

from __future__ import annotations

import math
import weakref
from collections import deque
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._context import Context
from .._reading import LARGE_RESULT, allocate


class BatchMemory:
    def __init__(self) -> None:
        self._spare: dict[Hashable, deque[NDArray[Any]]] = {}

    def allocate(
        self, name: Hashable, context: Context | None, shape: list[int], dtype: np.dtype[Any]
    ) -> NDArray[Any]:
        """Reuses the memory of a batch that nothing refers to any more. The context does that only
        within its budget, and clearing fresh pages takes as long as filling them.
        """
        if context is None or dtype.hasobject or math.prod(shape) * dtype.itemsize < LARGE_RESULT:
            return np.empty(shape, dtype)
        spare = self._spare.setdefault(name, deque(maxlen=2))
        memory = spare.pop() if spare else None
        if memory is None or memory.shape != tuple(shape):
            memory = allocate(context, shape, dtype)
        # The base of `lent` is not an array, so NumPy makes `lent` itself the base of its views.
        lent: NDArray[Any] = np.ndarray(shape, dtype, memory.base)
        weakref.finalize(lent, _give_back, weakref.ref(spare), memory)
        return lent


def _give_back(spare: weakref.ref[deque[NDArray[Any]]], memory: NDArray[Any]) -> None:
    if (pool := spare()) is not None:
        pool.append(memory)
