"""Each limit of the Zarr, NetCDF-3 and reference parsers, and of listings: just inside it, and
refused just outside it under a memory cap."""

import json
import os
import struct

import pytest

from command import peak_resident, run
from loopback import serving
from zarr_documents import GROUP, named, shard, v2, v3, write

CAP = ["--data=300000000"]
METADATA = 512 << 20


def nest(wrap, inner, depth):
    return inner if depth == 0 else nest(wrap, wrap(inner), depth - 1)


def generating(offset="0", stop=1, **dimensions):
    generator = {"key": "0", "url": "data", "offset": offset, "length": "2"}
    generator["dimensions"] = {"i": {"stop": stop}} | dimensions
    return {"r.json": {"gen": [generator], "refs": {".zarray": v2()}, "templates": {"f": "{{a0}}"}}}


def netcdf(rank):
    header = b"CDF\1" + struct.pack(">IIII4sI", 0, 10, 1, 1, b"x", 1) + bytes(8)
    header += struct.pack(">III4sI", 11, 1, 1, b"v", rank) + bytes(4 * rank + 8)
    return {"a.nc": (header + struct.pack(">III", 4, 4, 400)).ljust(404, b"\0")}


def consolidated(path):
    return {"s/.zmetadata": {"metadata": {f"{path}/.zarray": v2()}}}


LIMITS = {
    "zarr rank": (32, lambda n: {"s/.zarray": v2(shape=[1] * n, chunks=[1] * n)}),
    "netcdf rank": (32, netcdf),
    "array size": (60, lambda n: {"s/.zarray": v2(shape=[2**n])}),
    "chunk size": (60, lambda n: {"s/.zarray": v2(chunks=[2**n])}),
    "json depth": (
        128,
        lambda n: {"s/.zgroup": GROUP[2], "s/.zattrs": nest(lambda a: {"a": a}, 1, n)},
    ),
    "group depth": (64, lambda n: consolidated("g/" * n + "a")),
    "path length": (4096, lambda n: consolidated("a" * n)),
    "codecs": (16, lambda n: {"s/zarr.json": v3(codecs=["bytes"] + ["crc32c"] * n)}),
    "shard depth": (
        8,
        lambda n: {"s/zarr.json": v3(codecs=nest(lambda c: [shard(c)], ["bytes"], n))},
    ),
    "gen dimensions": (32, lambda n: generating(**{f"d{k}": [0] for k in range(n - 1)})),
    "template depth": (32, lambda n: generating("{{" + "(" * (n - 1) + "0" + ")" * (n - 1) + "}}")),
    "template text": (65536, lambda n: generating("0" * n)),
    "call arguments": (
        16,
        lambda n: generating("{{f(" + "".join(f"a{k}=0," for k in range(n)) + ")}}"),
    ),
}


def source(folder, files):
    return write(folder, files) / next(iter(files)).partition("/")[0]


def refusal(path, limits=CAP):
    return run("info", path, code=1, limits=limits).stderr


@pytest.mark.parametrize("name", LIMITS)
def test_limit(tmp_path, name):
    limit, make = LIMITS[name]
    assert "cannot be read" not in run("info", source(tmp_path, make(limit)), limits=CAP).stdout
    stated = "2^60" if name.endswith("size") else limit
    assert f"the limit of {stated}" in refusal(source(tmp_path, make(limit + 1)))


def test_too_many_references_are_refused_before_any_is_made(tmp_path):
    for files in generating(stop=500_000_001), generating(stop=2**62, j={"stop": 2**62}):
        assert "the limit of 500000000" in refusal(source(tmp_path, files))


def test_too_many_chunk_edges(tmp_path):
    grid = named("rectilinear", chunk_shapes=[[2, [1, 2**26]]])
    files = {"s/zarr.json": v3(shape=[2**26], chunk_grid=grid)}
    assert "the limit of 512 MiB" in refusal(source(tmp_path, files))


def test_too_many_wide_fill_values(tmp_path):
    arrays = {f"{i}/.zarray": v2(dtype=f"|S{2**24}", fill_value="") for i in range(1000)}
    path = source(tmp_path, {"s/.zmetadata": {"metadata": arrays}})
    assert "the limit of 512 MiB" in refusal(path, ["--data=800000000"])


@pytest.mark.parametrize(
    ("name", "start", "stated"),
    [
        ("s/.zarray", b"{", "limit"),
        ("a.nc", b"CDF\1" + struct.pack(">IIII", 0, 10, 1, METADATA), "the limit of 512 MiB"),
        ("a.nc", b"CDF\1" + bytes(20) + struct.pack(">II", 11, 10**6 + 1), "the limit of 1000000"),
    ],
)
def test_metadata_that_is_too_large_is_not_read(tmp_path, name, start, stated):
    path = source(tmp_path, {name: start})
    os.truncate(tmp_path / name, METADATA + 100)
    assert stated in refusal(path)


def test_a_reference_value_that_is_too_large(tmp_path):
    path = source(tmp_path, {"r.json": '{"a/0": "'})
    os.truncate(path, 4 * METADATA)
    assert "the limit of 512 MiB" in refusal(path, ["--data=1300000000"])


def test_too_many_zarr_nodes(tmp_path):
    paths = (f"{i}" + "/g" * 49 for i in range(20_001))
    files = {"s/.zmetadata": {"metadata": {f"{path}/.zgroup": GROUP[2] for path in paths}}}
    assert "the limit of 1000000" in refusal(source(tmp_path, files), ["--data=600000000"])


@pytest.mark.parametrize(("over", "cause"), [(0, "nothing matches"), (1, "the limit of 64 MiB")])
def test_a_page_of_a_listing(monkeypatch, over, cause):
    page = b"<ListBucketResult/>".ljust((64 << 20) + over)
    with serving(lambda request: request.reply(200, page)) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", endpoint)
        assert cause in refusal("s3://bucket/*.nc")


def test_a_million_references_take_little_more_than_their_table(tmp_path):
    array = json.dumps(v2(shape=[1000, 1000], chunks=[1, 1]))
    with open(tmp_path / "r.json", "w") as file:
        file.write('{"version": 1, "refs": {')
        for x in range(1000):  # out of order, and before the metadata
            url = f"/archive/reanalysis/single-levels/{x:04}.nc"
            file.write("".join([f'"t/{y}.{x}": ["{url}", {1000 * y}, 1],' for y in range(1000)]))
        file.write(f'"t/.zarray": {array}}}}}')
    small = source(tmp_path, {"small.json": {".zarray": v2()}})
    assert peak_resident("info", tmp_path / "r.json") - peak_resident("info", small) < 48_000_000
