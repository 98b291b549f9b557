"""Damaged and missing chunks give an error that names them, or fill where that is right."""

import json
import shutil

import numcodecs
import numpy as np
import pytest
import zarr

import hyperslab as hs

VALUES = np.random.default_rng(0).integers(0, 99, (4, 300_000)).astype("i4")
V2 = {"zarr_format": 2, "chunks": (2, 300_000)}
LAYOUTS = {
    "raw": {**V2, "compressors": None},
    "blosc": {**V2, "compressors": numcodecs.Blosc()},
    "zstd": {**V2, "compressors": numcodecs.Zstd()},
    "zlib": {**V2, "compressors": numcodecs.Zlib()},
    "lz4": {**V2, "compressors": numcodecs.LZ4()},
    "shards": {"chunks": (1, 100_000), "shards": (2, 300_000)},
}


@pytest.fixture(params=LAYOUTS)
def made(request, tmp_path):
    """A store, its array, the second chunk's file and that chunk's key."""
    options = LAYOUTS[request.param]
    path = tmp_path / "store.zarr"
    group = zarr.open_group(path, zarr_format=options.get("zarr_format", 3))
    options = {name: value for name, value in options.items() if name != "zarr_format"}
    group.create_array("v", data=VALUES, fill_value=-5, **options)
    key = "c/1/0" if "shards" in options else "1.0"
    return path, hs.open(path, context=hs.Context())["v"], path / "v" / key, key


DAMAGE = {
    "empty": lambda data: b"",
    "short": lambda data: data[:10],
    "halved": lambda data: data[: len(data) // 2],
    "last byte gone": lambda data: data[:-1],
    "an error page": lambda data: b"<html>" * 1000,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named(made, damage):
    path, array, chunk, key = made
    chunk.write_bytes(DAMAGE[damage](chunk.read_bytes()))
    with pytest.raises(hs.FormatError) as caught:
        array[...]
    assert f"{path}: array 'v', chunk {key}: " in str(caught.value)
    assert np.array_equal(array[:2], VALUES[:2])


@pytest.mark.parametrize("memory", ["3MB", "100MB"])
@pytest.mark.parametrize("size", [-4, 4, 50_000_000])
@pytest.mark.parametrize("codec", [numcodecs.Zstd(), numcodecs.Zlib(1), numcodecs.Blosc()])
def test_a_chunk_of_another_size(tmp_path, codec, size, memory):
    zarr.create_array(tmp_path / "a", data=VALUES, compressors=codec, **V2)
    (tmp_path / "a" / "0.0").write_bytes(codec.encode(bytes(VALUES[:2].nbytes + size)))
    array = hs.open(tmp_path / "a", context=hs.Context(memory=memory))[""]
    for _ in range(2):  # the cache must not turn the error into values
        with pytest.raises((hs.FormatError, hs.BudgetError), match=r"chunk (0\.0|1\.0: needs)"):
            array[...]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("chunks", [(5, 2_000_000), (3, 3_000_000)])
def test_a_streamed_chunk_that_overhangs_is_checked(tmp_path, chunks, order):
    values = np.random.default_rng(0).integers(0, 256, (3, 2_000_000), "u1")
    options = {"zarr_format": 2, "compressors": numcodecs.Zlib(0), "order": order}
    zarr.create_array(tmp_path, data=values, chunks=chunks, **options)
    assert np.array_equal(hs.open(tmp_path)[""][...], values)
    stored = bytearray((tmp_path / "0.0").read_bytes())
    stored[1000] ^= 1
    (tmp_path / "0.0").write_bytes(stored)
    with pytest.raises(hs.FormatError, match="checksum"):
        hs.open(tmp_path)[""][...]


def test_a_missing_chunk_is_fill_unless_refused(made):
    path, array, chunk, key = made
    chunk.unlink()
    assert (array[2:] == -5).all()
    with pytest.raises(hs.NotFoundError, match=key):
        hs.open(path, context=hs.Context(missing="error"))["v"][...]


def test_a_vanished_store_is_not_fill(made):
    path, array, _, _ = made
    shutil.rmtree(path)
    with pytest.raises(hs.NotFoundError, match="store is gone"):
        array[0, 0]


def test_a_chunk_that_cannot_stream_names_the_budget_it_needs(tmp_path):
    zarr.create_array(tmp_path / "a", data=VALUES, compressors=numcodecs.LZ4(), **V2)
    with pytest.raises(hs.BudgetError, match=r"chunk 0\.0: needs a memory budget of") as caught:
        hs.open(tmp_path / "a", context=hs.Context(memory="2MB"))[""][0]
    enough = str(caught.value).partition("budget of ")[2].partition(",")[0]
    array = hs.open(tmp_path / "a", context=hs.Context(memory=enough))[""]
    assert np.array_equal(array[0], VALUES[0])


def test_chunks_in_folders_that_the_metadata_does_not_mention_are_not_fill(tmp_path):
    keys = {"name": "v2", "separator": "/"}
    zarr.create_array(tmp_path / "a", data=VALUES, chunk_key_encoding=keys, **V2)
    metadata = json.loads((tmp_path / "a/.zarray").read_text())
    del metadata["dimension_separator"]
    (tmp_path / "a/.zarray").write_text(json.dumps(metadata))
    with pytest.raises(hs.FormatError, match="dimension_separator"):
        hs.open(tmp_path / "a")[""][3]
