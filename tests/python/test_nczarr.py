"""Zarr stores as netCDF-C writes them, which numcodecs would read otherwise."""

import netCDF4
import numpy as np
import pytest

import hyperslab as hs
from zarr_documents import store, v2, write

MODES = ["nczarr", "zarr"]
VALUES = np.arange(1000, 1400)


def create(folder, mode):
    file = netCDF4.Dataset(f"file://{folder}/a.zarr#mode={mode},file", "w")
    file.createDimension("x", len(VALUES))
    return file


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("fletcher32", [False, True])
def test_the_shuffle_takes_its_size_from_the_type(tmp_path, mode, fletcher32):
    types = ["i1", "i2", "f4", "f8"]
    with create(tmp_path, mode) as file:
        for name in types:
            variable = file.createVariable(name, name, ["x"], zlib=True, fletcher32=fletcher32)
            variable[:] = VALUES.astype(name)
    dataset = hs.open(tmp_path / "a.zarr")
    for name in types:
        np.testing.assert_array_equal(dataset[name][:], VALUES.astype(name))
    alone = hs.open(tmp_path / "a.zarr/f4")[""]
    if mode == "nczarr":
        np.testing.assert_array_equal(alone[:], VALUES)
    else:  # only the root says who wrote it
        with pytest.raises(hs.Error, match=r"elementsize 0.*netCDF-C"):
            alone[:]


def test_older_versions_quote_the_size(tmp_path):
    store(tmp_path, a=v2(dtype="<u2", filters=[{"id": "shuffle", "elementsize": "0"}]))
    write(tmp_path, {"a/0": b"\1\2\0\0"})
    assert hs.open(tmp_path)["a"][:2].tolist() == [1, 2]


@pytest.mark.parametrize("mode", MODES)
def test_fill_values_of_text_are_not_base64(tmp_path, mode):
    cases = {"char": ("S1", b"x"), "word": (str, "none"), "words": (str, "not set")}
    with create(tmp_path, mode) as file:
        for name, (dtype, fill) in cases.items():
            file.createVariable(name, dtype, ["x"], fill_value=fill, chunksizes=[4])[0] = "a"
    dataset = hs.open(tmp_path / "a.zarr")
    got = [dataset[name].read(np.s_[[0, 1, 399]], decode=False).tolist() for name in cases]
    assert got == [[b"a", fill, fill] for fill in (b"x", b"none", b"not set")]


def test_the_url_that_netcdf_takes_opens_here_too(tmp_path):
    with create(tmp_path, "nczarr") as file:
        file.createVariable("v", "i4", ["x"])[:] = VALUES
    dataset = hs.open(f"file://{tmp_path}/a.zarr#mode=nczarr,file")
    np.testing.assert_array_equal(dataset["v"][:], VALUES)
