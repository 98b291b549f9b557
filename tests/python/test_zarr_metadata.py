"""Zarr metadata that is unusual, unknown or wrong."""

import json

import numpy as np
import pytest

import hyperslab as hs
from zarr_documents import GROUP, named, shard, store, v2, v3, write


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (v2(dtype="<f4", fill_value=10**20), np.float32(1e20)),
        (v2(dtype=">f8", fill_value="-Infinity"), np.float64(-np.inf)),
        (v2(dtype="<u8", fill_value=2**64 - 1), np.uint64(2**64 - 1)),
        (v2(dtype="<i8", fill_value=-(2**63)), np.int64(-(2**63))),
        (v2(dtype=">i2", fill_value=-999.0), np.int16(-999)),
        (v2(dtype="<i4", fill_value="7"), np.int32(7)),
        (v2(dtype="|S2", fill_value=0), np.zeros((), "S2")),
        (v2(dtype="|V2", fill_value="AQI="), np.void(b"\1\2")),
        (v3(data_type="float32", fill_value="0x7fc00001"), np.uint32(0x7FC00001).view("f4")),
        (v3(data_type="float64", fill_value=-0.0), np.float64(-0.0)),
        (
            v3(data_type="complex64", fill_value=[1, "0xff800000"]),
            np.complex64(complex(1, -np.inf)),
        ),
        (v3(data_type="r16", fill_value=[1, 2]), np.void(b"\1\2")),
        (
            v3(data_type=named("numpy.datetime64", unit="μs", scale_factor=10), fill_value="NaT"),
            np.datetime64("NaT", "10us"),
        ),
    ],
)
def test_fill_values(tmp_path, array, expected):
    got = hs.open(store(tmp_path, a=array))["a"][:1]
    assert (got.dtype, got.tobytes()) == (expected.dtype, expected.tobytes())


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (v2(compressor={"id": "lzma", "format": 3}), "lzma"),
        (v2(filters=[{"id": "packbits"}]), "packbits"),
        (v2(dtype=[["a", "|O"]], fill_value="AAAAAA=="), "structured"),
        (v2(dtype="<f16", fill_value=0), "f16"),
        (v2(dtype="|O", filters=[{"id": "pickle"}]), "pickle"),
        (v3(data_type="bfloat16"), "bfloat16"),
        (v3(codecs=[shard([named("numcodecs.zfpy")])]), "zfpy"),
        (v3(codecs=[shard(index_codecs=["bytes", "gzip"])]), "gzip"),
        (v3(chunk_grid=named("hexagonal")), "hexagonal"),
        (v3(chunk_key_encoding=named("hashed")), "hashed"),
        (v3(storage_transformers=[named("manifest")]), "manifest"),
        (v3(offsets=[1]), "offsets"),
    ],
)
def test_an_unknown_array_fails_alone_and_when_read(tmp_path, array, cause):
    plain = (
        v3(**{name: {"must_understand": False} for name in "abcdefghij"})
        if "node_type" in array
        else v2()
    )
    dataset = hs.open(store(tmp_path, odd=array, plain=plain))
    assert dataset["plain"][:].tolist() == [0] * 4
    assert dataset["odd"].shape == (4,)
    with pytest.raises(hs.FormatError, match=cause):
        dataset["odd"][:]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (v2(zarr_format=1), "zarr_format must be 2"),
        (v2(shape=[-1]), "shape must"),
        (v2(shape=[1.5]), "shape must"),
        (v2(shape=None), "shape must"),
        (v2(chunks=[0]), "chunks must"),
        (v2(chunks=[2, 2]), "chunks must"),
        (v2(dtype=4), "dtype must"),
        (v2(order="A"), "order must"),
        (v2(fill_value=256), "256 is not a value of type u1"),
        (v2(dtype="<i4", fill_value="NaN"), "not a value"),
        (v2(dimension_separator="-"), "separator must"),
        (v2(compressor="zlib"), "object with an id"),
        (v3(node_type="table"), "node_type must"),
        ({k: v for k, v in v3().items() if k != "fill_value"}, "fill_value"),
        (v3(data_type="float32", fill_value="0x7fc0"), "not a value"),
        (v3(codecs=[]), "turns elements into bytes"),
        (v3(codecs=["gzip", "bytes"]), "must come after"),
        (v3(codecs=[named("bytes", endian="middle")]), "endian"),
        (v3(codecs=[named("transpose", order=[1]), "bytes"]), "each axis once"),
        (v3(codecs=[shard(chunk_shape=[3])]), "does not divide"),
        (v3(dimension_names=["x", "y"]), "dimension_names"),
        (v3(attributes=[]), "attributes must"),
        (v3(chunk_grid=named("rectilinear", chunk_shapes=[[1, 2]])), "does not cover"),
    ],
)
def test_wrong_metadata_names_its_document(tmp_path, array, cause):
    with pytest.raises(hs.FormatError, match=rf"{tmp_path}: a/(.zarray|zarr.json): .*({cause})"):
        hs.open(store(tmp_path, a=array))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('{"zarr_format": 2', "truncated"),
        ('{\n"zarr_format": 2,\n}', "line 3: a comma follows the last item"),
        ("{'zarr_format': 2}", "double quotes"),
        ('{"zarr_format": 2} // note', "comments"),
        ('{"zarr_format": 2}{}', "more text"),
        ('{"zarr_format": 2}'.encode("utf-16"), "UTF-16"),
        ("version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("[]", "expected a JSON object"),
    ],
)
def test_broken_json(tmp_path, text, cause):
    with pytest.raises(hs.FormatError, match=f".zgroup: .*{cause}"):
        hs.open(write(tmp_path, {".zgroup": text}))


