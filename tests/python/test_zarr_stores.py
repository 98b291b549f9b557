"""Which of a Zarr store's metadata is read, and stores as other programs leave them."""

import json

import numpy as np
import pytest
import xarray as xr
import zarr

import hyperslab as hs
from command import run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def series(*values):
    return xr.Dataset({"v": ("t", np.array(values, "i2"), {"scale_factor": 0.5})}, {"t": [*values]})


@pytest.fixture(params=[2, 3])
def store(tmp_path, request):
    series(1, 2).to_zarr(tmp_path / "a.zarr", zarr_format=request.param)
    return tmp_path / "a.zarr"


def nodes(store):
    return zarr.open_group(store, use_consolidated=False)


def test_stale_consolidated_metadata_gives_way(store):
    digest = hs.open(store)._handle.digest()
    assert digest == hs.open(store, consolidated=True)._handle.digest()
    nodes(store)["v"].attrs["scale_factor"] = 0.25
    nodes(store).create_array("added", data=np.arange(3))
    for rule in None, False:
        dataset = hs.open(store, consolidated=rule)
        assert dataset["v"].read(decode=True).tolist() == [0.25, 0.5]
        assert "added" in dataset
    assert hs.open(store, consolidated=True)["v"].attrs["scale_factor"] == 0.5
    assert "added" not in run("info", store, "--consolidated", "true").stdout


def test_an_append_shows_once_every_array_has_grown(store):
    nodes(store)["v"].append(np.array([3], "i2"))
    assert hs.open_mfdataset(store).v.values.tolist() == [0.5, 1]
    nodes(store)["t"].append(np.array([3]))
    assert hs.open_mfdataset(store).v.values.tolist() == [0.5, 1, 1.5]
    data = hs.open_mfdataset(store, backend_kwargs={"consolidated": True})
    assert data.sizes["t"] == 2


def test_zarr_format_chooses(tmp_path):
    series(1, 2).to_zarr(tmp_path, zarr_format=2, consolidated=False)
    with pytest.raises(hs.FormatError, match="zarr_format"):
        hs.open(tmp_path, zarr_format=3)
    with pytest.raises(hs.FormatError, match="no consolidated metadata"):
        hs.open(tmp_path, consolidated=True)
    (tmp_path / "zarr.json").write_text(json.dumps({"zarr_format": 3, "node_type": "group"}))
    assert list(hs.open(tmp_path)) == []
    assert set(xr.open_dataset(tmp_path, engine="hyperslab", zarr_format=2)) == {"v"}
    assert "scale_factor" in run("info", tmp_path, "--zarr-format", 2).stdout
    run("info", tmp_path, "--zarr-format", 4, code=2)


def test_links_back_into_a_store_are_left_out(store):
    nodes(store).create_group("g")
    for link, target in [("latest", "."), ("current", "."), ("g/up", ".."), ("alias", "v")]:
        (store / link).symlink_to(target)
    dataset = hs.open(store)
    assert (set(dataset), set(dataset.groups)) == ({"t", "v", "alias"}, {"", "g"})


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[s]"])
def test_absent_times_stay_missing(tmp_path, dtype):
    values = np.array([5, 6, "NaT", "NaT"], dtype)
    zarr.create_array(tmp_path, data=values, chunks=(2,), fill_value=None, zarr_format=2)
    np.testing.assert_array_equal(hs.open(tmp_path)[""][:], values)


def test_gdals_null_fill_value(tmp_path):
    zarr.create_array(tmp_path, data=np.array([7, 0], "u1"), chunks=(1,))
    document = tmp_path / "zarr.json"
    document.write_text(json.dumps(json.loads(document.read_text()) | {"fill_value": None}))
    assert hs.open(tmp_path)[""].read(decode=True).tolist() == [7, 0]
