"""`Loader`: batches in order, read ahead of the consumer."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sized
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._context import whole_number
from ..errors import ArgumentError

if TYPE_CHECKING:
    import xarray as xr

    from .batch import Batch


class Loader:
    """Iterates over batches: dicts of decoded NumPy arrays, with the sample axis first.

    `samples` is any iterable of `isel` dicts. The engine reads `prefetch` batches ahead, straight
    into their arrays. `normalize=(mean, std)` and `dtype` apply to data variables.
    """

    def __init__(
        self,
        dataset: xr.Dataset | xr.DataArray,
        samples: Iterable[Mapping[str, Any]],
        *,
        batch_size: int = 8,
        prefetch: int = 2,
        normalize: tuple[xr.Dataset, xr.Dataset] | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        from .batch import Recipe

        if isinstance(samples, Mapping):
            raise ArgumentError("samples must be an iterable of dicts, not one dict")
        self.samples = samples
        self.batch_size = whole_number("batch_size", batch_size, 1)
        self.prefetch = whole_number("prefetch", prefetch, 0)
        self._recipe = Recipe(dataset, normalize, None if dtype is None else np.dtype(dtype))
        self._static: dict[Any, NDArray[Any]] = {}

    def __len__(self) -> int:
        if not isinstance(self.samples, Sized):
            raise TypeError("the samples have no len(), so the loader has none")
        return math.ceil(len(self.samples) / self.batch_size)

    def _started(self) -> Iterator[Batch | Exception]:
        """Starts one batch for each `next`. A failure waits for its turn, and is the last item."""
        from .batch import Batch, Run

        run = Run()
        try:
            source = iter(self.samples)
            while samples := list(islice(source, self.batch_size)):
                yield Batch(self._recipe, samples, run, self._static)
        except Exception as error:
            yield error

    def __iter__(self) -> Generator[dict[Any, NDArray[Any]], None, None]:
        started = self._started()
        ahead: deque[Batch | Exception] = deque()
        try:
            while True:
                # The next batches start before this one is awaited, so the engine never idles.
                ahead.extend(islice(started, self.prefetch + 1 - len(ahead)))
                if not ahead:
                    return
                yield _finished(ahead.popleft())
        finally:
            for batch in ahead:
                if not isinstance(batch, Exception):
                    batch.cancel()
            ahead.clear()  # waits until nothing writes to their arrays


def _finished(batch: Batch | Exception) -> dict[Any, NDArray[Any]]:
    if isinstance(batch, Exception):
        raise batch
    return batch.finish()
