"""Where each variable lies in a stack: an array of (sample, step, channel, *grid)."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError
from .preprocessing import Preprocessing, Sample, select


def _label(value: Any) -> str:
    floating = isinstance(value, np.floating)
    return np.format_float_positional(value, trim="-") if floating else str(value)


def _step_of(preprocessing: Preprocessing, dims: list[Hashable], first: Sample) -> Hashable | None:
    """A dimension of time, sampled if possible; else the leading one, if that is sampled."""
    variables = preprocessing.variables
    times = [d for d in dims if d == "time" or (d in variables and variables[d].dtype.kind in "Mm")]
    times.sort(key=lambda dim: (dim not in first, isinstance(first.get(dim), (int, np.integer))))
    return next(iter(times or [dim for dim in dims[:1] if dim in first]), None)


def _grid_of(shapes: list[list[Hashable]]) -> list[Hashable]:
    """The last two dimensions that the variables with at least two share."""
    widest = max(shapes, key=len)
    shared = [dim for dim in widest if all(dim in other for other in shapes if len(other) > 1)]
    return (shared if len(shared) > 1 else widest)[-2:]


class Stack:
    """`first` is a sample, and `along` the dimension of the windows, if that is known."""

    def __init__(
        self,
        name: Hashable,
        members: Sequence[Hashable],
        preprocessing: Preprocessing,
        grid: Sequence[Hashable] | None,
        first: Sample,
        along: Hashable | None,
    ) -> None:
        self.name, self._preprocessing = name, preprocessing
        self.dtype = np.result_type(*(preprocessing.dtype_of(member) for member in members))
        self._first = first
        shapes = sorted(
            (preprocessing.variables[name].dims for name in members), key=len, reverse=True
        )
        dims = [d for d in dict.fromkeys(itertools.chain(*shapes, first)) if d not in (grid or ())]
        self.step = _step_of(preprocessing, dims, first) if along is None else along
        others = [[dim for dim in shape if dim != self.step] for shape in shapes]
        self.grid = _grid_of(others) if grid is None else list(grid)
        if len(set(self.grid) & preprocessing.dataset.sizes.keys() - {self.step}) < len(self.grid):
            raise ArgumentError(f"grid must name dimensions other than {self.step!r}, each once")
        self.channels: list[str] = []
        # Each variable's first channel, and the sizes of the dimensions that make its channels.
        self.members: dict[Hashable, tuple[int, dict[Hashable, int]]] = {}
        for member in members:
            self._add(member, first)
        self._channel_dims = {dim for _, sizes in self.members.values() for dim in sizes}

    def _add(self, member: Hashable, first: Sample) -> None:
        dataset, keys = self._preprocessing.dataset, self.keys(first)
        dims = self._preprocessing.variables[member].dims
        own = [dim for dim in dims if dim != self.step and dim not in self.grid]
        if own and not set(self.grid) <= set(dims):
            raise ArgumentError(f"{member!r} has {dims}, so it is not on the grid {self.grid}")
        labels = {dim: select(dataset[dim].variable, keys).values for dim in own}
        self.members[member] = len(self.channels), {dim: len(labels[dim]) for dim in own}
        named = [labels[dim] for dim in own if not isinstance(first.get(dim), (int, np.integer))]
        self.channels += [
            "_".join(map(_label, (member, *each))) for each in itertools.product(*named)
        ]

    def check(self, sample: Sample) -> None:
        """Refuses a sample that would give the channels other meanings."""
        for dim, key in sample.items():
            if getattr(key, "dims", (dim,)) not in ((dim,), ()):
                raise ArgumentError("samples of points cannot be stacked: select the points first")
        for dim in self._channel_dims:
            every = np.arange(self._preprocessing.dataset.sizes[dim])
            if not np.array_equal(every[self._first.get(dim, ...)], every[sample.get(dim, ...)]):
                raise ArgumentError(f"it takes other channels along {dim!r} than the first sample")

    @staticmethod
    def keys(sample: Sample) -> Sample:
        """The sample with no key that takes a dimension away."""
        return {d: [k] if isinstance(k, (int, np.integer)) else k for d, k in sample.items()}

    def shape(self, sample: Sample) -> list[int]:
        """Of one sample."""
        keys, sizes = self.keys(sample), self._preprocessing.dataset.sizes

        def count(dim: Hashable) -> int:
            if dim not in keys:
                return sizes.get(dim, 1)
            if isinstance(key := keys[dim], slice):
                return len(range(sizes[dim])[key])
            return int(np.broadcast_to(False, sizes[dim])[key].size)

        return [count(self.step), len(self.channels), *map(count, self.grid)]

    def place(self, member: Hashable, steps: NDArray[Any]) -> NDArray[Any]:
        """A variable's part of `steps`, which is (step, channel, *grid): a view with its own axes,
        then those along which it is repeated.
        """
        start, sizes = self.members[member]
        part = steps[:, start : start + int(np.prod(list(sizes.values())))]
        part = part.reshape(len(steps), *sizes.values(), *steps.shape[2:])  # only splits an axis
        axes = [self.step, *sizes, *self.grid]
        own = [axes.index(dim) for dim in self._preprocessing.variables[member].dims]
        return part.transpose(*own, *(axis for axis in range(len(axes)) if axis not in own))
