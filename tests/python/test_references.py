"""Kerchunk references in JSON, against fsspec and kerchunk."""

import base64
import json
import tempfile
from pathlib import Path

import jinja2
import kerchunk.combine
import kerchunk.hdf
import kerchunk.netCDF3
import numpy as np
import pytest
import xarray as xr
import zarr
from fsspec.implementations.reference import ReferenceFileSystem
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperslab as hs
from zarr_documents import GROUP, v2, v3, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DATA = bytes(range(256))


def open_refs(folder, refs):
    return hs.open(write(folder, {"refs.json": refs, "data": DATA}) / "refs.json")


@settings(max_examples=20)
@given(st.sampled_from([0, 1]), st.sampled_from("./"), st.randoms(use_true_random=False))
def test_every_kind_of_value_in_any_order(version, separator, random):
    with tempfile.TemporaryDirectory() as path:
        folder = write(Path(path), {"data": DATA, "pair": b"\1\2"})
        root = "{{root}}" if version else path
        kinds = [
            lambda: [f"{root}/data", random.randrange(255), 2],
            lambda: [f"{root}/pair"],
            lambda: random.choice(["ab", "é", '\0"', "\\\n"]),
            lambda: "base64:" + base64.b64encode(bytes([random.randrange(256), 255])).decode(),
        ]
        array = v2(shape=[3, 23], chunks=[1, 2], fill_value=9, dimension_separator=separator)
        items = [(".zgroup", GROUP[2]), ("0/.zarray", array), ("g/1/.zarray", json.dumps(array))]
        for name in "0", "g/1":
            for row, column in random.sample(list(np.ndindex(3, 12)), 12):
                items.append((f"{name}/{row}{separator}{column}", random.choice(kinds)()))
        refs = dict(random.sample(items, len(items)))
        if version:
            sections = [("version", 1), ("templates", {"root": path}), ("refs", refs)]
            refs = dict(random.sample(sections, 3))
        ours, theirs = open_refs(folder, refs), ReferenceFileSystem(refs, skip_instance_cache=True)
        for name in "0", "g/1":
            expected = np.full((3, 12, 2), 9, "u1")
            for row, column in np.ndindex(3, 12):
                if (key := f"{name}/{row}{separator}{column}") in theirs.references:
                    expected[row, column] = list(theirs.cat_file(key))
            np.testing.assert_array_equal(ours[name][:], expected.reshape(3, 24)[:, :23])


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_64BIT"])
def test_what_kerchunk_writes(tmp_path, kind):
    parts, scans = [], []
    for year in range(2):
        data = np.random.default_rng(year).random((4, 30, 7), "f4")
        time = np.arange(4.0) + 4 * year
        parts.append(xr.Dataset({"t": (("time", "y", "x"), data, {"units": "K"})}, {"time": time}))
        path = str(tmp_path / f"{year}.nc")
        packed = {"zlib": True, "chunksizes": (2, 16, 7)} if kind == "NETCDF4" else {}
        parts[-1].to_netcdf(path, format=kind, encoding={"t": packed}, unlimited_dims=["time"])
        scanner = kerchunk.hdf.SingleHdf5ToZarr if packed else kerchunk.netCDF3.NetCDF3ToZarr
        scans.append(scanner(path).translate())
    joined = kerchunk.combine.MultiZarrToZarr(scans, concat_dims=["time"]).translate()
    write(tmp_path, {"refs.json": joined})
    ours = xr.open_dataset(tmp_path / "refs.json", engine="hyperslab")
    xr.testing.assert_identical(ours, xr.concat(parts, "time"))


