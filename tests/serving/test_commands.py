import json
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from multicheck.model.manifest import MANIFEST
from tests.serving.inputs import PAIR, card, encoded, upload
from tests.serving.services import eventually, metric, multicheck, serving


def test_a_port_in_use_is_a_one_line_error(tiny_bundle):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = multicheck("serve", "--model", tiny_bundle, "--port", port)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"Error: Cannot listen on port {port}")


def test_serve_refuses_another_address_without_a_key():
    # There is no such model either, so nothing would listen even if the rule were broken.
    result = multicheck("serve", "--host", "0.0.0.0", "--model", "missing")
    assert result.returncode == 1
    assert "MULTICHECK_API_KEY" in result.stderr


def test_deploy_says_when_no_service_runs(empty_home):
    result = multicheck("deploy", "default")
    assert result.returncode == 1
    assert "No service is running" in result.stderr


def test_the_ingress_imports_neither_torch_nor_mlflow():
    code = "import sys, multicheck.serving.application; print(*{'torch', 'mlflow'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


@pytest.mark.ray
def test_the_example_client_gets_a_verdict(service, tmp_path):
    (tmp_path / "post.png").write_bytes(card("Bridge closed"))
    script = Path(__file__).parents[2] / "serve" / "client.py"
    command = [sys.executable, script, *PAIR.values(), "--claim-image", tmp_path / "post.png", "--url", service]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["claim_ocr"] == "Bridge closed"


@pytest.mark.ray
def test_a_service_takes_a_new_model_with_its_ocr_settings_and_drains_on_sigterm(tiny_bundle, tmp_path):
    # RapidOCR cannot read Hindi, so with this model OCR is down.
    hindi = shutil.copytree(tiny_bundle, tmp_path / "hindi")
    manifest = json.loads((hindi / MANIFEST).read_text())
    manifest["recipe"]["ocr"] = {"engine": "rapidocr", "languages": ["hi"]}
    (hindi / MANIFEST).write_text(json.dumps(manifest))
    pair = PAIR | {"claim_image": encoded(card("Bridge closed"))}

    with serving(tiny_bundle) as service:
        assert service.client.post("/v1/verify", json=pair).json()["claim_ocr"] == "Bridge closed"
        deployed = service.deploy(hindi)
        assert (deployed.returncode, deployed.stderr.splitlines()[-1]) == (0, "Now serving hindi.")
        verdict = service.client.post("/v1/verify", json=pair).json()
        assert (verdict["model"], verdict["claim_ocr"], verdict["needs_review"]) == ("hindi", "", True)
        assert any(warning.startswith("claim_ocr: OCR failed") for warning in verdict["warnings"])
        assert service.client.post("/v1/ocr", json={"image": pair["claim_image"]}).status_code == 503
        assert metric(service.client, "ocr_failures_total", model="hindi") == 2
        assert metric(service.client, "verdicts_total", model="tiny") == 1

        body, processes = json.dumps(PAIR).encode(), service.processes()
        with upload(service.url, len(body)) as accepted:
            service.client.get("/healthz")
            service.process.send_signal(signal.SIGTERM)
            eventually(lambda: service.client.get("/healthz").status_code == 503)
            assert service.client.post("/v1/verify", json=PAIR).status_code == 503
            assert accepted.answer(body).json()["model"] == "hindi"
        assert service.process.wait() == 0
        assert service.process.stdout.read() == ""
        assert [one for one in processes if one.is_running() and one.status() != psutil.STATUS_ZOMBIE] == []
