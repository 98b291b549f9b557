"""Zarr layouts, types and codecs, against zarr-python and tensorstore."""

import json
import os
import tempfile
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import tensorstore
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from zarr import codecs
from zarr.codecs import numcodecs as wrapped

import hyperslab as hs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
DTYPES = [*NUMBERS, "M8[ns]", "M8[6h]", "m8[us]", "S3", "U3", "T"]
WORDS = np.array(["", "a", "é", "日本語", "🌧x", 'q"\\'])


def values(dtype, shape, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "UT":
        return np.asarray(rng.choice(WORDS, shape)).astype(dtype)
    numbers = np.asarray(rng.integers(0, 2 if dtype.kind == "b" else 120, shape))
    return np.asarray(numbers * (1 + 2j) if dtype.kind == "c" else numbers).astype(dtype)


def assert_same(array, expected):
    got, expected = np.asarray(array[...]), np.asarray(expected)
    assert got.shape == expected.shape
    if expected.dtype.kind in "OT" or got.dtype.kind in "OT":
        assert got.tolist() == expected.tolist()
    else:
        assert got.dtype == expected.dtype.newbyteorder("=")
        assert got.tobytes() == expected.astype(got.dtype).tobytes()


@st.composite
def arrays(draw):
    """The arguments that both versions take, and a box to write."""
    shape = draw(st.lists(st.integers(0, 7), max_size=3).map(tuple))
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    fill = values(dtype, (1,), draw(st.integers(0, 9)))[0]
    if dtype.kind in "fc":
        fill = draw(st.sampled_from([fill, np.nan, -np.inf, 1e-7, 0.1]))
    chunks = tuple(draw(st.integers(1, 4)) for _ in shape)
    box = tuple(slice(draw(st.integers(0, length // 2)), None) for length in shape)
    return {"shape": shape, "dtype": dtype, "chunks": chunks, "fill_value": fill}, box


def check_against_zarr_python(box=(), **options):
    with tempfile.TemporaryDirectory() as path:
        array = zarr.create_array(path, **options)
        array[box] = values(array.dtype, array.shape)[box]
        expected = np.asarray(zarr.open_array(path)[...], array.dtype)
        assert_same(hs.open(path)[""], expected)


V2_CODECS = [
    numcodecs.Blosc("lz4", shuffle=1),
    numcodecs.Blosc("zstd", shuffle=2),
    numcodecs.Zstd(checksum=True),
    numcodecs.GZip(),
    numcodecs.Zlib(),
    numcodecs.LZ4(),
    numcodecs.BZ2(),
    numcodecs.CRC32(),
    numcodecs.CRC32(location="end"),
    numcodecs.CRC32C(),
    numcodecs.Adler32(),
    numcodecs.Fletcher32(),
]
V3_CODECS = [
    codecs.BloscCodec(cname="lz4", shuffle="shuffle"),
    codecs.ZstdCodec(),
    codecs.GzipCodec(),
    codecs.Crc32cCodec(),
    wrapped.Zlib(),
    wrapped.LZ4(),
    wrapped.BZ2(),
    wrapped.CRC32(),
    wrapped.Adler32(),
    wrapped.Fletcher32(),
]


@settings(max_examples=50)
@given(
    arrays(),
    st.sampled_from("<>"),
    st.sampled_from("CF"),
    st.sampled_from("./"),
    st.sampled_from([None, *V2_CODECS]),
)
def test_version_2(array, endian, order, separator, compressor):
    options, box = array
    if options["dtype"].kind != "T":
        options["dtype"] = options["dtype"].newbyteorder(endian)
    keys = {"name": "v2", "separator": separator}
    check_against_zarr_python(
        box, zarr_format=2, order=order, chunk_key_encoding=keys, compressors=compressor, **options
    )


@settings(max_examples=50)
@given(arrays(), st.data())
def test_version_3(array, data):
    options, box = array
    order = data.draw(st.permutations(range(len(box))))
    if options["dtype"].kind != "T":
        options["serializer"] = codecs.BytesCodec(
            endian=data.draw(st.sampled_from(["big", "little"]))
        )
    if box and data.draw(st.booleans()):
        options["shards"] = {
            "shape": tuple(n * data.draw(st.integers(1, 3)) for n in options["chunks"]),
            "index_location": data.draw(st.sampled_from(["start", "end"])),
        }
    check_against_zarr_python(
        box,
        filters=[codecs.TransposeCodec(order=order)] if box else [],
        compressors=data.draw(st.lists(st.sampled_from(V3_CODECS), max_size=2)),
        chunk_key_encoding={
            "name": data.draw(st.sampled_from(["default", "v2"])),
            "separator": data.draw(st.sampled_from("./")),
        },
        **options,
    )


@pytest.mark.parametrize(
    ("dtype", "name", "config"),
    [
        ("i4", "Delta", {"dtype": "i4"}),
        ("i8", "Delta", {"dtype": "i8", "astype": "i1"}),
        ("f4", "FixedScaleOffset", {"offset": 3.3, "scale": 7, "dtype": "f4", "astype": "i2"}),
        ("f8", "Quantize", {"digits": 1, "dtype": "f8"}),
        ("f4", "BitRound", {"keepbits": 3}),
        ("f8", "AsType", {"encode_dtype": "u1", "decode_dtype": "f8"}),
    ],
)
def test_filters(dtype, name, config):
    options = {"shape": (9, 7), "chunks": (2, 3), "dtype": dtype, "fill_value": 5}
    box = np.s_[3:, :]
    filters = [getattr(numcodecs, name)(**config), numcodecs.Shuffle(2)]
    check_against_zarr_python(box, zarr_format=2, order="F", filters=filters, **options)
    filters = [getattr(wrapped, name)(**config)]
    check_against_zarr_python(box, filters=filters, shards=(4, 6), **options)
    check_against_zarr_python(
        box, filters=filters, compressors=[wrapped.Shuffle(elementsize=2)], **options
    )


@pytest.mark.parametrize(
    "codec",
    [
        numcodecs.Delta("i2"),
        numcodecs.AsType("i2", "f8"),
        numcodecs.FixedScaleOffset(offset=1, scale=2, dtype="f4", astype="i2"),
    ],
)
def test_a_filter_before_a_shard(tmp_path, codec):
    stored = np.array([3, 4, 5, 5, 1, 9], "i2")  # the inner chunk of fill values is left out
    zarr.create_array(tmp_path, data=stored, chunks=(2,), shards=(6,), fill_value=5)
    config = codec.get_config()
    document = json.loads((tmp_path / "zarr.json").read_text())
    document["codecs"].insert(0, {"name": f"numcodecs.{config.pop('id')}", "configuration": config})
    expected = codec.decode(stored)
    (tmp_path / "zarr.json").write_text(json.dumps(document | {"data_type": expected.dtype.name}))
    assert_same(hs.open(tmp_path)[""], expected)


def test_scale_offset(tmp_path):
    stored = values("f4", (50,))
    zarr.create_array(tmp_path, data=stored, chunks=(7,), fill_value=-1)
    document = json.loads((tmp_path / "zarr.json").read_text())
    codec = {"name": "scale_offset", "configuration": {"offset": 0.3, "scale": 0.7}}
    document["codecs"].insert(0, codec)
    (tmp_path / "zarr.json").write_text(json.dumps(document))
    assert_same(hs.open(tmp_path)[""], stored / np.float32(0.7) + np.float32(0.3))


@st.composite
def pipelines(draw, shape, depth):
    """Codecs for chunks of `shape`, with transposes at every level of sharding."""
    order = draw(st.permutations(range(len(shape))))
    shape = [shape[axis] for axis in order]
    chain = [{"name": "transpose", "configuration": {"order": order}}]
    plain = {"name": "bytes", "configuration": {"endian": draw(st.sampled_from(["big", "little"]))}}
    if depth == 0:
        return [*chain, plain, *draw(st.sampled_from([[], [{"name": "gzip"}]]))]
    inner = [draw(st.sampled_from([n for n in range(1, m + 1) if m % n == 0])) for m in shape]
    grid_order = [*draw(st.permutations(range(len(shape)))), len(shape)]
    index = [{"name": "transpose", "configuration": {"order": grid_order}}, plain]
    shard = {
        "chunk_shape": inner,
        "codecs": draw(pipelines(inner, depth - 1)),
        "index_codecs": index + draw(st.sampled_from([[], [{"name": "crc32c"}]])),
        "index_location": draw(st.sampled_from(["start", "end"])),
    }
    return [*chain, {"name": "sharding_indexed", "configuration": shard}]


@settings(max_examples=30)
@given(st.integers(1, 3).flatmap(lambda depth: pipelines([4, 6, 2], depth)), st.booleans())
def test_nested_and_transposed_shards(chain, compress_shards):
    expected = np.full((7, 11, 3), 258, "i2")
    expected[1:5, 4:] = values("i2", (4, 7, 3))
    grid = {"name": "regular", "configuration": {"chunk_shape": [4, 6, 2]}}
    metadata = {"shape": expected.shape, "data_type": "int16", "fill_value": 258}
    with tempfile.TemporaryDirectory() as path:
        spec = {"driver": "zarr3", "kvstore": f"file://{path}"}
        spec["metadata"] = metadata | {"chunk_grid": grid, "codecs": chain}
        tensorstore.open(spec, create=True).result().write(expected).result()
        if compress_shards:  # which tensorstore cannot write
            for shard in Path(path).glob("c/*/*/*"):
                shard.write_bytes(numcodecs.Zstd().encode(shard.read_bytes()))
            document = json.loads(Path(path, "zarr.json").read_text())
            document["codecs"].append({"name": "zstd"})
            Path(path, "zarr.json").write_text(json.dumps(document))
        array = hs.open(path)[""]
        assert_same(array, expected)
        np.testing.assert_array_equal(array[5:0:-2, 7, 1:], expected[5:0:-2, 7, 1:])


@settings(max_examples=10)
@given(
    st.lists(st.lists(st.integers(1, 3), min_size=2, max_size=5), min_size=1, max_size=2),
    st.booleans(),
)
def test_rectilinear_grids(tmp_path_factory, lengths, sharded):
    """Each cell is written as an array of its own, since not every zarr-python has such grids."""
    path, grid = tmp_path_factory.mktemp("grid"), [[2 * n for n in axis] for axis in lengths]
    expected = values("i4", tuple(map(sum, grid)))
    for cell in np.ndindex(*map(len, grid)):
        box = tuple(slice(sum(a[:i]), sum(a[: i + 1])) for a, i in zip(grid, cell, strict=True))
        data, store = expected[box], {}
        sizes = (
            {"chunks": (2,) * data.ndim, "shards": data.shape}
            if sharded
            else {"chunks": data.shape}
        )
        zarr.create_array(store, data=data, fill_value=-1, **sizes)
        file = path.joinpath("c", *map(str, cell))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(store["c" + "/0" * data.ndim].to_bytes())
    chunk_grid = {"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": grid}}
    document = json.loads(store["zarr.json"].to_bytes())
    document |= {"shape": expected.shape, "chunk_grid": chunk_grid}
    (path / "zarr.json").write_text(json.dumps(document))
    assert_same(hs.open(path)[""], expected)
    key = tuple(slice(1, None, 3) for _ in grid)
    np.testing.assert_array_equal(hs.open(path)[""][key], expected[key])


@pytest.mark.parametrize("consolidated", [False, True])
@pytest.mark.parametrize("version", [2, 3])
def test_groups_and_attributes(tmp_path, version, consolidated):
    attrs = {"text": "a\0é🌧", "big": 2**70, "list": [1, 0.1, None, {"k": "NaN"}], "inf": np.inf}
    root = zarr.open_group(tmp_path, mode="w", zarr_format=version, attributes=attrs)
    names = ["top", "a b/é%20#/deep", "a b/0", "other/x"]
    for seed, name in enumerate(names):
        root.create_array(name, data=values("i2", (5,), seed), chunks=(2,), attributes=attrs)
    if consolidated:
        zarr.consolidate_metadata(tmp_path)
    (tmp_path / "notes").mkdir()
    dataset = hs.open(tmp_path)
    assert sorted(dataset) == sorted(names)
    assert dataset.attrs == attrs
    for name in names:
        assert_same(dataset[name], root[name][...])
        assert dataset[name].attrs == attrs
    assert sorted(hs.open(tmp_path, group="a b")) == ["0", "é%20#/deep"]
    with pytest.raises(hs.NotFoundError, match="absent"):
        hs.open(tmp_path, group="absent")


@pytest.mark.parametrize("version", [2, 3])
def test_fill_values_mask_as_in_xarray(tmp_path, version):
    data = [0.0, np.nan, 2.0]
    source = xr.Dataset(dict.fromkeys("abcd", ("x", data)) | {"e": ("x", [0, 1, 2]), "s": 1.5})
    encoding = {
        "a": {"dtype": "f4", "_FillValue": 1e20},
        "b": {"dtype": "i2", "_FillValue": -9, "scale_factor": 0.5},
        "c": {"dtype": "u8", "_FillValue": 2**64 - 2},
    }
    source.to_zarr(tmp_path, zarr_format=version, encoding=encoding)
    ours = xr.open_dataset(tmp_path, engine="hyperslab")
    xr.testing.assert_identical(ours, xr.open_dataset(tmp_path, engine="zarr"))
    np.testing.assert_array_equal(hs.open(tmp_path)["a"].read(..., decode=True), data)


def test_small_chunks_that_are_not_in_the_page_cache(tmp_path):
    values = np.arange(40 * 30).reshape(40, 30)
    values[8:12] = 0  # not stored
    zarr.create_array(tmp_path, data=values, chunks=(2, 3))
    for path in tmp_path.glob("c/*/*"):
        with path.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    np.testing.assert_array_equal(hs.open(tmp_path)[""][1:, ::2], values[1:, ::2])