@pytest.mark.parametrize("version", [2, 3])
def test_references_to_a_zarr_store_and_its_metadata(tmp_path, version):
    shards = {"shards": (4, 4)} if version == 3 else {}
    group = zarr.open_group(tmp_path / "store", zarr_format=version, attributes={"title": "t"})
    expected = np.arange(30).reshape(5, 6)
    group.create_array("a", data=expected, chunks=(2, 2), **shards)
    files = [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
    refs = {str(path.relative_to(tmp_path / "store")): [str(path)] for path in files}
    dataset = open_refs(tmp_path, refs)
    np.testing.assert_array_equal(dataset["a"][:], expected)
    assert dataset.attrs == {"title": "t"}


def generated(offset, **changes):
    generator = {"key": "{{i}}", "url": "data", "offset": offset, "length": "1"}
    generator |= {"dimensions": {"i": {"stop": 4}}} | changes
    refs = {".zarray": v2(chunks=[1])}
    return {"version": 1, "templates": {"n": "12", "f": "{{a}}0"}, "gen": [generator], "refs": refs}


def combine(inner):
    binary = st.builds("{} {} {}".format, inner, st.sampled_from("+-*"), inner)
    divide = st.builds(
        "{} {} {}".format, inner, st.sampled_from(["//", "%"]), st.sampled_from(["3", "-7"])
    )
    shapes = [
        "({})",
        "-({})",
        "(({}) / 4)|int",
        "('%03d' % ({}))|int",
        "f(a={})|int",
        "(({}) ~ 1)|int",
    ]
    return binary | divide | st.builds(str.format, st.sampled_from(shapes), inner)


@settings(max_examples=60)
@given(st.recursive(st.sampled_from(["i", "2", "17", "n|int", "i ** 2"]), combine, max_leaves=6))
def test_arithmetic_is_jinjas(expression):
    offset = "{{ (" + expression + ") % 256 }}"
    template = jinja2.Template(offset)
    expected = [int(template.render(i=i, n="12", f=lambda a: f"{a}0")) for i in range(4)]
    with tempfile.TemporaryDirectory() as path:
        assert open_refs(Path(path), generated(offset))[""][:].tolist() == expected


def test_gen_takes_the_product_of_its_dimensions(tmp_path):
    write(tmp_path, {f"{name}_{i:02}": bytes([ord(name), i]) for name in "ab" for i in (5, 3)})
    generator = {
        "key": "{{name}}/{{ (5 - i) // 2 }}",
        "url": "{{ path(stem='%s_%02d'|format(name, i)) }}",
        "dimensions": {"name": ["a", "b"], "i": {"start": 5, "stop": 1, "step": -2}},
    }
    refs = {"version": 1, "templates": {"path": f"{tmp_path}/{{{{stem}}}}"}, "gen": [generator]}
    refs["refs"] = {"a/.zarray": v2(), "b/.zarray": v2(), "a/0": "gen wins"}
    ours, theirs = open_refs(tmp_path, refs), ReferenceFileSystem(refs, simple_templates=False)
    for name in "ab":
        assert ours[name][:].tobytes() == theirs.cat_file(f"{name}/0") + theirs.cat_file(
            f"{name}/1"
        )


@pytest.mark.parametrize(
    ("refs", "cause"),
    [
        (generated("{{ k }}"), r"gen\[0\]: in the template \{\{ k \}\}: a name is not defined"),
        (generated("{{ i / 2 }}"), "gives a float"),
        (generated("{{ 1 // i }}"), "division by zero"),
        (generated("{{ 2 ** 64 }}"), "64 bits"),
        (generated("{{ n + 1 }}"), "arithmetic on text"),
        (generated("{{ i if i else 1 }}"), "not supported"),
        (generated("{% set x = 1 %}"), "not supported"),
        (generated("{{ i - 1 }}"), "not a count of bytes"),
        (generated(None), "offset and length or neither"),
        (generated("0", dimensions={"i": {"stop": 4, "step": 0}}), "a dimension must"),
        ({"version": 2, "refs": {".zgroup": GROUP[2]}}, "the number 1, not 2"),
        ({".zarray": v2(), "1": ["data", 0]}, "the reference 1 is not"),
        ({".zarray": v2(), "1": ["data", -1, 2]}, "the reference 1 is not"),
        ({".zarray": v2(), "1": ["data", "0", "2"]}, "the reference 1 is not"),
        ({".zarray": v2(), "1": "base64:!"}, "the reference 1 is not"),
        ({"a/.zarray": "{"}, "a/.zarray: invalid JSON"),
        ({"type": "FeatureCollection", "count": 3}, "not kerchunk references"),
    ],
)
def test_wrong_references_fail_the_open(tmp_path, refs, cause):
    with pytest.raises(hs.FormatError, match=f"refs.json: .*{cause}"):
        open_refs(tmp_path, refs)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("odd/0", ["absent", 0, 2], "absent"),
        ("odd/0", ["data", 255, 2], "truncated"),
        ("odd/0", ["data", 0, 1], "odd"),
        ("odd/0", [None, 0, 2], "null"),
        ("odd/0", ["zip://data::file://a.zip"], "zip"),
        ("odd/0.0", "ab", "odd/0.0.*does not suit"),
    ],
)
def test_a_bad_target_fails_its_array_alone(tmp_path, key, value, cause):
    refs = {"odd/.zarray": v2(), key: value, "plain/.zarray": v2(), "plain/1": ["data", 7, 2]}
    dataset = open_refs(tmp_path, refs)
    assert dataset["plain"][:].tolist() == [0, 0, 7, 8]
    with pytest.raises(hs.Error, match=cause):
        dataset["odd"][:]


