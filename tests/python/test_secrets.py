"""Secrets go to the hosts that the caller named, and into no message or log."""

import base64
import json
import os
import pickle
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

import pytest
import xarray as xr

import hyperslab as hs
from loopback import serving_folder

SECRETS = [{"headers": {"Authorization": "SECRET"}}, {"query": "sig=SECRET"}]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NETRC", raising=False)
    (tmp_path / "data.bin").write_bytes(b"\1\2\3\4")
    xr.Dataset({"t": ("x", [1, 2, 3, 4])}).to_netcdf(tmp_path / "a.nc", format="NETCDF3_64BIT")


def references(path, target):
    array = {"zarr_format": 2, "shape": [4], "chunks": [4], "dtype": "|u1", "order": "C"}
    path.write_text(json.dumps({"t/.zarray": array, "t/0": [target]}))
    return path


def read(source, **options):
    dataset = hs.open(source, context=hs.Context(storage_options=options, cache=0))
    for copy in dataset, pickle.loads(pickle.dumps(dataset)):
        assert copy["t"][:].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("options", SECRETS)
def test_references_and_index_files_lead_no_secret_elsewhere(tmp_path, options):
    with serving_folder(tmp_path) as named, serving_folder(tmp_path) as other:
        local = references(tmp_path / "far.json", f"{other.url}/data.bin")
        hs.open(local).save(tmp_path / "far.slab")
        for name in "far.json", "far.slab":
            read(f"{named.url}/{name}", **options)
            read(tmp_path / name, **options)
        assert other.seen
        assert "SECRET" not in str(other.seen)

        references(tmp_path / "near.json", f"{named.url}/data.bin")
        read(f"{named.url}/near.json", **options)
        assert all("SECRET" in request for request in named.seen)
        read(local, **options, trusted_hosts=[other.url])
        assert "SECRET" in other.seen[-1]


def test_a_withheld_secret_is_explained_and_never_reads_as_fill(tmp_path):
    with serving_folder(tmp_path, token="SECRET") as other:
        local = references(tmp_path / "far.json", f"{other.url}/data.bin")
        with pytest.raises(hs.DeniedError, match="trusted_hosts"):
            read(local, **SECRETS[0], treat_403_as_missing=True)
        dataset = hs.open(f"{other.url}/a.nc", context=hs.Context(storage_options=SECRETS[0]))
        dataset.save(tmp_path / "own.slab")
        read(tmp_path / "own.slab", **SECRETS[0])


@pytest.mark.parametrize("beside", [{"profile": "default"}, {"account_name": "a"}, {}])
def test_another_services_endpoint_gets_no_google_token(tmp_path, monkeypatch, beside):
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "SECRET")
    source = "gs://b/a.nc" if beside else references(tmp_path / "r.json", "gs://b/data.bin")
    with serving_folder(tmp_path) as server, pytest.raises(hs.Error):
        read(source, endpoint_url=server.url, **beside)
    assert server.seen
    assert "SECRET" not in str(server.seen)


@pytest.mark.parametrize("spell", [" {}\n".format, '"{}"'.format, "\ufeff{}".format, Path])
def test_a_pasted_url_is_the_url(tmp_path, spell):
    with serving_folder(tmp_path) as server:
        read(spell(f"{server.url}/a.nc?sig=SECRET"))
    assert server.seen[0].startswith("/a.nc?sig=SECRET ")


@pytest.mark.parametrize(
    "text",
    ["host/a.nc?sig=SECRET", "http//h/a?x=1&sig=SECRET", "x http://me:SECRET@h/a", "-:/u:SECRET@h"],
)
def test_a_mistyped_url_is_not_echoed(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hs.Error) as caught:
        hs.open(text)
    assert "SECRET" not in str(caught.value)


def test_an_escaped_star_is_no_wildcard(tmp_path):
    (tmp_path / "a.nc").rename(tmp_path / "u*.nc")
    with serving_folder(tmp_path) as server:
        read(f"{server.url}/u%2A.nc")


@pytest.mark.parametrize(
    ("netrc", "options", "works"),
    [
        ("machine 127.0.0.1 login u password p", {}, True),
        (
            '# x\r\nmachine a login b password c\r\nmachine 127.0.0.1\r\n password "p" login u',
            {},
            True,
        ),
        ("macdef m\nmachine 127.0.0.1 login u password p\n\n", {}, False),
        ("default login u password p", {}, False),
        ("machine 127.0.0.1 login u password p", {"client_kwargs": {"trust_env": False}}, False),
    ],
)
def test_a_login_by_netrc_redirect_and_cookie(tmp_path, netrc, options, works):
    (tmp_path / ".netrc").write_text(netrc)

    def after(request):
        return parse_qs(urlsplit(request.path).query)["next"][0]

    def log_in(request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(b"u:p").decode():
            return 401, {}
        return 302, {"Location": f"{data.url}/callback?next={quote(after(request))}"}

    def gate(request):
        if request.path.startswith("/callback"):
            return 302, {"Location": after(request), "Set-Cookie": "s=1; Path=/"}
        if request.headers["Cookie"] != "s=1":
            return 302, {"Location": f"{portal.url}/login?next={quote(request.path)}"}
        return None

    with (
        serving_folder(tmp_path, hook=log_in) as portal,
        serving_folder(tmp_path, hook=gate) as data,
    ):
        if works:
            read(f"{data.url}/a.nc", **options)
            assert len(portal.seen) == 1
        else:
            with pytest.raises(hs.DeniedError, match="netrc"):
                read(f"{data.url}/a.nc", **options)


def test_the_log_has_levels_and_no_secret(tmp_path):
    def log(level, *sources):
        environment = os.environ | {"HYPERSLAB_LOG": level}
        environment["HYPERSLAB_STORAGE_OPTIONS"] = json.dumps(SECRETS[0])
        command = [Path(hs.__file__).with_name("hyperslab"), "info", *sources]
        text = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
        assert "SECRET" not in text
        return text

    def detour(request):
        if request.path.startswith("/old.nc"):
            return (
                (302, {"Location": "/a.nc?key=SECRET"}) if len(server.seen) % 3 == 2 else (503, {})
            )
        return (403, {}) if request.path.startswith("/no") else None

    with serving_folder(tmp_path, hook=detour) as server:
        url = server.url.replace("//", "//me:SECRET@")
        levels = ["error", "warning", "info", "debug", "trace"]
        for count, level in enumerate(levels):
            server.seen.clear()
            text = log(level, f"{url}/old.nc?sig=SECRET")
            assert [name for name in levels if f" {name}: " in text] == levels[1 : count + 1]
        assert f"trace: GET {server.url}/a.nc bytes=0-65535: HTTP 200" in text
        assert " error: " in log("error", f"{url}/no.nc?sig=SECRET")
    assert f"trace: read {tmp_path}/a.nc: " in log("TRACE", tmp_path / "a.nc")
    assert log("", tmp_path / "a.nc") == ""
    assert "HYPERSLAB_LOG must be" in log("loud", tmp_path / "a.nc")