def test_json_as_editors_and_other_languages_save_it(tmp_path):
    text = json.dumps(v2(dtype="<u2", dimension_separator="/", shape=[2.0]), indent="\t")
    text = "\ufeff" + text.replace("\n", "\r\n").replace("<", "\\u003c").replace("/", "\\/")
    attrs = b'{"a": 1, "latin": "\xb0C", "pair": "\\ud83c\\udf27\\ud800", "a": [NaN, "x y"]}'
    array = hs.open(write(tmp_path, {".zarray": text, ".zattrs": attrs, "0": b"\1\0\2\0"}))[""]
    assert array[:].tolist() == [1, 2]
    assert str(array.attrs) == str({"a": [np.nan, "x y"], "latin": "\ufffdC", "pair": "🌧\ufffd"})


def test_unknown_members_of_a_root_fail_the_open(tmp_path):
    for document in GROUP[3], v3():
        with pytest.raises(hs.FormatError, match="surprise"):
            hs.open(write(tmp_path, {"zarr.json": document | {"surprise": {}}}))


@pytest.mark.parametrize("path", ["../outside", "a/../../outside", "/etc", "a//b"])
def test_consolidated_paths_stay_inside_the_store(tmp_path, path):
    write(tmp_path, {".zmetadata": {"metadata": {f"{path}/.zarray": v2()}}})
    with pytest.raises(hs.FormatError, match="not a valid path"):
        hs.open(tmp_path)


def test_dimension_names(tmp_path):
    store(
        tmp_path,
        old=v2(_NCZARR_ARRAY={"dimrefs": ["/g/lat"]}),
        new=v2(),
        scalar=v2(shape=[1], chunks=[1]),
        misfit=v2(),
    )
    files = {
        "new/.zattrs": {"_nczarr_array": {"dimension_references": ["/lon"]}, "_nczarr_attr": {}},
        "scalar/.zattrs": {"_nczarr_array": {"dimension_references": [], "scalar": 1}},
        "scalar/0": b"\7",
        "misfit/.zattrs": {"_ARRAY_DIMENSIONS": ["y", "x"]},
    }
    dataset = hs.open(write(tmp_path, files))
    assert (dataset["old"].dims, dataset["new"].dims) == (("lat",), ("lon",))
    assert dataset["new"].attrs == {}
    assert (dataset["scalar"].shape, dataset["scalar"][()]) == ((), 7)
    assert dataset["misfit"].dims == ("dim_0",)
    assert dataset["misfit"].attrs == {"_ARRAY_DIMENSIONS": ["y", "x"]}
    half = v3(shape=[1, 1], chunks=[1, 1], dimension_names=[None, "x"])
    assert hs.open(store(tmp_path / "v3", a=half))["a"].dims == ("dim_0", "x")


def test_a_rectilinear_grid_may_overshoot(tmp_path):
    grid = named("rectilinear", kind="inline", chunk_shapes=[[1, [2, 10**15], 5]])
    write(tmp_path, {"zarr.json": v3(chunk_grid=grid), "c/0": b"\1", "c/2": b"\4\5"})
    assert hs.open(tmp_path)[""][:].tolist() == [1, 0, 0, 4]


@pytest.mark.parametrize(
    "codec",
    [
        {"id": "astype", "decode_dtype": "<m8[ms]", "encode_dtype": "<m8[s]"},
        {"id": "delta", "dtype": "<m8[ms]", "astype": "<m8[s]"},
    ],
)
def test_a_filter_that_changes_a_time_unit_is_refused(tmp_path, codec):
    write(store(tmp_path, a=v2(dtype="<m8[ms]", filters=[codec])), {"a/0": b"\1" * 16})
    with pytest.raises(hs.Error, match=f"{codec['id']}.*not supported"):
        hs.open(tmp_path)["a"][:]
