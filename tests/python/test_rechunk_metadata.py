"""A rechunk's metadata says what the source's did, in a form that other readers take."""

import itertools
import json

import h5py
import netCDF4
import numpy as np
import pytest
import tensorstore
import xarray as xr

import hyperslab as hs

both_formats = pytest.mark.parametrize("zarr_format", [2, 3])


def write(path, format="NETCDF4", **variables):
    """Each variable is its stored values and its attributes, along a dimension of its own."""
    with netCDF4.Dataset(path, "w", format=format) as file:
        for name, (values, attrs) in variables.items():
            file.createDimension(f"{name}_x", len(values))
            dtype = str if values.dtype == object else values.dtype
            fill = attrs.get("_FillValue")
            variable = file.createVariable(name, dtype, f"{name}_x", fill_value=fill)
            variable[:] = values
            variable.setncatts({k: v for k, v in attrs.items() if k != "_FillValue"})
    return path


def assert_strict(store):
    for path in [*store.rglob("zarr.json"), *store.rglob(".z*")]:
        json.loads(path.read_text("ascii"), parse_constant=pytest.fail)


@both_formats
def test_what_is_not_finite_is_written_as_strict_json(tmp_path, zarr_format):
    values = np.array([1, np.nan, np.inf, -9], "f4")
    source = write(
        tmp_path / "a.nc",
        idle=(values, {"missing_value": np.float32("nan")}),
        infinite=(values, {"missing_value": np.float32("inf")}),
        mixed=(values, {"missing_value": np.array([np.nan, -9], "f4")}),
        ranged=(values, {"actual_range": [np.nan, 1.0], "limit": -np.inf, "word": "NaN é"}),
    )
    target = tmp_path / "out.zarr"
    hs.rechunk(source, target, zarr_format=zarr_format)
    assert_strict(target)
    result = xr.open_zarr(target)
    xr.testing.assert_equal(result, xr.load_dataset(source))
    assert result.ranged.attrs == {"actual_range": [None, 1], "limit": "-Infinity", "word": "NaN é"}
    driver = "zarr3" if zarr_format == 3 else "zarr"
    tensorstore.open({"driver": driver, "kvstore": (target / "ranged").as_uri()}).result()


def test_the_bare_words_of_a_zarr_source_are_mended(tmp_path):
    attrs = {"nested": {"NaN": [np.nan, np.inf, 'é "NaN" \\']}}
    xr.Dataset({"v": ("x", [1.0], attrs)}).to_zarr(tmp_path / "a.zarr", consolidated=False)
    hs.rechunk(tmp_path / "a.zarr", tmp_path / "out.zarr")
    assert_strict(tmp_path / "out.zarr")
    nested = xr.open_zarr(tmp_path / "out.zarr").v.nested
    assert nested == {"NaN": [None, "Infinity", 'é "NaN" \\']}


@pytest.mark.parametrize(
    ("dtype", "text", "marker"),
    [
        ("f4", "-1.e+34", -1e34),
        ("f4", " -999.9f ", -999.9),
        ("f8", "1.0D+20", 1e20),
        ("f8", "+.5", 0.5),
        ("i2", "-8, -9999", -9999),
    ],
)
def test_a_missing_value_in_text_masks(tmp_path, dtype, text, marker):
    variable = np.array([11, marker, 13], dtype), {"missing_value": text}
    source = write(tmp_path / "a.nc", "NETCDF3_CLASSIC", v=variable)
    hs.rechunk(source, tmp_path / "out.zarr")
    for path in source, tmp_path / "out.zarr":
        np.testing.assert_array_equal(hs.open(path)["v"].read(decode=True), [11, np.nan, 13])
        np.testing.assert_array_equal(xr.open_dataset(path, engine="hyperslab").v, [11, np.nan, 13])


@pytest.mark.parametrize("text", ["none", "11 or less", "11,13", "11e", "-", ""])
def test_other_text_masks_nothing(tmp_path, text):
    source = write(tmp_path / "a.nc", v=(np.array([11, 0, 13], "f4"), {"missing_value": text}))
    assert hs.open(source)["v"].read(decode=True).tolist() == [11, 0, 13]


