"""Telling formats by content, what is said of other things, and the requests that opening makes."""

import contextlib
import gzip
import re
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import xarray as xr

import hyperslab as hs
from zarr_documents import GROUP, v2, v3, write

NETCDF = bytes(xr.Dataset({"a": ("x", [1, 2, 3, 4])}).to_netcdf(engine="scipy"))
REFERENCES = {"a/.zarray": v2(), "a/0": "\1\2", "a/1": "\3\4"}
CHUNKS = {"a/0": b"\1\2", "a/1": b"\3\4"}
CONSOLIDATED = {".zmetadata": {"metadata": {".zgroup": GROUP[2], "a/.zarray": v2()}}, **CHUNKS}
ARRAY_3 = v3(chunk_key_encoding="v2")
INLINE = {"kind": "inline", "must_understand": False, "metadata": {"a": ARRAY_3}}


@pytest.mark.parametrize("name", ["plain", "wrong.zarr", "wrong.nc", "wrong.json", "é [1] #?.x"])
def test_names_do_not_matter(tmp_path, name):
    write(tmp_path, {f"1/{name}": NETCDF, f"2/{name}": REFERENCES})
    write(tmp_path / "3" / name, CONSOLIDATED)
    for folder in "123":
        assert hs.open(tmp_path / folder / name)["a"][:].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x": b""}, "the file is empty"),
        ({"x": b"GRIB\0\0\0\2"}, "GRIB"),
        ({"x": b"\1\r\r\n001\r\r\nHTXA50 KWBC\r\r\nGRIB\0\0\0\2"}, "GRIB"),
        ({"x": b"\xef\xbb\xbf\n<!DOCTYPE html><title>Log in</title>"}, "HTML"),
        ({"x": gzip.compress(NETCDF)}, "gzip"),
        ({"x": b"PK\3\4"}, "zip archive"),
        ({"x": b"\x0e\3\x13\1"}, "HDF4"),
        ({"x": b"version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        ({"x": "{}".encode("utf-16")}, "UTF-16"),
        ({"x": "// mine\n{}"}, "a comment"),
        ({"x": bytes(5000)}, "zeros"),
        ({"x": b"time,value\n"}, "not NetCDF"),
        ({"x/2001/01/a.nc": NETCDF, "x/notes": b""}, r"sources in it, open .*/x/\*\*/\*.nc"),
        ({"x/wrfout_d01_2001": NETCDF}, r"sources in it, open .*/x/wrfout_d\*"),
        ({"x/a/.zarray": v2()}, "not a Zarr store, or is unfinished"),
        ({"x/.hyperslab/journal": b"", "x/a/0": b""}, "run its rechunk again"),
    ],
)
def test_other_things_are_named(tmp_path, files, cause):
    with pytest.raises(hs.FormatError, match=f"^{tmp_path}/x: .*{cause}"):
        hs.open(write(tmp_path, files) / "x")


def test_wrong_paths(tmp_path):
    with pytest.raises(hs.FormatError, match=f"^{tmp_path}: the folder is empty"):
        hs.open(tmp_path)
    write(tmp_path, {"zarr.json": v3()})
    with pytest.raises(hs.FormatError, match="open the folder that holds it"):
        hs.open(tmp_path / "zarr.json")
    for name in "absent.nc", "zarr.json/below":
        with pytest.raises(hs.NotFoundError, match=f"^{tmp_path}/{name}: no such file or folder"):
            hs.open(tmp_path / name)


def test_a_local_file_takes_one_read(tmp_path):
    context = hs.Context()
    hs.open(write(tmp_path, {"x": NETCDF + bytes(10**6)}) / "x", context=context)
    assert context.stats()["requests"] == 1
    assert context.stats()["bytes_fetched"] <= 4096


