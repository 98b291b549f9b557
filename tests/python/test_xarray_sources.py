"""xarray objects as sources, `preprocess`, and xarray's other openers."""

import pickle

import fsspec
import h5py
import numpy as np
import pytest
import xarray as xr

import hyperslab as hs
from series import weather, write_series

TRUTH = weather(12)
AS_OURS = {"data_vars": "minimal", "coords": "minimal", "compat": "no_conflicts", "join": "exact"}

EDITS = {
    "rename": lambda ds: ds.rename(temperature="t", lat="y"),
    "cut": lambda ds: ds.isel(lat=slice(None, None, -2), level=[3, 0]),
    "drop a dimension": lambda ds: ds.isel(level=1),
    "transpose": lambda ds: ds.transpose("lon", ...),
    "expand": lambda ds: ds[["temperature"]].expand_dims(height=[2.0, 10.0]),
    "shift longitudes": lambda ds: ds.assign_coords(lon=(ds.lon + 180) % 360 - 180).sortby("lon"),
    "one variable": lambda ds: ds.pressure,
    "compute": lambda ds: ds.assign(celsius=ds.temperature - 273.15),
    "reduce": lambda ds: ds[["temperature"]].mean("lon"),
    "points": lambda ds: ds.isel(
        lat=xr.DataArray([0, 2], dims="p"), lon=xr.DataArray([1, 1], dims="p")
    ),
    "attributes": lambda ds: ds.assign_attrs(n=1, words=["a", "b"], pair=np.float32([1, 2])),
}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("series"), TRUTH)


@pytest.mark.parametrize("name", EDITS)
def test_preprocess_gives_what_xarray_gives(paths, name):
    ours = hs.open_mfdataset(paths, preprocess=EDITS[name])
    theirs = xr.open_mfdataset(paths, preprocess=EDITS[name], **AS_OURS).load()
    xr.testing.assert_allclose(pickle.loads(pickle.dumps(ours)).load(), theirs)
    np.testing.assert_equal(ours.attrs, theirs.attrs)
    assert {k: v.dtype for k, v in ours.variables.items()} == {
        k: v.dtype for k, v in theirs.variables.items()
    }
    assert ours.time.encoding["units"] == theirs.time.encoding["units"]


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_dataset_is_saved_and_rechunked(paths, tmp_path, name):
    edited, wanted = EDITS[name](hs.open_mfdataset(paths)), xr.merge([EDITS[name](TRUTH)])
    hs.open(edited).save(tmp_path / "a.slab")
    hs.rechunk(edited, tmp_path / "a.zarr")
    for source in "a.slab", "a.zarr":
        xr.testing.assert_allclose(hs.open_mfdataset(tmp_path / source).load(), wanted)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for day in range(6):
        data = xr.Dataset(
            {"v": (("y", "x"), np.full((700, 700), day / 2))}, attrs={"date": f"2001-01-0{6 - day}"}
        )
        data.to_netcdf(
            folder / f"{day}.nc",
            encoding={"v": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}},
        )
    return f"{folder}/*.nc"


def dated(ds):
    return ds.expand_dims(time=[np.datetime64(ds.attrs["date"], "ns")])


def test_an_edit_reads_no_data(large):
    context = hs.Context()
    joined = hs.open_mfdataset(
        large, preprocess=lambda ds: dated(ds).isel(x=slice(1, None)), context=context
    )
    hs.open(joined.rename(v="w"))
    assert context.stats()["bytes_fetched"] < 500_000
    assert joined.v[:, 0, 0].values.tolist() == [2.5, 2, 1.5, 1, 0.5, 0]


def test_an_edit_that_computes_on_much_needs_chunks(large):
    options = {"preprocess": lambda ds: dated(ds) * 2, "context": hs.Context(memory="10MB")}
    with pytest.raises(hs.BudgetError, match="chunks="):
        hs.open_mfdataset(large, **options)
    doubled = hs.open_mfdataset(large, chunks={}, **options)
    assert doubled.v[:, 0, 0].values.tolist() == [5, 4, 3, 2, 1, 0]
    with pytest.raises(hs.BudgetError, match="to_zarr"):
        hs.open(doubled, context=options["context"])


def test_an_edit_may_mend_and_decode_the_times(tmp_path):
    for n in 0, 1:
        attrs = {"units": "days since 2000-01-01", "calendar": "360"}
        xr.Dataset({"v": ("time", [n])}, {"time": ("time", [30 * n], attrs)}).to_netcdf(
            tmp_path / f"{n}.nc"
        )

    def mend(ds):
        ds.time.attrs["calendar"] = "360_day"
        return xr.decode_cf(ds)

    joined = hs.open_mfdataset(f"{tmp_path}/*.nc", decode_times=False, preprocess=mend)
    assert [str(date) for date in joined.time.values] == [
        "2000-01-01 00:00:00",
        "2000-02-01 00:00:00",
    ]


