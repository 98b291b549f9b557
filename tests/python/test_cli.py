"""The command line: usage, info, explain, index, verify and cache."""

import json
import os
import re
import shutil

import numpy as np
import pytest
import xarray as xr

import hyperslab as hs
from command import run
from zarr_documents import GROUP, store, v2, write

COMMANDS = ["info", "read", "explain", "index", "rechunk", "verify", "cache"]
TAS = np.arange(6 * 2 * 3, dtype="f4").reshape(6, 2, 3) / 2


def series():
    data = {"tas": (("time", "lat", "lon"), TAS.copy(), {"units": "K"})}
    coords = {"time": ("time", np.arange(6), {"units": "days since 2001-01-29"}), "lat": [5.0, -5]}
    return xr.Dataset(data, coords, {"title": "Zürich\x1b[2J"})


@pytest.fixture
def years(tmp_path):
    folder = tmp_path / "my [years]"
    write(folder, {"README": "notes", "._0.nc": b"\0\5\x16\7"})
    for i in range(2):
        part = series().isel(time=slice(3 * i, 3 * i + 3))
        part.to_netcdf(folder / f"{1 - i}.nc", engine="scipy", unlimited_dims=["time"])
    return folder


def test_help_and_version():
    assert run("--version").stdout == f"hyperslab {hs.__version__}\n"
    assert "Usage" in run(code=2).stderr
    for command in COMMANDS:
        assert f"  {command} " in run("--help").stdout
        assert run(command, "--help").stdout.startswith(f"Usage: hyperslab {command} ")
        assert run("help", command).stdout == run(command, "--help").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("list x", "'list' is not a command"),
        ("--memory=1GB info x", "options go after the command"),
        ("info", "no source"),
        ("info x --jsno", "unknown option --jsno"),
        ("info x --json=1", "takes no value"),
        ("info x --memory", "--memory needs a value"),
        ("info x --memory lots", "--memory needs a size"),
        ("info x --threads -1", "--threads needs a whole number"),
        ("info x --retry-timeout nan", "seconds"),
        ("info x --overlap sometimes", "overlap must be"),
        ("info x --missing never", "missing"),
        ("index x", "-o must"),
        ("cache sweep x", "expected 'stats DIR'"),
    ],
)
def test_wrong_usage(line, message):
    done = run(*line.split(), code=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_info_on_a_folder(years):
    lines = run("info", years).stdout.splitlines()
    assert lines[0] == f"{years}/1.nc and 1 more: netcdf3, joined along time"
    assert "    time = 6 (unlimited)" in lines
    assert "    float32 tas(time=6, lat=2, lon=3)" in lines
    assert '        units = "K"' in lines
    assert '    title = "Zürich\\u001b[2J"' in lines
    assert "no such file" in run("info", "--", "-absent.nc", code=1).stderr
    assert "tas" not in run("info", years, "--drop-variables", "lat,tas").stdout


def test_info_on_files_that_do_not_join(years):
    shutil.copy(years / "0.nc", years / "copy.nc")
    assert "--each" in run("info", years, code=1).stderr
    write(years, {"bad.nc": b"GRIB"})
    done = run("info", years, "--each", "--json", code=1)
    assert [one["dims"]["time"] for one in json.loads(done.stdout)] == [3, 3, 3]
    assert "bad.nc: this GRIB file is truncated" in done.stderr


def test_info_gives_strict_json(tmp_path):
    attrs = {"odd": [np.nan, -np.inf, '"NaN\\'], 'q"\n': "\0🌧", "_ARRAY_DIMENSIONS": ["x"]}
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    store(folder, a=v2(dtype="<f4", fill_value="NaN"), b=v2(compressor={"id": "pcodec"}))
    write(folder, {"a/.zattrs": attrs, "g/.zgroup": GROUP[2], "g/.zattrs": {"n": 1}})
    info = json.loads(run("info", folder, "--json").stdout, parse_constant=pytest.fail)
    a = info["arrays"]["a"]
    assert (info["format"], info["dims"], info["groups"]["g"]["attrs"]) == (
        "zarr2",
        {"x": 4},
        {"n": 1},
    )
    assert (a["dims"], a["shape"], a["chunks"], a["dtype"]) == (["x"], [4], [2], "float32")
    assert a["attrs"] == {"odd": ["NaN", "-Infinity", '"NaN\\'], 'q"\n': "\0🌧", "_FillValue": "NaN"}
    assert "pcodec" in info["arrays"]["b"]["unreadable"]


def test_explain_agrees_with_python(years):
    cost = json.loads(run("explain", years, "--var", "tas", "--isel", "time=4", "--json").stdout)
    expected = hs.open(sorted(years.glob("?.nc")))["tas"].explain(4)
    assert cost == expected | {"shape": [2, 3], "bytes_selected": 24}
    assert "bytes_selected: 144\n" in run("explain", years, "-vtas").stdout


def test_index(years, tmp_path):
    run("index", years, "-o", tmp_path / "all.slab")
    np.testing.assert_array_equal(hs.open(tmp_path / "all.slab")["tas"][...], TAS)
    before = (years / "0.nc").read_bytes()
    assert "source data" in run("index", "-o", years / "0.nc", years / "1.nc", code=2).stderr
    assert (years / "0.nc").read_bytes() == before


def test_verify_finds_damage_and_goes_on(tmp_path):
    path = tmp_path / "s.zarr"
    series().to_zarr(path, zarr_format=2, encoding={"tas": {"chunks": (1, 2, 3)}})
    assert sorted(run("verify", path).stdout.split()[1::2]) == ["lat", "tas", "time"]
    (path / "tas/4.0.0").unlink()
    run("verify", path)
    assert "4.0.0" in run("verify", path, "--missing", "error", code=1).stderr
    write(path, {"tas/5.0.0": (path / "tas/5.0.0").read_bytes()[:-3]})
    done = run("verify", path, code=1)
    assert re.search("5.0.0.*\n.*1 of 3 variables failed", done.stderr)
    assert done.stdout.count("ok  ") == 2


@pytest.mark.parametrize(
    ("change", "encoding", "message"),
    [
        (lambda d: d, {"dtype": "f8", "chunks": (6, 1, 1)}, None),
        (lambda d: d, {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}, None),
        (lambda d: d.where(d != 10), {}, "'tas' differs in 1 value; [3, 0, 2] is 10.0 against nan"),
        (lambda d: d.assign(tas=d.tas.assign_attrs(scale_factor=2.0)), {}, "differs in 35 values"),
        (lambda d: d.isel(lon=[0]), {}, "'tas' has length 3 along lon against 1"),
        (lambda d: d.drop_vars("lat"), {}, "'lat' is not in the --against dataset"),
        (lambda d: d.assign(more=1), {}, "'more' is only in the --against dataset"),
    ],
)
def test_verify_against(years, tmp_path, change, encoding, message):
    other = tmp_path / "other.zarr"
    change(series()).to_zarr(other, zarr_format=2, encoding={"tas": encoding})
    done = run("verify", years, "--against", other, code=1 if message else 0)
    assert message in done.stderr if message else done.stderr == ""
    run("verify", years, "--against", other, "--var", "time")


def test_verify_compares_text_and_integers_exactly(tmp_path):
    def refs(name, text_type, text, number_type, number):
        arrays = {"s/.zarray": v2(shape=[1], chunks=[1], dtype=text_type), "s/0": text}
        arrays |= {
            "n/.zarray": v2(shape=[1], chunks=[1], dtype=number_type),
            "n/0": [f"{name}.bin"],
        }
        return write(tmp_path, {name: arrays, f"{name}.bin": number.to_bytes(8, "little")}) / name

    ours = refs("ours", "|S3", "a\0\0", "<i8", 2**60)
    run("verify", ours, "--against", refs("same", "<U1", "a\0\0\0", "<u8", 2**60))
    other = refs("other", "<U1", "b\0\0\0", "<u8", 2**60 + 1)
    assert "2 of 2" in run("verify", ours, "--against", other, code=1).stderr


def test_cache(tmp_path):
    path, cache = tmp_path / "s.zarr", tmp_path / "cache"
    series().to_zarr(path, zarr_format=2)
    write(cache, {"mine.txt": "keep"})

    def entries():
        return json.loads(run("cache", "stats", cache, "--json").stdout)["entries"]

    for _ in range(200):  # a file is not cached within a clock tick of being written
        run("verify", path, "--cache-dir", cache)
        if entries():
            break
    stats = run("verify", path, "--cache-dir", cache, "--stats").stderr
    assert re.search("^cache_hits: [1-9]", stats, re.MULTILINE)
    run("cache", "clear", env=os.environ | {"HYPERSLAB_CACHE_DIR": str(cache)})
    assert entries() == 0
    assert (cache / "mine.txt").read_text() == "keep"


def test_terms_and_units_may_be_words_of_their_own(years, tmp_path):
    shutil.copytree(years, tmp_path / "year=2001")
    for line in [
        "year=2001 --isel time=1 lat=0 --memory 64 MB",
        "--isel time=1 lat=0 year=2001",
        "--sel time=2001-01-30T00:00 lat=5 year=2001/*.nc",
        "--memory 64MB year=2001 --isel=time=1 lat=0",
    ]:
        assert run("read", "-vtas", *line.split(), cwd=tmp_path).stdout == "3.0\n3.5\n4.0\n"
    run("rechunk", years, "-o", tmp_path / "out.zarr", "--chunks", "time=4", "lat=1", "lon=2")
    assert hs.open(tmp_path / "out.zarr")["tas"].chunks == (4, 1, 2)


def test_against_takes_what_a_shell_makes_of_a_glob(years):
    files = sorted(years.glob("[01].nc"))
    run("verify", years, "--against", *files)
    run("verify", "--against", years, *files)


def test_every_path_may_start_with_a_tilde(years, tmp_path):
    home = {"env": os.environ | {"HOME": str(tmp_path)}}
    run("read", f"~/{years.name}/", "-vtas", "--output=~/t.npy", "--cache-dir=~/c", **home)
    np.testing.assert_array_equal(np.load(tmp_path / "t.npy"), TAS)
    run("read", years, "-vtas", f"--output=~/{years.name}/0.nc", code=2, **home)
    (tmp_path / "c").mkdir(exist_ok=True)
    assert "entries" in run("cache", "stats", "~/c", **home).stdout
    run("cache", "clear", "--cache-dir=~/c", **home)
