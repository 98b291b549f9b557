"""Signed requests for names and queries as users type them, against the providers' libraries."""

import contextlib
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from azure.core.pipeline.transport import HttpRequest
from azure.storage.blob._shared.authentication import SharedKeyCredentialPolicy
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import hyperslab as hs
from loopback import serving
from servers import AZURE_KEY

NAMES = ["a b+c%20=é&~'(!)@:,;.nc", "x//../y.nc"]
QUERIES = {
    "": [],
    "?versionId=3/L4kq+rm.X_=": [("versionId", "3/L4kq+rm.X_=")],
    "?snapshot=2024-01-01T00:00:00.0Z": [("snapshot", "2024-01-01T00:00:00.0Z")],
    "?Z=%2f%7E&a-b=1,2&a=x y": [("Z", "/~"), ("a-b", "1,2"), ("a", "x y")],
}
SOURCES = [(name, "") for name in NAMES] + [("a.nc", query) for query in QUERIES]


def requests_for(url, **options):
    """The URL and headers of each request that opening a missing object makes."""
    seen = []

    def answer(request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        seen.append((f"http://{headers['host']}{request.path}", headers))
        request.reply(400)

    with serving(answer) as endpoint, contextlib.suppress(hs.StoreError):
        hs.open(url, context=hs.Context(storage_options=options | {"endpoint_url": endpoint}))
    assert seen
    return seen


@pytest.mark.parametrize(("name", "query"), SOURCES)
def test_s3_signs_as_botocore(name, query):
    signer = S3SigV4Auth(Credentials("id", "se/cret", "to+ken"), "s3", "eu-west-2")
    options = {"key": "id", "secret": "se/cret", "token": "to+ken", "region_name": "eu-west-2"}
    for url, headers in requests_for(f"s3://bucket/{name}{query}", requester_pays=True, **options):
        parameters = parse_qsl(urlsplit(url).query)  # as a server reads them
        assert parameters == QUERIES[query]
        signed = {k: v for k, v in headers.items() if k.startswith(("x-amz-", "host", "range"))}
        request = AWSRequest("GET", url.partition("?")[0], signed, params=dict(parameters))
        request.context["timestamp"] = headers["x-amz-date"]
        text = signer.string_to_sign(request, signer.canonical_request(request))
        assert headers["authorization"].endswith(f"Signature={signer.signature(text, request)}")


@pytest.mark.parametrize(("name", "query"), SOURCES)
def test_azure_signs_as_its_sdk(name, query):
    options = {"account_name": "acc", "account_key": AZURE_KEY}
    for url, headers in requests_for(f"az://box/{name}{query}", **options):
        # The SDK sorts names before it lowers them, and the service after.
        path, _, parameters = url.partition("?")
        pairs = [parameter.partition("=") for parameter in parameters.split("&") if parameter]
        request = HttpRequest("GET", f"{path}?" + "&".join(f"{k.lower()}={v}" for k, _, v in pairs))
        request.headers.update(headers | {"byte_range": headers.get("range")})
        SharedKeyCredentialPolicy("acc", AZURE_KEY).on_request(
            SimpleNamespace(http_request=request, context=SimpleNamespace(transport=None))
        )
        assert headers["authorization"] == request.headers["Authorization"]