class Server(ThreadingHTTPServer):
    request_queue_size = 32


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.paths.append(self.path)
        if len(server.paths) <= server.barrier.parties:
            with contextlib.suppress(threading.BrokenBarrierError):
                server.barrier.wait()
        path = server.folder / urllib.parse.unquote(self.path[1:].partition("?")[0])
        status, body = server.absent, b"<html>No such page</html>"
        if path.exists():
            status, body = 200, b"<html>Index</html>" if path.is_dir() else path.read_bytes()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def website(folder, absent=404, together=1):
    """A server without listings. It answers its first `together` requests once all have come."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.folder, server.absent, server.paths = folder, absent, []
        server.barrier = threading.Barrier(together, timeout=20)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.paths
        finally:
            server.shutdown()
        assert not server.barrier.broken, "the requests came one after another"


@pytest.mark.parametrize("absent", [404, 403])
@pytest.mark.parametrize(
    ("files", "name"),
    [
        (CONSOLIDATED, "a"),
        ({"zarr.json": GROUP[3] | {"consolidated_metadata": INLINE}, **CHUNKS}, "a"),
        ({".zarray": v2(), ".zattrs": {}, "0": b"\1\2", "1": b"\3\4"}, ""),
        ({"zarr.json": ARRAY_3, "0": b"\1\2", "1": b"\3\4"}, ""),
    ],
)
def test_a_store_opens_in_one_round_trip_without_listing(tmp_path, files, name, absent):
    write(tmp_path / "s.zarr", files)
    with website(tmp_path, absent, together=5) as (url, paths):
        array = hs.open(f"{url}/s.zarr?token=1")[name]
        assert len(paths) == 5
        assert array[:].tolist() == [1, 2, 3, 4]
        assert all(path.endswith("?token=1") for path in paths)


@pytest.mark.parametrize("absent", [404, 403])
def test_remote_names_only_order_the_guesses(tmp_path, absent):
    write(tmp_path, {"a.nc": NETCDF, "b.zarr": NETCDF, "c.json": REFERENCES, "page.nc": b"<html>"})
    write(tmp_path / "d.nc", CONSOLIDATED)
    with website(tmp_path, absent) as (url, paths):
        for name, requests in {"a.nc": 1, "b.zarr": 8, "c.json": 1, "d.nc": 6}.items():
            paths.clear()
            array = hs.open(f"{url}/{name}")["a"]
            assert len(paths) == requests
            assert array[:].tolist() == [1, 2, 3, 4]
        with pytest.raises(hs.FormatError, match="page.nc: .*HTML"):
            hs.open(f"{url}/page.nc")
        with pytest.raises(hs.NotFoundError if absent == 404 else hs.StoreError, match="e.zarr"):
            hs.open(f"{url}/e.zarr")


@pytest.mark.parametrize("absent", [200, 400])
def test_a_file_opens_whatever_is_said_of_the_paths_under_it(tmp_path, absent):
    with website(write(tmp_path, {"download": NETCDF}), absent) as (url, _):
        assert hs.open(f"{url}/download")["a"][:].tolist() == [1, 2, 3, 4]
        with pytest.raises(hs.Error, match="HTML" if absent == 200 else "400"):
            hs.open(f"{url}/other")


@pytest.mark.parametrize("name", ["s.zarr", "s.nc"])
def test_a_broken_remote_store_is_not_blamed_on_its_index_page(tmp_path, name):
    write(tmp_path / name, {".zarray": "{"})
    with (
        website(tmp_path) as (url, _),
        pytest.raises(hs.FormatError, match=".zarray: invalid JSON"),
    ):
        hs.open(f"{url}/{name}")


def test_a_group_that_cannot_be_listed_says_what_to_do(tmp_path):
    write(tmp_path, {"s/.zgroup": GROUP[2], "s/a/.zarray": v2()})
    with website(tmp_path) as (url, _), pytest.raises(hs.Error, match="no consolidated metadata"):
        hs.open(f"{url}/s")


def test_refused_attributes_are_not_taken_for_absent(tmp_path):
    write(tmp_path, {"a/.zarray": v2(), "g/.zgroup": GROUP[2], "g/.zattrs": {}})
    with website(tmp_path, 403) as (url, _):
        with pytest.raises(hs.StoreError, match="a/.zattrs.*403"):
            hs.open(f"{url}/a")
        with pytest.raises(hs.Error, match=".zmetadata was refused.*403"):
            hs.open(f"{url}/g")


def test_remote_references(tmp_path):
    with website(tmp_path) as (url, paths):
        refs = {".zarray": v2(), "0": ["../data", 1, 2], "1": [f"{url}/signed?sig=hush"]}
        write(tmp_path, {"sub/refs.json": refs, "data": b"\0\1\2", "signed": b"\3\4"})
        dataset = hs.open(f"{url}/sub/refs.json")
        assert dataset[""][:].tolist() == [1, 2, 3, 4]
        assert "/signed?sig=hush" in paths
        dataset.save(tmp_path / "index.slab")
        assert b"hush" not in (tmp_path / "index.slab").read_bytes()


@pytest.mark.parametrize("key", ["0", ".zattrs"])
@pytest.mark.parametrize("target", ["{}/data", "file://{}/data", "~/data", "{{{{t}}}}/data"])
def test_remote_references_may_not_point_at_local_files(tmp_path, monkeypatch, key, target):
    monkeypatch.setenv("HOME", str(tmp_path))
    refs = {".zarray": v2(), key: [target.format(tmp_path)]}
    write(tmp_path, {"r.json": {"templates": {"t": str(tmp_path)}, "refs": refs}, "data": b"{}"})
    assert hs.open(tmp_path / "r.json")[""].shape == (4,)
    message = re.escape(f"may not point at the local file {tmp_path}/data")
    with website(tmp_path) as (url, _), pytest.raises(hs.FormatError, match=message):
        hs.open(f"{url}/r.json")
