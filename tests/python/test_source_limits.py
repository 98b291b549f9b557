"""The limits of GRIB, Icechunk, archives, records, points and periods, under a memory cap."""

import lzma
import shutil
import struct
import zipfile
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import xarray as xr

from command import run
from gribs import assembled, message, sections
from zarr_documents import v2, write

SOURCES = Path(__file__).parents[1] / "fixtures/sources"
CAP = ["--data=400000000"]
pytestmark = pytest.mark.memory


def refusal(*words, code=1):
    return run(*words, "--threads", 1, code=code, limits=CAP).stderr


def grib_of(rows, columns):
    parts = sections(message(np.ones((3, 4))))
    sides = columns.to_bytes(4) + rows.to_bytes(4)
    parts[3] = parts[3][:6] + (rows * columns).to_bytes(4) + parts[3][10:30] + sides + parts[3][38:]
    return assembled(*parts.values())


@pytest.mark.parametrize(
    ("inside", "outside", "stated"),
    [
        ([(2**14, 2**14)], [(2**14, 2**14 + 1)], "2^28"),
        ([(2, 2**20)], [(2, 2**20 - n) for n in range(9)], "2^23"),
        ([(2, n) for n in range(2, 258)], [(2, n) for n in range(2, 259)], "256 grids"),
    ],
    ids=["points", "axes", "grids"],
)
def test_grib_grids(tmp_path, inside, outside, stated):
    (tmp_path / "a").write_bytes(b"".join(grib_of(*shape) for shape in inside))
    assert "cannot be read" not in run("info", tmp_path / "a", limits=CAP).stdout
    (tmp_path / "a").write_bytes(b"".join(grib_of(*shape) for shape in outside))
    assert stated in refusal("read", tmp_path / "a")


@pytest.mark.slow
def test_grib_fields_in_one_message(tmp_path):
    parts = sections(message(np.ones((3, 4))))
    head, field = parts[1] + parts[3], parts[4] + b"\0\0\0\x0b" + parts[5][4:11] + parts[6]
    batch = (field + b"\0\0\0\5\7") * 100_001
    with (tmp_path / "a").open("wb") as file:
        # The length is of far more fields than follow, so the refusal must come on the way.
        file.write(b"GRIB\0\0\0\2" + (2**32).to_bytes(8) + head)
        file.writelines([batch] * 40)
        file.truncate(2**32)
    said = run("info", tmp_path / "a", code=1, limits=["--data=2000000000"]).stderr
    (tmp_path / "a").unlink()
    assert "more than 4000000 fields" in said


def test_grib_valid_times(tmp_path):
    parts = sections(message(np.ones((3, 4))))

    def field(n):
        began = parts[1][:12] + (n + 1000).to_bytes(2) + parts[1][14:]
        return assembled(
            *(parts | {1: began, 4: parts[4][:18] + n.to_bytes(4) + parts[4][22:]}).values()
        )

    (tmp_path / "a").write_bytes(b"".join(map(field, range(2897))))
    assert "2^23 valid times" in refusal("info", tmp_path / "a")


@pytest.mark.parametrize("folder", ["snapshots", "manifests"])
def test_an_icechunk_file_that_expands_too_far(tmp_path, folder):
    shutil.copytree(SOURCES / "icechunk-2", tmp_path / "r")
    zeros = bytes(numcodecs.Zstd().encode(bytes(64 << 20))) * 30
    for file in (tmp_path / "r" / folder).iterdir():
        file.write_bytes(file.read_bytes()[:39] + zeros)
    assert "expands past the limit" in refusal("read", tmp_path / "r", "--var", "native")


def test_a_member_of_a_zip_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        file.writestr(".zarray", b"{}", zipfile.ZIP_DEFLATED)
        file.getinfo(".zarray").file_size = 513 << 20
    assert "expands past the limit" in refusal("info", tmp_path / "a.zip")


def test_the_directory_of_a_zip_file(tmp_path):
    with (tmp_path / "a.zip").open("wb") as file:
        file.write(b"PK\3\4")
        file.seek(258 << 20)
        file.write(struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, 257 << 20, 1 << 20, 0))
    assert "the limit of 256 MiB" in refusal("info", tmp_path / "a.zip")


def test_fields(tmp_path):
    for count, readable in (4096, True), (4097, False):
        dtype = [[f"f{n}", "|u1"] for n in range(count)]
        path = write(tmp_path / str(count), {".zarray": v2(dtype=dtype, fill_value=None)})
        assert ("cannot be read" not in run("info", path, limits=CAP).stdout) == readable


def test_an_lzma_dictionary(tmp_path):
    stored = bytearray(lzma.compress(bytes(8), lzma.FORMAT_ALONE))
    stored[1:5] = (1 << 30).to_bytes(4, "little")
    array = v2(shape=[8], chunks=[8], dtype="|u1", compressor={"id": "lzma", "format": 2})
    assert "64 MiB" in refusal("read", write(tmp_path, {".zarray": array, "0": bytes(stored)}))


@pytest.fixture
def maps(tmp_path):
    times = np.array(["1900", "2100"], "M8[ns]")
    coordinates = {"time": times, "lat": [0.0, 1], "lon": [0.0, 1]}
    xr.DataArray(np.ones((2, 2, 2)), coordinates, name="v").to_netcdf(tmp_path / "a.nc")
    return tmp_path / "a.nc"


def test_a_table_of_points(maps, tmp_path):
    with (tmp_path / "a.csv").open("w") as file:
        file.write("lat,lon\n" + "0,0\n" * (2**24 + 2000))
    assert "16777216 rows" in refusal("extract", maps, "--points", tmp_path / "a.csv", code=2)
    with (tmp_path / "a.csv").open("r+") as file:
        file.truncate(1 << 30)
    assert "256 MiB" in refusal("extract", maps, "--points", tmp_path / "a.csv", code=2)


def test_cells_that_are_searched_for_points(tmp_path):
    def array(**attrs):
        grid = v2(shape=[2**13, 2**13 + 1], chunks=[2**10, 2**10], dtype="<f4", fill_value=0)
        return grid, {"_ARRAY_DIMENSIONS": ["y", "x"], **attrs}

    files = {".zgroup": {"zarr_format": 2}}
    files["lat/.zarray"], files["lat/.zattrs"] = array(units="degrees_north")
    files["lon/.zarray"], files["lon/.zattrs"] = array(units="degrees_east")
    files["v/.zarray"], files["v/.zattrs"] = array(coordinates="lat lon")
    (tmp_path / "a.csv").write_text("lat,lon\n0,0\n")
    said = refusal("extract", write(tmp_path / "s", files), "--points", tmp_path / "a.csv")
    assert "more than 67108864 values" in said


def test_periods(maps, tmp_path):
    words = "--stat", "mean", "--over", "time", "--resample", "1s", "-o", tmp_path / "b.nc"
    assert f"{2**26} periods" in refusal("reduce", maps, *words, code=2)


def test_dimensions_of_a_join(maps):
    assert "8" in refusal("info", maps, maps, "--concat-dim", ",".join("abcdefghi"), code=2)
