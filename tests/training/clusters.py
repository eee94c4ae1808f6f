"""A Ray cluster of two nodes, S3 and an MLflow server: real processes, all on loopback."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from multicheck.cluster import head_home
from multicheck.processes import end, family, free_port
from tests.serving.services import eventually

BIN = Path(sys.executable).parent
LOOPBACK = "127.0.0.1"

# The variable that keeps Ray on loopback also makes `ray start` refuse to add a node. This is `ray` without that link.
RAY = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda address=None: "127.0.0.1"
main()
"""


@contextmanager
def process(command, variables, log, cwd=None):
    with log.open("a") as output:
        child = subprocess.Popen(list(map(str, command)), env=variables, cwd=cwd, stdout=output, stderr=output)
    try:
        yield child
    finally:
        end(family([child.pid]))


def answers(url):
    try:
        return httpx.get(url).status_code < 500
    except httpx.TransportError:
        return False


@dataclass
class Cluster:
    folder: Path
    variables: dict
    stack: ExitStack
    head: subprocess.Popen = None
    node: subprocess.Popen = None
    s3: str = ""

    def start_ray(self, name, *arguments):
        """Each node has a home, a working directory and Ray's files of its own."""
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        variables = self.variables | {"HOME": str(head_home()), "MULTICHECK_HOME": str(folder)}
        variables.pop("RAY_ADDRESS")
        ports = ["--dashboard-agent-listen-port", free_port(LOOPBACK, 0), "--min-worker-port=0", "--max-worker-port=0"]
        command = [sys.executable, "-c", RAY, "start", "--block", "--object-store-memory=200000000", *ports, *arguments]
        command += [
            "--temp-dir",
            self.stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")),
        ]  # short, for sockets
        return self.stack.enter_context(process(command, variables, self.folder / f"{name}.log", folder))

    def add_node(self):
        self.node = self.start_ray("node", "--address", self.variables["RAY_ADDRESS"], "--num-cpus=2")

    def objects(self):
        return httpx.get(f"{self.s3}/bucket", headers={"Authorization": "AWS key:secret"}).text


@contextmanager
def two_nodes(folder):
    """The head has no CPUs, so everything trains on the other node."""
    s3, store, gcs, dashboard, client = (free_port(LOOPBACK, 0) for _ in range(5))
    variables = os.environ | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_ADDRESS": f"{LOOPBACK}:{gcs}",
        "RAY_API_SERVER_ADDRESS": f"http://{LOOPBACK}:{dashboard}",
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "MULTICHECK_STORAGE": f"s3://bucket/runs?scheme=http&region=us-east-1&endpoint_override={LOOPBACK}:{s3}",
        "MLFLOW_TRACKING_URI": f"http://{LOOPBACK}:{store}",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with ExitStack() as stack:
        cluster = Cluster(folder, variables, stack, s3=f"http://{LOOPBACK}:{s3}")
        stack.enter_context(process([BIN / "moto_server", "-H", LOOPBACK, "-p", s3], variables, folder / "s3.log"))
        server = [BIN / "mlflow", "server", "--host", LOOPBACK, "--port", store, "--workers", 1]
        server += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--artifacts-destination", folder / "kept"]
        stack.enter_context(process(server, variables, folder / "mlflow.log"))
        ports = ["--port", gcs, "--dashboard-port", dashboard, "--ray-client-server-port", client]
        cluster.head = cluster.start_ray("head", "--head", "--num-cpus=0", *ports)
        for url in (cluster.s3, variables["MLFLOW_TRACKING_URI"], variables["RAY_API_SERVER_ADDRESS"]):
            eventually(lambda url=url: answers(url))
        httpx.put(f"{cluster.s3}/bucket").raise_for_status()
        cluster.add_node()
        eventually(lambda: cluster.node.poll() or "Ray runtime started" in (folder / "node.log").read_text())
        assert cluster.node.poll() is None, (folder / "node.log").read_text()
        yield cluster
