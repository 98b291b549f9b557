"""The classic NetCDF formats, against netCDF4-python."""

import struct
import tempfile

import netCDF4
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperslab as hs

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
CLASSIC_TYPES = ["i1", "i2", "i4", "f4", "f8"]


def assert_same_attrs(ours, theirs):
    assert list(ours) == theirs.ncattrs()
    for name, value in ours.items():
        np.testing.assert_array_equal(value, theirs.getncattr(name), strict=True)


def assert_same_file(path):
    ours = hs.open(path)
    with netCDF4.Dataset(path) as theirs:
        theirs.set_auto_maskandscale(False)
        assert list(ours) == list(theirs.variables)
        assert_same_attrs(ours.attrs, theirs)
        for name, variable in theirs.variables.items():
            assert ours[name].dims == variable.dimensions
            np.testing.assert_array_equal(ours[name][...], variable[...], strict=True)
            assert_same_attrs(ours[name].attrs, variable)


@settings(max_examples=60)
@given(st.sampled_from(FORMATS), st.integers(0, 4), st.data())
def test_files_that_netcdf_writes(kind, records, data):
    types = CLASSIC_TYPES + ["u1", "u2", "u4", "i8", "u8"] * kind.endswith("DATA")
    numbers = st.builds(np.arange, st.integers(0, 3), dtype=st.sampled_from(types))
    attrs = st.dictionaries(st.sampled_from(["a", "bc", "é"]), numbers | st.text(max_size=5))
    lengths = {"t": records, "x": 1, "yy": 3, "höhe": 5}
    with tempfile.NamedTemporaryFile() as path:
        with netCDF4.Dataset(path.name, "w", format=kind) as file:
            file.setncatts(data.draw(attrs))
            for name, length in lengths.items():
                file.createDimension(name, None if name == "t" else length)
            for i in range(data.draw(st.integers(0, 4))):
                dims = ["t"] * data.draw(st.booleans())
                dims += data.draw(st.lists(st.sampled_from(["x", "yy", "höhe"]), max_size=2))
                variable = file.createVariable(
                    f"v{i}", data.draw(st.sampled_from([*types, "S1"])), dims
                )
                variable.setncatts(data.draw(attrs))
                shape = [lengths[dim] for dim in dims]
                variable[...] = (
                    np.random.default_rng(i).integers(0, 99, shape).astype(variable.dtype)
                )
        assert_same_file(path.name)


@pytest.fixture
def series(tmp_path):
    path = tmp_path / "series.nc"
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("t", None)
        file.createVariable("a", "i2", ["t"])[:] = [1, 2, 3]
        file.createVariable("c", "S1", ["t"], fill_value=b"x")[:] = [b"a", b"b", b"c"]
        file.createVariable("b", "i4", ["t"])[:] = [4, 5, 6]
        file.units = "degree_C"
    return path


def test_text_that_is_not_utf8(series):
    series.write_bytes(series.read_bytes().replace(b"degree_C", b"\xb0C\0 \xe2\x82\0\0"))
    assert_same_file(series)
    assert hs.open(series).attrs["units"] == "\ufffdC \ufffd"


def test_a_header_longer_than_the_first_read(series):
    with netCDF4.Dataset(series, "a") as file:
        file.setncatts({f"note{i}": "x" * 997 for i in range(100)})
    assert_same_file(series)


def test_a_streamed_file_has_the_records_that_fit(series):
    data = series.read_bytes()
    series.write_bytes(data[:4] + b"\xff" * 4 + data[8:-1])
    assert hs.open(series)["b"][:].tolist() == [4, 5]


def test_a_truncated_file_is_refused_at_open(series):
    data = series.read_bytes()
    for size in range(3, len(data)):
        series.write_bytes(data[:size])
        with pytest.raises(hs.FormatError, match="series.nc: .*truncated"):
            hs.open(series)


def test_a_variable_over_4_gib(tmp_path):
    """Its stated size saturates."""
    side = 40_000
    header = b"CDF\2" + struct.pack(">IIII4sI", 0, 10, 1, 1, b"x", side) + bytes(8)
    header += struct.pack(">III4sIIIIIIIQ", 11, 1, 1, b"v", 2, 0, 0, 0, 0, 4, 2**32 - 1, 100)
    with open(tmp_path / "big.nc", "wb") as file:
        file.write(header)
        file.seek(100 + 4 * (side * side - 1))
        file.write(struct.pack(">i", -7))
    assert hs.open(tmp_path / "big.nc")["v"][-1, -2:].tolist() == [0, -7]
