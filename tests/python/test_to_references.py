"""References that hyperslab writes, as fsspec and xarray read them."""

import json

import pytest
import xarray as xr

import hyperslab as hs
from command import run
from weather import weather, write_years

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:zarr")
PACKING = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32768}


def assert_read_alike(references, wanted):
    xr.testing.assert_equal(xr.open_dataset(str(references), engine="kerchunk").load(), wanted)
    xr.testing.assert_equal(hs.open_dataset(references).load(), wanted)


@pytest.mark.parametrize("name", ["refs.json", "refs.parquet"])
@pytest.mark.parametrize(
    ("encoding", "options"),
    [
        ({"zlib": True, "shuffle": True, "fletcher32": True, "chunksizes": (5, 2, 8)}, {}),
        (PACKING | {"chunksizes": (1, 1, 1)}, {}),
        ({}, {"format": "NETCDF3_CLASSIC"}),
    ],
)
def test_a_pile_reads_the_same(tmp_path, name, encoding, options):
    pile = write_years(weather(days=400).drop_vars("crs"), tmp_path / "pile", encoding, **options)
    for _ in range(1 + (name == "refs.json")):
        hs.open(pile).to_references(tmp_path / name)
    if encoding.get("dtype"):
        wanted = hs.load_dataset(pile)
        xr.testing.assert_equal(hs.open_dataset(tmp_path / name).load(), wanted)
        xr.testing.assert_equal(
            xr.open_dataset(str(tmp_path / name), engine="kerchunk").tas[-40:].load(),
            wanted.tas[-40:],
        )
    else:
        assert_read_alike(tmp_path / name, hs.load_dataset(pile))


def test_contiguous_files_of_any_length_with_their_own_epochs(tmp_path):
    for number, times in enumerate([slice(4), slice(4, 10)]):
        weather().isel(time=times).to_netcdf(tmp_path / f"{number}.nc")
    run("index", tmp_path / "*.nc", "-o", tmp_path / "refs.json")
    assert_read_alike(tmp_path / "refs.json", weather().isel(time=slice(10)))
    assert json.loads((tmp_path / "refs.json").read_text())["refs"]["tas/2.0.0"][0].endswith("1.nc")


def test_zarr_chunks_are_named_whole(tmp_path):
    weather(days=6).to_zarr(tmp_path / "z", encoding={"tas": {"chunks": (2, 5, 8)}})
    hs.open(tmp_path / "z").to_references(tmp_path / "refs.json")
    assert_read_alike(tmp_path / "refs.json", weather(days=6))


@pytest.mark.parametrize(
    ("encodings", "message"),
    [
        ([PACKING, PACKING | {"scale_factor": 0.02}], "packing"),
        ([{"zlib": True, "chunksizes": (3, 5, 8)}] * 2, "within a chunk"),
        ([{"zlib": True, "chunksizes": (1, 5, 8)}, {"chunksizes": (1, 5, 8)}], "compression"),
    ],
)
def test_what_kerchunk_cannot_express_is_named(tmp_path, encodings, message):
    for number, encoding in enumerate(encodings):
        weather().isel(time=slice(4 * number, 4 * number + 4)).to_netcdf(
            tmp_path / f"{number}.nc", encoding={"tas": encoding}
        )
    with pytest.raises(hs.UnsupportedError, match=rf"'tas' of .*\.nc: .*{message}"):
        hs.open(tmp_path).to_references(tmp_path / "refs.json")
    assert not (tmp_path / "refs.json").exists()


@pytest.mark.parametrize("name", ["mine.json", "mine.parquet"])
def test_other_files_are_not_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"a": 1}')
    weather(days=2).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(hs.ExistsError):
        hs.open(tmp_path / "a.nc").to_references(tmp_path / name)
