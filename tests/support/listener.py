"""A webhook's other end, on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

SECRET = "t0p-s3cret"


@contextlib.contextmanager
def listening(tls=None):
    """Gives the server, with its `url`, what it `received`, and the statuses to answer `first`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.first.pop(0) if server.first else 200
            server.tries += 1
            server.received += [body] * (status == 200)
            if server.is_slow:
                server.released.wait()
                return
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        scheme = "https" if tls else "http"
        server.url = f"{scheme}://127.0.0.1:{server.server_port}/hooks/{SECRET}"
        server.received, server.first, server.tries = [], [], 0
        server.is_slow, server.released = False, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
