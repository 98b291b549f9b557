"""Buckets in memory, with the habits of real services that their emulators lack."""

import contextlib
import hashlib
import json
import re
import threading
from urllib.parse import parse_qs, unquote, urlsplit

from loopback import Handler, Server


def tag_of(data):
    return hashlib.md5(data).hexdigest()


class Bucket:
    """`intercept` is called with each request, and may answer it by returning a reply."""

    def __init__(self):
        self.objects = {}
        self.intercept = lambda request: None
        self.lock = threading.Lock()

    def listing(self, query, more=()):
        prefix, keys, folders = query.get("prefix", ""), [], set()
        for key in sorted([*self.objects, *more]):
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash and "delimiter" in query:
                folders.add(f"{prefix}{name}/")
            elif key.startswith(prefix):
                keys.append(key)
        return keys, sorted(folders)

    def put(self, request, key, tag):
        if "if-none-match" in request.headers and key in self.objects:
            return 412, b"", {}
        if request.headers.get("if-match", tag) != tag:
            return 412, b"", {}
        self.objects[key] = request.body
        return 200, b"", {"ETag": f'"{tag_of(request.body)}"'}

    def get(self, request, data, **headers):
        if data is None:
            return 404, b"", {}
        headers["ETag"] = f'"{tag_of(data)}"'
        asked = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("range", ""))
        if not asked:
            return 200, data, headers
        start = int(asked[1]) if asked[1] else max(len(data) - int(asked[2]), 0)
        part = data[start : int(asked[2]) + 1 if asked[1] and asked[2] else None]
        headers["Content_Range"] = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
        return (206, part, headers) if part else (416, b"", {})


class S3(Bucket):
    """Like Ceph, it takes If-Match only without quotes. It cannot copy."""

    url = "s3://b/o.zarr"

    def options(self, endpoint):
        return {"key": "made-up", "secret": "made-up", "endpoint_url": endpoint}

    def answer(self, request, path, query):
        key = path.removeprefix("/b/")
        if "list-type" in query:
            keys, folders = self.listing(query)
            items = [f"<Contents><Key>{key}</Key></Contents>" for key in keys]
            items += [f"<CommonPrefixes><Prefix>{f}</Prefix></CommonPrefixes>" for f in folders]
            return 200, f"<ListBucketResult>{''.join(items)}</ListBucketResult>".encode(), {}
        if request.command == "PUT":
            return self.put(request, key, tag_of(self.objects.get(key, b"")))
        if request.command == "DELETE":
            self.objects.pop(key, None)
            return 204, b"", {}
        return self.get(request, self.objects.get(key))


class Azure(Bucket):
    """It has a hierarchical namespace: folders are real, and outlive what they held."""

    url = "az://b/o.zarr"

    def __init__(self):
        super().__init__()
        self.folders = set()

    def options(self, endpoint):
        account = {"account_name": "a", "sas_token": "sv=1&sig=x"}
        return {"az": account | {"endpoint_url": f"{endpoint}/a"}}

    def answer(self, request, path, query):
        key = path.removeprefix("/a/b/")
        if query.get("comp") == "list":
            end = "/" if "delimiter" in query else ""
            real = [f + end for f in self.folders if f"{f}/" != query.get("prefix")]
            keys, folders = self.listing(query, real)
            items = [f"<BlobPrefix><Name>{folder}</Name></BlobPrefix>" for folder in folders]
            for name in keys:
                kind = f"<ResourceType>{'directory' if name in self.folders else 'file'}"
                kind = f"<Properties>{kind}</ResourceType></Properties>"
                items.append(f"<Blob><Name>{name}</Name>{kind}</Blob>")
            text = f"<EnumerationResults><Blobs>{''.join(items)}</Blobs></EnumerationResults>"
            return 200, text.encode(), {"x_ms_request_id": 1}
        if request.command == "PUT":
            self.folders |= {key[: slash.start()] for slash in re.finditer("/", key)}
            return self.put(request, key, f'"{tag_of(self.objects.get(key, b""))}"')
        if request.command != "DELETE":
            return self.get(request, self.objects.get(key))
        if key.endswith("/"):
            return 400, b"<Error><Code>InvalidUri</Code></Error>", {}
        if any(name.startswith(f"{key}/") for name in [*self.objects, *self.folders]):
            return 409, b"<Error><Code>DirectoryIsNotEmpty</Code></Error>", {}
        self.folders.discard(key)
        self.objects.pop(key, None)
        return 202, b"", {}


class Gcs(Bucket):
    """While `public`, it answers a URL with what it first gave for it, as Google's caches do."""

    url = "gs://b/o.zarr"
    public = False

    def __init__(self):
        super().__init__()
        self.cached = {}

    def options(self, endpoint):
        return {"gs": {"endpoint_url": endpoint, "token": "made-up"}}

    def generation(self, data):
        return "0" if data is None else str(int(tag_of(data)[:12], 16))

    def answer(self, request, path, query):
        key = path.partition("/b/b/o")[2].removeprefix("/")
        if request.command == "POST":
            if "name" not in query:
                return 501, b"{}", {}
            now = self.generation(self.objects.get(query["name"]))
            if query.get("ifGenerationMatch", now) != now:
                return 412, b"{}", {}
            self.objects[query["name"]] = request.body
            return 200, json.dumps({"generation": self.generation(request.body)}).encode(), {}
        if not key:
            keys, folders = self.listing(query)
            page = {"items": [{"name": key} for key in keys], "prefixes": folders}
            return 200, json.dumps(page).encode(), {}
        if request.command == "DELETE":
            return 404 if self.objects.pop(key, None) is None else 204, b"", {}
        data = self.objects.get(key)
        if self.public and data is not None:
            data = self.cached.setdefault(request.path, data)
        return self.get(request, data, x_goog_generation=self.generation(data))


@contextlib.contextmanager
def serving(bucket):
    """Gives the storage options that lead to `bucket`."""

    def answer(request):
        url = urlsplit(request.path)
        query = {name: values[0] for name, values in parse_qs(url.query, True).items()}
        request.body = request.rfile.read(int(request.headers.get("content-length", 0)))
        with bucket.lock:
            reply = bucket.intercept(request) or bucket.answer(request, unquote(url.path), query)
        status, body, headers = reply
        headers = {"Content_Length": len(body)} | headers
        request.reply(status, b"" if request.command == "HEAD" else body, **headers)

    members = {f"do_{method}": answer for method in ("GET", "HEAD", "PUT", "POST", "DELETE")}
    members |= {"protocol_version": "HTTP/1.1", "disable_nagle_algorithm": True}
    with Server(("127.0.0.1", 0), type("Answering", (Handler,), members)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield bucket.options(f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
