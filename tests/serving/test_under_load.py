"""Scaling, overload, deploys and faults, on one service under a bounded load."""

import os
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from multicheck.model.bundle import WEIGHTS
from tests.serving.inputs import PAIR, card
from tests.serving.services import eventually, serving

pytestmark = pytest.mark.cluster

ROOM = 12
CARD = card("Bridge closed")
PADDING = 300_000


@pytest.fixture(scope="module")
def running(tiny_bundle, tmp_path_factory):
    """Its bundle is deleted once it has started: every later replica does without the folder."""
    bundle = shutil.copytree(tiny_bundle, tmp_path_factory.mktemp("served") / "first")
    with serving(bundle, MULTICHECK_SERVE_MAX_PENDING=str(ROOM), MULTICHECK_SERVE_SCALE_DOWN_AFTER_S="3") as service:
        shutil.rmtree(bundle)
        yield service


def ask(service):
    """Bytes after a PNG's end leave the picture as it is, and make it new to every cache."""
    return service.client.post("/v1/verify", data=PAIR, files={"claim_image": CARD + os.urandom(PADDING)})


@contextmanager
def load(service, clients, pause_s):
    """Clients that ask again and again during the block. Yields the growing list of their answers."""
    answers, done = [], threading.Event()

    def keep_asking():
        while not done.wait(pause_s):
            answers.append(ask(service))

    with ThreadPoolExecutor(clients) as pool:
        futures = [pool.submit(keep_asking) for _ in range(clients)]
        try:
            eventually(lambda: answers)
            yield answers
        finally:
            done.set()
    for future in futures:
        future.result()


def ten_more(answers):
    enough = len(answers) + 10
    eventually(lambda: len(answers) >= enough)


@pytest.mark.parametrize("deployment", ["Model", "OCR"])
def test_after_a_replica_is_killed_the_service_recovers_and_no_verdict_is_silently_wrong(running, deployment):
    healthy = ask(running).json()
    with load(running, clients=2, pause_s=0.1) as answers:
        killed = running.replicas(deployment)
        assert killed
        for replica in killed:
            replica.kill()
        ten_more(answers)
    assert set(running.replicas(deployment)).isdisjoint(killed)
    assert {answer.status_code for answer in answers} <= {200, 503, 504}
    for verdict in (answer.json() for answer in answers if answer.is_success):
        if any("OCR failed" in warning for warning in verdict["warnings"]):
            assert verdict["needs_review"]
        else:
            assert verdict["claim_ocr"] == healthy["claim_ocr"]
            assert verdict["probabilities"] == pytest.approx(healthy["probabilities"], abs=1e-4)
    assert ask(running).json() == healthy
    print(deployment, Counter(answer.status_code for answer in answers))


def test_a_deploy_loses_no_request_and_a_model_that_does_not_load_replaces_nothing(running, tiny_bundle, tmp_path):
    second, broken = (shutil.copytree(tiny_bundle, tmp_path / name) for name in ("second", "broken"))
    (broken / WEIGHTS).write_bytes(b"not weights")
    with load(running, clients=3, pause_s=0.3) as answers:
        serving_before = running.replicas("Model")
        failed = running.deploy(broken)
        assert failed.returncode == 1
        assert "did not load" in failed.stderr.splitlines()[-1]
        assert all(replica.is_running() for replica in serving_before)
        ten_more(answers)
        assert {answer.json().get("model") for answer in answers} == {"first"}

        assert running.deploy(second).returncode == 0
        assert ask(running).json()["model"] == "second"
    assert {answer.status_code for answer in answers} == {200}
    print(Counter(answer.json()["model"] for answer in answers))


def test_ocr_scales_up_and_down_while_the_model_stays(running):
    def ocr_replicas():
        assert len(running.replicas("Model")) == 1
        return len(running.replicas("OCR"))

    eventually(lambda: ocr_replicas() == 1)
    with load(running, clients=8, pause_s=0) as answers:
        eventually(lambda: ocr_replicas() > 1)
        ten_more(answers)
    eventually(lambda: ocr_replicas() == 1)
    assert {answer.status_code for answer in answers} == {200}


def test_five_times_capacity_gets_only_verdicts_and_refusals_in_flat_memory(running):
    started = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, [running] * 40))
    interval_s = (time.monotonic() - started) / 40 / 5

    def flood(count, pause_s):
        with ThreadPoolExecutor(10 * ROOM) as pool:
            futures = [time.sleep(pause_s) or pool.submit(ask, running) for _ in range(count)]
        return [future.result() for future in futures]

    def memory():
        return {process: process.memory_info().rss for process in established if process.is_running()}

    established = running.processes()  # replicas that the flood adds grow as they start, and are bounded in number
    answers = flood(600, 0)  # with every client at once, buffers reach their size
    before = memory()
    answers += flood(1200, interval_s)
    growth = {process.pid: size - before[process] for process, size in memory().items()}
    statuses = Counter(answer.status_code for answer in answers)
    print(statuses, f"{1 / interval_s:.0f} a second, {sum(growth.values()) / 1e6:.0f} MB more")
    assert {200, 429} <= set(statuses) <= {200, 429, 504}
    assert all("Retry-After" in answer.headers for answer in answers if answer.status_code == 429)
    assert max(growth.values()) < 1200 * PADDING / 4  # no process keeps what it was sent
