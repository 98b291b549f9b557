"""Random selections against NumPy, on arrays that take each of the reader's paths."""

import subprocess
import sys

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from zarr.codecs import (
    BloscCodec,
    BytesCodec,
    Crc32cCodec,
    ShardingCodec,
    TransposeCodec,
    ZstdCodec,
)

import hyperslab as hs
from servers import ROOT

SHAPE = (9, 150, 310)
BLOSC = numcodecs.Blosc("lz4", 1, numcodecs.Blosc.SHUFFLE, blocksize=4096)
V2 = {"zarr_format": 2}
NESTED = ShardingCodec(
    chunk_shape=(2, 40, 100),
    codecs=[ShardingCodec(chunk_shape=(1, 20, 25), index_location="start")],
)
LAYOUTS = {
    "raw": {**V2, "chunks": (4, 150, 310), "compressors": None},
    "raw-swapped-F": {**V2, "chunks": (9, 99, 200), "compressors": None, "order": "F"},
    "blocks": {**V2, "chunks": (5, 150, 310), "compressors": BLOSC},
    "blocks-F": {**V2, "chunks": (5, 100, 310), "compressors": BLOSC, "order": "F"},
    "blocks-stored": {**V2, "chunks": (5, 150, 310), "compressors": numcodecs.Blosc("lz4", 0)},
    "blocks-other-typesize": {
        "chunks": (9, 80, 310),
        "compressors": BloscCodec(typesize=2, shuffle="shuffle", blocksize=5000),
    },
    "small": {**V2, "chunks": (2, 31, 47), "compressors": BLOSC},
    "prefix": {"chunks": (9, 150, 160), "compressors": ZstdCodec(level=1)},
    "stream": {**V2, "chunks": (24, 150, 310), "compressors": numcodecs.Zlib(1)},
    "stream-checked": {"chunks": (24, 150, 310), "compressors": [Crc32cCodec()]},
    "shards": {"chunks": (2, 25, 60), "shards": (4, 100, 120)},
    "shards-nested-transposed": {
        "chunks": (4, 80, 200),
        "filters": [TransposeCodec(order=(0, 1, 2))],
        "serializer": NESTED,
        "compressors": None,
    },
    "transposed": {
        "chunks": (5, 70, 200),
        "filters": [TransposeCodec(order=(2, 0, 1))],
        "serializer": BytesCodec(endian="big"),
        "compressors": BloscCodec(),
    },
}
VALUES = np.arange(np.prod(SHAPE), dtype="f4").reshape(SHAPE)
VALUES[4:8, 100:, 120:] = -1  # whole chunks of fill, which are not stored


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layouts")


@pytest.fixture(scope="module", params=[*LAYOUTS, "joined", "stacked"])
def store(request, folder):
    name = request.param
    if name in LAYOUTS:
        dtype = ">f4" if "swapped" in name else "f4"
        options = {"shape": SHAPE, "dtype": dtype, "fill_value": -1, **LAYOUTS[name]}
        zarr.create_array(folder / name, **options)[:] = VALUES
        return [name], ""
    whole = xr.Dataset({"v": (("time", "y", "x"), VALUES)}, {"time": range(SHAPE[0])})
    keys = range(SHAPE[0]) if name == "stacked" else [slice(0, 2), slice(2, 3), slice(3, 9)]
    for i, key in enumerate(keys):
        piece = whole.isel(time=key)
        chunks = (2, 40 + i, 300)[-piece.v.ndim :]
        piece.to_zarr(folder / f"{name}{i}.zarr", zarr_format=2, encoding={"v": {"chunks": chunks}})
    return [f"{name}{i}.zarr" for i in range(len(keys))], "v"


@pytest.fixture(scope="module")
def url(folder):
    command = [
        sys.executable,
        ROOT / "bench/object_server.py",
        folder,
        "--latency=0",
        "--rate=1e10",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.kill()


@pytest.fixture(scope="module")
def arrays(store, folder, url):
    """The array on disk and on a server, each under a tight budget and with a cache."""
    stores, name = store
    return [
        hs.open(
            [f"{root}/{store}" for store in stores],
            concat_dim="time" if name else None,
            context=hs.Context(threads=3, **memory),
        )[name]
        for root in (folder, url)
        for memory in ({"memory": "4MB", "cache": 0}, {"memory": "40MB"})
    ]


def positions(length):
    return st.integers(-length, length - 1)


def slices(length):
    ends = st.none() | st.integers(-length - 2, length + 2)
    return st.builds(slice, ends, ends, st.sampled_from([None, 1, 2, 7, 97, -1, -3]))


def outer_items(length):
    lists = st.lists(positions(length), max_size=9)
    return st.one_of(st.just(slice(None)), slices(length), lists, positions(length))


@st.composite
def point_keys(draw):
    count = draw(st.integers(1, 12))
    return tuple(
        draw(
            st.lists(positions(length), min_size=count, max_size=count)
            if draw(st.integers(0, 3))
            else slices(length)
        )
        for length in SHAPE
    )


def take_outer(values, key):
    for axis, item in reversed(list(enumerate(key))):
        item = np.array(item, int) if isinstance(item, list) else item
        values = values[(slice(None),) * axis + (item,)]
    return values


def test_everything(arrays):
    for array in arrays:
        np.testing.assert_array_equal(array[...], VALUES, strict=True)


@settings(max_examples=20)
@given(key=st.tuples(*map(outer_items, SHAPE)))
def test_outer_selections(arrays, key):
    wanted = take_outer(VALUES, key)
    for array in arrays:
        assert np.array_equal(array.oindex[key], wanted)
    if wanted.ndim:
        room = np.full((*wanted.shape[::-1], 2), np.nan, "f4")
        arrays[0].read(key, out=room[..., 0].T)
        assert np.array_equal(room[..., 0].T, wanted)
        assert np.isnan(room[..., 1]).all()


@settings(max_examples=20)
@given(key=point_keys())
def test_point_selections(arrays, key):
    for array in arrays:
        assert np.array_equal(array.vindex[key], VALUES[key])


@pytest.mark.parametrize("dtype", ["u1", "i2", "f8", "c16", "S3", "U5", "S20000", "M8[s]"])
def test_element_sizes_across_blocks(tmp_path, dtype):
    length = 400_000 // np.dtype(dtype).itemsize
    values = np.random.default_rng(0).integers(0, 100, 3 * length).astype(dtype).reshape(3, -1)
    zarr.create_array(tmp_path / "a", data=values, chunks=(2, length), compressors=BLOSC, **V2)
    array = hs.open(tmp_path / "a")[""]
    for key in [np.s_[...], np.s_[1:, 3::5], np.s_[[2, 0], [-1, length // 2]]]:
        np.testing.assert_array_equal(array[key], values[key], strict=True)


def test_out_of_bounds(arrays):
    for key in [9, -10, (0, [150]), ([0, 1], [0, -151])]:
        with pytest.raises(IndexError):
            arrays[0][key]
