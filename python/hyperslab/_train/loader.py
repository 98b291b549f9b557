"""`Loader`: batches in order, read ahead of the consumer."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike, NDArray

from .._context import whole_number
from ..errors import ArgumentError
from .windows import Windows

if TYPE_CHECKING:
    import xarray as xr

    from .batch import Batch
    from .stack import Stack

STATE_VERSION = 1


class Loader:
    """Iterates over batches: dicts of decoded NumPy arrays, with the sample axis first.

    `samples` is any iterable of `isel` dicts. The engine reads `prefetch` batches ahead, straight
    into their arrays. Data variables are transformed, normalised, filled and converted, in that
    order. Each entry of `stack` makes one array of (sample, step, channel, *grid).
    """

    def __init__(
        self,
        dataset: xr.Dataset | xr.DataArray,
        samples: Iterable[Mapping[str, Any]],
        *,
        batch_size: int = 8,
        prefetch: int = 2,
        stack: Mapping[str, Sequence[Hashable]] | None = None,
        grid: Sequence[Hashable] | None = None,
        transform: Mapping[Any, str] | None = None,
        normalize: tuple[xr.Dataset, xr.Dataset] | Mapping[str, xr.Dataset] | None = None,
        fill_nan: float | None = None,
        dtype: DTypeLike | None = None,
        drop_last: bool = False,
    ) -> None:
        from .preprocessing import Preprocessing

        if isinstance(samples, Mapping):
            raise ArgumentError("samples must be an iterable of dicts, not one dict")
        if not isinstance(stack or {}, Mapping):
            raise ArgumentError('stack must be a dict, such as {"x": ["t", "sp"]}')
        self.samples = samples
        self.batch_size = whole_number("batch_size", batch_size, 1)
        self.prefetch = whole_number("prefetch", prefetch, 0)
        self.drop_last = drop_last
        self._grid = [grid] if isinstance(grid, str) else grid
        self._members = {
            k: [v] if isinstance(v, str) else list(v) for k, v in (stack or {}).items()
        }
        stacked = [member for members in self._members.values() for member in members]
        self._preprocessing = Preprocessing(
            dataset, stacked, transform or {}, normalize, fill_nan, dtype
        )
        for name, members in self._members.items():
            if not members or len(set(members)) < len(members):
                raise ArgumentError(f"the stack {name!r} needs variables, and each only once")
            if name in self._preprocessing.variables and name not in stacked:
                raise ArgumentError(f"the stack {name!r} has the name of a variable")
        self._stacks: list[Stack] | None = None
        self._static: dict[Any, NDArray[Any]] = {}
        self._progress: tuple[tuple[int, int], int] | None = None  # an epoch, and batches given
        self._resuming = False
        self._data_digest = ""

    def __len__(self) -> int:
        if not isinstance(self.samples, Sized):
            raise TypeError("the samples have no len(), so the loader has none")
        full, rest = divmod(len(self.samples), self.batch_size)
        return full + (rest > 0 and not self.drop_last)

    def _laid_out(self, first: Mapping[str, Any]) -> list[Stack]:
        from .stack import Stack

        if self._stacks is None:
            along = self.samples.dim if isinstance(self.samples, Windows) else None
            self._stacks = [
                Stack(name, members, self._preprocessing, self._grid, first, along)
                for name, members in self._members.items()
            ]
        return self._stacks

    @property
    def channels(self) -> dict[Hashable, list[str]]:
        """The names of each stack's channels, such as "t_850" and "sp"."""
        first = [] if self._stacks else list(islice(self.samples, 1))
        if isinstance(self.samples, Iterator):
            self.samples = chain(first, self.samples)
        return {s.name: list(s.channels) for s in self._laid_out(first[0] if first else {})}

    def _epoch(self) -> tuple[int, int]:
        windows = self.samples if isinstance(self.samples, Windows) else None
        return (0, 0) if windows is None else (windows.epoch, windows.start)

    def _given(self) -> int:
        return self._progress[1] if self._progress and self._progress[0] == self._epoch() else 0

    def _digests(self) -> dict[str, str]:
        from .state import digest

        preprocessing, samples = self._preprocessing, self.samples
        listed = list(samples) if isinstance(samples, (list, tuple)) else None
        parts = {
            "samples": samples.settings if isinstance(samples, Windows) else listed,
            "batch_size or drop_last": (self.batch_size, self.drop_last),
            "stack or grid": (self._members, self._grid),
            "transform": preprocessing.transforms,
            "normalize": list(preprocessing.moments.items()),
            "fill_nan or dtype": (preprocessing.fill_nan, preprocessing.dtype),
        }
        self._data_digest = self._data_digest or digest(
            sorted(preprocessing.variables.items(), key=lambda item: str(item[0]))
        )
        return {"data": self._data_digest} | {name: digest(value) for name, value in parts.items()}

    def state_dict(self) -> dict[str, Any]:
        """Where the loader stands, in plain types. One rank's state serves all ranks."""
        epoch, start = self._epoch()
        place = {"epoch": epoch, "start": start, "batches": self._given()}
        return {"version": STATE_VERSION, **place, "digests": self._digests()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass over the saved epoch give the batches that remained of it."""
        whole = isinstance(state, Mapping) and {"epoch", "start", "batches", "digests"} <= set(
            state
        )
        if not whole or state.get("version") != STATE_VERSION:
            raise ArgumentError(f"this is not a loader's state of version {STATE_VERSION}")
        if other := [k for k, v in self._digests().items() if state["digests"].get(k) != v]:
            raise ArgumentError(f"the state is of a loader with other {'; '.join(other)}")
        batches = whole_number("batches", state["batches"], 0)
        if isinstance(self.samples, Windows):
            self.samples.set_epoch(state["epoch"], state["start"])
        self._progress, self._resuming = (self._epoch(), batches), True

    def _started(self, first: int, stride: int) -> Iterator[Batch | Exception]:
        """Starts one batch for each `next`. A failure waits for its turn, and is the last item."""
        from .batch import Batch, Run

        run = None
        try:
            source = iter(self.samples)
            groups = iter(lambda: list(islice(source, self.batch_size)), [])
            for samples in islice(groups, first, None, stride):
                if len(samples) == self.batch_size or not self.drop_last:
                    run = run or Run(self._preprocessing, self._laid_out(samples[0]), self._static)
                    yield Batch(run, samples)
        except Exception as error:
            yield error

    def _batches(self, offset: int, stride: int) -> Generator[dict[Any, NDArray[Any]], None, None]:
        """Every `stride`th batch of those that remain."""
        epoch, given = self._epoch(), self._given() if self._resuming else 0
        self._progress, self._resuming = (epoch, given), False
        started = self._started(given + offset, stride)
        ahead: deque[Batch | Exception] = deque()
        try:
            while True:
                # The next batches start before this one is awaited, so the engine never idles.
                ahead.extend(islice(started, self.prefetch + 1 - len(ahead)))
                if not ahead:
                    return
                finished = [_finished(ahead.popleft())]
                given += stride
                self._progress = epoch, given
                yield finished.pop()  # no name here keeps its memory from being used again
        finally:
            for batch in ahead:
                if not isinstance(batch, Exception):
                    batch.cancel()
            ahead.clear()  # waits until nothing writes to their arrays

    def __iter__(self) -> Generator[dict[Any, Any], None, None]:
        return self._batches(0, 1)


def _finished(batch: Batch | Exception) -> dict[Any, NDArray[Any]]:
    if isinstance(batch, Exception):
        raise batch
    return batch.finish()
