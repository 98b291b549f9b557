"""Each request to a server fails in turn: the result is the right values or an error."""

import itertools
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numcodecs
import numpy as np
import pytest
import xarray as xr

import hyperslab as hs

VALUES = np.random.default_rng(0).integers(0, 99, (4, 600, 1000)).astype("f4")
VALUES[2:] = np.nan  # not stored in Zarr


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        number = next(server.numbers)
        path = server.folder / self.path.lstrip("/")
        if number == server.victim and server.fault != "rewritten":
            return self.send_error(server.fault)
        if not path.is_file():
            return self.send_error(404)
        data = path.read_bytes()
        edition = server.fault == "rewritten" and 0 <= server.victim <= number
        low, high = re.match(r"bytes=(\d*)-(\d*)", self.headers["Range"] or "bytes=0-").groups()
        start = int(low) if low else max(len(data) - int(high), 0)
        body = data[start : int(high) + 1 if low and high else None]
        self.send_response(206 if self.headers["Range"] else 200)
        self.send_header("ETag", f'"{edition}"')
        self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.command == "GET" and self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    data = xr.Dataset({"v": (("time", "y", "x"), VALUES, {"scale_factor": 2.0})})
    blosc = {"chunks": (2, 600, 1000), "compressors": [numcodecs.Blosc()]}
    data.to_zarr(folder / "blosc.zarr", zarr_format=2, encoding={"v": blosc})
    shards = {"chunks": (1, 300, 500), "shards": (2, 600, 1000)}
    data.to_zarr(folder / "shards.zarr", encoding={"v": shards})
    data.to_netcdf(folder / "deflate.nc", encoding={"v": {"zlib": True, "complevel": 1}})
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.folder = folder
        running.handle_error = lambda *arguments: None  # a cancelled request hangs up
        threading.Thread(target=running.serve_forever, args=[0.05]).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("fault", [403, 400, 503, "rewritten"])
@pytest.mark.parametrize("name", ["blosc.zarr", "blosc.zarr/v", "shards.zarr", "deflate.nc"])
def test_each_request_fails_in_turn(server, name, fault):
    url = f"http://127.0.0.1:{server.server_port}/{name}"
    server.fault, errors = fault, 0
    for server.victim in itertools.count():
        server.numbers = itertools.count()
        try:
            (array,) = hs.open(url, context=hs.Context(memory="30MB")).values()
            np.testing.assert_array_equal(array.read(np.s_[1:3], decode=True), 2 * VALUES[1:3])
        except hs.Error as error:
            assert name in str(error)
            errors += 1
        if next(server.numbers) <= server.victim:
            break
    assert server.victim > 1
    # A busy server is retried, and so is a Zarr chunk that changed; a NetCDF file must not change.
    assert (errors == 0) == (fault == 503 or (fault == "rewritten" and ".zarr" in name))


def test_a_source_named_with_and_without_a_query_is_refused(server):
    url = f"http://127.0.0.1:{server.server_port}/deflate.nc"
    with pytest.raises(hs.Error, match="both with a query and without"):
        hs.open([f"{url}?version=1", url])
