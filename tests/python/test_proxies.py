"""Requests through a proxy on loopback, which the environment names."""

import base64
import contextlib
import http.client
import os
import select
import socket
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest

import hyperslab as hs
from loopback import serving
from servers import free_port
from zarr_documents import v2, write


@dataclass
class Proxy:
    url: str = ""
    password: str | None = None
    seen: list = field(default_factory=list)

    def answer(self, request):
        self.seen.append(f"{request.command} {request.path}")
        given = request.headers.get("Proxy-Authorization", "").removeprefix("Basic ")
        if self.password and base64.b64decode(given).decode() != self.password:
            return request.reply(407)
        return tunnel(request) if request.command == "CONNECT" else forward(request)


def tunnel(request):
    with socket.create_connection(("127.0.0.1", urlsplit(f"//{request.path}").port)) as far:
        request.reply(200)
        other = {far: request.connection, request.connection: far}
        while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
            other[ready].sendall(data)


def forward(request):
    target = urlsplit(request.path)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", target.port)) as far:
        path = request.path.partition(target.netloc)[2]
        far.request(request.command, path, headers=dict(request.headers))
        reply = far.getresponse()
        kept = {
            name: reply.headers[name] for name in ("ETag", "Content-Range") if name in reply.headers
        }
        request.reply(reply.status, reply.read(), **kept)


@pytest.fixture
def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    made = Proxy()
    with serving(lambda request: made.answer(request)) as made.url:
        yield made


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "a.zarr", {".zarray": v2(), "1": b"\1\2"})


@pytest.fixture
def plain(serve, source):
    return f"{serve(source.parent).url}/a.zarr"


def read(url, **settings):
    return hs.open(url, context=hs.Context(**settings))[""][:].tolist()


@pytest.mark.parametrize(
    ("name", "no_proxy", "used"),
    [
        ("http_proxy", "", True),
        ("all_proxy", "", True),
        ("http_proxy", "localhost", True),
        ("http_proxy", "localhost, 127.0.0.1", False),
        ("http_proxy", "*", False),
        ("https_proxy", "", False),
        ("HTTP_PROXY", "", False),
    ],
)
def test_which_variables_apply_to_http(proxy, plain, monkeypatch, name, no_proxy, used):
    monkeypatch.setenv(name, proxy.url)
    monkeypatch.setenv("no_proxy", no_proxy)
    assert read(plain) == [0, 0, 1, 2]
    assert (f"GET {plain}/1" in proxy.seen) if used else not proxy.seen


def test_signatures_survive_a_proxy(cloud, proxy, source, monkeypatch):
    url = cloud.upload(source)
    monkeypatch.setenv("http_proxy", proxy.url)
    assert read(url, storage_options=cloud.storage_options) == [0, 0, 1, 2]
    assert proxy.seen


@pytest.mark.parametrize("name", ["https_proxy", "HTTPS_PROXY"])
def test_tls_is_tunnelled_and_still_verified(proxy, nginx, source, monkeypatch, name):
    url = nginx.upload(source)
    proxy.password = "me:se@cret"
    monkeypatch.setenv(name, proxy.url.replace("//", "//me:se%40cret@"))
    assert read(url, storage_options=nginx.storage_options) == [0, 0, 1, 2]
    assert set(proxy.seen) == {f"CONNECT {urlsplit(url).netloc}"}
    with pytest.raises(hs.StoreError, match="certificates to trust"):
        read(url)


@pytest.mark.parametrize("name", ["http_proxy", "https_proxy"])
def test_a_proxy_that_refuses_is_named_and_not_asked_again(proxy, monkeypatch, name):
    proxy.password = "me:right"
    monkeypatch.setenv(name, proxy.url.replace("//", "//me:wrong@"))
    url = f"{name.removesuffix('_proxy')}://127.0.0.1:{free_port()}/a.nc"
    context = hs.Context(retry_timeout=1)
    with pytest.raises(hs.StoreError, match=f"a.nc: the proxy refused.*407.*{name}") as caught:
        hs.open(url, context=context)
    assert "wrong" not in str(caught.value)
    assert context.stats()["retries"] == 0


def test_a_proxy_that_is_down_is_not_gone_round(proxy, plain, monkeypatch):
    port = free_port()
    monkeypatch.setenv("http_proxy", f"http://me:secret@127.0.0.1:{port}")
    with pytest.raises(hs.StoreError, match=f"to the proxy on port {port}.*http_proxy") as caught:
        read(plain, retry_timeout=0.1)
    assert "secret" not in str(caught.value)


def test_a_proxy_that_is_not_used_is_not_blamed(proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(hs.StoreError, match="cannot connect: Connection refused"):
        read(f"http://127.0.0.1:{free_port()}/a.nc", retry_timeout=0.1)
