"""`multicheck serve` in a subprocess, as an operator would run it."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
import psutil

COMMAND = [sys.executable, "-m", "multicheck"]
KEY = "correct-horse"
PATIENCE_S = 240  # never reached by a passing test, however busy the machine


@dataclass
class Service:
    url: str
    process: subprocess.Popen
    client: httpx.Client

    def processes(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def replicas(self, deployment):
        return replicas(self.processes(), deployment)

    def deploy(self, bundle):
        return multicheck("deploy", bundle, "--port", httpx.URL(self.url).port)


def replicas(processes, deployment):
    """Ray names a replica's process after its deployment."""
    found = []
    for process in processes:
        with suppress(psutil.Error):
            if f"ServeReplica:multicheck:{deployment}" in " ".join(process.cmdline()):
                found.append(process)
    return found


def multicheck(*arguments, **variables):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=PATIENCE_S)


@contextmanager
def serving(bundle, **variables):
    command = [*COMMAND, "serve", "--model", str(bundle), "--port", "0"]
    environment = os.environ | {"MULTICHECK_SERVE_THREADS": "1"} | variables
    key = variables.get("MULTICHECK_API_KEY")
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            announcement = process.stdout.readline()
            assert announcement.startswith("Serving at "), (log.seek(0), announcement, log.read())
            url = announcement.split()[-1]
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            limits = httpx.Limits(max_connections=None)
            with httpx.Client(base_url=url, headers=headers, timeout=PATIENCE_S, limits=limits) as client:
                yield Service(url, process, client)
        finally:
            process.send_signal(signal.SIGTERM)
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()


def eventually(condition):
    """Wait until `condition()` is true, and return it."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return value


def metric(client, name, **labels):
    """The sum of a metric's samples that have these labels."""
    from prometheus_client.parser import text_string_to_metric_families

    return sum(
        sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
        if sample.name == f"multicheck_{name}" and labels.items() <= sample.labels.items()
    )
