"""The reduction of one array, by the numbers of its axes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _core
from .values import Loaded, Selected, values_of

if TYPE_CHECKING:
    import xarray as xr

    from .._write.progress import Report
    from .._xarray.lazy import LazyArray


def result_dtype(stat: str, dtype: np.dtype[Any], method: str = "linear") -> np.dtype[Any]:
    """NumPy's."""
    dtype = np.dtype(f"{dtype.kind}{dtype.itemsize}")
    if stat == "count":
        return np.dtype("i8")
    if stat == "quantile":
        return dtype if method in ("lower", "higher", "nearest") else np.dtype("f8")
    if dtype.kind == "f" or stat in ("min", "max"):
        return dtype
    return np.dtype("f8" if stat != "sum" else "u8" if dtype.kind == "u" else "i8")


@dataclass(frozen=True)
class Job:
    """`labels` and `weights` have an axis for each of the values', which may be of length 1. They
    and `shape` are those of the differences, with `diff`."""

    values: Selected | Loaded
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    dtypes: Mapping[str, np.dtype[Any]]  # of each statistic
    labels: NDArray[Any] | None = None
    groups: int = 1
    weights: NDArray[Any] | None = None
    window: tuple[int, int] | None = None  # the axis and the length
    diff: int | None = None
    q: tuple[float, ...] = ()
    method: str = "linear"
    ddof: float = 0
    skipna: bool = True

    def _laid_out(self, array: NDArray[Any] | None, dtype: str) -> Any:
        if array is None:
            return None
        own = self.values.axes
        shape = tuple(1 if axis is None else array.shape[axis] for axis in own)
        return array.transpose([a for a in own if a is not None]).astype(dtype).tobytes(), shape

    def call(
        self,
        function: Any,
        *args: Any,
        outs: Mapping[str, NDArray[Any]] | None = None,
        memory: int = 0,
        progress: Report | None = None,
    ) -> Any:
        own = self.values.axes
        with self.values.arguments() as values:
            return function(
                *args,
                statistics=tuple(
                    (stat, (ord(dtype.kind), dtype.itemsize), outs[stat] if outs else None)
                    for stat, dtype in self.dtypes.items()
                ),
                axes=sum(1 << own.index(axis) for axis in self.axes),
                labels=self._laid_out(self.labels, "i4"),
                groups=self.groups,
                weights=self._laid_out(self.weights, "f8"),
                window=self.window[1] if self.window else 1,
                window_axis=own.index(self.window[0]) if self.window else -1,
                diff_axis=-1 if self.diff is None else own.index(self.diff),
                keep_nan=not self.skipna,
                ddof=self.ddof,
                q=np.array(self.q, "f8").tobytes(),
                method=self.method,
                memory=memory,
                progress=progress,
                **values,
            )

    def explain(self) -> dict[str, Any]:
        cost: dict[str, Any] = self.call(_core.reduce_explain)
        return cost

    def run(
        self, *merging: Any, memory: int = 0, progress: Report | None = None
    ) -> dict[str, NDArray[Any]]:
        """Each result has an axis for `q`, one for the groups, and then those that are kept. The
        first is of length 1 but for the quantile."""
        kept = [axis for axis in self.values.axes if axis is not None and axis not in self.axes]
        lengths = [self.groups, *(self.shape[axis] for axis in kept)]
        outs = {
            stat: np.empty([len(self.q) if stat == "quantile" else 1, *lengths], dtype)
            for stat, dtype in self.dtypes.items()
        }
        self.call(_core.reduce, *merging, outs=outs, memory=memory, progress=progress)
        return {stat: out.transpose(0, 1, *(2 + np.argsort(kept))) for stat, out in outs.items()}


def reduce_axes(
    data: LazyArray | xr.Variable,
    stat: str,
    axes: Iterable[int],
    *,
    skipna: bool = True,
    ddof: float = 0,
    q: ArrayLike | None = None,
    method: str = "linear",
    dtype: DTypeLike | None = None,
) -> NDArray[Any]:
    """One statistic of real numbers, with the shape and type that NumPy gives it."""
    wanted = result_dtype(stat, data.dtype, method) if dtype is None else np.dtype(dtype)
    quantiles: Sequence[float] = () if q is None else np.ravel(q).tolist()
    shape = tuple(data.shape)
    job = Job(
        values_of(data),
        shape,
        tuple(sorted({range(len(shape))[axis] for axis in axes})),
        {stat: wanted},
        q=tuple(quantiles),
        method=method,
        ddof=ddof,
        skipna=skipna,
    )
    job.explain()  # refuses a result that is too large, before there is room made for it
    result = job.run()[stat][:, 0]
    return result if q is not None and np.ndim(q) else result[0, ...]
