"""A Ray cluster that is already running: `multicheck serve` joins it, and `serve/config.yaml` is submitted to it."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest
import yaml

from multicheck.cluster import ray_cluster
from multicheck.model.bundle import WEIGHTS
from tests.serving.inputs import PAIR
from tests.serving.services import KEY, eventually, multicheck, replicas, serving

pytestmark = pytest.mark.cluster

CONFIG = Path(__file__).parents[2] / "serve" / "config.yaml"


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster(num_cpus=2):
        import ray

        yield ray.get_runtime_context().gcs_address


@pytest.fixture
def ray_serve(cluster):
    from ray import serve

    yield serve
    serve.shutdown()


def config_for(bundle):
    config = yaml.safe_load(CONFIG.read_text())
    config["applications"][0]["args"] |= {"model": str(bundle), "threads": 1}
    return config


def test_serve_joins_the_cluster_and_leaves_it_as_it_was(cluster, tiny_bundle):
    import ray

    with serving(tiny_bundle, RAY_ADDRESS=cluster, MULTICHECK_API_KEY=KEY) as service:
        assert service.replicas("Model") == []
        assert service.client.post("/v1/verify", json=PAIR).json()["model"] == "tiny"
        assert httpx.post(f"{service.url}/v1/verify", json=PAIR, timeout=60).status_code == 401
        second = multicheck("serve", "--model", tiny_bundle, RAY_ADDRESS=cluster)
        assert "already runs" in second.stderr
        service.process.terminate()
        assert (service.process.wait(), service.process.stdout.read()) == (0, "")
    assert ray.util.list_named_actors(all_namespaces=True) == []


def test_the_config_starts_a_service_that_takes_a_deploy(cluster, ray_serve, tiny_bundle, tmp_path):
    config = config_for(tiny_bundle)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = config["http_options"]["port"] = free.getsockname()[1]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    command = [Path(sys.executable).with_name("serve"), "run", "--non-blocking", "--address", cluster, "config.yaml"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)

    def served():
        return httpx.post(f"http://127.0.0.1:{port}/v1/verify", json=PAIR, timeout=60).json()["model"]

    eventually(lambda: httpx.get(f"http://127.0.0.1:{port}/healthz", timeout=60).is_success)
    assert served() == "tiny"
    ingress = replicas(psutil.Process().children(recursive=True), "Ingress")
    assert multicheck("deploy", shutil.copytree(tiny_bundle, tmp_path / "next"), RAY_ADDRESS=cluster).returncode == 0
    assert served() == "next"
    assert [replica.is_running() for replica in ingress] == [True]


def test_the_config_will_not_start_on_another_address_without_a_key(ray_serve, tiny_bundle):
    from ray.serve.schema import ServeApplicationSchema

    from multicheck.errors import MultiCheckError
    from multicheck.serving import rollout

    ray_serve.start(proxy_location="Disabled", http_options={"host": "0.0.0.0"})  # no proxy, so nothing listens
    with pytest.raises(MultiCheckError, match="MULTICHECK_API_KEY"):
        rollout.start(ServeApplicationSchema(**config_for(tiny_bundle)["applications"][0]))


def test_serve_says_in_a_line_that_a_model_does_not_load(cluster, tiny_bundle, tmp_path):
    broken = shutil.copytree(tiny_bundle, tmp_path / "broken")
    (broken / WEIGHTS).write_bytes(b"not weights")
    result = multicheck("serve", "--model", broken, "--port", 0, RAY_ADDRESS=cluster)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines()[1].startswith("Error: The model did not load: The bundle at broken is damaged")
