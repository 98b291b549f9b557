"""`hyperslab reduce`."""

import subprocess

import numpy as np
import pytest
import xarray as xr

from command import run
from weather import weather, write_years


@pytest.fixture(scope="module", params=["standard", "noleap", "360_day"])
def case(request, tmp_path_factory):
    data = weather(request.param)
    return write_years(data, tmp_path_factory.mktemp("pile")), data.tas.astype("f8")


def reduced(pile, folder, options):
    run("reduce", pile, *options.split(), "-o", folder / "o.nc", "--overwrite")
    return xr.load_dataset(folder / "o.nc")


def assert_close(found, wanted):
    np.testing.assert_allclose(found.transpose(*wanted.dims), wanted, rtol=1e-6)
    for dim in wanted.dims:
        assert found[dim].values.tolist() == wanted[dim].values.tolist()


@pytest.mark.parametrize("field", ["month", "season", "dayofyear"])
def test_groups_of_dates(case, tmp_path, field):
    pile, tas = case
    found = reduced(pile, tmp_path, f"--stat mean,std,count --over time --by time.{field}")
    for stat in "mean", "std", "count":
        assert_close(found[f"tas_{stat}"], getattr(tas.groupby(f"time.{field}"), stat)())
    assert found.tas_std.cell_methods == "area: mean time: standard_deviation"
    assert "lat_bnds" in found and "crs" in found and "hyperslab reduce" in found.history


@pytest.mark.parametrize(
    "frequency", ["YS", "YE", "QS-DEC", "QE", "MS", "ME", "2MS", "10D", "YS-OCT", "36h"]
)
def test_periods(case, tmp_path, frequency):
    pile, tas = case
    found = reduced(pile, tmp_path, f"--stat max --over time --resample {frequency} --sel lat=60")
    assert_close(found.tas, tas.sel(lat=60).resample(time=frequency).max())
    assert (found.time_bnds[1:, 0].values == found.time_bnds[:-1, 1].values).all()
    assert found.time_bnds.values[0, 0] <= tas.time.values[0] < found.time_bnds.values[0, 1]


def test_weights_windows_and_points(case, tmp_path):
    pile, tas = case
    found = reduced(pile, tmp_path, "--stat mean --over lat,lon --weights coslat")
    assert_close(found.tas, tas.weighted(np.cos(np.radians(tas.lat))).mean(["lat", "lon"]))
    assert int(subprocess.check_output(["cdo", "-s", "ntime", tmp_path / "o.nc"])) == 800
    found = reduced(
        pile,
        tmp_path,
        "--stat quantile --q 0.1,0.9 --over time --by time.month --window 5 --isel lon=1",
    )
    windows = tas.isel(lon=1).rolling(time=5, center=True).construct("w")
    assert_close(found.tas, windows.groupby("time.month").quantile([0.1, 0.9], ["time", "w"]))
    (tmp_path / "p.csv").write_text("name,lat,lon\na,30,45\nb,0,90\n")
    found = reduced(pile, tmp_path, f"--stat mean --over time --points {tmp_path}/p.csv")
    np.testing.assert_allclose(found.tas, [tas[:, 1, 1].mean(), tas[:, 2, 2].mean()], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "known"),
    [
        ("--stat average", "mean"),
        ("--stat mean --over tim", "time, lat, lon"),
        ("--stat mean --over time --resample year", "YS"),
        ("--stat mean --over time --by time.week", "dayofyear"),
    ],
)
def test_an_unknown_word_lists_the_known_ones(case, options, known):
    assert known in run("reduce", case[0], *options.split(), code=2).stderr


def test_a_dry_run_and_a_source_as_output(case):
    pile = case[0]
    assert "(stream)" in run("reduce", pile, "--stat", "mean", "--dry-run").stdout
    assert (
        "holds the source"
        in run(
            "reduce", pile, "--stat", "mean", "-o", pile / "tas_2001.nc", "--overwrite", code=1
        ).stderr
    )


NORTH, DAYS = {"units": "degrees_north"}, xr.date_range("2001", periods=4)


def saved(folder, variables, **coordinates):
    xr.Dataset(variables, coordinates).to_netcdf(folder / "a.nc")
    return folder / "a.nc"


def test_each_variable_is_weighted_by_its_own_latitude(tmp_path):
    grid, lat, values = ("y", "x"), np.array([[0.0, 0], [30, 30]]), np.array([[1.0, 1], [3, 3]])
    variables = {"sun": ("time", [-23.0] * 4, NORTH), "series": ("time", [1.0, 2, 3, 6])}
    variables |= {"ULAT": (grid, lat + 50, NORTH), "TLAT": (grid, lat, NORTH)}
    variables |= {name: (grid, values, {"coordinates": f"{name}LAT"}) for name in "TU"}
    found = reduced(saved(tmp_path, variables, time=DAYS), tmp_path, "--stat mean --weights coslat")
    for name, degrees in ("T", lat), ("U", lat + 50):
        assert found[name] == pytest.approx(np.average(values, weights=np.cos(np.radians(degrees))))
    assert found.series == pytest.approx(3)
    path = saved(tmp_path, variables | {"T": (grid, values)}, time=DAYS)
    assert "both" in run("reduce", path, "--stat", "mean", "--weights", "coslat", code=2).stderr


def test_weights_in_another_order_and_with_gaps(tmp_path):
    area = ("x", "y"), [[1, 2, 3], [4, np.nan, 6]]
    values = ("y", "x"), np.arange(6.0).reshape(3, 2), {"cell_measures": "area: area"}
    path = saved(tmp_path, {"v": values, "area": area})
    found, data = reduced(path, tmp_path, "--stat mean --weights area"), xr.load_dataset(path)
    assert found.v == pytest.approx(data.v.weighted(data.area.fillna(0)).mean().item())
    assert "cell_measures" not in found.v.attrs


def test_a_missing_duration_is_missing(tmp_path):
    path = saved(tmp_path, {"d": ("time", np.array([1, "NaT", 3, 5], "m8[h]"))}, time=DAYS)
    said = run("reduce", path, "--stat", "mean,count,min").stdout
    assert said.splitlines()[1].split(",")[-3:] == ["3.0", "3", "1.0"]
    assert run("extract", path).stdout.splitlines()[2].endswith(",")


def test_what_cannot_be_reduced_is_named(tmp_path):
    variables = {"a": ("time", [1.0] * 4), "b": ("other", [2.0] * 4), "peak": ("time", DAYS)}
    path = saved(tmp_path, variables, time=DAYS, other=DAYS)
    assert "'peak' holds no numbers" in run("reduce", path, "--stat", "max").stderr
    assert "'peak'" in run("reduce", path, "--stat", "max", "--var", "a,peak", code=2).stderr
    words = "--stat", "max", "--over", "time,other", "--resample", "MS"
    assert "name one" in run("reduce", path, *words, code=2).stderr


@pytest.mark.parametrize("header", ["lat,lat_hem,lon,lon_hem", "lat,N/S,lon,E/W"])
def test_hemispheres_in_columns_of_their_own(tmp_path, header):
    lat, lon = np.arange(60.0, -61, -10), np.arange(0.0, 360, 10)
    path = saved(tmp_path, {"v": (("lat", "lon"), lat[:, None] * 1000 + lon)}, lat=lat, lon=lon)
    (tmp_path / "p.csv").write_text(f"{header}\n30,N,40,W\n30,S,40,E\n-30,S,320,W\n")
    run("extract", path, "--points", tmp_path / "p.csv", "-o", tmp_path / "o.nc")
    assert xr.load_dataset(tmp_path / "o.nc").v.values.tolist() == [30320, -29960, -29680]
