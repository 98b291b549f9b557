"""Labels, slices, masks, methods and longitudes, beside xarray."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hyperslab as hs
from command import run
from selecting import saved, selected

DATA = xr.Dataset(
    {"t": (("time", "lat", "site", "z=0"), np.arange(6 * 5 * 7 * 3.0).reshape(6, 5, 7, 3))},
    {
        "time": pd.date_range("2001-01-01", periods=6, freq="12h"),
        "lat": [60.0, 30, 0, -30, -60],
        "site": np.array(["", "C", "C,N", "C:P", "N", "P", "x=1"], object),
        "z=0": [1, 2, 4],
    },
)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("selector"), DATA)


@pytest.mark.parametrize(
    "sel",
    [
        {"site": ["C", "N"]},
        {"site": ["C,N", "", "x=1"]},
        {"site": "C:P"},
        {"site": slice("C", "P")},
        {"site": slice("B", "O")},
        {"site": slice("P", "C", -2)},
        {"z=0": slice(2, None)},
        {"lat": slice(50, -70, 2)},
        {"lat": slice(-30, 30, -1)},
        {"lat": slice(0, None, -1)},
        {"lat": DATA.lat > 0},
        {"time": slice(None, None, -2)},
        {"time": pd.Timestamp("2001-01-02T13:00+01:00").tz_convert(None)},
    ],
)
def test_sel(source, sel):
    xr.testing.assert_equal(selected(source, sel=sel), DATA.sel(sel))


@pytest.mark.parametrize(
    "key", [-1, [2, -3, 2], [], range(2), slice(5, 1), slice(None, None, -2), [True, False, True]]
)
def test_isel(source, key):
    xr.testing.assert_equal(selected(source, isel={"z=0": key}), DATA.isel({"z=0": key}))


def test_a_slice_of_nothing_is_empty_and_says_so(source):
    with pytest.warns(hs.EngineWarning, match="empty.*runs from 60 to -60"):
        got = selected(source, sel={"lat": slice(20, 10)})
    xr.testing.assert_equal(got, DATA.sel(lat=slice(20, 10)))


@pytest.mark.parametrize("method", ["nearest", "pad", "bfill"])
@pytest.mark.parametrize(
    "sel",
    [
        {"lat": 15, "z=0": 3},
        {"lat": np.linspace(-60, 60, 49), "z=0": np.linspace(1, 4, 31)},
        {"time": "2001-01-02T07"},
        {"time": np.array(["2001-01-02T06", "2001-01-01T01"], "M8[s]")},
    ],
)
def test_methods(source, sel, method):
    xr.testing.assert_equal(selected(source, sel=sel, method=method), DATA.sel(sel, method=method))


def test_a_year_stays_a_year_beside_nearest_values(source):
    got = selected(source, sel={"time": "2001", "lat": 33}, method="nearest", tolerance=3)
    xr.testing.assert_equal(got, DATA.sel(lat=30))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sel": {"site": ["N,P"]}}, "nothing matches 'N,P'"),
        ({"sel": {"site": "C:N"}}, "nothing matches 'C:N'"),
        ({"sel": {"lat": 34}, "method": "nearest", "tolerance": 3}, "within 3 of 34.*is 30"),
        ({"sel": {"time": "2001-01-02T07"}, "method": "nearest", "tolerance": "4h"}, "within 4h"),
        ({"sel": {"time": "2001-01-02T07"}, "method": "nearest", "tolerance": 9}, "a duration"),
        ({"sel": {"lat": 61}, "method": "pad"}, "nothing matches"),
        ({"sel": {"lat": 30}, "tolerance": 1}, "needs a method"),
        ({"sel": {"lat": 30}, "method": "linear"}, "must be nearest"),
        ({"sel": {"lat": [[30]]}}, "one dimension"),
        ({"sel": {"time": pd.NaT}}, "NaT"),
        ({"isel": {"lat": [True]}}, "mask of 1"),
        ({"isel": {"lat": 1.0}}, "integers"),
        ({"isel": {"lat": 1}, "sel": {"lat": 30}}, "twice"),
    ],
)
def test_mistakes_are_named(source, options, message):
    with pytest.raises(hs.Error, match=message):
        selected(source, **options)


def test_the_command_takes_several_terms_and_a_method(source):
    terms = "time=2001-01-01T13,lat=25,site=C,N"
    done = run("read", source, "--var", "t", "--sel", terms, "--method", "nearest")
    assert list(map(float, done.stdout.split())) == DATA.t[1, 1, 2].values.tolist()


def test_a_repeated_dimension_is_selected_on_both_axes(tmp_path):
    import netCDF4

    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("band", 4)
        file.createVariable("c", "i4", ("band", "band"))[:] = np.arange(16).reshape(4, 4)
    assert run("read", tmp_path / "a.nc", "--isel", "band=1:3").stdout == "5 6\n9 10\n"


def belt(longitudes, dtype="f4"):
    lon = np.asarray(longitudes, dtype)
    attrs = {"units": "degrees_east", "bounds": "edges", "valid_range": [lon.min(), lon.max()]}
    edges = np.stack([lon - 2.5, lon + 2.5], 1)
    variables = {"v": ("lon", lon % 360), "edges": (("lon", "two"), edges)}
    return xr.Dataset(variables, {"lon": ("lon", lon, attrs)})


EAST, BOTH = np.arange(0, 360, 5), np.arange(-180, 180, 5)


@pytest.mark.parametrize(
    ("grid", "ends", "first", "last"),
    [
        (belt(EAST), (-10, 10), -10, 10),
        (belt(EAST), (350, 10), -10, 10),
        (belt(EAST, "u2"), (-10, 10), -10, 10),
        (belt(EAST[::-1]), (-10, 10), -10, 10),
        (belt([*EAST, 360, 365]), (-10, 10), -10, 10),
        (belt([*EAST, 360]), (0, 360), 0, 360),
        (belt(EAST), (-30, -20), -30, -20),
        (belt(EAST), (-180, 180), -180, 175),
        (belt(BOTH), (350, 10), -10, 10),
        (belt(BOTH), (170, -170), 170, 190),
        (belt(BOTH), (170, 190), 170, 190),
        (belt(BOTH), (0, 360), 0, 355),
    ],
)
def test_a_range_of_longitudes_is_whole_and_rises(tmp_path, grid, ends, first, last):
    got = selected(saved(tmp_path, grid), sel={"lon": slice(*ends)})
    wanted = np.arange(first, last + 1, 5)
    assert got.lon.values.tolist() == wanted.tolist()
    assert got.v.values.tolist() == (wanted % 360).tolist()
    assert got.edges.values.tolist() == np.stack([wanted - 2.5, wanted + 2.5], 1).tolist()
    low, high = got.lon.attrs.get("valid_range", [first, last])
    assert low <= first
    assert last <= high


@pytest.mark.parametrize("count", [1, 100])
def test_the_nearest_longitude_is_on_the_circle(tmp_path, count):
    path, wanted = saved(tmp_path, belt(EAST)), [358, -0.1, -4, -181, 723] * count
    got = selected(path, sel={"lon": wanted}, method="nearest", tolerance=2)
    assert got.lon.values.tolist() == [0, 0, 355, 180, 5] * count
    assert selected(path, sel={"lon": -5}).lon == 355


def test_the_command_crosses_greenwich(tmp_path):
    path = saved(tmp_path, belt(EAST, "i4"))
    assert run("read", path, "--var", "lon", "--sel", "lon=-5:5").stdout.split() == ["-5", "0", "5"]
    assert run("read", path, "--var", "v", "--sel", "lon=355:5").stdout.split() == ["355", "0", "5"]


def test_a_target_in_another_convention_is_not_taken_for_this_one(tmp_path):
    path = saved(tmp_path, belt(EAST))
    hs.rechunk(path, tmp_path / "out.zarr", sel={"lon": slice(340, 350)})
    with pytest.raises(FileExistsError):
        hs.rechunk(path, tmp_path / "out.zarr", sel={"lon": slice(-20, -10)})
