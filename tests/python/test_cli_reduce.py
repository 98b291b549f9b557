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
