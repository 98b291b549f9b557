"""Small HTTP servers that run inside a test."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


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
