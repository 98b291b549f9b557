"""A folder that is no store stands for the sources in it."""

import json
import os

import pytest
import xarray as xr

import hyperslab as hs
from command import run


def write_days(folder, *names):
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        day = int(next(filter(str.isdigit, path.name)))
        data = xr.Dataset({"v": ("time", [day * 10.0])}, {"time": [day]})
        data.to_zarr(path, zarr_format=2) if path.suffix == ".zarr" else data.to_netcdf(path)
    return folder


def test_files_and_stores_are_joined(tmp_path):
    write_days(tmp_path, "a/2.nc", "a/1.zarr", "a/.5.nc", "b/3.NC")
    (tmp_path / "a/README").write_text("notes")
    (tmp_path / "a/again").symlink_to("../c", target_is_directory=True)
    assert hs.open(tmp_path / "a")["v"][:].tolist() == [10, 20]
    assert hs.open(tmp_path / "[ab]")["v"][:].tolist() == [10, 20, 30]
    assert hs.open([hs.open(tmp_path / "b"), tmp_path / "a"])["v"][:].tolist() == [10, 20, 30]


@pytest.mark.parametrize(("other", "glob"), [("x/y/2.nc", "**/*.nc"), ("day2", "day*")])
def test_sources_that_are_left_out_are_mentioned(tmp_path, other, glob):
    write_days(tmp_path, "1.nc", other)
    with pytest.warns(hs.EngineWarning) as caught:
        assert hs.open(tmp_path)["v"][:].tolist() == [10]
    assert f"{tmp_path}/{glob}" in str(caught[0].message)


def test_a_folder_in_a_bucket(tmp_path, cloud):
    for path in write_days(tmp_path, "1.nc", "2.nc").glob("*.nc"):
        folder = cloud.upload(path).rpartition("/")[0]
    context = hs.Context(storage_options=cloud.storage_options)
    assert hs.open(folder, context=context)["v"][:].tolist() == [10, 20]


def test_each_source_of_a_glob_is_described(tmp_path):
    write_days(tmp_path, "1.nc", "2.nc")
    assert len(json.loads(run("info", tmp_path / "*.nc", "--each", "--json").stdout)) == 2


def test_xarrays_own_join_closes(tmp_path):
    paths = sorted(write_days(tmp_path, "1.nc", "2.nc").iterdir())
    with xr.open_mfdataset(paths, engine="hyperslab") as data:
        assert data.v.values.tolist() == [10, 20]


def test_odd_names_are_shown_safely(tmp_path):
    xr.Dataset(attrs={"title": "a\x1b[31m"}).to_netcdf(tmp_path / "a.nc")
    dataset = hs.open((tmp_path / "a.nc").rename(tmp_path / os.fsdecode(b"caf\xe9\x1b.nc")))
    for text in repr(dataset), dataset._repr_html_():
        assert b"\x1b" not in text.encode()
        assert r"caf\udce9\x1b.nc" in text
