"""Chunks written by numcodecs and HDF5 decode to the same bits as they do there."""

import base64
import itertools
import json

import h5py
import hdf5plugin
import numcodecs
import numpy as np
import pytest

import hyperslab as hs

NUMBERS = ["i1", "u1", "<i2", ">u2", ">i4", "<u4", "<i8", "<u8", "<f2", "<f4", ">f4", "<f8"]


def open_chunk(stored, dtype, count, codecs):
    """An array of one chunk, which `codecs` made in the order given."""
    metadata = {
        "zarr_format": 2,
        "shape": [count],
        "chunks": [count],
        "dtype": np.dtype(dtype).str,
        "order": "C",
        "fill_value": None,
        "compressor": None,
        "filters": [codec.get_config() for codec in codecs],
    }
    chunk = "base64:" + base64.b64encode(bytes(stored)).decode()
    refs = {".zgroup": '{"zarr_format": 2}', "a/.zarray": json.dumps(metadata), "a/0": chunk}
    return hs.open(refs)["a"]


def assert_same_bits(got, expected, note=None):
    assert got.tobytes() == expected.astype(got.dtype).tobytes(), note
    assert got.dtype == expected.dtype.newbyteorder("=")


def assert_decodes_alike(codec, encoded, dtype):
    with np.errstate(all="ignore"):
        expected = codec.decode(encoded)
    got = open_chunk(encoded.tobytes(), dtype, len(encoded), [codec])[:]
    assert_same_bits(got, expected, codec)


def noise(dtype, count=1300, top=None):
    """Numbers below `top`, or integers of any size."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if top is None and dtype.kind != "f":
        return np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    return rng.uniform(0, top or 20, count).astype(dtype)


def test_delta_sums_in_the_type_that_numpy_does():
    for decoded, encoded in itertools.product(NUMBERS, repeat=2):
        summed_as_floats = np.result_type(decoded, encoded).kind == "f"
        if summed_as_floats and np.dtype(decoded).kind != "f":
            values = noise(encoded, 60, top=2)  # a float beyond an integer's range is undefined
        else:
            values = noise(encoded)
        assert_decodes_alike(numcodecs.Delta(decoded, encoded), values, decoded)


@pytest.mark.parametrize(("scale", "offset"), [(10, 3), (0.7, 0.1), (1e3 / 3, 27.315)])
def test_fixed_scale_offset(scale, offset):
    for decoded, encoded in itertools.product(NUMBERS, repeat=2):
        values = noise(encoded, top=None if np.dtype(decoded).kind == "f" else 50)
        codec = numcodecs.FixedScaleOffset(offset, scale, decoded, encoded)
        assert_decodes_alike(codec, values, decoded)


def test_astype_and_quantize():
    for decoded, encoded in itertools.product(NUMBERS, repeat=2):
        assert_decodes_alike(numcodecs.AsType(encoded, decoded), noise(encoded), decoded)
        if np.dtype(decoded).kind == np.dtype(encoded).kind == "f":
            assert_decodes_alike(numcodecs.Quantize(2, decoded, encoded), noise(encoded), decoded)


BYTE_CODECS = [
    *(
        checksum(location)
        for checksum in (numcodecs.CRC32, numcodecs.CRC32C, numcodecs.Adler32)
        for location in ("start", "end")
    ),
    numcodecs.Fletcher32(),
    numcodecs.LZ4(),
    numcodecs.BZ2(),
    numcodecs.GZip(),
    numcodecs.Zlib(),
    numcodecs.Zstd(checksum=True),
    *(numcodecs.Blosc(name, 5, shuffle) for name in ("blosclz", "zstd") for shuffle in (0, 1, 2)),
]


@pytest.mark.parametrize("codec", BYTE_CODECS, ids=repr)
def test_codecs_of_bytes(codec):
    for dtype, count in [("u1", 1), ("u1", 1001), ("<i4", 70_000)]:
        values = noise(dtype, count, top=200).cumsum().astype(dtype)
        stored = bytes(codec.encode(values))
        assert_same_bits(open_chunk(stored, dtype, count, [codec])[:], values)
        with pytest.raises(hs.FormatError, match=codec.codec_id):
            open_chunk(stored[:-1], dtype, count, [codec])[:]


HDF5_FILTERS = {
    "szip": {"compression": "szip", "compression_opts": ("nn", 16)},
    "szip-ec": {"compression": "szip", "compression_opts": ("ec", 10), "fletcher32": True},
    "szip-shuffled": {"compression": "szip", "compression_opts": ("nn", 32), "shuffle": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "lz4": dict(hdf5plugin.LZ4()),
    "lz4-blocks": dict(hdf5plugin.LZ4(nbytes=1000)),
    "fletcher32": {"fletcher32": True},
    "deflate": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "snappy": dict(hdf5plugin.Blosc("snappy")),
    "bitshuffle": dict(hdf5plugin.Blosc("lz4", shuffle=hdf5plugin.Blosc.BITSHUFFLE)),
}


@pytest.mark.parametrize("name", HDF5_FILTERS)
def test_hdf5_filters(tmp_path, name):
    hdf5plugin.register(force=True)  # importing netCDF4 first offers plugins for another libhdf5
    written = {}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for dtype, chunks in itertools.product(NUMBERS, [(3, 37), (8, 64), (9, 301)]):
            values = (noise("f8", 9 * 301, top=0.1).cumsum() % 100).astype(dtype).reshape(9, 301)
            values[5] = noise(dtype, 301)
            key = f"v{len(written)}"
            written[key] = values
            file.create_dataset(key, data=values, chunks=chunks, **HDF5_FILTERS[name])
    dataset = hs.open(tmp_path / "a.h5")
    for key, values in written.items():
        assert_same_bits(dataset[key][...], values, key)


def test_a_truncated_szip_chunk_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        values = noise("<i2", 370, top=9).reshape(10, 37)
        array = file.create_dataset("a", data=values, chunks=(10, 37), compression="szip")
        mask, stored = array.id.read_direct_chunk((0, 0))
        assert mask == 0
        array.id.write_direct_chunk((0, 0), stored[: len(stored) // 2])
    with pytest.raises(hs.FormatError, match="szip"):
        hs.open(tmp_path / "a.h5")["a"][...]
