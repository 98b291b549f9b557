"""The windows that a coordinate has room for, as positions."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError

if TYPE_CHECKING:
    import xarray as xr


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, np.timedelta64)


class Spans(NamedTuple):
    """Windows, each as the positions of its first, least and greatest value."""

    first: NDArray[np.intp]
    low: NDArray[np.intp]
    high: NDArray[np.intp]
    offsets: NDArray[Any]  # from the first: in the values of `axis`, or without one in positions
    axis: Axis | None

    def positions(self, window: int) -> NDArray[np.intp]:
        first = self.first[window]
        return self.axis.positions(first, self.offsets) if self.axis else first + self.offsets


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
        self._ranks = np.argsort(self._order)
        self._tolerance = self._slack(np.diff(self._values))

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
            summed = positive.min() / 1e6  # what adding a step again and again comes to
            return min(max(4 * float(np.spacing(largest)), summed), positive.min() / 100)
        usual = min(np.timedelta64(1, "s"), positive.min() // 1000)
        return max(usual, min(self._stored_rounding(), positive.min() // 4))

    def _stored_rounding(self) -> np.timedelta64:
        """How far apart two times may be moved by having been stored as float32."""
        import xarray as xr

        encoding = self._coordinate.encoding
        if encoding.get("dtype") != np.float32 or "since" not in str(encoding.get("units")):
            return np.timedelta64(0, "s")
        ends = self._coordinate.to_base_variable()[self._order[[0, -1]]]
        ends.encoding = {**encoding, "dtype": np.dtype("f8")}
        counts = xr.coders.CFDatetimeCoder().encode(ends).values
        rounding = 2 * float(np.spacing(np.float32(np.abs(counts).max())))
        span: np.timedelta64 = self._values[-1] - self._values[0]
        return span * (rounding / float(counts[1] - counts[0]))

    def _find(self, wanted: NDArray[Any]) -> NDArray[np.intp]:
        """The rank of each value, or the count of ranks where there is none."""
        values, slack = self._values, self._tolerance
        found = np.searchsorted(values, wanted - slack).clip(max=len(values) - 1)
        matches = (wanted - slack <= values[found]) & (values[found] <= wanted + slack)
        return np.where(matches, found, len(values))

    def _spans(self, whole: NDArray[np.bool_], offsets: NDArray[Any]) -> Spans:
        repeated = np.flatnonzero(self._values[1:] == self._values[:-1])
        if repeated.size:
            first, second = self._order[repeated[0] : repeated[0] + 2]
            raise ArgumentError(
                f"{self._dim!r} has the same value at positions {first} and {second}"
            )
        ends = [self._find(self._values + offset) for offset in (offsets.min(), offsets.max())]
        whole &= np.maximum(*ends) < len(whole)
        low, high = (self._order[end[whole]] for end in ends)
        return Spans(self._order[whole], low, high, offsets, self)

    def at_offsets(self, given: Sequence[Any]) -> Spans:
        offsets = np.array(given) - given[0]
        whole = np.ones(len(self._values), bool)
        for offset in offsets:
            whole &= self._find(self._values + offset) < len(whole)
        return self._spans(whole, offsets)

    def at_steps(self, step: Any, length: int) -> Spans:
        count = len(self._values)
        reached, jump = np.arange(count), np.append(self._find(self._values + step), count)
        for bit in range((length - 1).bit_length()):  # a jump is 2 ** bit steps
            reached = jump[reached] if length - 1 >> bit & 1 else reached
            jump = jump[jump]
        return self._spans(reached < count, step * np.arange(length))

    def positions(self, first: int, offsets: NDArray[Any]) -> NDArray[np.intp]:
        wanted = self._values[self._ranks[first]] + offsets
        found = np.searchsorted(self._values, wanted - self._tolerance)
        found[0] = self._ranks[first]
        return np.asarray(self._order[found])

    def _clear_of(self, windows: Spans, marks: NDArray[Any], past: int) -> Spans:
        ends = self._ranks[windows.low], self._ranks[windows.high]
        before = np.concatenate([[0], np.cumsum(marks)])
        kept = before[np.maximum(*ends) + past] == before[np.minimum(*ends)]
        return Spans(windows.first[kept], windows.low[kept], windows.high[kept], *windows[3:])

    def without_gaps(self, windows: Spans) -> Spans:
        """A gap is a spacing half as long again as one beside it."""
        spacings = np.diff(self._values)
        gaps = np.zeros(len(spacings), bool)
        gaps[1:] = 2 * spacings[1:] > 3 * spacings[:-1]
        gaps[:-1] |= 2 * spacings[:-1] > 3 * spacings[1:]
        return self._clear_of(windows, gaps, 0)

    def excluding(self, windows: Spans, labels: Any) -> Spans:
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
