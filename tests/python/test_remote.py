"""Whole reads from real servers, and from one that fails."""

import datetime
import gc
import json
import multiprocessing
import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import netCDF4
import numpy as np
import pytest
import zarr
from azure.core.credentials import AccessToken
from azure.storage.blob import generate_container_sas
from numcodecs import Blosc

import hyperslab as hs
import servers
from hyperslab.credentials import AzureIdentity, Botocore, Chain, GoogleAuth
from zarr_documents import v2

VALUES = np.random.default_rng(0).normal(280, 10, (8, 24, 30)).astype("f4")
DIMS = ["time", "lat", "lon"]


@pytest.fixture(autouse=True)
def no_ambient_credentials(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def write_netcdf(path, first, last, file_format="NETCDF4"):
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        for name, size in zip(DIMS, [None, *VALUES.shape[1:]], strict=True):
            file.createDimension(name, size)
        times = file.createVariable("time", "f8", ["time"])
        times.units = "days since 2000-01-01"
        times[:] = np.arange(first, last)
        file.createVariable("t", "f4", DIMS, zlib=file_format == "NETCDF4")[:] = VALUES[first:last]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The same values in each format. The Zarr groups are not consolidated."""
    folder = tmp_path_factory.mktemp("remote") / "data"
    v2 = zarr.open_group(folder / "v2 +é.zarr", mode="w", zarr_format=2)
    attributes = {"_ARRAY_DIMENSIONS": DIMS}
    v2.create_array("t", data=VALUES, chunks=(3, 24, 16), attributes=attributes)
    v3 = zarr.open_group(folder / "sharded.zarr", mode="w")
    v3.create_array("t", data=VALUES, chunks=(1, 8, 10), shards=(4, 24, 30), dimension_names=DIMS)
    write_netcdf(folder / "whole.nc", 0, 8)
    write_netcdf(folder / "part-1.nc", 0, 5)
    write_netcdf(folder / "part-2.nc", 5, 8, "NETCDF3_64BIT_OFFSET")
    return folder


SOURCES = ["v2 +é.zarr/t", "sharded.zarr/t", "whole.nc"]


def check_values(source, context):
    dataset = hs.open(source, context=context)
    array = dataset["t" if "t" in dataset else ""]
    np.testing.assert_array_equal(array[5, 3:20, ::7], VALUES[5, 3:20, ::7])
    np.testing.assert_array_equal(array[...], VALUES)


def test_every_format_from_every_cloud(cloud, data):
    url = cloud.upload(data)
    context = hs.Context(storage_options=cloud.storage_options)
    for name in ["v2 +é.zarr", "sharded.zarr", "whole.nc", "part-*.nc"]:
        check_values(f"{url}/{name}", context)
    with pytest.raises(hs.NotFoundError, match="absent"):
        hs.open(f"{url}/absent.zarr", context=context)


def test_tls_is_verified(nginx, data, monkeypatch):
    url = nginx.upload(data)
    with pytest.raises(hs.StoreError, match="certificate"):
        hs.open(f"{url}/whole.nc", context=hs.Context())
    for name in SOURCES:
        check_values(f"{url}/{name}", hs.Context(storage_options=nginx.storage_options))
    monkeypatch.setenv("CURL_CA_BUNDLE", nginx.storage_options["verify"])
    check_values(f"{url}/whole.nc", hs.Context())


def test_many_http2_streams_at_once(nginx, tmp_path):
    values = np.random.default_rng(2).integers(0, 1 << 30, (200, 5000), "i4")
    zarr.create_array(tmp_path / "a", data=values, chunks=(1, 5000), compressors=None)
    context = hs.Context(storage_options=nginx.storage_options)
    np.testing.assert_array_equal(
        hs.open(nginx.upload(tmp_path / "a"), context=context)[""][...], values
    )


@pytest.mark.parametrize("service", ["s3", "azure"])
def test_a_wrong_key_is_an_error_that_keeps_the_secret(service, request, data):
    remote = request.getfixturevalue(service)
    url = remote.upload(data / "whole.nc")
    options = {**remote.storage_options, "secret": "d3Jvbmcga2V5", "account_key": "d3Jvbmcga2V5"}
    with pytest.raises(hs.StoreError, match="403") as caught:
        hs.open(url, context=hs.Context(storage_options=options))
    assert "d3Jvbmcga2V5" not in str(caught.value)


def test_an_index_file_needs_the_sas_again(azure, data, tmp_path):
    azure.upload(data)
    sas = generate_container_sas(
        servers.AZURE_ACCOUNT,
        servers.BUCKET,
        account_key=servers.AZURE_KEY,
        permission="rl",
        expiry=datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1),
    )
    folder = f"{azure.endpoint}/{servers.BUCKET}/{azure.prefix}/data"
    dataset = hs.open(f"{folder}/part-*.nc?{sas}", context=hs.Context())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dataset))["t"][...], VALUES)
    index = tmp_path / "index.slab"
    dataset.save(index)
    with pytest.raises(hs.StoreError, match="no credentials were sent"):
        check_values(index, hs.Context())
    for options in [{"sas_token": sas}, {"query": sas}, {"query": {folder: sas}}]:
        check_values(index, hs.Context(storage_options=options))


def test_a_fifth_of_replies_fail_and_every_value_is_right(serve, data):
    server = serve(data, faults=0.2)
    context = hs.Context(cache=0)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: check_values(f"{server.url}/{name}", context), SOURCES * 4))
    assert context.stats()["retries"] > 0


def test_a_server_that_has_gone_is_an_error(serve, data):
    server = serve(data)
    array = hs.open(f"{server.url}/{SOURCES[0]}", context=hs.Context(retry_timeout=1))[""]
    server.stop()
    with pytest.raises(hs.StoreError, match=rf"{server.url}/.*cannot connect.*gave up"):
        array[...]


def test_one_level_fetches_a_twentieth_of_its_chunk(serve, tmp_path):
    levels = np.random.default_rng(1).normal(size=(1, 37, 360, 720)).astype("f4")
    zarr.create_array(
        tmp_path / "a", data=levels, chunks=levels.shape, zarr_format=2, compressors=Blosc("lz4")
    )
    server = serve(tmp_path)
    array = hs.open(f"{server.url}/a", context=hs.Context(cache=0))[""]
    np.testing.assert_array_equal(array[0, 21], levels[0, 21])
    fetched = server.traffic()["/a/0.0.0.0"][1]
    assert fetched < (tmp_path / "a/0.0.0.0").stat().st_size / 20


def test_netcdf4_opens_in_four_requests(serve, data):
    server = serve(data)
    assert hs.open(f"{server.url}/whole.nc", context=hs.Context())["t"].shape == VALUES.shape
    assert sum(requests for requests, _ in server.traffic().values()) <= 4


def test_a_forked_child_and_its_parent_both_read(serve, data):
    server = serve(data, latency=0.05)
    array = hs.open(f"{server.url}/{SOURCES[0]}", context=hs.Context(cache=0))[""]
    pending = array.submit(...)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(array[...], VALUES)
    )
    child.start()
    np.testing.assert_array_equal(pending.result(), VALUES)
    child.join()
    assert child.exitcode == 0
    np.testing.assert_array_equal(array[...], VALUES)


def test_botocore_signs_in(s3, data, tmp_path):
    """Through credential_process, which the engine does not run itself."""
    keys = {"AccessKeyId": s3.storage_options["key"], "Version": 1}
    keys["SecretAccessKey"] = s3.storage_options["secret"]
    (tmp_path / "keys.json").write_text(json.dumps(keys))
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(
        f"[profile p]\ncredential_process = cat {tmp_path}/keys.json\nendpoint_url = {s3.endpoint}"
    )
    callback = Chain(GoogleAuth(), Botocore("p"))
    assert callback("az") == {}
    assert callback("s3")["key"] == keys["AccessKeyId"]
    pickled = pickle.dumps(callback)
    assert keys["SecretAccessKey"].encode() not in pickled
    options = {"endpoint_url": s3.endpoint}
    context = hs.Context(credentials=pickle.loads(pickled), storage_options=options)
    check_values(s3.upload(data / "whole.nc"), context)


class EntraCredential:
    def get_token(self, scope):
        return AccessToken(scope, 2_000_000_000)


@pytest.mark.parametrize("source", [EntraCredential, EntraCredential()])
def test_azure_identity_gives_a_bearer_token(source):
    options = pickle.loads(pickle.dumps(AzureIdentity(source)))("az")
    assert options == {"bearer_token": "https://storage.azure.com/.default", "expires": 2e9}


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"access_token": "fresh", "expires_in": 3600}')


def test_google_auth_refreshes_its_token(gcs, data):
    from google.oauth2.credentials import Credentials

    with HTTPServer(("127.0.0.1", 0), TokenEndpoint) as endpoint, ThreadPoolExecutor() as pool:
        endpoint.timeout = 60
        pool.submit(endpoint.handle_request)
        uri = f"http://127.0.0.1:{endpoint.server_port}"
        user = Credentials(None, "refresh", token_uri=uri, client_id="id", client_secret="secret")
        callback = pickle.loads(pickle.dumps(GoogleAuth(user)))
        context = hs.Context(credentials=callback, storage_options={"endpoint_url": gcs.endpoint})
        check_values(gcs.upload(data / "whole.nc"), context)
    assert callback("gs") == {
        "token": "fresh",
        "expires": pytest.approx(time.time() + 3600, abs=600),
    }


class Portal(BaseHTTPRequestHandler):
    """Leads every request to one body that is labelled as a page."""

    def do_GET(self):
        body, wanted = self.server.body, self.headers["Range"]
        if self.path != "/login":
            self.send_response(302)
            self.send_header("Location", "/login")
            body = b""
        elif wanted and self.server.ranges:
            first, last = (min(int(n), len(body) - 1) for n in wanted[6:].split("-"))
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(body)}")
            body = body[first : last + 1]
        else:
            self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.filterwarnings("ignore:.*does not send ranges")
@pytest.mark.parametrize("ranges", [False, True])
@pytest.mark.parametrize("start", [b"\n<!DOCTYPE html>", b"<!-- Log in --><HTML>", b"<\0data"])
def test_a_login_page_is_not_taken_for_a_range_of_data(ranges, start):
    with HTTPServer(("127.0.0.1", 0), Portal) as server, ThreadPoolExecutor() as pool:
        server.body, server.ranges = start.ljust(5000, b"x"), ranges
        pool.submit(server.serve_forever, 0.01)
        try:
            chunk = [f"http://127.0.0.1:{server.server_port}/a.nc", 1000, 2]
            array = hs.open({"a/.zarray": v2(), "a/0": chunk}, context=hs.Context())["a"]
            if b"data" in start:  # a download script that sets no type of its own
                assert array[:2].tobytes() == b"xx"
            else:
                with pytest.raises(hs.FormatError, match=r"a\.nc: .*HTML page"):
                    array[:2]
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("threads", "concurrency", "loops"), [(2, 256, 1), (12, 256, 4), (12, 40, 1)]
)
def test_transfer_threads_grow_with_the_cores(tmp_path, serve, threads, concurrency, loops):
    def event_loops():
        links = (os.path.realpath(entry) for entry in os.scandir("/proc/self/fd"))
        return sum("eventpoll" in link for link in links)

    values = np.arange(200 * 50).reshape(200, 50)
    zarr.create_array(tmp_path / "a.zarr", data=values, chunks=(1, 50))
    url = serve(tmp_path, latency=0.3).url
    gc.collect()
    before = event_loops()
    context = hs.Context(threads=threads, storage_options={"max_concurrency": concurrency})
    array = hs.open(f"{url}/a.zarr", context=context)[""]
    assert array[0, 1] == 1 and event_loops() - before == 1
    assert (array[:] == values).all()
    assert event_loops() - before == loops
