"""A read fetches and decodes only the units it touches, and `explain` says so beforehand."""

import numcodecs
import numpy as np
import pytest
import zarr

import hyperslab as hs

SHAPE = (32, 256, 512)
PLANE = 256 * 512 * 4
VALUES = (np.random.default_rng(0).integers(0, 4096, SHAPE) / 8).astype("f4")
COSTS = ["requests", "bytes_fetched", "bytes_decoded"]


def cost_of(path, key, **options):
    """What reading `key` cost, and what `explain` had said."""
    context = hs.Context(cache=0, **options)
    array = hs.open(path, context=context)[""]
    before = context.stats()
    assert np.array_equal(array.oindex[key], VALUES[key])
    return {name: context.stats()[name] - before[name] for name in COSTS}, array.explain(key)


def store(path, **options):
    zarr.create_array(path, data=VALUES, **{"chunks": SHAPE, **options})
    return path


def test_blosc_blocks(tmp_path):
    path = store(tmp_path / "a", zarr_format=2, compressors=numcodecs.Blosc("lz4", 5, 1))
    cost, said = cost_of(path, np.s_[[20, 3]])
    assert cost["bytes_decoded"] == 2 * PLANE
    assert cost["bytes_fetched"] < (path / "0.0.0").stat().st_size / 15
    assert cost == {name: said[name] for name in COSTS}
    assert PLANE < said["peak_memory"] < VALUES.nbytes


def test_inner_chunks(tmp_path):
    path = store(tmp_path / "a", chunks=(1, 64, 64), shards=SHAPE)
    cost, said = cost_of(path, np.s_[5, 64:128, 64:192])
    assert cost["bytes_decoded"] == 2 * 64 * 64 * 4
    assert cost == {name: said[name] for name in COSTS}


@pytest.mark.parametrize(
    ("key", "requests", "fetched"),
    [
        (np.s_[:, 7], 32, 32 * 512 * 4),
        (np.s_[:, 7, 9], 32, 32 * 4),
        (np.s_[3, 2:4, 10:20], 1, (512 + 10) * 4),  # a short gap is read through
    ],
)
def test_runs(tmp_path, key, requests, fetched):
    cost, said = cost_of(store(tmp_path / "a", compressors=None), key)
    assert (cost["requests"], cost["bytes_fetched"]) == (requests, fetched)
    assert cost == {name: said[name] for name in COSTS}


@pytest.mark.parametrize("codec", [numcodecs.Zlib(1), numcodecs.GZip(1)])
def test_a_stream_with_a_checksum_is_decoded_to_its_end(tmp_path, codec):
    path = store(tmp_path / "a", zarr_format=2, compressors=codec)
    cost, said = cost_of(path, np.s_[1], memory="8MB")
    assert cost["bytes_decoded"] == said["bytes_decoded"] == VALUES.nbytes


def test_prefix_of_a_stream(tmp_path):
    path = store(tmp_path / "a", zarr_format=2, compressors=numcodecs.Zstd(1))
    cost, said = cost_of(path, np.s_[1], memory="8MB")
    assert cost["bytes_decoded"] == said["bytes_decoded"] == 2 * PLANE
    assert cost["bytes_fetched"] < (path / "0.0.0").stat().st_size / 5


def test_a_second_read_is_served_by_the_cache(tmp_path):
    path = store(tmp_path / "a", zarr_format=2, compressors=numcodecs.Zstd(1))
    context = hs.Context(memory="200MB")
    array = hs.open(path, context=context)[""]
    for _ in range(100):  # a file written within the clock's last tick is not cached
        before = context.stats()["bytes_decoded"]
        assert np.array_equal(array[2:9], VALUES[2:9])
        if context.stats()["bytes_decoded"] == before:
            return
    pytest.fail("every read decoded the chunk again")