def test_keys_that_name_no_chunk_are_ignored_and_the_last_wins(tmp_path):
    text = json.dumps({"zarr.json": v3(), "c/1": "ab", "c/2": "past", "c/01": "no", "note": 1})
    assert open_refs(tmp_path, text[:-1] + ', "c/1": "cd"}')[""][:].tobytes() == b"\0\0cd"


def test_relative_targets_are_beside_the_file_or_else_in_the_working_directory(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(write(tmp_path, {"data": b"no", "here": b"ok"}))
    dataset = open_refs(tmp_path / "sub", {".zarray": v2(), "0": ["data", 65, 2], "1": ["here"]})
    monkeypatch.chdir("/")
    assert dataset[""][:].tobytes() == b"ABok"


def test_a_relative_target_in_two_places_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"data": b"1234"}))
    with pytest.raises(hs.FormatError, match=f"{tmp_path}/data, where fsspec looks, or .*sub/data"):
        open_refs(tmp_path / "sub", {".zarray": v2(), "0": ["data", 0, 2]})


def test_bytes_in_base64_are_decoded_as_in_fsspec():
    assert hs.open({".zarray": v2(), "0": b"base64:YWI=", "1": b"cd"})[""][:].tobytes() == b"abcd"


def test_a_file_larger_than_the_window_with_a_value_larger_too(tmp_path):
    count = 30_000
    refs = {str(i): ["data", i % 256, 1] for i in range(count)}
    refs |= {".zarray": v2(shape=[count], chunks=[1]), ".zattrs": {"history": "x" * 700_000}}
    text = "\ufeff" + json.dumps(refs, indent=1, sort_keys=True).replace("\n", "\r\n")
    array = open_refs(tmp_path, text)[""]
    np.testing.assert_array_equal(array[:], np.arange(count) % 256)
    assert len(array.attrs["history"]) == 700_000
    with pytest.raises(hs.FormatError, match=f"line {text.count(chr(10)) + 1}: expected ','"):
        open_refs(tmp_path, text[:-1] + "]")


@pytest.mark.parametrize("ends", [("?versionId=1", ""), ("", "?versionId=1")])
def test_a_target_does_not_borrow_the_query_of_another(ends):
    url = "http://127.0.0.1:9/data"
    refs = {f"a/{i}": [url + end, 0, 2] for i, end in enumerate(ends)}
    with pytest.raises(hs.Error, match="data is named both with a query and without"):
        hs.open(refs | {"a/.zarray": v2()})
    signed = {key: [text.replace("versionId", "sig"), 0, 2] for key, (text, *_) in refs.items()}
    assert hs.open(signed | {"a/.zarray": v2()})["a"].shape == (4,)
