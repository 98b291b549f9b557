"""`Windows`: which samples a rank trains on, and in what order."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from .._context import whole_number
from ..errors import ArgumentError

if TYPE_CHECKING:
    import xarray as xr

Sample = dict[str, list[int]]


def _offsets(dataset: xr.Dataset | xr.DataArray, dim: str, step: Any) -> tuple[NDArray[Any], Any]:
    """The coordinate and the step, in types that add and compare exactly."""
    import pandas as pd

    if dim not in dataset.coords:
        raise ArgumentError(f"step needs a coordinate, and {dim!r} has none")
    values = dataset[dim].values
    numeric = isinstance(step, numbers.Real) and not isinstance(step, np.timedelta64)
    if numeric != (values.dtype.kind in "iuf"):
        wanted = "a duration such as '6h'" if numeric else "a number"
        raise ArgumentError(f"{dim!r} holds {values.dtype}, so step must be {wanted}, not {step!r}")
    if not numeric:
        try:
            step = pd.Timedelta(step).to_timedelta64()
        except ValueError as error:
            raise ArgumentError(f"step {step!r} is not a fixed duration: {error}") from None
        if values.dtype.kind == "O" and len(values):  # cftime
            values = (values - values[0]).astype("m8[us]")
    elif values.dtype.kind in "iu":
        values = values.astype(np.int64)
    if not step > step * 0:
        raise ArgumentError(f"step must be positive, not {step!r}")
    return values, step


def _spaced(values: NDArray[Any], step: Any, length: int, dim: str) -> NDArray[np.intp]:
    """The positions of every run of `length` values that are `step` apart."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    repeated = np.flatnonzero(ordered[1:] == ordered[:-1])
    if repeated.size:
        first, second = order[repeated[0] : repeated[0] + 2]
        raise ArgumentError(f"{dim!r} has the same value at positions {first} and {second}")
    wanted = ordered[:, None] + step * np.arange(length)
    low = high = wanted
    if values.dtype.kind == "f":  # multiples of 0.1, say, are evenly spaced only up to rounding
        largest = np.abs(values[np.isfinite(values)]).max(initial=0)
        slack = min(4 * float(np.spacing(largest)), step / 100)
        low, high = wanted - slack, wanted + slack
    found = np.searchsorted(ordered, low).clip(max=len(ordered) - 1)
    found[:, 0] = np.arange(len(ordered))
    matches = (low <= ordered[found]) & (ordered[found] <= high)
    windows: NDArray[np.intp] = order[found[matches.all(axis=1)]]
    return windows


class Windows(Sequence[Sample]):
    """A shuffled sequence of `isel` dicts, each of `length` positions along `dim`.

    The positions are consecutive or, with `step`, have coordinate values exactly that far apart.
    Ranks get disjoint samples and equal counts, so each epoch leaves out up to `world_size - 1`.
    """

    def __init__(
        self,
        dataset: xr.Dataset | xr.DataArray,
        dim: str,
        *,
        length: int = 2,
        step: Any = None,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        if dim not in dataset.sizes:
            raise ArgumentError(f"no dimension {dim!r} among {list(dataset.sizes)}")
        length = whole_number("length", length, 1)
        self._dim = dim
        self._seed = whole_number("seed", seed, 0)
        self._rank = whole_number("rank", rank, 0)
        self._world_size = whole_number("world_size", world_size, 1)
        if rank >= world_size:
            raise ArgumentError(f"rank must be below world_size, {world_size}, not {rank}")
        size = dataset.sizes[dim]
        if length > size:
            raise ArgumentError(f"{dim!r} has {size} positions, too few for windows of {length}")
        if step is None:
            self._windows = np.lib.stride_tricks.sliding_window_view(np.arange(size), length)
        else:
            self._windows = _spaced(*_offsets(dataset, dim, step), length, dim)
        if len(self._windows) < world_size:
            spacing = "" if step is None else f" spaced {step}"
            raise ArgumentError(
                f"{dim!r} has {len(self._windows)} windows of {length}{spacing}, "
                f"too few for {world_size} rank(s)"
            )
        self.set_epoch(0)

    def set_epoch(self, epoch: int, start: int = 0) -> Self:
        """Reshuffles for `epoch`, and skips the first `start` of this rank's samples."""
        count = len(self._windows) // self._world_size
        if whole_number("start", start, 0) > count:
            raise ArgumentError(f"start is {start}, but an epoch has {count} samples for each rank")
        # NumPy keeps a bit generator's stream the same across releases, but not its shuffles.
        source = np.random.PCG64([self._seed, whole_number("epoch", epoch, 0)])
        shuffled = np.argsort(source.random_raw(len(self._windows)), kind="stable")
        self._order = shuffled[self._rank :: self._world_size][start:count]
        return self

    def _sample(self, window: int) -> Sample:
        return {self._dim: self._windows[window].tolist()}

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sample]: ...
    def __getitem__(self, index: int | slice) -> Sample | list[Sample]:
        if isinstance(index, slice):
            return list(map(self._sample, self._order[index]))
        return self._sample(self._order[index])

    def __iter__(self) -> Iterator[Sample]:
        return map(self._sample, self._order)

    def __repr__(self) -> str:
        return (
            f"<hyperslab.Windows: {len(self)} of length {self._windows.shape[1]} along "
            f"{self._dim!r}, rank {self._rank} of {self._world_size}>"
        )
