"""The windows that a coordinate has room for, as positions."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError

if TYPE_CHECKING:
    import xarray as xr


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, np.timedelta64)


class Axis:
    """A coordinate in rising order, in a type that adds and compares exactly."""

    def __init__(self, dataset: xr.Dataset | xr.DataArray, dim: str, option: str) -> None:
        if dim not in dataset.coords:
            raise ArgumentError(f"{option} needs a coordinate, and {dim!r} has none")
        self._dim, self._coordinate = dim, dataset[dim].variable
        values = self._coordinate.values
        if values.dtype.kind == "O" and len(values):  # cftime
            values = (values - values[0]).astype("m8[us]")
        elif values.dtype.kind in "iu":
            values = values.astype(np.int64)
        self._order = np.argsort(values, kind="stable")
        self._values = values[self._order]

    def distance(self, given: Any, option: str) -> Any:
        import pandas as pd

        dtype = self._coordinate.dtype
        if is_number(given) != (dtype.kind in "iuf"):
            wanted = "a duration such as '6h'" if is_number(given) else "a number"
            raise ArgumentError(
                f"{self._dim!r} holds {dtype}, so {option} must be {wanted}, not {given!r}"
            )
        try:
            return given if is_number(given) else pd.Timedelta(given).to_timedelta64()
        except ValueError as error:
            raise ArgumentError(f"{option} {given!r} is not a fixed duration: {error}") from None

    def _slack(self, spacings: NDArray[Any]) -> Any:
        """Multiples of 0.1, and times that were stored as such, are even only up to rounding."""
        values, positive = self._values, spacings[spacings > spacings * 0]
        if not positive.size or values.dtype.kind == "i":
            return 0
        if values.dtype.kind == "f":
            largest = np.abs(values[np.isfinite(values)]).max(initial=0)
            return min(4 * float(np.spacing(largest)), positive.min() / 100)
        return min(np.timedelta64(1, "s"), positive.min() // 1000)

    def windows(self, offsets: Sequence[Any]) -> NDArray[np.intp]:
        """A row of positions for each value that has others at all of `offsets`."""
        values, spacings = self._values, np.diff(self._values)
        repeated = np.flatnonzero(values[1:] == values[:-1])
        if repeated.size:
            first, second = self._order[repeated[0] : repeated[0] + 2]
            raise ArgumentError(
                f"{self._dim!r} has the same value at positions {first} and {second}"
            )
        wanted, slack = values[:, None] + (np.array(offsets) - offsets[0]), self._slack(spacings)
        found = np.searchsorted(values, wanted - slack).clip(max=len(values) - 1)
        found[:, 0] = np.arange(len(values))
        matches = (wanted - slack <= values[found]) & (values[found] <= wanted + slack)
        windows: NDArray[np.intp] = self._order[found[matches.all(axis=1)]]
        return windows

    def _clear_of(self, windows: NDArray[np.intp], marks: NDArray[Any], past: int) -> Any:
        ranks = np.argsort(self._order)[windows]
        before = np.concatenate([[0], np.cumsum(marks)])
        return windows[before[ranks.max(axis=1) + past] == before[ranks.min(axis=1)]]

    def without_gaps(self, windows: NDArray[np.intp]) -> Any:
        """A gap is a spacing half as long again as one beside it."""
        spacings = np.diff(self._values)
        gaps = np.zeros(len(spacings), bool)
        gaps[1:] = 2 * spacings[1:] > 3 * spacings[:-1]
        gaps[:-1] |= 2 * spacings[:-1] > 3 * spacings[1:]
        return self._clear_of(windows, gaps, 0)

    def excluding(self, windows: NDArray[np.intp], labels: Any) -> Any:
        """A label covers what it would in `sel`, so "2020-02" is a month."""
        index = self._coordinate.to_index()[self._order]
        excluded = np.zeros(len(index), bool)
        labels = labels.to_numpy() if hasattr(labels, "to_numpy") else labels
        one = isinstance(labels, str) or not isinstance(labels, Iterable)
        for label in [labels] if one else labels:
            ends = (label.start, label.stop) if isinstance(label, slice) else (label, label)
            try:
                excluded[index.slice_indexer(*map(_period, ends))] = True
            except (KeyError, TypeError, ValueError) as error:
                raise ArgumentError(f"cannot exclude {label!r}: {error}") from None
        return self._clear_of(windows, excluded, 1)


def _period(label: Any) -> Any:
    """A date without a time of day as text, which stands for all of it."""
    import datetime

    coarse = isinstance(label, np.datetime64) and np.datetime_data(label.dtype)[0] in "YMD"
    return str(label) if coarse or type(label) is datetime.date else label
