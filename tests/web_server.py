"""A real HTTP server on loopback, whose answers a test chooses."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Request(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        with suppress(ConnectionError):  # clients hang up on answers that are past their limits
            self.server.routes.get(self.path, lambda request: request.answer(404))(self)

    def answer(self, status=200, body=b"", headers=()):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.asked = []

    def route(self, path, handler):
        self.routes[path] = handler
        return self.url + path

    def serve(self, path, body=b"", status=200, headers=()):
        return self.route(path, lambda request: request.answer(status, body, headers))


@contextmanager
def running_site():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
