"""hyperslab read."""

import io
import signal
import subprocess

import numpy as np
import pytest
import xarray as xr
import zarr

from command import EXECUTABLE, peak_resident, run
from zarr_documents import v2, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    path = tmp_path_factory.mktemp("packed") / "t.nc"
    values = np.arange(12.0).reshape(4, 3) / 2
    values[3, 0] = np.nan
    time = ("time", np.arange(4), {"units": "days since 2001-01-30"})
    dataset = xr.Dataset(
        {"t": (("time", "level"), values)}, {"time": time, "level": [850, 500, 250]}
    )
    encoding = {"t": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}}
    dataset.to_netcdf(path, engine="scipy", encoding=encoding)
    return path


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--raw", "0 1 2\n3 4 5\n6 7 8\n-1 10 11\n"),
        ("--isel time=-1,level=2,0 --raw", "11\n-1\n"),
        ("--isel time=1 --isel=level=1", "2.0\n"),
        ("--sel time=2001-02 --sel level=850,250 --decode", "3.0 4.0\nnan 5.5\n"),
        ("--isel time=2:2", ""),
    ],
)
def test_text(packed, options, text):
    assert run("read", packed, "--var", "t", *options.split()).stdout == text


def test_var_may_be_left_out_if_the_rest_are_coordinates(tmp_path):
    coords = {"x": ("x", [1, 2], {"bounds": "edges"}), "height": 2.0}
    data = xr.Dataset({"a": ("x", [7, 8]), "edges": (("x", "end"), [[0, 1], [1, 2]])}, coords)
    data.to_netcdf(tmp_path / "one.nc")
    assert run("read", tmp_path / "one.nc").stdout.split() == ["7", "8"]
    data.assign(b=data.a).to_netcdf(tmp_path / "two.nc")
    assert "--var must" in run("read", tmp_path / "two.nc", code=2).stderr


@pytest.mark.parametrize("name", ["station.csv", "cut.nc", "cut.txt"])
def test_a_name_of_another_format_is_refused(packed, name):
    assert ".npy" in run("read", packed, "-vt", "-o", packed.parent / name, code=2).stderr
    assert not (packed.parent / name).exists()


def test_failures(packed):
    assert "'u'" in run("read", packed, "--var", "u", code=1).stderr
    assert "time" in run("read", packed, "--var", "t", "--isel", "time=4", code=1).stderr
    assert "No such file" in run("read", packed, "-vt", "-o", packed.parent / "a/b", code=1).stderr
    with open("/dev/full", "w") as full:
        done = subprocess.run([EXECUTABLE, "read", packed, "-vt"], stdout=full, check=False)
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (np.array([0.1, 1e20, -np.inf], "f4"), "0.1 1e+20 -inf"),
        (np.array([1 / 3, 0.1 + 0.2]), "0.3333333333333333 0.30000000000000004"),
        (np.array([-1.5], "f2"), "-1.5"),
        (np.array([2**64 - 1], "u8"), "18446744073709551615"),
        (np.array([True, False]), "true false"),
        (np.array([1 - 2j], "c8"), "[1.0,-2.0]"),
        (np.array(["1969-12-31T23:59:59.25", "NaT"], "M8[ms]"), "1969-12-31T23:59:59.250 NaT"),
        (np.array([3], "m8[h]"), "3[h]"),
        (np.array([b"a", b"bc"]), '"a" "bc"'),
        (np.array(["é", "🌧\n"]), '"é" "🌧\\n"'),
        (np.array(["", "日本語"], "T"), '"" "日本語"'),
    ],
)
def test_types(tmp_path, values, text):
    zarr.create_array(tmp_path / "a", data=values)
    assert run("read", tmp_path / "a").stdout.split() == text.split()
    run("read", tmp_path / "a", "-o", tmp_path / "out.npy")
    expected = np.array(values.tolist()) if values.dtype.kind == "T" else values
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected, strict=True)


@pytest.mark.parametrize("chunks", [(40, 32, 48), (3, 200, 300), (7, 33, 300)])
def test_a_selection_of_many_slabs(tmp_path, chunks):
    values = np.arange(40 * 200 * 300, dtype="i4").reshape(40, 200, 300)
    zarr.create_array(tmp_path / "a", data=values, chunks=chunks, dimension_names=["t", "y", "x"])
    rows = list(range(199, 20, -1))
    selections = {
        "t=1:39,x=5:": np.s_[1:39, :, 5:],
        "t=::-2,y=" + ",".join(map(str, rows)): np.s_[::-2, rows],
        "t=3,y=4,x=5": np.s_[3, 4, 5],
    }
    for text, key in selections.items():
        command = ["read", tmp_path / "a", "--isel", text, "--memory", "4MB", "-o"]
        run(*command, tmp_path / "out.npy")
        np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), values[key], strict=True)
        piped = run(*command, "-", text=False).stdout
        np.testing.assert_array_equal(np.load(io.BytesIO(piped)), values[key], strict=True)


def blank(folder, length):
    return write(folder / "blank", {".zarray": v2(shape=[length], chunks=[10**6])})


def test_memory_does_not_grow_with_the_selection(tmp_path):
    idle = peak_resident("info", blank(tmp_path, 500_000_000))
    for command in ["read", "-o", "/dev/null"], ["verify"]:
        assert peak_resident(*command, tmp_path / "blank", "--memory", "32MB") - idle < 40_000_000


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write(tmp_path, {"out/a.npy": "old"})
    command = ["read", blank(tmp_path, 10**6), "-o", tmp_path / "out/a.npy"]
    assert "too large" in run(*command, code=1, limits=["--fsize=5000"]).stderr
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_command(tmp_path, number):
    command = ["env", "--default-signal", EXECUTABLE, "read", blank(tmp_path, 10**15)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"0\n"
        process.send_signal(number)
        assert process.communicate()[1] == b"hyperslab: interrupted\n"
    assert process.returncode == 1
