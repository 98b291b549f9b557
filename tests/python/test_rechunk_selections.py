"""What rechunk takes as sources and selections, beside xarray."""

import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hyperslab as hs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:Slicing with a datetime")

FORECAST = xr.Dataset(
    {"t": (("time", "step", "station"), np.arange(12 * 4 * 4.0).reshape(12, 4, 4))},
    {
        "time": pd.date_range("2001-01-31", periods=12, freq="6h"),
        "step": np.array([0, 6, 24, 36], "m8[h]").astype("m8[ns]"),
        "station": ["Portland", "Portland, OR", "Oslo", "a,b,c"],
    },
)


@pytest.mark.parametrize(
    "sel",
    [
        {"time": np.datetime64("2001-02-01")},
        {"time": np.array(["2001-02-02", "2001-02-01"], "M8[D]")},
        {"time": slice(None, np.datetime64("2001-02"))},
        {"time": slice(datetime.date(2001, 1, 31), datetime.date(2001, 2, 1))},
        {"time": slice("2001-01-31", "2001-02-01")},
        {"time": slice(FORECAST.time[2], FORECAST.time[5])},
        {"time": FORECAST.time[2]},
        {"step": np.timedelta64(1, "D")},
        {"step": pd.Timedelta("6h")},
        {"step": datetime.timedelta(days=1.5)},
        {"step": FORECAST.step[[2, 0]]},
        {"step": slice("30min", "25h")},
        {"step": slice("6h", "1.5 days")},
        {"station": ["Portland, OR", "a,b,c", "Portland", "Oslo"]},
        {"station": ["Portland, OR"]},
    ],
)
def test_sel_takes_what_xarray_takes(tmp_path, sel):
    FORECAST.to_netcdf(tmp_path / "in.nc")
    hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", sel=sel)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "out.zarr", chunks=None), FORECAST.sel(sel))


@pytest.mark.parametrize(
    ("step", "message"),
    [("7h", "nothing matches"), ("361min", "nothing matches"), ("6x", "duration"), ([], "empty")],
)
def test_a_step_that_is_not_there_is_refused(tmp_path, step, message):
    FORECAST.to_netcdf(tmp_path / "in.nc")
    with pytest.raises(hs.Error, match=message):
        hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", sel={"step": step})


def test_an_xarray_object_is_a_source(tmp_path):
    for source in FORECAST, FORECAST.t:
        hs.rechunk(source, tmp_path / "out.zarr", overwrite=True)
        xr.testing.assert_identical(xr.open_zarr(tmp_path / "out.zarr").t, FORECAST.t)


def test_concat_dim_may_be_a_list_of_one(tmp_path):
    FORECAST.isel(step=[0, 1]).to_netcdf(tmp_path / "0.nc")
    FORECAST.isel(step=[2, 3]).to_netcdf(tmp_path / "1.nc")
    joined = hs.open_mfdataset(tmp_path / "*.nc", combine="nested", concat_dim=["step"])
    xr.testing.assert_equal(joined, FORECAST)


GRID = xr.Dataset(
    {"t": (("time", "lat", "lon", "site"), np.arange(3 * 5 * 6 * 2.0).reshape(3, 5, 6, 2))},
    {
        "time": pd.date_range("2001-01-01", periods=3, freq="20D")[::-1],
        "lat": [60.0, 30, 0, -30, -60],
        "lon": np.arange(0, 360, 60),
        "site": np.array(["b", "a"], "S2"),
    },
)


@pytest.mark.parametrize(
    "sel",
    [
        {"lat": slice(None, 10)},
        {"lat": slice(30, None), "lon": slice(100, None)},
        {"lat": slice(30, -30), "lon": slice(None, 100)},
        {"time": slice("2001-01", None)},
        {"site": slice(b"a", None)},
        {"site": b"a"},
    ],
)
def test_sel_on_coordinates_that_fall(tmp_path, sel):
    GRID.to_netcdf(tmp_path / "in.nc")
    hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", sel=sel)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "out.zarr", chunks=None), GRID.sel(sel))


def test_a_range_across_the_seam_comes_out_whole(tmp_path):
    GRID.to_netcdf(tmp_path / "in.nc")
    hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", sel={"lon": slice(300, 60)})
    assert hs.open(tmp_path / "out.zarr")["lon"][:].tolist() == [-60, 0, 60]
    for number, (text, taken) in enumerate([("300:,:60", [300, 0, 60]), ("120:60", [60, 120])]):
        hs.rechunk(tmp_path / "in.nc", tmp_path / f"{number}.zarr", sel={"lon": text})
        assert hs.open(tmp_path / f"{number}.zarr")["lon"][:].tolist() == taken


@pytest.mark.parametrize("wanted", [slice(5, 15), [20.0, 0.0], 10.0])
def test_sel_by_an_auxiliary_coordinate(tmp_path, wanted):
    source = FORECAST.assign_coords(height=("station", [0.0, 10, 12, 20])).assign(u=FORECAST.t * 2)
    source.to_netcdf(tmp_path / "in.nc")
    hs.rechunk(tmp_path / "in.nc", tmp_path / "out.zarr", sel={"height": wanted})
    expected = source.set_xindex("height").sel(height=wanted)
    expected = expected.drop_indexes("height", errors="ignore")
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "out.zarr", chunks=None), expected)


@pytest.mark.parametrize(
    ("numbers", "units"),
    [
        (np.arange(40) * 100, "milliseconds since 2001-01-01"),
        (55152 + np.arange(40) / 24, "days since 1850-01-01"),
        (730487 + np.arange(40) / 24, "days since 0001-01-01"),
        (np.arange(40, dtype="f4") / 24, "days since 2001-01-01"),
    ],
)
@pytest.mark.parametrize("use_cftime", [False, True])
def test_the_times_that_xarray_shows_select_their_own_steps(tmp_path, numbers, units, use_cftime):
    path = tmp_path / "in.nc"
    xr.Dataset(coords={"time": ("time", numbers, {"units": units})}).to_netcdf(path)
    coder = xr.coders.CFDatetimeCoder(use_cftime=use_cftime or None)
    times = xr.load_dataset(path, decode_times=coder).indexes["time"]
    keys = [slice(None), 10, 11, slice(1, 11), slice(2, 21), slice(4, 6)]
    for number, key in enumerate(keys):
        wanted = times[key]
        wanted = slice(wanted[0], wanted[-1]) if number > 2 else wanted
        hs.rechunk(path, tmp_path / str(number), sel={"time": wanted})
        np.testing.assert_array_equal(
            hs.open(tmp_path / str(number))["time"], numbers[key], strict=True
        )
