"""What people who come from `xr.open_mfdataset` type into `hs.open_mfdataset`."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hyperslab as hs
from series import weather, write_series

TRUTH = weather(8)
QUICK = {"coords": "minimal", "data_vars": "minimal", "compat": "override"}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("series"), TRUTH)


@pytest.mark.parametrize(
    "keywords",
    [
        {"parallel": True, "engine": "h5netcdf", "lock": False, "cache": False},
        {"engine": "hyperslab", "preprocess": None, "attrs_file": None, "errors": "raise"},
        {"engine": "zarr", "consolidated": False, "zarr_format": 2, "inline_array": True},
        {"join": "exact", "combine_attrs": "override", "data_vars": None},
        {"join": "override", "chunks": {}, "chunked_array_type": "dask", **QUICK},
        {"join": "outer", "combine": "nested", "concat_dim": "time", **QUICK},
        {"backend_kwargs": {"consolidated": True}},
    ],
)
def test_keywords_that_change_nothing(paths, keywords):
    xr.testing.assert_identical(hs.open_mfdataset(paths, **keywords), TRUTH)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"join": "sideways"}, "join must be 'exact'.*not 'sideways'"),
        ({"data_vars": "some"}, "data_vars must be 'minimal', 'all' or 'different'"),
        ({"mode": "a"}, "only reads"),
        (
            {"storage_options": {"anon": True}, "context": hs.Context()},
            r"Context\(storage_options=",
        ),
    ],
)
def test_wrong_values_are_refused_with_advice(keywords, message):
    with pytest.raises(hs.ArgumentError, match=message):
        hs.open_mfdataset("unused.nc", **keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"backend_kwargs": {"memory": "1GB"}}, r"Context\(memory="),
        ({"cache": "1GB"}, r"Context\(cache="),
        ({"paralel": True}, "unexpected keyword argument 'paralel'"),
    ],
)
def test_a_keyword_in_the_wrong_place(keywords, message):
    with pytest.raises(TypeError, match=message):
        hs.open_mfdataset("unused.nc", **keywords)


def test_xarray_can_do_the_join(paths):
    options = {"preprocess": lambda ds: ds.isel(level=0), "combine_attrs": "identical", **QUICK}
    joined = xr.open_mfdataset(paths, engine="hyperslab", **options)
    xr.testing.assert_identical(joined, TRUTH.isel(level=0))


@pytest.mark.parametrize("join", ["exact", "outer", "inner"])
def test_join_compares_indexes_that_compat_would_skip(paths, tmp_path, join):
    late = TRUTH.tail(time=4)
    late.assign(orography=late.orography + 1).to_netcdf(tmp_path / "hills.nc")
    late.isel(lat=slice(None, None, -1)).to_netcdf(tmp_path / "flipped.nc")
    joined = hs.open_mfdataset([paths[0], tmp_path / "hills.nc"], join=join, **QUICK)
    xr.testing.assert_identical(joined, TRUTH)
    lined_up = hs.open_mfdataset([paths[0], tmp_path / "flipped.nc"], join=join, **QUICK)
    xr.testing.assert_identical(lined_up.sortby("lat"), TRUTH.sortby("lat"))


@pytest.mark.parametrize(
    "members",
    [
        pd.Index(["r1", "r2"], name="member"),
        [pd.Index([3, 7], name="member")],
        xr.DataArray([1.5, 0.5], dims="member", attrs={"units": "K"}),
        xr.DataArray([1.5, 0.5], dims="member", name="warming"),
    ],
)
def test_concat_dim_may_bring_its_labels(tmp_path, members):
    files = [tmp_path / "b.nc", tmp_path / "a.nc"]
    for number, path in enumerate(files):
        (TRUTH[["pressure"]].drop_vars("area") + number).to_netcdf(path)
    options = {"combine": "nested", "concat_dim": members, "join": "exact", **QUICK}
    listed = members if isinstance(members, list) else [members]
    theirs = xr.open_mfdataset(files, **options | {"data_vars": "all", "concat_dim": listed})
    xr.testing.assert_identical(hs.open_mfdataset(files, **options), theirs)


def test_labels_must_fit(paths):
    with pytest.raises(hs.ArgumentError, match="3 labels.*8"):
        hs.open_mfdataset(paths, combine="nested", concat_dim=pd.Index(np.arange(3), name="time"))
    with pytest.raises(hs.ArgumentError, match="nested"):
        hs.open_mfdataset(paths, concat_dim=pd.Index([1, 2], name="member"))
    with pytest.raises(hs.ArgumentError, match="for each depth"):
        hs.open_mfdataset([paths, paths], combine="nested", concat_dim="member")


def test_the_engine_ignores_how_other_engines_would_read(paths):
    first = xr.open_dataset(paths[0], engine="hyperslab", lock=False, consolidated=False)
    xr.testing.assert_identical(first, TRUTH.head(time=4))


def test_a_variable_that_is_named_as_one_of_its_dimensions_is_a_coordinate(tmp_path):
    data = xr.Dataset({"x": (("t", "x"), [[1, 2]])})
    data.to_netcdf(tmp_path / "a.nc")
    xr.testing.assert_identical(hs.open_dataset(tmp_path / "a.nc"), data)
