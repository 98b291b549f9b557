"""An index file or a pickle never pairs new bytes with old metadata or labels."""

import os
import pickle
import shutil

import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr

import hyperslab as hs
from series import references_to

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def window(first, count=4):
    """Each value equals its day."""
    days = np.arange(first, first + count, dtype="f8")
    time = ("time", days - first, {"units": f"days since 2000-01-{first:02}"})
    return xr.Dataset({"v": ("time", days, {"scale_factor": 1.0})}, {"time": time})


def saved(dataset, how, folder):
    """A function that opens the dataset again."""
    if how == "pickle":
        data = pickle.dumps(dataset)
        return lambda: pickle.loads(data)
    dataset.save(folder / "a.slab")
    return lambda: hs.open(folder / "a.slab")


def relabel(group):
    group["time"][:] = group["time"][:] + 1


CHANGES = {
    "labels": relabel,
    "units": lambda group: group["time"].attrs.update(units="days since 1999-01-01"),
    "packing": lambda group: group["v"].attrs.update(scale_factor=0.5),
    "title": lambda group: group.attrs.update(title="corrected"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("how", ["index", "pickle"])
@pytest.mark.parametrize(("version", "consolidated"), [(2, True), (2, False), (3, True)])
def test_a_changed_store(tmp_path, version, consolidated, how, change):
    window(1).to_zarr(tmp_path / "a.zarr", zarr_format=version, consolidated=consolidated)
    again = saved(hs.open(tmp_path / "a.zarr"), how, tmp_path)
    group = zarr.open_group(tmp_path / "a.zarr", use_consolidated=False)
    group.create_array("unrelated", data=np.arange(3))
    assert again()["v"][:].tolist() == [1, 2, 3, 4]
    CHANGES[change](group)
    with pytest.raises(hs.ChangedError, match="a.zarr"):
        again()["v"][:]


def test_a_changed_store_on_a_server(tmp_path, serve):
    window(1).to_zarr(tmp_path / "a.zarr", zarr_format=2)
    hs.open(tmp_path / "a.zarr").save(tmp_path / "a.slab")
    url = f"{serve(tmp_path).url}/a.slab"
    assert hs.open(url)["v"][:].tolist() == [1, 2, 3, 4]
    relabel(zarr.open_group(tmp_path / "a.zarr"))
    with pytest.raises(hs.ChangedError, match="coordinates"):
        hs.open(url)["v"][:]


@pytest.mark.parametrize("how", ["index", "pickle"])
@pytest.mark.parametrize("change", ["labels", "units"])
def test_times_that_change_after_a_join_converted_them(tmp_path, change, how):
    for first in 1, 11:
        window(first).to_zarr(tmp_path / f"{first:02}.zarr", consolidated=False)
    dataset = hs.open(tmp_path / "*.zarr")
    CHANGES[change](zarr.open_group(tmp_path / "11.zarr"))
    with pytest.raises(hs.ChangedError, match="11.zarr"):
        saved(dataset, how, tmp_path)


def edit_in_place(path, edit):
    """Keeps the size and the modification time."""
    before = path.stat()
    with netCDF4.Dataset(path, "r+") as file:
        edit(file)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def shift_one_time(file):
    file["time"][7000] += 0.5


@pytest.mark.parametrize("place", ["same", "copied", "served"])
@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_one_changed_label_in_a_large_file(tmp_path, serve, kind, place):
    folder = tmp_path / "old"
    folder.mkdir()
    window(1, 20_000).to_netcdf(folder / "a.nc", format=kind)
    hs.open(folder / "a.nc").save(folder / "a.slab")
    if place == "copied":
        folder = shutil.copytree(folder, tmp_path / "new", copy_function=shutil.copy)
    index = f"{serve(folder).url}/a.slab" if place == "served" else folder / "a.slab"
    assert hs.open(index)["v"][7000] == 7001
    edit_in_place(folder / "a.nc", shift_one_time)
    with pytest.raises(hs.ChangedError, match="a.nc has changed"):
        hs.open(index, context=hs.Context())["v"][7000]


def test_a_file_that_was_put_back_still_reads(tmp_path):
    window(1).to_netcdf(tmp_path / "a.nc")
    hs.open(tmp_path / "a.nc").save(tmp_path / "a.slab")
    shutil.copy2(tmp_path / "a.nc", tmp_path / "backup").rename(tmp_path / "a.nc")
    assert hs.open(tmp_path / "a.slab")["v"][:].tolist() == [1, 2, 3, 4]


def test_a_file_that_changes_before_saving(tmp_path):
    window(1).to_netcdf(tmp_path / "a.nc", format="NETCDF3_CLASSIC")
    dataset = hs.open(tmp_path / "a.nc")
    window(2).to_netcdf(tmp_path / "a.nc", format="NETCDF3_CLASSIC")
    with pytest.raises(hs.ChangedError, match="a.nc"):
        dataset.save(tmp_path / "a.slab")
    assert not (tmp_path / "a.slab").exists()


def test_an_uploaded_target_of_references(tmp_path, serve):
    data = window(1).drop_vars("time")
    hs.open(references_to(tmp_path / "a.bin", data)).save(tmp_path / "a.slab")
    url = f"{serve(tmp_path).url}/a.slab"
    assert hs.open(url)["v"][:].tolist() == [1, 2, 3, 4]
    references_to(tmp_path / "a.bin", data * 2)
    with pytest.raises(hs.ChangedError, match="a.bin"):
        hs.open(url, context=hs.Context())["v"][:]
