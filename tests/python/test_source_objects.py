"""Bytes, file objects, mappings, and the objects of fsspec and zarr as sources."""

import gc
import gzip
import io
import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest
import xarray as xr
import zarr

import hyperslab as hs
from loopback import serving_folder

VALUES = np.random.default_rng(0).random((6, 40, 50))


def dataset(steps=slice(None)):
    return xr.Dataset({"t": (("time", "y", "x"), VALUES[steps])}, {"time": np.arange(6)[steps]})


@pytest.fixture
def path(tmp_path):
    encoding = {"t": {"zlib": True, "chunksizes": (1, 20, 50)}}
    dataset().to_netcdf(tmp_path / "a.nc", encoding=encoding)
    return tmp_path / "a.nc"


class Plain:
    """Only read, seek and tell, and a few bytes at a time."""

    def __init__(self, data):
        self.inner, self.error = io.BytesIO(data), None

    def read(self, size):
        if self.error:
            raise self.error
        return self.inner.read(min(size, 5000))

    def seek(self, *where):
        return self.inner.seek(*where)

    def tell(self):
        return self.inner.tell()


class Stream(io.BytesIO):
    def seekable(self):
        return False


def unnamed(path):
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(path.read_bytes())
    return file


def in_fsspec_memory(path):
    with fsspec.open(f"memory:/{path}", "wb") as file:
        file.write(path.read_bytes())
    return fsspec.open(f"memory:/{path}")


FILES = {
    "bytes": lambda path: path.read_bytes(),
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "memoryview": lambda path: memoryview(b"x" + path.read_bytes())[1:],
    "BytesIO": lambda path: io.BytesIO(path.read_bytes()),
    "stream": lambda path: Stream(path.read_bytes()),
    "plain": lambda path: Plain(path.read_bytes()),
    "gzip": lambda path: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(path.read_bytes()))),
    "fsspec memory": in_fsspec_memory,
    "fsspec local": lambda path: fsspec.open(path),
    "path as bytes": os.fsencode,
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_in_any_form_opens_and_joins(tmp_path, path, kind):
    np.testing.assert_array_equal(hs.open(FILES[kind](path))["t"][1:5, 3], VALUES[1:5, 3])
    opened = xr.open_dataset(FILES[kind](path), engine="hyperslab")
    xr.testing.assert_equal(opened.load(), dataset())
    dataset(slice(3)).to_netcdf(tmp_path / "0.nc", format="NETCDF3_64BIT")
    dataset(slice(3, 6)).to_netcdf(tmp_path / "1.nc", format="NETCDF3_64BIT")
    joined = hs.open_mfdataset([FILES[kind](tmp_path / "1.nc"), tmp_path / "0.nc"], chunks={})
    xr.testing.assert_equal(joined.compute(), dataset())


def test_an_open_file_is_read_by_its_path_if_it_has_one(path):
    with path.open("rb") as file, unnamed(path) as other:
        named, nameless = hs.open(file), hs.open(other)
        np.testing.assert_array_equal(nameless["t"][0], VALUES[0])
    assert named.source == str(path)
    np.testing.assert_array_equal(named["t"][...], VALUES)
    with pytest.raises(hs.StoreError, match="closed file"):
        nameless["t"][5]


def zarr_sources(tmp_path, zarr_format, consolidated):
    options = {"zarr_format": zarr_format, "consolidated": consolidated}
    keys, mapper = {}, fsspec.get_mapper(f"memory:/{tmp_path}")
    dataset().to_zarr(tmp_path / "a.zarr", **options)
    dataset().to_zarr(memory := zarr.storage.MemoryStore(keys), **options)
    mapper.update({key: value.to_bytes() for key, value in keys.items()})
    with zarr.storage.ZipStore(tmp_path / "a.zip", mode="w") as zipped:
        for key, value in keys.items():
            zarr.core.sync.sync(zipped.set(key, value))
    local = zarr.storage.LocalStore(tmp_path / "a.zarr")
    return [
        memory,
        keys,
        dict(mapper),
        mapper,
        local,
        zarr.storage.LoggingStore(local, log_level="ERROR"),
        zarr.storage.ZipStore(tmp_path / "a.zip"),
        zarr.open_group(memory),
        zarr.open_group(tmp_path / "a.zarr"),
    ]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize(("zarr_format", "consolidated"), [(2, True), (3, False)])
def test_a_zarr_store_in_any_form_opens(tmp_path, zarr_format, consolidated):
    sources = zarr_sources(tmp_path, zarr_format, consolidated)
    for source in sources:
        xr.testing.assert_equal(hs.open_mfdataset(source).load(), dataset())
    for group in sources[-2:]:
        (array,) = hs.open(group["t"]).values()
        np.testing.assert_array_equal(array[2], VALUES[2])


