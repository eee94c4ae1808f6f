"""The two deployments that compute: the model and OCR.

Both return their errors as values. An exception would fail a whole batch, and Serve would log what it quotes.
"""

import asyncio
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import ray
from ray import serve
from ray._common.network_utils import build_address
from ray._common.tls_utils import add_port_to_grpc_server
from ray.serve._private import replica

from multicheck.errors import MultiCheckError, log_unexpected
from multicheck.ocr import Ocr, OcrSettings, OcrUnavailableError
from multicheck.schema import LoadedPair, Side, Verdict
from multicheck.serving import keeper
from multicheck.serving.messages import ModelCard

RELEASE_VARIABLE = "MULTICHECK_RELEASE"  # set on the model deployment alone, so that changing it restarts nothing else
MODEL_BATCH = 8


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str


def listen_on_node_address() -> None:
    """Call this in every replica's constructor.

    Once that returns, Serve opens a gRPC port for other replicas on every interface, and has no setting for it. Bind
    the address that they dial, which on a private cluster is loopback.
    """
    address = build_address(ray.util.get_node_ip_address(), 0)
    replica.add_port_to_grpc_server = lambda server, _: add_port_to_grpc_server(server, address)


def _use_threads(threads: int) -> None:
    """Ray gives a replica with a fraction of a CPU one thread. Libraries read these when they are first imported."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # replicas share cores, so an idle thread must not spin


class ModelReplica:
    def __init__(self, release: str, threads: int) -> None:
        listen_on_node_address()
        _use_threads(threads)
        from multicheck.verifier import Verifier  # torch, which no other replica needs

        self._thread = ThreadPoolExecutor(1)  # each thread that runs the model keeps buffers of its own
        with tempfile.TemporaryDirectory(prefix="multicheck-") as folder:
            bundle = keeper.unpack(os.environ.get(RELEASE_VARIABLE, release), Path(folder))
            try:
                self._verifier = Verifier(bundle)
            except MultiCheckError as error:  # the operator knows it by its name, not by this folder
                raise MultiCheckError(error.message.replace(folder, bundle.name)) from None
            self._card = ModelCard(
                model=self._verifier.name,
                fingerprint=self._verifier.fingerprint,
                architecture=self._verifier.recipe.architecture,
                ocr=self._verifier.recipe.ocr.overridden(),
            )
            # A model that loads and cannot answer must fail here, before it replaces one that can.
            self._verifier.judge([LoadedPair("0", Side("It rained."), Side("It rained all day."))])

    async def card(self) -> ModelCard:
        return self._card

    @serve.batch(max_batch_size=MODEL_BATCH, batch_wait_timeout_s=0)  # whatever arrived during the last batch
    async def judge(self, pairs: list[LoadedPair]) -> list[tuple[Verdict, ModelCard]]:
        verdicts = await asyncio.get_running_loop().run_in_executor(self._thread, self._verifier.judge_each, pairs)
        return [(verdict, self._card) for verdict in verdicts]


class OcrReplica:
    """Requests name the engine, because it belongs to the model, and `deploy` leaves these replicas running."""

    def __init__(self, first: OcrSettings, threads: int) -> None:
        listen_on_node_address()
        _use_threads(threads)
        self._ocr = cache(lambda settings: Ocr(settings, on_disk=False))
        self._thread = ThreadPoolExecutor(1)  # a cancelled request leaves its queue without being read
        with suppress(OcrUnavailableError):  # the service works without OCR, and every verdict concerned says why
            self._ocr(first).load()

    async def read(self, image: bytes, settings: OcrSettings) -> str | Failure:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._ocr(settings).read, image)
        except MultiCheckError as error:
            return Failure(error.message)
        except Exception as error:  # noqa: BLE001 (engines raise anything, and the verdict can do without them)
            return Failure(log_unexpected(error))
