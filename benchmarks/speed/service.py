"""The HTTP service beside the plain server. They run one after the other, so that neither slows the other."""

import base64
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import httpx
import psutil

from benchmarks.speed.bench import MULTICHECK, PLAIN, PLAIN_BACKBONES, Bench, Command
from benchmarks.speed.results import Result
from multicheck.data.tables import read_rows
from multicheck.processes import family, free_port
from multicheck.schema import Pair

ROWS = 30
CLIENTS = 8
ROUNDS = 3
LOAD_ROUNDS = 6  # long enough for the service to add replicas
START_S = 600

# An untrained head takes as long as a trained one.
SAVE_PAPER = f"""
import pathlib, sys
from multicheck.model import bundle, recipe
bundle.save_bundle(bundle.build(recipe.load_recipe("paper", {PLAIN_BACKBONES})), pathlib.Path(sys.argv[1]))
"""


@dataclass(frozen=True)
class Server:
    client: httpx.Client
    url: str
    pid: int

    def ask(self, pair: Pair) -> tuple[float, dict[str, str]]:
        """Random bytes after the end of each image make it a new one to every cache."""
        body = pair.model_dump(include={"claim", "document", "claim_ocr", "document_ocr"}, exclude_none=True)
        for field in ("claim_image", "document_image"):
            body[field] = base64.b64encode(Path(getattr(pair, field)).read_bytes() + os.urandom(8)).decode()
        start = time.perf_counter()
        answer = self.client.post(self.url, json=body).raise_for_status().json()
        return time.perf_counter() - start, answer

    def latencies(self, pairs: Sequence[Pair]) -> list[float]:
        return [self.ask(pair)[0] for pair in pairs]

    def throughput(self, pairs: Sequence[Pair]) -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(self.ask, pairs))
        return len(pairs) / (time.perf_counter() - start)

    def gigabytes(self) -> float:
        """Of all its processes, with a shared page counted once. Only Linux says how much of one is whose."""
        total = 0
        for process in family([self.pid]):
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.uss)
        return total / 1e9


def http(bench: Bench) -> Iterator[Result]:
    unread = {"claim_ocr": None, "document_ocr": None}
    pairs = [row.pair.model_copy(update=unread) for row in islice(read_rows(bench.requests), ROWS)]

    bench.run([*MULTICHECK, "verify", "--claim", "A.", "--document", "B."])  # sets the model up
    with _serving(bench, [*MULTICHECK, "serve", "--model", "default", "--port"], "/v1/verify", pairs[0]) as server:
        with_ocr, answers = zip(*map(server.ask, pairs), strict=True)
        texts = [{field: answer[field] for field in unread} for answer in answers]
        read = [pair.model_copy(update=text) for pair, text in zip(pairs, texts, strict=True)]
        given = server.latencies(read)
        rates, memory = zip(*((server.throughput(pairs), server.gigabytes()) for _ in range(LOAD_ROUNDS)), strict=True)

    bench.run([sys.executable, "-c", SAVE_PAPER, bundle := bench.scratch / "paper"])
    with _serving(bench, [*MULTICHECK, "serve", "--model", bundle, "--port"], "/v1/verify", read[0]) as server:
        paper = server.latencies(read)

    plain_with_ocr, plain_given, plain_rates = [], [], []
    if not bench.alone:
        with _serving(bench, [*PLAIN, "serve"], "/verify", pairs[0]) as server:
            plain_with_ocr, plain_given = server.latencies(pairs), server.latencies(read)
            plain_rates = [server.throughput(pairs[part::ROUNDS]) for part in range(ROUNDS)]

    yield Result("HTTP latency, with OCR", "s", with_ocr, plain_with_ocr)
    yield Result("HTTP latency, OCR text given", "s", given, plain_given)
    yield Result("HTTP latency, OCR text given, `paper` recipe", "s", paper, plain_given)
    yield Result(f"HTTP throughput, {CLIENTS} clients, with OCR", "pairs/s", rates, plain_rates)
    yield Result("the whole service under that load, at most", "GB", [max(memory)])


@contextmanager
def _serving(bench: Bench, command: Command, route: str, first: Pair) -> Iterator[Server]:
    """A server that has answered once. `command` lacks only its port."""
    port, log = free_port("127.0.0.1", 0), bench.scratch / "server.log"
    with (
        log.open("w") as file,
        bench.started([*command, port], file) as process,
        httpx.Client(timeout=START_S, trust_env=False) as client,
    ):
        server, deadline = Server(client, f"http://127.0.0.1:{port}{route}", process.pid), time.monotonic() + START_S
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                server.ask(first)
                break
            time.sleep(0.5)
        else:
            sys.exit(f"{' '.join(map(str, command))} did not start:\n{log.read_text()[-3000:]}")
        yield server
