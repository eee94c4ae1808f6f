import os

import pytest

from multicheck.data.web import ALLOW_PRIVATE
from tests.web_server import running_site


@pytest.fixture
def site(monkeypatch, empty_home):
    """A server on loopback that the fetcher is allowed to reach, and no saved downloads."""
    monkeypatch.setenv(ALLOW_PRIVATE, "1")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with running_site() as running:
        yield running
