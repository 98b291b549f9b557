"""Where each variable lies in a stack: an array of (sample, step, channel, *grid)."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError
from .recipe import Recipe, Sample, select


def _label(value: Any) -> str:
    return f"{value:g}" if isinstance(value, np.floating) else str(value)


class Stack:
    """`first` is a sample, and `along` the dimension of the windows, if that is known."""

    def __init__(
        self,
        name: Hashable,
        members: Sequence[Hashable],
        recipe: Recipe,
        grid: Sequence[Hashable] | None,
        first: Sample,
        along: Hashable | None,
    ) -> None:
        self.name, self._recipe = name, recipe
        self.dtype = np.result_type(*(recipe.dtype_of(member) for member in members))
        widest = max((recipe.variables[member].dims for member in members), key=len)
        self.grid = [dim for dim in widest[-2:] if dim != along] if grid is None else list(grid)
        dims = dict.fromkeys(dim for member in members for dim in recipe.variables[member].dims)
        if unknown := [dim for dim in self.grid if dim not in recipe.dataset.sizes]:
            raise ArgumentError(f"grid names {unknown}, which are not dimensions")
        sampled = [dim for dim in (*dims, *first) if dim in first and dim not in self.grid]
        sampled.sort(key=lambda dim: isinstance(first[dim], (int, np.integer)))
        self.step = along if along is not None else next(iter(sampled), None)
        self.channels: list[str] = []
        # Each variable's first channel, and the sizes of the dimensions that make its channels.
        self.members: dict[Hashable, tuple[int, dict[Hashable, int]]] = {}
        for member in members:
            self._add(member, first)

    def _add(self, member: Hashable, first: Sample) -> None:
        dataset, keys = self._recipe.dataset, self.keys(first)
        dims = self._recipe.variables[member].dims
        own = [dim for dim in dims if dim != self.step and dim not in self.grid]
        if len(own) >= len(self.grid) > 1 and not set(self.grid) <= set(dims):
            raise ArgumentError(f"{member!r} has {dims}, so it is not on the grid {self.grid}")
        labels = {dim: select(dataset[dim].variable, keys).values for dim in own}
        self.members[member] = len(self.channels), {dim: len(labels[dim]) for dim in own}
        named = [labels[dim] for dim in own if not isinstance(first.get(dim), (int, np.integer))]
        self.channels += [
            "_".join(map(_label, (member, *each))) for each in itertools.product(*named)
        ]

    @staticmethod
    def keys(sample: Sample) -> Sample:
        """The sample with no key that takes a dimension away."""
        return {d: [k] if isinstance(k, (int, np.integer)) else k for d, k in sample.items()}

    def shape(self, sample: Sample) -> list[int]:
        """Of one sample."""
        keys, sizes = self.keys(sample), self._recipe.dataset.sizes

        def count(dim: Hashable) -> int:
            if dim not in keys:
                return sizes.get(dim, 1)
            return int(np.arange(sizes[dim])[keys[dim]].size)

        return [count(self.step), len(self.channels), *map(count, self.grid)]

    def place(self, member: Hashable, steps: NDArray[Any]) -> NDArray[Any]:
        """A variable's part of `steps`, which is (step, channel, *grid): a view with its own axes,
        then those along which it is repeated.
        """
        start, sizes = self.members[member]
        part = steps[:, start : start + int(np.prod(list(sizes.values())))]
        part = part.reshape(len(steps), *sizes.values(), *steps.shape[2:])  # only splits an axis
        axes = [self.step, *sizes, *self.grid]
        own = [axes.index(dim) for dim in self._recipe.variables[member].dims]
        return part.transpose(*own, *(axis for axis in range(len(axes)) if axis not in own))
