"""`Loader` for PyTorch."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ._context import whole_number
from ._train import loader
from ._train.windows import Windows
from .errors import ArgumentError

__all__ = ["Loader"]
MAX_WORKERS = 1024


def _tensor(array: NDArray[Any], pinned: bool) -> Any:
    """Times become nanoseconds. Text stays a NumPy array."""
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[ns]", copy=False).view(np.int64)
    if array.dtype.name == "bfloat16":
        tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    elif array.dtype.kind in "biufc":
        tensor = torch.from_numpy(array)
    else:
        return array
    return tensor.pin_memory() if pinned else tensor


class Loader(loader.Loader, torch.utils.data.IterableDataset):  # type: ignore[misc]
    """`hyperslab.Loader` as an `IterableDataset` of whole batches of tensors.

    `Windows` that were given no rank take that of `torch.distributed`. The workers of a
    `DataLoader(loader, batch_size=None)` share the batches, and keep their order.
    """

    def __init__(self, *args: Any, pin_memory: bool = False, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        if pin_memory and not torch.cuda.is_available():
            raise ArgumentError("pin_memory needs a GPU that PyTorch can use")
        self._pinned = pin_memory
        group = torch.distributed
        if isinstance(self.samples, Windows) and group.is_available() and group.is_initialized():
            self.samples.default_rank(group.get_rank(), group.get_world_size())
        # Workers are copies of this object, and these are what they share with it.
        self._shared_epoch = torch.tensor(-1).share_memory_()
        self._passes = torch.zeros(MAX_WORKERS, dtype=torch.int64).share_memory_()
        self._began_at = 0

    def set_epoch(self, epoch: int) -> None:
        """`Windows.set_epoch`, which also reaches persistent workers."""
        if not isinstance(self.samples, Windows):
            raise ArgumentError("only Windows have epochs")
        self.samples.set_epoch(epoch)
        self._shared_epoch.fill_(epoch)

    def state_dict(self, batches: int | None = None) -> dict[str, Any]:
        """Workers read ahead, so with them say how many `batches` of this pass were used."""
        state = super().state_dict()
        if batches is not None:
            resumed = self._began_at if self._given() and self._passes[0] <= 1 else 0
            state["batches"] = resumed + whole_number("batches", batches, 0)
        elif self._passes.any():
            raise ArgumentError("with workers, say how many were used: state_dict(batches=n)")
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._began_at = state["batches"]
        self._shared_epoch.fill_(-1)
        self._passes.zero_()

    def __iter__(self) -> Generator[dict[Any, Any], None, None]:
        worker = torch.utils.data.get_worker_info()
        if worker:
            self._resuming &= not self._passes[worker.id]
            self._passes[worker.id] += 1
            epoch = int(self._shared_epoch)
            if isinstance(self.samples, Windows) and epoch not in (-1, self.samples.epoch):
                self.samples.set_epoch(epoch)
        self._began_at = self._given() if self._resuming else 0
        share = (worker.id, worker.num_workers) if worker else (0, 1)
        with contextlib.closing(self._batches(*share)) as batches:
            for batch in batches:
                yield {name: _tensor(array, self._pinned) for name, array in batch.items()}
