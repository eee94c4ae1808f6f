"""schemathesis against the OpenAPI document. URL fetching is off, so nothing that it makes up is ever dialled."""

import subprocess
import sys

import pytest

from tests.serving.inputs import PAIR, web_page
from tests.serving.services import serving

pytestmark = pytest.mark.ray

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.fixture
def offline(tiny_bundle):
    with serving(tiny_bundle, MULTICHECK_SERVE_FETCH_URLS="false") as running:
        yield running


def assert_fetches_nothing(client, site):
    direct = client.post("/v1/verify", json=PAIR | {"claim_image": f"{site.url}/lead.png"}).json()
    assert "does not fetch URLs" in direct["error"]
    linked = client.post("/v1/source", files={"source": web_page(f"{site.url}/lead.png")}).json()
    assert "does not fetch URLs" in linked["warnings"][0]


def test_generated_requests_get_only_the_documented_answers_and_no_500(offline, site, tmp_path):
    assert_fetches_nothing(offline.client, site)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{offline.url}/openapi.json", "--checks", CHECKS]
    options = ["--max-examples", "25", "--generation-deterministic", "--request-timeout", "120"]
    phases = ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
    result = subprocess.run([*command, *options, *phases], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 7" in result.stdout
