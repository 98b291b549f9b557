"""Zarr in zip files, and gzipped files."""

import gzip
import pickle
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import xarray as xr

import hyperslab as hs


def sample(first=0, shape=(4, 30, 40)):
    values = np.random.default_rng(first).random(shape, "f4")
    time = xr.date_range("2020-01-01", periods=first + shape[0])[first:]
    return xr.Dataset({"t": (("time", "y", "x"), values)}, {"time": time})


def zipped(folder, data, method, top="", **options):
    data.to_zarr(folder / "plain.zarr", mode="w", **options)
    with zipfile.ZipFile(folder / "a.zarr.zip", "w", method) as archive:
        for path in sorted((folder / "plain.zarr").rglob("*")):
            name = top + str(path.relative_to(folder / "plain.zarr"))
            if path.is_file():
                with archive.open(name, "w", force_zip64=bool(top)) as member:
                    member.write(path.read_bytes())
    return folder / "a.zarr.zip"


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("top", ["", "a.zarr/"])
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("shape", [(4, 30, 40), (2, 600, 600)])
def test_a_zipped_store_reads_as_a_plain_one(tmp_path, method, top, version, shape):
    data = sample(shape=shape)
    options = {"encoding": {"t": {"chunks": (1, *shape[1:]), "compressors": None}}}
    path = zipped(tmp_path, data, method, top, zarr_format=version, consolidated=False, **options)
    opened = pickle.loads(pickle.dumps(hs.open_dataset(path)))
    np.testing.assert_array_equal(opened.t[:, 3, 5:9], data.t[:, 3, 5:9])
    xr.testing.assert_identical(opened.load(), data)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_flipped_bit_in_a_member_is_noticed_by_a_partial_read(tmp_path, method):
    encoding = {"t": {"compressors": None, "chunks": (2, 600, 600)}}
    path = zipped(tmp_path, sample(shape=(2, 600, 600)), method, encoding=encoding)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 4
    path.write_bytes(damaged)
    with pytest.raises(hs.FormatError, match="corrupt"):
        hs.open(path)["t"][0, 0, :3]


def test_a_remote_zip_file_is_read_by_ranges_and_may_be_replaced(tmp_path, s3):
    context = hs.Context(storage_options=s3.storage_options)
    for first in 0, 50:
        data, before = sample(first, (40, 100, 100)), context.stats()["bytes_fetched"]
        path = zipped(tmp_path, data, zipfile.ZIP_STORED, encoding={"t": {"chunks": (1, 100, 100)}})
        np.testing.assert_array_equal(hs.open(s3.upload(path), context=context)["t"][3], data.t[3])
        assert context.stats()["bytes_fetched"] - before < path.stat().st_size / 4


def test_an_array_may_have_the_name_of_the_zipped_folder(tmp_path):
    path = zipped(tmp_path, sample(), zipfile.ZIP_STORED, "t/", consolidated=False)
    xr.testing.assert_identical(hs.load_dataset(path), sample())


