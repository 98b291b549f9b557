"""`extract`, to NetCDF and CSV."""

import csv
import io
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hyperslab as hs
from command import peak_resident, run
from weather import weather, write_years

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:zarr")


@pytest.fixture(scope="module")
def pile(tmp_path_factory):
    return write_years(weather(), tmp_path_factory.mktemp("pile"), {"zlib": True})


def test_a_box_is_read_by_xarray_ncdump_and_cdo(pile, tmp_path):
    out = tmp_path / "cut.nc"
    run(
        "extract",
        pile,
        "--var",
        "tas",
        "--sel",
        "time=2001-12:2002-01,lat=30:0",
        "-o",
        out,
        "--storage-options",
        '{"secret": "hush", "key": "k"}',
    )
    found, wanted = (
        xr.load_dataset(out),
        weather().sel(time=slice("2001-12", "2002-01"), lat=slice(30, 0)),
    )
    history = found.attrs["history"]
    assert (
        "hyperslab extract" in history and history.endswith("\nmade up") and "hush" not in history
    )
    xr.testing.assert_identical(found, wanted.assign_attrs(history=history))
    header = subprocess.check_output(["ncdump", "-hs", out], text=True)
    assert "time = UNLIMITED" in header and 'tas:_Fletcher32 = "true"' in header
    assert subprocess.check_output(["cdo", "-s", "ntime", out]).split() == [b"62"]


@pytest.mark.parametrize("kind", ["zarr2", "zarr3", "netcdf"])
def test_every_type_survives(tmp_path, kind):
    data = xr.Dataset(
        {
            "flag": ("x", [True, False]),
            "name": ("x", np.array(["Zürich", ""], object)),
            "fixed": ("x", np.array([b"ab", b"c"])),
            "large": ("x", np.array([2**63 + 1, 0], "u8")),
            "packed": ("x", [1.5, np.nan], {"levels": [1, 2], "words": ["a", "b"], "factor": 0.5}),
            "span": ("x", np.array([1, 2], "m8[h]").astype("m8[ns]")),
            "none": ("empty", np.zeros(0)),
        }
    )
    data.packed.encoding = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}
    source = tmp_path / "source"
    data.to_netcdf(source) if kind == "netcdf" else data.to_zarr(source, zarr_format=int(kind[-1]))
    hs.extract(source, tmp_path / "o.nc")
    found = xr.load_dataset(tmp_path / "o.nc")
    xr.testing.assert_equal(found, data)
    assert found.packed.encoding["dtype"] == "i2" and found.flag.dtype == bool
    assert {k: np.asarray(v).tolist() for k, v in found.packed.attrs.items()} == data.packed.attrs


def test_groups_keep_their_dimensions(tmp_path):
    tree = xr.DataTree.from_dict(
        {
            "/": xr.Dataset(coords={"x": [1, 2]}),
            "/a/b": xr.Dataset({"v": (("x", "y"), np.ones((2, 3)))}),
        }
    )
    tree.to_netcdf(tmp_path / "a.nc")
    hs.extract(tmp_path / "a.nc", tmp_path / "o.nc")
    assert xr.open_datatree(tmp_path / "o.nc").equals(tree)


@pytest.mark.parametrize("memory", ["8MB", "1GB"])
def test_csv_has_the_rows_of_xarrays_frame(pile, tmp_path, memory):
    hs.extract(
        pile, tmp_path / "o.csv", sel={"lon": slice(0, 100)}, context=hs.Context(memory=memory)
    )
    found = pd.read_csv(tmp_path / "o.csv", parse_dates=["time"], dtype={"tas": "f4"})
    wanted = weather().tas.sel(lon=slice(0, 100)).to_dataframe().reset_index()
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_survive_a_round_trip(tmp_path, dtype):
    random = np.random.default_rng(0)
    bits = np.frombuffer(random.bytes(80000), dtype)
    usual = (random.normal(size=20000) * 10.0 ** random.integers(-6, 17, 20000)).astype(dtype)
    values = np.r_[
        bits[~np.isnan(bits)], usual, usual.round(2), np.array([0, -0.0, np.inf, 0.1], dtype)
    ]
    hs.extract(xr.Dataset({"v": ("i", values)}), tmp_path / "o.csv")
    texts = [row["v"] for row in csv.DictReader(io.StringIO((tmp_path / "o.csv").read_text()))]
    assert np.array(list(map(float, texts)), dtype).tobytes() == values.tobytes()
    assert texts[-4:] == ["0.0", "-0.0", "inf", "0.1"]


def test_stations_keep_their_names_as_text(pile, tmp_path):
    names = ["=cmd()", "+1", "-x", "@a", 'a,"b"', "Zürich"]
    pd.DataFrame({"name": names, "lat": 58.0, "lon": [1, 44, 91, -44, 180, 0]}).to_csv(
        tmp_path / "p.csv", index=False
    )
    rows = list(
        csv.DictReader(
            io.StringIO(
                run("extract", pile, "--points", tmp_path / "p.csv", "--isel", "time=0").stdout
            )
        )
    )
    assert [row["point"] for row in rows] == ["'=cmd()", "'+1", "'-x", "'@a", 'a,"b"', "Zürich"]
    assert rows[0]["tas"] == "" and rows[0]["time"] == "2001-01-01T12:00:00"
    assert np.float32(rows[3]["tas"]) == weather().tas[0, 0, 7]
    hs.extract(pile, tmp_path / "p.nc", points=tmp_path / "p.csv")
    assert xr.load_dataset(tmp_path / "p.nc").point.values.tolist() == names


def test_nothing_is_lost_to_an_extract(pile, tmp_path):
    out = tmp_path / "o.nc"
    out.write_text("mine")
    with pytest.raises(hs.ExistsError, match="overwrite"):
        hs.extract(pile, out)
    with pytest.raises(hs.ExistsError, match="holds the source"):
        hs.extract(pile, pile / "tas_2001.nc", overwrite=True)
    with pytest.raises(hs.ArgumentError, match=r"\.nc or \.csv"):
        hs.extract(pile, tmp_path / "o.xlsx")
    for name in "o.nc", "o.csv":
        run("extract", pile, "-o", tmp_path / name, "--overwrite", limits=["--fsize=50000"], code=1)
    assert [path.name for path in tmp_path.iterdir()] == ["o.nc"] and out.read_text() == "mine"


def test_threads_extract_beside_xarrays_own_writes(pile, tmp_path):
    def work(number):
        hs.extract(pile, tmp_path / f"{number}.nc", isel={"time": number})
        return hs.load_dataset(tmp_path / f"{number}.nc").tas.values

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(work, range(12))
        weather().to_netcdf(tmp_path / "theirs.nc")
        np.testing.assert_array_equal(list(results), weather().tas[:12])


@pytest.mark.memory
def test_a_large_extract_stays_in_the_budget(tmp_path):
    import zarr

    zarr.create_array(
        tmp_path / "z",
        name="v",
        shape=(300, 500, 500),
        chunks=(1, 500, 500),
        dtype="f4",
        dimension_names=["t", "y", "x"],
    )
    assert (
        peak_resident("extract", tmp_path / "z", "-o", tmp_path / "o.nc", "--memory", "32MB") < 70e6
    )
    assert (tmp_path / "o.nc").stat().st_size > 300e6
    (tmp_path / "o.nc").unlink()