def test_a_large_shard_of_a_store_is_read_in_part(tmp_path):
    values = np.random.default_rng(1).random((64, 4096))
    zarr.create_array(tmp_path, data=values, chunks=(1, 4096), shards=values.shape)
    store = zarr.storage.LoggingStore(zarr.storage.LocalStore(tmp_path), log_level="ERROR")
    context = hs.Context()
    np.testing.assert_array_equal(hs.open(store, context=context)[""][9], values[9])
    assert context.stats()["bytes_fetched"] < values.nbytes / 4


def test_what_is_written_to_a_source_is_never_half_seen(path):
    array = zarr.create_array(keys := {}, shape=(4,), chunks=(2,), dtype="i4", compressors=None)
    array[:2] = 1
    opened = hs.open(keys)[""]
    assert opened[:].tolist() == [1, 1, 0, 0]
    array[:] = 2
    assert opened[:].tolist() == [2, 2, 2, 2]
    data = bytearray(path.read_bytes())
    copied = hs.open(memoryview(data).toreadonly())
    data[:] = bytes(len(data))
    np.testing.assert_array_equal(copied["t"][...], VALUES)


def test_an_object_for_a_url_is_read_natively_with_its_options(path, monkeypatch):
    with serving_folder(path.parent, token="SECRET") as server:
        system = fsspec.filesystem("http", headers={"Authorization": "SECRET"})
        file = system.open(f"{server.url}/a.nc")
        through = hs.open(file, context=hs.Context())
        np.testing.assert_array_equal(through["t"][0], VALUES[0])
        monkeypatch.setattr(type(file), "read", None)
        native = hs.open(file)
        assert native.source == f"{server.url}/a.nc"
        np.testing.assert_array_equal(native["t"][...], VALUES)


def test_the_object_lives_as_long_as_its_arrays(path):
    file = Plain(path.read_bytes())
    array, alive = hs.open(hs.open(file), drop_variables="time")["t"], weakref.ref(file)
    del file
    gc.collect()
    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_array_equal(list(pool.map(array.__getitem__, range(6))), VALUES)
    del array
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("raised", "wanted"),
    [
        (RuntimeError("no https://h/a?sig=SECRET"), hs.StoreError),
        (FileNotFoundError("gone"), hs.StoreError),
        (PermissionError("no"), hs.DeniedError),
        (KeyboardInterrupt(), (KeyboardInterrupt, hs.CancelledError)),
    ],
)
def test_an_exception_ends_the_read(path, raised, wanted):
    file = Plain(path.read_bytes())
    array = hs.open(file)["t"]
    file.error = raised
    with pytest.raises(wanted) as caught:
        array[...]
    assert "SECRET" not in str(caught.value)
    file.error = None
    np.testing.assert_array_equal(array[...], VALUES)


def test_pickles_carry_the_objects(tmp_path, path):
    dataset().to_zarr(store := zarr.storage.MemoryStore(), consolidated=False)
    data = path.read_bytes()
    opened = [hs.open_mfdataset(s) for s in (memoryview(data), Plain(data), store)]
    script = (
        "import pickle, sys; sys.path.insert(0, sys.argv[1]);"
        "print(*(ds.t.values.sum() for ds in pickle.load(sys.stdin.buffer)))"
    )
    command = [sys.executable, "-c", script, os.path.dirname(__file__)]
    sums = subprocess.check_output(command, input=pickle.dumps(opened)).split()
    assert list(map(float, sums)) == [VALUES.sum()] * 3
    with unnamed(path) as file, pytest.raises(hs.ArgumentError, match="cannot be pickled"):
        pickle.dumps(hs.open(file))
    with pytest.raises(hs.ArgumentError, match="this process"):
        hs.open(data).save(tmp_path / "a.slab")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_a_copy_of_the_file(path):
    arrays = [hs.open(FILES[kind](path))["t"] for kind in ("plain", "bytes")]

    def check():
        sys.exit(not all(np.array_equal(array[...], VALUES) for array in arrays))

    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_such_a_source_may_not_name_local_files(tmp_path, path):
    meta = {"zarr_format": 2, "shape": [4], "chunks": [4], "dtype": "|u1", "order": "C"}
    text = json.dumps({"t/.zarray": meta, "t/0": [str(path), 0, 4]}).encode()
    hs.open(path).save(tmp_path / "a.slab")
    for data in text, (tmp_path / "a.slab").read_bytes():
        for source in data, Plain(data):
            with pytest.raises(hs.Error, match="may not point at"):
                hs.open(source)["t"][...]


def test_unusable_files_are_refused(path):
    with path.open() as text, pytest.raises(hs.ArgumentError, match="binary mode"):
        hs.open(text)
    (closed := io.BytesIO()).close()
    with pytest.raises(hs.ArgumentError, match="closed"):
        hs.open(closed)
    with pytest.raises(hs.FormatError):
        hs.open(bytes(100))
