"""Looking at data from the shell: survey, info, read, plot, and the shell's own help."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import hyperslab as hs
from command import EXECUTABLE, run
from hyperslab._plot import figure
from weather import weather, write_years

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:zarr")
WITH_COMMAND = os.environ | {
    "PATH": f"{EXECUTABLE.parent}:{os.environ['PATH']}",
    "HYPERSLAB_PYTHON": sys.executable,
}


@pytest.fixture(scope="module")
def pile(tmp_path_factory):
    return write_years(
        weather(),
        tmp_path_factory.mktemp("pile"),
        {"dtype": "i2", "scale_factor": 0.25, "_FillValue": -1},
    )


def test_a_messy_tree_is_sorted(tmp_path):
    tree, data = tmp_path / "it's $here", weather(days=1500)
    write_years(data, tree / "daily")
    (tree / "daily/tas_2003.nc").write_bytes((tree / "daily/tas_2003.nc").read_bytes()[:2000])
    data.sel(time=slice("2004-12", None)).to_netcdf(tree / "no_ending")
    data.tas.resample(time="MS").mean().to_zarr(tree / "monthly")
    write_years(weather("360_day", 720).rename(lat_bnds="edges"), tree / "model")
    (tree / "notes.txt").write_text("hello")
    (tree / "loop").symlink_to(tree)
    found = hs.survey(tree)
    assert found == json.loads(run("survey", tree, "--json").stdout)
    daily, model, monthly = found["datasets"]
    assert len(daily["sources"]) == 5 and daily["variables"] == ["tas"]
    assert (daily["first"], model["last"]) == ("2001-01-01T12:00:00", "2002-12-30T12:00:00")
    assert daily["gaps"] == [["2002-12-31T12:00:00", "2004-01-01T12:00:00"]]
    assert [[os.path.basename(s) for s in pair] for pair in daily["overlaps"]] == [
        ["tas_2004.nc", "no_ending"],
        ["no_ending", "tas_2005.nc"],
    ]
    assert monthly["gaps"] == [] and monthly["sources"] == [str(tree / "monthly")]
    assert [os.path.basename(each["source"]) for each in found["unreadable"]] == ["tas_2003.nc"]
    commands = [
        line for line in run("survey", tree).stdout.splitlines() if "hyperslab info" in line
    ]
    assert len(commands) == 3 and "tas_*.nc" in commands[1]
    for command in commands:
        assert "tas" in subprocess.check_output(
            ["bash", "-c", command], env=WITH_COMMAND, text=True
        )


def test_a_bucket_is_surveyed(pile):
    import buckets

    bucket = buckets.S3()
    bucket.objects = {f"in/{path.name}": path.read_bytes() for path in pile.iterdir()}
    with buckets.serving(bucket) as options:
        found = hs.survey("s3://b", context=hs.Context(storage_options=options))
    assert [each["sources"][-1] for each in found["datasets"]] == ["s3://b/in/tas_2003.nc"]


def test_info_shows_ranges_and_steps(pile):
    text = run("info", pile).stdout
    assert "# 2001-01-01T12:00:00 to 2003-03-11T12:00:00, step 1 d" in text
    assert "# 60.0 to -60.0 degrees_north, step -30" in text


def test_read_prints_decoded_values_with_labels_for_people(pile):
    words = "read", pile, "--isel", "time=1,lat=1,lon=1"
    value = round(float(weather().tas[1, 1, 1]) * 4) / 4
    assert run(*words).stdout.split() == [str(value)]
    assert run(*words, "--raw").stdout.split() == [str(int(value * 4))]
    header, row = run(*words, "--labels").stdout.split()
    assert dict(zip(header.split(","), row.split(","), strict=True)) == {
        "time": "2001-01-02T12:00:00",
        "lat": "30.0",
        "lon": "45.0",
        "height": "2.0",
        "tas": str(value),
    }
    assert run("read", pile, "--var", "time", "--isel", "time=0").stdout == "2001-01-01T12:00:00\n"


@pytest.mark.slow
def test_plot_writes_a_picture_or_says_why_not(pile, tmp_path):
    run("plot", pile, "--sel", "time=2001-06-01", "-o", tmp_path / "map.png", env=WITH_COMMAND)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "time=800, lat=5, lon=8" in run("plot", pile, "-o", tmp_path / "x.png", code=2).stderr
    (tmp_path / "matplotlib.py").write_text("raise ImportError")
    without = WITH_COMMAND | {"PYTHONPATH": f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}"}
    assert (
        "pip install 'hyperslab[plot]'"
        in run(
            "plot", pile, "--isel", "time=0", "-o", tmp_path / "x.png", env=without, code=1
        ).stderr
    )


def test_a_map_has_north_up_whatever_the_order():
    tas = weather(days=2).tas[1]
    axes, bar = figure(tas.T).axes
    assert axes.get_ylim()[0] < axes.get_ylim()[1] and axes.get_ylabel() == "lat [degrees_north]"
    np.testing.assert_array_equal(axes.collections[0].get_array(), tas[::-1])
    assert bar.get_ylabel() == "air temperature [K]" and "2001-01-02T12" in axes.get_title()


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_a_series_is_a_line(calendar):
    tas = weather(calendar, 40).tas[:, 1, 1]
    picture = figure(tas)
    picture.draw_without_rendering()
    np.testing.assert_array_equal(picture.axes[0].lines[0].get_ydata(), tas)


def test_a_curvilinear_grid_is_drawn_at_its_positions():
    y, x = np.mgrid[:3, :4]
    coords = {
        "lat": (("y", "x"), 40.0 + y + x / 5),
        "lon": (("y", "x"), (178.0 + x + 180) % 360 - 180),
    }
    axes = figure(xr.DataArray(y * x, coords, ("y", "x"), "v")).axes[0]
    assert axes.get_xlim() == (177.5, 181.5)


def test_completion_and_the_manual_follow_the_options():
    script = "source <(hyperslab completion bash); COMP_WORDS=(hyperslab reduce --res);"
    script += 'COMP_CWORD=2; _hyperslab; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script], env=WITH_COMMAND).split() == [
        b"--resample"
    ]
    script = (
        "compdef() { :; }; _arguments() { print -l -- $@; }; source <(hyperslab completion zsh);"
    )
    script += "words=(hyperslab extract --); CURRENT=3; _hyperslab"
    assert b"*--points=[the cells nearest to a table's" in subprocess.check_output(
        ["zsh", "-fc", script], env=WITH_COMMAND
    )
    assert r"\-\-quantile\-method" in run("man").stdout