def test_a_truncated_zip_file_is_named(tmp_path):
    path = zipped(tmp_path, sample(), zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(hs.FormatError, match="a.zarr.zip.*truncated"):
        hs.open(path)


def test_a_folder_that_is_named_like_a_zip_file_is_a_folder(tmp_path):
    sample().to_zarr(tmp_path / "a.zip" / "b.zarr")
    xr.testing.assert_identical(hs.load_dataset(tmp_path / "a.zip" / "b.zarr"), sample())


def test_netcdf_files_in_a_zip_file_join(tmp_path):
    with zipfile.ZipFile(tmp_path / "download.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for first in 0, 4:
            archive.writestr(f"{first}.nc", bytes(sample(first).to_netcdf(engine="h5netcdf")))
    joined = hs.open_mfdataset(f"{tmp_path}/download.zip/*.nc")
    xr.testing.assert_identical(joined.load(), xr.concat([sample(0), sample(4)], "time"))


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_gzipped_files_join_and_index(tmp_path, engine):
    parts = [bytes(sample(first).to_netcdf(engine=engine)) for first in (0, 4, 8)]
    (tmp_path / "0.nc.gz").write_bytes(gzip.compress(parts[0]))
    streams = gzip.compress(parts[1][:999]) + bytes(9) + gzip.compress(parts[1][999:])
    (tmp_path / "1.nc.gz").write_bytes(streams)
    (tmp_path / "2.nc.gz").write_bytes(parts[2])  # as a browser leaves it
    wanted = xr.concat([sample(first) for first in (0, 4, 8)], "time")
    xr.testing.assert_identical(hs.open_mfdataset(tmp_path).load(), wanted)
    hs.open(f"{tmp_path}/*.gz").save(tmp_path / "all.slab")
    xr.testing.assert_identical(hs.load_dataset(tmp_path / "all.slab"), wanted)


def test_a_gzipped_file_is_expanded_once_and_again_when_replaced(tmp_path):
    context, path = hs.Context(cache=0), tmp_path / "a.nc.gz"
    for first in 0, 4:
        path.write_bytes(gzip.compress(sample(first).to_netcdf(engine="scipy")))
        subprocess.run(["touch", "-d", f"2020-01-0{first + 1}", path], check=True)
        subprocess.run(["sleep", "0.05"], check=True)  # past the tick of its change time
        array = hs.open(path, context=context)["t"]
        before = context.stats()["bytes_fetched"]
        np.testing.assert_array_equal(array[:], sample(first).t)
        assert context.stats()["bytes_fetched"] == before


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_gzip_file_is_refused(tmp_path, damage):
    stored = bytearray(gzip.compress(sample().to_netcdf(engine="scipy")))
    stored[len(stored) // 2] ^= damage == "flipped"
    (tmp_path / "a.nc.gz").write_bytes(stored[:-3] if damage == "cut" else stored)
    with pytest.raises(hs.FormatError, match="a.nc.gz is truncated or corrupt"):
        hs.open(tmp_path / "a.nc.gz")


@pytest.mark.memory
def test_a_file_that_expands_too_far_is_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "a.nc.gz").write_bytes(gzip.compress(bytes(64 << 20)) * 100)
    script = "import hyperslab as hs, sys; hs.open(sys.argv[1], context=hs.Context(threads=1))"
    command = [shutil.which("prlimit"), "--data=400000000", sys.executable, "-c", script]
    result = subprocess.run([*command, tmp_path / "a.nc.gz"], capture_output=True, text=True)
    assert "expands past the limit" in result.stderr


def test_a_zipped_store_is_surveyed_and_references_cannot_point_into_it(tmp_path):
    xr.Dataset({"t": (("y", "x"), np.ones((3, 4)))}).to_zarr(tmp_path / "w/s", consolidated=False)
    (tmp_path / "w/.DS_Store").write_bytes(b"")
    path = shutil.make_archive(tmp_path / "in/store", "zip", tmp_path / "w")
    assert [each["variables"] for each in hs.survey(tmp_path / "in")["datasets"]] == [["t"]]
    with pytest.raises(hs.UnsupportedError, match="cannot point into a zip"):
        hs.open(path).to_references(tmp_path / "r.json")


def year(number, value=1.0):
    data = xr.Dataset({"t": ("time", [value])}, {"time": [number]})
    return bytes(data.to_netcdf(engine="scipy"))


def test_zip_files_among_other_files_are_opened_or_pointed_out(tmp_path, serve):
    for number, name in enumerate(["a.nc.zip", "b.zip"]):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("data.nc", year(number))
    (tmp_path / "c.nc").write_bytes(year(2))
    with pytest.warns(hs.EngineWarning, match=r"more sources .*/\*.zip"):
        assert hs.open(tmp_path)["time"][:].tolist() == [0, 2]
    url = serve(tmp_path).url
    for errors in "raise", "ignore":
        assert hs.open([f"{url}/b.zip", f"{url}/c.nc"], errors=errors)["time"][:].tolist() == [1, 2]


def test_an_index_or_a_pickle_notices_a_replaced_remote_archive(tmp_path, serve):
    url, kept = f"{serve(tmp_path).url}/a.nc.gz", hs.Context(cache=0)
    for value in 1, 2:
        (tmp_path / "a.nc.gz").write_bytes(gzip.compress(year(0, value)) + bytes(value))
        if value == 2:
            with pytest.raises(hs.ChangedError):
                hs.open(tmp_path / "i.slab", context=kept)["t"][:]
        fresh = hs.open(url, context=hs.Context())
        fresh.save(tmp_path / "i.slab")
        assert hs.open(tmp_path / "i.slab", context=kept)["t"][0] == value
        assert pickle.loads(pickle.dumps(fresh))["t"][0] == value
