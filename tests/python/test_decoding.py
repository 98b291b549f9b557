"""`decode=True` against xarray's own masking and unpacking, bit for bit."""

import base64
import struct

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperslab as hs
from sketches import netcdf, store, var

pytestmark = pytest.mark.filterwarnings("ignore")

TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


@st.composite
def variables(draw, types=TYPES):
    dtype = np.dtype(draw(st.sampled_from(types)))
    if dtype.kind == "f":
        special = [np.nan, 0.1, -999.9, 1e4, np.inf]
    else:
        special = [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1, 7]
    noise = np.random.default_rng(0).integers(0, 127, 40) * (1.37 if dtype.kind == "f" else 1)
    data = np.concatenate([np.array(special, dtype), noise.astype(dtype)])
    real = st.sampled_from([np.float32, np.float64])
    attrs = {}
    if draw(st.booleans()):
        attrs["_FillValue"] = dtype.type(draw(st.sampled_from(special)))
    if draw(st.booleans()):
        missing = draw(st.lists(st.sampled_from(special), min_size=1, max_size=2))
        missing = np.array(missing, dtype).astype(draw(st.sampled_from([dtype, "f8"])))
        attrs["missing_value"] = missing.squeeze()[()]
    if draw(st.booleans()):
        attrs["scale_factor"] = draw(real)(draw(st.sampled_from([0.1, 1, -1 / 3])))
    if draw(st.booleans()):
        attrs["add_offset"] = draw(real | st.just(np.int32))(273.15)
    if dtype.kind != "f" and draw(st.booleans()):
        attrs["_Unsigned"] = "true" if dtype.kind == "i" else "false"
    return var("x", data, **attrs)


def assert_decodes_alike(path, **options):
    wanted = xr.load_dataset(path, **options).v.values
    np.testing.assert_array_equal(hs.open(path)["v"].read(..., decode=True), wanted, strict=True)


@settings(max_examples=300)
@given(variables())
def test_typed_attributes(tmp_path_factory, variable):
    path = netcdf(tmp_path_factory.mktemp("typed") / "v.nc", {"v": variable})
    assert_decodes_alike(path, engine="netcdf4")


@settings(max_examples=120)
@given(variables([*TYPES, "f2"]), st.sampled_from([2, 3]))
def test_json_attributes(tmp_path_factory, variable, zarr_format):
    dims, data, attrs = variable
    attrs = {name: np.asarray(value).tolist() for name, value in attrs.items()}
    if data.dtype.kind == "u" and "_Unsigned" in attrs and zarr_format == 3:
        attrs.pop("_FillValue", None)  # xarray overflows on it
    if "_FillValue" in attrs and zarr_format == 3 and data.dtype.kind == "f":
        attrs["_FillValue"] = base64.b64encode(struct.pack("<d", attrs["_FillValue"])).decode()
    path = store(tmp_path_factory.mktemp("json"), {"v": (dims, data, attrs)}, zarr_format)
    assert_decodes_alike(path, engine="zarr", consolidated=False)


def test_a_double_missing_value_is_rounded_to_the_stored_floats(tmp_path):
    """As in xarray 2026.12; 2026.9 compares doubles, and so masks nothing."""
    variable = var("x", [0.1, 2], "f4", missing_value=np.float64(0.1))
    decoded = hs.open(netcdf(tmp_path / "v.nc", {"v": variable}))["v"].read(decode=True)
    np.testing.assert_array_equal(decoded, np.array([np.nan, 2], "f4"), strict=True)


def test_complex_numbers_are_masked(tmp_path):
    path = store(tmp_path, {"v": var("x", [0, 1j, 2], "c8", _FillValue=0)})
    assert_decodes_alike(path, engine="zarr", consolidated=False)
