"""Running services, shared because each takes many seconds to start, and a web site for them to fetch from."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.serving.inputs import card, web_page
from tests.serving.services import KEY, serving


@pytest.fixture(scope="session")
def plain(tiny_bundle):
    """`multicheck serve` as it comes."""
    with serving(tiny_bundle) as running:
        yield running


@pytest.fixture(scope="session")
def service(plain):
    """The base URL of a service of `tiny_bundle`."""
    return plain.url


@pytest.fixture(scope="session")
def client(plain):
    return plain.client


@pytest.fixture(scope="session")
def keyed(tiny_bundle):
    """A service with a key, room for two requests and a short deadline, which may fetch from `site`."""
    settings = {"MULTICHECK_SERVE_MAX_PENDING": "2", "MULTICHECK_SERVE_DEADLINE_S": "20"}
    with serving(tiny_bundle, MULTICHECK_API_KEY=KEY, MULTICHECK_ALLOW_PRIVATE_URLS="1", **settings) as running:
        yield running


@pytest.fixture
def site():
    """A web site on loopback. `site.asked` lists the paths that were requested."""
    files = {"/story": web_page("/lead.png"), "/lead.png": card("Bridge reopens")}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
