"""`rechunk(encoding=...)`."""

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr

import hyperslab as hs
from command import run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:zarr")
PACKING = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32768}


def saved(folder, values, **encoding):
    data = xr.Dataset({"t": ("x", values), "other": ("x", np.zeros(len(values)))})
    data.to_netcdf(folder / "a.nc", encoding={"t": encoding})
    return folder / "a.nc"


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "encoding",
    [
        PACKING,
        {"dtype": np.uint8, "scale_factor": np.float64(2), "_FillValue": 255},
        {"dtype": "f4", "_FillValue": -999.0},
    ],
)
def test_packing_rounds_as_xarray_does(tmp_path, zarr_format, dtype, encoding):
    values = np.r_[
        np.random.default_rng(0).normal(280, 20, 20000), 280 + np.arange(500) * 0.005, np.nan
    ].astype(dtype)
    source = saved(tmp_path, values)
    hs.rechunk(source, tmp_path / "ours", encoding={"t": encoding}, zarr_format=zarr_format)
    plain = {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in encoding.items()
    }
    xr.open_dataset(source).drop_encoding().to_zarr(tmp_path / "theirs", encoding={"t": plain})
    np.testing.assert_array_equal(
        zarr.open(tmp_path / "ours")["t"], zarr.open(tmp_path / "theirs")["t"], strict=False
    )
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "ours"), xr.open_zarr(tmp_path / "theirs"))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_keepbits_is_numcodecs_bitround(tmp_path, dtype):
    values = np.r_[np.random.default_rng(0).normal(0, 1e3, 5000), np.nan, np.inf].astype(dtype)
    run(
        "rechunk",
        saved(tmp_path, values),
        "-o",
        tmp_path / "o",
        "--encoding",
        '{"t": {"keepbits": 7, "compressor": "gzip:2"}}',
    )
    codec, group = numcodecs.BitRound(7), zarr.open(tmp_path / "o")
    np.testing.assert_array_equal(group["t"][...], codec.decode(codec.encode(values.copy())))
    assert [type(group[name].compressors[0]).__name__ for name in ("t", "other")] == [
        "GzipCodec",
        "BloscCodec",
    ]


@pytest.mark.parametrize(
    ("values", "encoding", "message"),
    [
        ([280.0, 700.25], PACKING, "t: the value 700.25 does not fit i2"),
        ([np.inf], PACKING, "t: the value inf"),
        ([-47.68], PACKING, "would become the _FillValue"),
        ([np.nan], {"dtype": "int16"}, "needs a _FillValue"),
        ([1, 300], {"dtype": "uint8"}, "the value 300"),
        ([-1], {"dtype": "uint64"}, "the value -1"),
        ([101325.0], {"dtype": "float16"}, "the value 101325"),
        ([1.0], {"dtype": "int8", "_FillValue": -999}, "_FillValue must be"),
        ([1.0], {"scale_factor": 0}, "scale_factor must be"),
        ([1.0], {"dtype": "int8", "keepbits": 3}, "keepbits must be"),
        ([1.0], {"zlib": True}, "scale_factor.*zlib"),
    ],
)
def test_what_does_not_fit_is_an_error(tmp_path, values, encoding, message):
    with pytest.raises(hs.ArgumentError, match=message):
        hs.rechunk(saved(tmp_path, np.array(values)), tmp_path / "o", encoding={"t": encoding})
    assert not (tmp_path / "o/zarr.json").exists()


def test_another_encoding_is_another_rechunk(tmp_path):
    source = saved(tmp_path, np.array([280.0, 281.5]), **PACKING | {"scale_factor": 0.5})
    for _ in range(2):
        hs.rechunk(source, tmp_path / "o", encoding={"t": PACKING})
    assert zarr.open(tmp_path / "o")["t"][...].tolist() == [0, 150]
    for other in {"scale_factor": 0.02}, {"compressor": "zstd"}, {"_FillValue": 32767}:
        with pytest.raises(hs.ExistsError):
            hs.rechunk(source, tmp_path / "o", encoding={"t": PACKING | other})
    with pytest.raises(hs.ArgumentError, match='no variable "u"'):
        hs.rechunk(source, tmp_path / "p", encoding={"u": PACKING})