def test_a_valid_range_is_unpacked_with_its_values(tmp_path):
    stored = np.array([-101, -100, 0, 100, 101], "i2")
    ends, half = stored[[1, 3]], np.float32(0.5)
    source = write(
        tmp_path / "a.nc",
        rising=(stored, {"scale_factor": half, "add_offset": half * 2000, "valid_range": ends}),
        falling=(stored, {"scale_factor": -half, "valid_min": ends[0]}),
        unpacked=(stored, {"scale_factor": half, "valid_range": ends * half}),
        unsigned=(
            np.array([1, -2], "i1"),
            {"scale_factor": half, "_Unsigned": "true", "valid_max": np.int8(-6)},
        ),
    )
    hs.rechunk(source, tmp_path / "out.zarr")
    assert {name: v.attrs for name, v in xr.open_zarr(tmp_path / "out.zarr").items()} == {
        "rising": {"valid_range": [950, 1050]},
        "falling": {"valid_max": 50},
        "unpacked": {"valid_range": [-50, 50]},
        "unsigned": {"valid_max": 125},
    }


@both_formats
def test_text_with_a_fill_value_opens_and_is_masked(tmp_path, zarr_format):
    source = write(
        tmp_path / "a.nc",
        label=(np.array(["a", "NA"], object), {"_FillValue": "NA"}),
        flag=(np.array([b"1", b" "]), {"_FillValue": b" "}),
    )
    target = tmp_path / "out.zarr"
    hs.rechunk(source, target, zarr_format=zarr_format)
    theirs = xr.open_zarr(target, concat_characters=False).compute()
    ours = xr.open_dataset(target, engine="hyperslab", concat_characters=False)
    for variable in theirs.label, ours.label, ours.flag:
        assert variable.isnull().values.tolist() == [False, True]
    assert theirs.flag.values[0] == b"1"


def test_tensorstore_takes_a_fill_value_of_nul(tmp_path):
    source = write(tmp_path / "a.nc", flag=(np.array([b"a", b"b"]), {"_FillValue": b"\0"}))
    hs.rechunk(source, tmp_path / "out.zarr", zarr_format=2)
    spec = {"driver": "zarr", "kvstore": (tmp_path / "out.zarr/flag").as_uri()}
    assert tensorstore.open(spec).result().shape[0] == 2


@pytest.mark.parametrize("compressor", ["zlib", "blosc-zstd", "blosc-lz4", "zstd"])
def test_netcdf_c_reads_zarr_2(tmp_path, compressor):
    source = write(tmp_path / "a.nc", v=(np.arange(300), {}))
    hs.rechunk(source, tmp_path / "out.zarr", zarr_format=2, compressor=compressor)
    with netCDF4.Dataset(f"{(tmp_path / 'out.zarr').as_uri()}#mode=zarr,file") as file:
        assert file["v"][:].tolist() == list(range(300))


@both_formats
def test_the_members_of_a_group_are_consolidated_together(tmp_path, zarr_format):
    for name in "pr", "tas":
        part = xr.Dataset({name: ("x", [1.0, 2.0])})
        xr.DataTree.from_dict({"day": part, "day-1": part}).to_netcdf(tmp_path / f"{name}.nc")
    target = tmp_path / "out.zarr"
    hs.rechunk(tmp_path / "*.nc", target, zarr_format=zarr_format)
    document = json.loads(
        (target / ("zarr.json" if zarr_format == 3 else ".zmetadata")).read_text()
    )
    keys = document.get("consolidated_metadata", document)["metadata"]
    arrays = [key for key in keys if "/pr" in key or "/tas" in key]
    assert len(list(itertools.groupby(key.partition("/")[0] for key in arrays))) == 2
    assert set(xr.open_datatree(target, engine="zarr", chunks=None)["day"]) == {"pr", "tas"}


def test_the_plan_escapes_control_characters(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["é\x1b[31m"] = np.arange(4.0)
    plan = str(hs.rechunk(tmp_path / "a.h5", tmp_path / "\x07.zarr", dry_run=True))
    assert "é\\u001b[31m" in plan
    assert "\\u0007.zarr" in plan
