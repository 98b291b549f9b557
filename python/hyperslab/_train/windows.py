"""`Windows`: which samples a rank trains on, and in what order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import numpy as np
from numpy.typing import NDArray

from .._context import whole_number
from ..errors import ArgumentError
from .spacing import Axis, Spans

if TYPE_CHECKING:
    import xarray as xr

WindowSample = dict[str, Any]
# With shuffle="chunks", this many places of the data are read in turn, each for as many chunks.
STREAMS = 8


def _positions(
    dataset: xr.Dataset | xr.DataArray, dim: str, length: int, step: Any, offsets: Any
) -> Spans:
    if offsets is not None:
        axis = Axis(dataset, dim, "offsets")
        return axis.without_gaps(axis.at_offsets([axis.distance(o, "offsets") for o in offsets]))
    size = dataset.sizes[dim]
    if length > size:
        raise ArgumentError(f"{dim!r} has {size} positions, too few for windows of {length}")
    if step is None:
        first = np.arange(size - length + 1)
        return Spans(first, first, first + length - 1, np.arange(length), None)
    axis = Axis(dataset, dim, "step")
    step = axis.distance(step, "step")
    if not step > step * 0:
        raise ArgumentError(f"step must be positive, not {step!r}")
    return axis.at_steps(step, length)


def _chunk_length(dataset: xr.Dataset | xr.DataArray, dim: str) -> int:
    arrays = dataset.data_vars.values() if hasattr(dataset, "data_vars") else [dataset]
    lengths = [array.encoding.get("preferred_chunks", {}).get(dim, 1) for array in arrays]
    return int(max(map(np.max, lengths), default=1))


class Windows(Sequence[WindowSample]):
    """A shuffled sequence of `isel` dicts, each a window of positions along `dim`.

    The positions are `length` consecutive ones, or lie `step` apart, or at `offsets` from a time.
    Ranks get disjoint samples and equal counts, so each epoch leaves out up to `world_size - 1`.
    """

    def __init__(
        self,
        dataset: xr.Dataset | xr.DataArray,
        dim: str,
        *,
        length: int | None = None,
        step: Any = None,
        offsets: Sequence[Any] | None = None,
        exclude: Any = None,
        patch: Mapping[str, int] | None = None,
        wrap: Sequence[str] = (),
        shuffle: bool | Literal["chunks"] = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        patch, wrap = patch or {}, [wrap] if isinstance(wrap, str) else wrap
        for name in dim, *patch:
            if name not in dataset.sizes:
                raise ArgumentError(f"no dimension {name!r} among {list(dataset.sizes)}")
        if offsets is not None and (length is not None or step is not None or not len(offsets)):
            raise ArgumentError("give either some offsets, or length and step")
        if shuffle not in (True, False, "chunks"):
            raise ArgumentError(f'shuffle must be True, False or "chunks", not {shuffle!r}')
        if dim in patch or not set(wrap) <= set(patch):
            raise ArgumentError(f"patch must name all of wrap, and not {dim!r}")
        self.dim, self._shuffle, self._seed = dim, shuffle, whole_number("seed", seed, 0)
        self._patch = {}  # its length, the dimension's, and how many starts it has
        for name, count in patch.items():
            size = dataset.sizes[name]
            if whole_number("a patch's size", count, 1) > size:
                raise ArgumentError(f"{name!r} has {size} positions, too few for a patch")
            self._patch[name] = count, size, size if name in wrap else size - count + 1
        length = whole_number("length", 2 if length is None else length, 1)
        self._windows = _positions(dataset, dim, length, step, offsets)
        if exclude is not None:
            self._windows = Axis(dataset, dim, "exclude").excluding(self._windows, exclude)
        self._spacing = "" if step is None else f" spaced {step}"
        self._chunk = _chunk_length(dataset, dim) if shuffle == "chunks" else 0
        self._ranked = rank is not None or world_size is not None
        self.epoch = self.start = 0
        self._take_rank(rank or 0, 1 if world_size is None else world_size)

    def _take_rank(self, rank: int, world_size: int) -> None:
        self._rank = whole_number("rank", rank, 0)
        self._world_size = whole_number("world_size", world_size, 1)
        if rank >= world_size:
            raise ArgumentError(f"rank must be below world_size, {world_size}, not {rank}")
        if len(self._windows.first) < world_size:
            raise ArgumentError(
                f"{self.dim!r} has {len(self._windows.first)} windows of "
                f"{len(self._windows.offsets)}{self._spacing}, too few for {world_size} rank(s)"
            )
        self.set_epoch(self.epoch, self.start)

    def default_rank(self, rank: int, world_size: int) -> None:
        """Takes these, unless either was given."""
        if not self._ranked:
            self._take_rank(rank, world_size)

    @property
    def settings(self) -> tuple[Any, ...]:
        """All but the epoch and the rank that decides the samples."""
        order = self._shuffle, self._seed, self._chunk, self._world_size
        return self.dim, self._windows[:4], self._patch, order

    def _by_chunks(self, source: np.random.PCG64) -> NDArray[np.intp]:
        """Runs of neighbouring chunks in random order. Several runs advance together, each a chunk
        at a time, so that only a few chunks are in use at once.
        """
        chunks = np.minimum(self._windows.low, self._windows.high) // self._chunk
        spanned = int(np.abs(self._windows.high - self._windows.low).max()) // self._chunk + 1
        length = max(1, min(STREAMS * spanned, (int(chunks.max()) + 1) // STREAMS))
        run, place = np.divmod(chunks + int(source.random_raw()) % length, length)
        turn = np.argsort(source.random_raw(int(run.max()) + 1), kind="stable")[run]
        streams = -(-(int(run.max()) + 1) // self._world_size)  # no more than a rank has runs
        return np.lexsort((source.random_raw(len(run)), place, turn // min(STREAMS, streams)))

    def set_epoch(self, epoch: int, start: int = 0) -> Self:
        """Reshuffles for `epoch`, and skips the first `start` of this rank's samples."""
        total = len(self._windows.first)
        count = total // self._world_size
        if whole_number("start", start, 0) > count:
            raise ArgumentError(f"start is {start}, but an epoch has {count} samples for each rank")
        # NumPy keeps a bit generator's stream the same across releases, but not its shuffles.
        source = np.random.PCG64([self._seed, whole_number("epoch", epoch, 0)])
        if self._shuffle == "chunks":
            own = self._by_chunks(source)[self._rank * count :]
        else:
            keys = source.random_raw(total) if self._shuffle else np.arange(total)
            own = np.argsort(keys, kind="stable")[self._rank :: self._world_size]
        self._order = own[start:count]
        self._corners = {
            name: source.random_raw(total) % np.uint64(starts)
            for name, (_, _, starts) in self._patch.items()
        }
        self.epoch, self.start = int(epoch), int(start)
        return self

    def _sample(self, window: int) -> WindowSample:
        sample: WindowSample = {self.dim: self._windows.positions(window).tolist()}
        for name, (count, size, _) in self._patch.items():
            low = int(self._corners[name][window])
            over = low + count - size
            sample[name] = (
                [*range(low, size), *range(over)] if over > 0 else slice(low, low + count)
            )
        return sample

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, index: int) -> WindowSample: ...
    @overload
    def __getitem__(self, index: slice) -> list[WindowSample]: ...
    def __getitem__(self, index: int | slice) -> WindowSample | list[WindowSample]:
        if isinstance(index, slice):
            return list(map(self._sample, self._order[index]))
        return self._sample(self._order[index])

    def __iter__(self) -> Iterator[WindowSample]:
        return map(self._sample, self._order)

    def __repr__(self) -> str:
        return (
            f"<hyperslab.Windows: {len(self)} of length {len(self._windows.offsets)} along "
            f"{self.dim!r}, rank {self._rank} of {self._world_size}>"
        )
