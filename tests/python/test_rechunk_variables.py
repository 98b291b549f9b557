"""Which variables a rechunk writes, and in what types."""

import re
import warnings

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr

import hyperslab as hs


def written(tmp_path, variables, wanted):
    """`variables` has the attributes of each, by path."""
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("n", 2)
        for name, attrs in variables.items():
            file.createVariable(name, "f4", "n").setncatts(attrs)
    hs.rechunk(tmp_path / "a.nc", tmp_path / "out.zarr", variables=[wanted])
    return set(hs.open(tmp_path / "out.zarr")) - {wanted}


@pytest.mark.parametrize(
    ("attrs", "names"),
    [
        ({"formula_terms": "key: a  b:b ps : c"}, "abc"),
        ({"cell_measures": "key: a volume: external"}, "a"),
        ({"grid_mapping": "a: b c"}, "abc"),
        ({"ancillary_variables": " a\tb\n"}, "ab"),
        ({"coordinates": ["a", "b c"]}, "abc"),
        ({"climatology": "a ", "bounds": "two words"}, ["a", "two words"]),
        ({"geometry": "shape"}, ["shape", "a", "b", "c"]),
        ({"comment": "a", "bounds": 1, "coordinates": ""}, ""),
    ],
)
def test_what_attributes_name_comes_along(tmp_path, attrs, names):
    others = {name: {} for name in ["a", "b", "c", "key", "two words"]}
    shape = {"node_coordinates": "a b", "node_count": "c", "geometry": "v"}
    assert written(tmp_path, {"v": attrs, "shape": shape, **others}, "v") == set(names)


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("lat", "g/lat"),
        ("/lat", "lat"),
        ("../lat", "g/lat"),
        ("../../geo/lat", "geo/lat"),
        ("./../.././geo//lat", "geo/lat"),
        ("geo/lat", "geo/lat"),
        ("./lat", None),
        ("../../../lat", None),
    ],
)
def test_paths_lead_where_cf_says(tmp_path, path, found):
    variables = {"g/h/v": {"coordinates": path}, "g/lat": {}, "lat": {}, "geo/lat": {}}
    assert written(tmp_path, variables, "g/h/v") == {found} - {None}


def test_coordinates_that_only_the_group_lists_come_along(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.coordinates = "lat depth"
        for dim, names in {"cell": ["lat", "tas"], "level": ["depth"]}.items():
            file.createDimension(dim, 2)
            for name in names:
                file.createVariable(name, "f8", dim)[:] = [0.1, 0.2]
    hs.rechunk(tmp_path / "a.nc", tmp_path / "out.zarr", variables=["tas"], dtype="f4")
    result = xr.open_zarr(tmp_path / "out.zarr")
    assert set(result.variables) == {"tas", "lat"}
    assert result.tas.lat.values.tolist() == [0.1, 0.2]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_text_of_fixed_length_stays_text(tmp_path, zarr_format):
    names = ["north", "h\xe1rbour", ""]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["station"] = np.array([name.encode() for name in names], "S8")
        file["station"].make_scale("station")
    hs.rechunk(tmp_path / "a.h5", tmp_path / "out.zarr", zarr_format=zarr_format)
    assert xr.open_zarr(tmp_path / "out.zarr").station.values.tolist() == names


def test_a_backslash_in_a_name_is_refused(tmp_path):
    xr.Dataset({"a\\b": ("x", [1.0, 2.0])}).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(hs.UnsupportedError, match="cannot be a name in Zarr"):
        hs.rechunk(tmp_path / "a.nc", tmp_path / "out.zarr")


@pytest.mark.parametrize("shape", [(), (3,), (5, 7, 9)])
@pytest.mark.parametrize(
    ("source", "dtype", "last", "overflows"),
    [
        ("f8", "f2", 101325, True),
        ("f8", "f4", -1e300, True),
        ("u2", "f2", 65535, True),
        ("f4", "f2", 65519, False),
        ("f8", "f4", np.inf, False),
    ],
)
def test_overflow_is_told_from_infinity(tmp_path, shape, source, dtype, last, overflows):
    values = np.random.default_rng(0).integers(0, 999, shape).astype(source)
    values.flat[0] = 1 if source == "u2" else -np.inf
    values.flat[-1] = last
    zarr.open_group(tmp_path / "a.zarr").create_array("p", data=values)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        hs.rechunk(tmp_path / "a.zarr", tmp_path / "out.zarr", dtype=dtype)
    messages = [str(w.message) for w in caught if w.category is hs.EngineWarning]
    assert len(messages) == overflows
    assert all(m.startswith("p: ") and f"{last:g}" in m and "infinity" in m for m in messages)
    with np.errstate(over="ignore"):
        assert np.array_equal(hs.open(tmp_path / "out.zarr")["p"][...], values.astype(dtype))


@pytest.mark.parametrize("layout", [{}, {"shards": {"x": 1000}}])
def test_long_strings_are_planned_for(tmp_path, layout):
    values = ["y" * 5000] * 2000
    source = tmp_path / "a.zarr"
    array = zarr.create_array(source, shape=2000, chunks=1000, dtype=str, dimension_names=["x"])
    array[:] = values

    def rechunk(memory):
        context = hs.Context(memory=memory, threads=2)
        return hs.rechunk(source, tmp_path / "b", chunks={"x": 500}, context=context, **layout)

    with pytest.raises(hs.BudgetError, match="but it is 24 MB") as refusal:
        rechunk("24MB")
    plan = rechunk(re.search(r"budget of ([\d.]+ MB)", str(refusal.value))[1])
    assert plan.memory > 4 * 5000 * 1000
    assert hs.open(tmp_path / "b")[""][:].tolist() == values
