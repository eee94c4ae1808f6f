"""The MLflow UI, on the store that runs are recorded in."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from multicheck.errors import MultiCheckError
from multicheck.home import home
from multicheck.processes import end, family, free_port
from multicheck.registry import mlflow_client, tracking_uri
from multicheck.training.tracking import Experiment

HOST = "127.0.0.1"
START_SECONDS = 120


@contextmanager
def mlflow_ui(port: int) -> Iterator[str]:
    """Yield the address of the experiment's page. A tracking server has its own UI, so then none is started."""
    with mlflow_client() as client:
        page = f"/#/experiments/{Experiment(client).id}/runs?workflowType=machine_learning"
    if tracking_uri().startswith("http"):
        yield str(httpx.URL(tracking_uri()).copy_with(username=None, password=None)).rstrip("/") + page
        return

    port = free_port(HOST, port)
    log = home("logs") / "mlflow-ui.log"
    command = ["server", "--host", HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    command += ["--default-artifact-root", home("artifacts").as_uri()]
    # The store's address may hold a password, so it is not an argument. Job execution would start six more processes.
    variables = {"MLFLOW_BACKEND_STORE_URI": tracking_uri(), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "mlflow", *command], env=os.environ | variables, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(f"http://{HOST}:{port}/health"):
            if server.poll() is not None or time.monotonic() > deadline:
                raise MultiCheckError(f"The MLflow UI did not start. Its log is {log}.")
            time.sleep(0.2)
        yield f"http://{HOST}:{port}{page}"
    finally:
        end(family([server.pid]))


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False
