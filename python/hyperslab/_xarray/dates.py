"""Times in model calendars: those that `month_lengths` defines, and long axes of any."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import EngineWarning

_MONTHS = {
    "noleap": [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31],
    "all_leap": [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31],
    "360_day": [30] * 12,
}
_UNIT_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_NAMED = {*_MONTHS, "standard", "gregorian", "proleptic_gregorian", "julian", "365_day", "366_day"}


def _named_calendar(attrs: Mapping[str, Any]) -> str | None:
    lengths = np.ravel(attrs["month_lengths"]).tolist()
    name = next((name for name, months in _MONTHS.items() if months == lengths), None)
    if "leap_year" not in attrs:
        return name
    year, month = np.ravel(attrs["leap_year"]), np.ravel(attrs.get("leap_month", 2))
    fourth = year.dtype.kind in "iuf" and (year % 4).tolist() == [0]
    return "julian" if name == "noleap" and fourth and month.tolist() == [2] else None


def name_calendars(variables: Mapping[str, Any]) -> list[str]:
    """xarray takes a time with `month_lengths` for one in the standard calendar. This gives each
    the name of its calendar, and returns those, with their bounds, whose calendar cftime lacks.
    """
    unknown = []
    for name, variable in variables.items():
        attrs = variable.attrs
        if "month_lengths" not in attrs or "since" not in str(attrs.get("units")):
            continue
        if str(attrs.get("calendar")).lower() in _NAMED:
            continue
        links = (str(attrs.get(link)) for link in ("bounds", "climatology"))
        family = [name, *(link for link in links if link in variables)]
        if calendar := _named_calendar(attrs):
            for member in family:
                variables[member].attrs["calendar"] = calendar
            continue
        unknown += family
        message = f"'{name}' stays as numbers, since cftime has no calendar with its month_lengths"
        warnings.warn(message, EngineWarning, stacklevel=2)
    return unknown


def is_model_time(units: object, calendar: object) -> bool:
    """Whether these count a fixed unit from a date, in a calendar whose years have one length."""
    if not isinstance(units, str) or not isinstance(calendar, str):
        return False
    unit, since, _ = units.partition(" since ")
    return bool(since) and unit in _UNIT_SECONDS and calendar in (*_MONTHS, "365_day", "366_day")


def model_dates(values: NDArray[Any], units: str, calendar: str) -> NDArray[Any] | None:
    """The dates of 1-D `values`, which `is_model_time`. None unless all of them lie on whole
    seconds, where there is no rounding to agree on.

    `cftime.num2date` is several times slower, and the largest cost of opening a long series.
    """
    try:
        import cftime

        first = cftime.num2date(values[0].item(), units, calendar)
    except (ImportError, ValueError, OverflowError):
        return None  # xarray then says what is wrong
    if getattr(first, "microsecond", 1) or first.calendar not in _MONTHS:
        return None
    calendar, unit = first.calendar, _UNIT_SECONDS[units.partition(" ")[0]]
    exact = values.astype(np.longdouble) * unit
    if not (np.abs(exact) < 2**43).all():  # NaN too
        return None
    seconds = (exact + np.copysign(0.5, exact)).astype(np.int64)
    if not (np.abs(exact - seconds) < 4e-7).all():
        return None

    starts = np.cumsum([0, *_MONTHS[calendar]])
    origin = first.year * starts[-1] + starts[first.month - 1] + first.day - 1
    seconds += ((origin * 24 + first.hour) * 60 + first.minute) * 60 + first.second - seconds[0]
    days, clock = np.divmod(seconds, 86400)
    year, day = np.divmod(days, starts[-1])
    month = np.repeat(np.arange(12), _MONTHS[calendar])[day]
    fields = year, month + 1, day - starts[month] + 1, clock // 3600, clock // 60 % 60, clock % 60

    # A calendar's own class only passes its name on to the base class, by keyword, at twice the
    # cost of the whole construction.
    kind: Any = type(first)
    dates = list(map(kind.__new__, repeat(kind, len(values))))
    rest = map(repeat, (0, -1, -1, calendar, True))  # microsecond, day of week and year, year zero
    deque(map(cftime.datetime.__init__, dates, *(f.tolist() for f in fields), *rest), maxlen=0)
    return np.fromiter(dates, object, len(dates))
