"""The tasks that read an array's blocks for Dask.

Pickles of Dask arrays name this module and all that is in it, so those names are permanent.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from dask.base import normalize_token
from dask.blockwise import Blockwise, BlockwiseDep, blockwise
from numpy.typing import NDArray

from ._selection import outer
from ._xarray.chunking import Edges
from ._xarray.views import Selected, View


def block_slices(edges: Edges, index: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(*cuts[n : n + 2].tolist()) for cuts, n in zip(edges, index, strict=True))


class Block:
    """A task's argument. It travels with only the metadata that its own values need."""

    def __init__(self, view: View) -> None:
        self._view = view

    def get_duck_array(self) -> NDArray[Any]:
        return self._view.read()

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self._view.excerpt(),)

    def __dask_tokenize__(self) -> object:
        return normalize_token(self._view)


class Blocks(BlockwiseDep):
    produces_tasks = False

    def __init__(self, view: View, edges: Edges) -> None:
        self._view, self._edges = view, edges
        self.numblocks = tuple(len(cuts) - 1 for cuts in edges)

    def __getitem__(self, index: tuple[int, ...]) -> Block:
        return Block(self._view.select(outer(block_slices(self._edges, index), self._view.shape)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, (self._view, self._edges)


def read_chunk(block: Any) -> NDArray[Any]:
    return np.asarray(block.get_duck_array())


def read_layer(name: str, view: View, edges: Edges) -> Blockwise:
    axes = tuple(range(len(edges)))
    layer: Blockwise = blockwise(read_chunk, name, axes, Blocks(view, edges), axes, numblocks={})
    return layer


class ReadLayer(Blockwise):
    """The layer in the pickles of release 0.1.0, which becomes a `read_layer` as it is loaded."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        view = Selected.of(state["_data"])
        assert view is not None
        edges = [np.array(cuts, np.int64) for cuts in state["_edges"]]
        vars(self).update(vars(read_layer(state["name"], view, edges)))
        self.annotations = state["annotations"]
