"""Dates and their fields in every calendar, and in times that are stored awkwardly."""

import numpy as np
import pytest
import xarray as xr

import hyperslab as hs
from command import run
from selecting import saved, selected


def series(numbers, units, **attrs):
    time = ("time", numbers, {"units": units, **attrs})
    return xr.Dataset({"step": ("time", np.arange(len(numbers)))}, {"time": time})


def steps(path, **options):
    return selected(path, decode_times=False, **options).step.values.tolist()


@pytest.mark.parametrize("calendar", ["standard", "julian", "noleap", "all_leap", "360_day"])
def test_fields_are_xarrays(tmp_path, calendar):
    data = series(np.arange(0, 20000, 7), "hours since 1999-11-20", calendar=calendar)
    path, dates = saved(tmp_path, data), xr.decode_cf(data).time.dt
    for field, given, values in [
        ("year", 2000, [2000]),
        ("season", "DJF", ["DJF"]),
        ("quarter", [2, 4], [4, 5, 6, 10, 11, 12]),
        ("month", [8, 6, 7], [6, 7, 8]),
        ("month", slice(11, 2), [11, 12, 1, 2]),
        ("day", slice(29, None), [29, 30, 31]),
        ("dayofyear", [60, 360], [60, 360]),
        ("dayofweek", 0, [0]),
        ("hour", "23:1", [23, 0, 1]),
    ]:
        wanted = np.flatnonzero(
            getattr(dates, field.replace("quarter", "month")).isin(values)
        ).tolist()
        assert steps(path, sel={f"time.{field}": given}) == wanted, field


def test_fields_narrow_a_range(tmp_path):
    path = saved(tmp_path, series(np.arange(36) * 30, "days since 2001-01-01", calendar="360_day"))
    done = run("read", path, "--var", "step", "--sel", "time.season=JJAS,time=2002:2003-06")
    assert done.stdout.split() == ["17", "18", "19", "20", "29"]
    assert steps(path, isel={"time": slice(None, None, -1)}, sel={"time.month": "Feb"}) == [
        25,
        13,
        1,
    ]
    for sel, message in [
        ({"time.month": 13}, "'13' is no month"),
        ({"time.season": "summer"}, "such as DJF"),
        ({"time.hour": 6}, "no step"),
        ({"time": "2001-01", "time.month": 2}, "matches both"),
    ]:
        with pytest.raises(hs.Error, match=message):
            steps(path, sel=sel)


def test_a_float32_time_is_the_hour_that_it_was_meant_to_be(tmp_path):
    data = series((58849 + np.arange(48) / 24).astype("f4"), "days since 1858-11-17")
    path, shown = saved(tmp_path, data), xr.decode_cf(data).time.values
    assert steps(path, sel={"time": [f"2020-01-01T{hour:02}" for hour in range(24)]}) == [
        *range(24)
    ]
    assert steps(path, sel={"time": shown}) == [*range(48)]
    assert steps(path, sel={"time": np.datetime64("2020-01-01T02:00")}) == 2
    assert steps(path, sel={"time.hour": [1, 2]}) == [1, 2, 25, 26]


@pytest.mark.parametrize(
    ("attrs", "cause"),
    [
        ({"units": "months since 1850-01-01"}, "months since"),
        ({"units": "days since 1850-01-01", "calendar": "none"}, "calendar 'none'"),
        ({"units": "days since 1850-01-01", "month_lengths": [30, 31]}, "month_lengths"),
    ],
)
def test_a_date_on_a_time_that_is_not_understood_gives_the_cause(tmp_path, attrs, cause):
    path = saved(tmp_path, series(np.arange(2040.0), **attrs))
    for sel in {"time": slice("1990", "1991")}, {"time": "1990-02"}, {"time.month": 1}:
        with pytest.raises(hs.ArgumentError, match=cause):
            steps(path, sel=sel)
    assert cause in run("read", path, "--var", "step", "--sel", "time=1990:1991", code=2).stderr
    assert steps(path, sel={"time": slice(1990, 1991)}) == [1990, 1991]


PALEO = {"month_lengths": [34, 31, 32, 30, 29, 27, 28, 28, 28, 32, 32, 34], "calendar": "126 kyr"}


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_month_lengths_define_the_calendar(tmp_path, suffix):
    paths = [tmp_path / f"{year}.{suffix}" for year in (2, 3, 4)]
    for path, days in zip(paths, (365, 366, 365), strict=True):
        units = f"days since {path.stem}-1-1"
        data = series(np.arange(days), units, leap_year=7, leap_month=6, **PALEO)
        (data.to_netcdf if suffix == "nc" else data.to_zarr)(path)
    assert hs.open(paths)["time"][:].tolist() == [*range(1096)]
    for number, (date, first, count) in enumerate([("0002-06", 156, 27), ("0003-06", 521, 28)]):
        hs.rechunk(paths, tmp_path / str(number), sel={"time": date})
        assert hs.open(tmp_path / str(number))["time"][:].tolist() == [*range(first, first + count)]
    other = saved(tmp_path, series(np.arange(3), "days since 5-1-1", **PALEO))
    with pytest.raises(hs.CombineError, match="month_lengths"):
        hs.open([*paths, other])


def test_xarray_gets_the_dates_of_month_lengths_or_numbers(tmp_path):
    path = saved(tmp_path, series([0, 59], "days since 2001-01-01", month_lengths=[30] * 12))
    assert str(hs.open_mfdataset(path).time.values[1]) == "2001-02-30 00:00:00"
    path = saved(tmp_path, series([0, 59], "days since 2001-01-01", **PALEO))
    with pytest.warns(hs.EngineWarning, match="month_lengths"):
        time = hs.open_mfdataset(path).time
    assert time.values.tolist() == [0, 59]
    assert time.attrs["units"] == "days since 2001-01-01"
