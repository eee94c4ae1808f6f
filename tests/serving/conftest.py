"""Running services, shared because each takes many seconds to start, and a web site for them to fetch from."""

import pytest

from tests.serving.inputs import card, web_page
from tests.serving.services import KEY, serving
from tests.web_server import running_site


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
    with running_site() as running:
        running.serve("/story", web_page("/lead.png"))
        running.serve("/lead.png", card("Bridge reopens"))
        yield running