@pytest.mark.parametrize("chunks", [None, {}])
def test_the_other_openers(paths, tmp_path, chunks):
    first = TRUTH.head(time=4)
    xr.testing.assert_identical(
        hs.open_dataset(paths[0], engine="h5netcdf", chunks=chunks, lock=False), first
    )
    first.pressure.rename(None).to_netcdf(tmp_path / "one.nc")
    xr.testing.assert_identical(
        hs.open_dataarray(tmp_path / "one.nc", chunks=chunks), first.pressure.rename(None)
    )
    tree = xr.DataTree.from_dict({"/": first.coords.to_dataset(), "a/b": first})
    tree.to_zarr(tmp_path / "tree.zarr", zarr_format=2)
    xr.testing.assert_identical(
        hs.open_datatree(tmp_path / "tree.zarr", chunks=chunks),
        xr.open_datatree(tmp_path / "tree.zarr", engine="zarr"),
    )
    xr.testing.assert_identical(
        hs.open_zarr(tmp_path / "tree.zarr", "a/b"), xr.open_zarr(tmp_path / "tree.zarr", "a/b")
    )
    xr.testing.assert_identical(hs.open_datatree(hs.open(tree)), tree)
    with pytest.raises(ValueError, match="one data variable"):
        hs.open_dataarray(paths[0])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_zarr_store_keeps_its_encoding(tmp_path, zarr_format):
    encoding = {"chunks": (2, 3, 4), "dtype": "i4", "scale_factor": 0.125, "_FillValue": -1}
    encoding |= {"shards": (4, 6, 4)} if zarr_format == 3 else {}
    options = {"zarr_format": zarr_format, "consolidated": False}
    TRUTH[["pressure"]].to_zarr(tmp_path / "a", encoding={"pressure": encoding}, **options)
    hs.open_zarr(tmp_path / "a", chunks={}).to_zarr(tmp_path / "b", **options)
    first, second = (xr.open_zarr(tmp_path / name, consolidated=False).pressure for name in "ab")
    assert first.encoding == second.encoding
    xr.testing.assert_identical(first, second)


def test_urls_that_only_fsspec_reads(paths, tmp_path):
    for n, path in enumerate(paths):
        fsspec.filesystem("memory").put(str(path), f"{tmp_path}/{n}.nc")
    xr.testing.assert_identical(hs.open_mfdataset(f"memory:/{tmp_path}/*.nc").load(), TRUTH)
    options = {"simplecache": {"cache_storage": str(tmp_path / "cache")}}
    cached = hs.open_dataset(f"simplecache::memory:/{tmp_path}/0.nc", storage_options=options)
    xr.testing.assert_identical(cached.load(), TRUTH.head(time=4))
    assert list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize("chunks", [None, {}])
@pytest.mark.parametrize("stat", ["mean", "std", "min", "median"])
def test_a_statistic_of_a_selection_is_the_engine_s(large, monkeypatch, chunks, stat):
    context = hs.Context(memory="8MB")
    lazy = hs.open_mfdataset(large, from_attr="date", chunks=chunks, context=context).v
    exact = lazy.compute()
    monkeypatch.setattr("hyperslab._xarray.lazy.LazyArray.get_duck_array", None)
    for dim, key in (
        ("time", {"x": [5, 2, 5], "y": slice(9, 0, -3)}),
        (["y", "x"], {"time": 2}),
        (None, {}),
    ):
        if chunks is None or dim or stat != "median":
            found = getattr(lazy, stat)(dim).isel(key)
            xr.testing.assert_allclose(
                pickle.loads(pickle.dumps(found)).compute(), getattr(exact, stat)(dim).isel(key)
            )


@pytest.mark.parametrize("loaded", [False, True])
def test_records_keep_their_fields(tmp_path, loaded):
    records = np.array(
        [(1, (2.5, 3)), (4, (5, 6))], [("a", "i4"), ("b", [("c", "f4"), ("d", "u1")])]
    )
    with h5py.File(tmp_path / "r.h5", "w") as file:
        file["r"] = records
    data = (hs.load_dataset if loaded else hs.open_dataset)(tmp_path / "r.h5")
    hs.rechunk(data, tmp_path / "z")
    np.testing.assert_array_equal(hs.open(tmp_path / "z")["r"][:], records, strict=True)
