"""Small HTTP servers that run inside a test."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *arguments):
        """A cancelled request hangs up."""


@contextlib.contextmanager
def serving(answer):
    """Gives the URL of a server that calls `answer` with the Handler of each request."""
    methods = {f"do_{method}": answer for method in ("GET", "PUT", "CONNECT")}
    with Server(("127.0.0.1", 0), type("Answering", (Handler,), methods)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def serving_folder(folder, token=None, hook=None):
    """Serves a folder's files whole. `hook` may answer first, with a status and headers. The result
    has the `url`, and in `seen` each request's path and headers."""
    server = SimpleNamespace(seen=[])

    def answer(request):
        server.seen.append(f"{request.path} {request.headers}")
        path = folder / unquote(urlsplit(request.path).path).lstrip("/")
        if early := hook and hook(request):
            request.reply(early[0], **early[1])
        elif token and token not in server.seen[-1]:
            request.reply(403)
        elif path.is_file():
            request.reply(200, path.read_bytes(), ETag=f'"{path.stat().st_mtime_ns}"')
        else:
            request.reply(404)

    with serving(answer) as server.url:
        yield server
