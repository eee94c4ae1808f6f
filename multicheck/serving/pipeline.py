"""A pair's way through the service: fetch and decode here, then the OCR deployment, then the model deployment."""

import asyncio
import base64
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import filetype
from cachetools import LRUCache
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from multicheck import loading
from multicheck.cache import digest
from multicheck.data import images
from multicheck.data.fetch import Fetcher, is_url
from multicheck.data.web import Download
from multicheck.errors import MultiCheckError
from multicheck.ocr import OcrSettings
from multicheck.schema import Pair, Verdict
from multicheck.serving.keeper import Recorder
from multicheck.serving.messages import Evidence, ImageText, ModelCard
from multicheck.serving.metrics import Metric, Sample
from multicheck.serving.problems import ModelFailedError, UnavailableError
from multicheck.serving.replicas import Failure
from multicheck.serving.settings import Settings

T = TypeVar("T")

_ATTEMPTS = 3
_CARD_DEADLINE_S = 5
_CACHE_CHARACTERS = 10_000_000


class _FetcherWithoutUrls(Fetcher):
    def open(self, location: str, max_bytes: int) -> Download:
        if is_url(location):
            raise MultiCheckError("This service does not fetch URLs. Send the file itself.")
        return super().open(location, max_bytes)


class Pipeline:
    """All of its methods are for one event loop, which they never block."""

    def __init__(
        self, model: DeploymentHandle[Any], ocr: DeploymentHandle[Any], settings: Settings, recorder: Recorder
    ) -> None:
        self._model = model
        self._ocr = ocr
        self._recorder = recorder
        self._ocr_deadline_s = settings.deadline_s / 2  # the rest is the model's, to answer without the text
        self._fetcher = (Fetcher if settings.fetch_urls else _FetcherWithoutUrls)(trusted=False)
        # Two pools, so that slow links hold up no upload. Both decode, and `images.decode` bounds how many at once.
        self._downloading = ThreadPoolExecutor(32, "download")
        self._decoding = ThreadPoolExecutor(images.DECODES_AT_ONCE, "decode")
        self._texts: LRUCache[str, str] = LRUCache(_CACHE_CHARACTERS, getsizeof=lambda text: len(text) + 200)
        self._reading: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._card: ModelCard | None = None

    async def card(self) -> ModelCard:
        """Ask the model who it is, which also shows that it answers."""
        try:
            async with asyncio.timeout(_CARD_DEADLINE_S):
                card: ModelCard = await _call(self._model.card, "The model")
        except TimeoutError:
            raise UnavailableError("The model does not answer.") from None
        self._card = card
        return card

    async def verify(self, pair: Pair) -> Verdict:
        card = await self._last_card()
        try:
            with self._timed("total"):
                with self._timed("load"):
                    pair, warnings = await self._gather(pair)
                verdict, judge = await self._judge(pair, warnings, card.ocr)
                while judge.ocr != card.ocr and loading.ocr_due(pair):  # a deploy brought another OCR engine
                    card = judge
                    verdict, judge = await self._judge(pair, warnings, card.ocr)
        except (MultiCheckError, ModelFailedError):
            self._count("unjudged")
            raise
        self._recorder.add(Sample("verdicts", (verdict.model, str(verdict.label))))
        self._recorder.add(Sample("reviews", (verdict.model,), verdict.needs_review))
        return verdict

    async def read(self, content: str | bytes) -> ImageText:
        def image() -> bytes:
            if isinstance(content, str):
                return self._fetcher.image(content)
            images.check(content)
            return content

        try:
            data = await self._in_thread(image, content)
        except MultiCheckError as error:
            raise type(error)(error.message, "image") from None
        settings = (await self.card()).ocr
        text = await self._read(data, settings)
        if isinstance(text, Failure):
            raise UnavailableError(f"OCR failed. {text.reason}")
        return ImageText(text=text, engine=settings.engine)

    async def evidence(self, source: str | bytes) -> Evidence:
        pair, warnings = await self._gather(Pair(claim="any", source=source))
        image = None
        if isinstance(pair.document_image, bytes):
            kind = filetype.guess_mime(pair.document_image) or "application/octet-stream"
            image = f"data:{kind};base64,{base64.b64encode(pair.document_image).decode()}"
        return Evidence(document=pair.document, document_image=image, warnings=warnings)

    async def _last_card(self) -> ModelCard:
        card: ModelCard = self._card or await _call(self._model.card, "The model")
        self._card = card
        return card

    async def _gather(self, pair: Pair) -> loading.Gathered:
        contents = pair.claim_image, pair.document_image, pair.source
        return await self._in_thread(lambda: loading.gather(pair, self._fetcher), *contents)

    async def _in_thread(self, work: Callable[[], T], *contents: str | bytes | None) -> T:
        downloads = any(isinstance(content, str) and is_url(content) for content in contents)
        pool = self._downloading if downloads else self._decoding
        return await asyncio.get_running_loop().run_in_executor(pool, work)

    async def _judge(self, pair: Pair, warnings: list[str], settings: OcrSettings) -> tuple[Verdict, ModelCard]:
        due = loading.ocr_due(pair)
        texts = dict(zip(due, await asyncio.gather(*(self._read(due[side], settings) for side in due)), strict=True))
        read = {side: text for side, text in texts.items() if isinstance(text, str)}
        lost = [
            f"{side}_ocr: OCR failed, so the text in this image was not read. {text.reason}"
            for side, text in texts.items()
            if isinstance(text, Failure)
        ]
        loaded = loading.assemble(pair, read, [*warnings, *lost])
        with self._timed("model"):
            verdict, card = await _call(self._model.judge, "The model", loaded)
            self._card = card
        if verdict.error:
            raise ModelFailedError(verdict.error)
        return verdict, card

    async def _read(self, image: bytes, settings: OcrSettings) -> str | Failure:
        key = await asyncio.to_thread(digest, settings.model_dump_json(), image)
        text: str | Failure
        try:
            # Copies of an image that arrive together wait for the first, and then find its text.
            async with asyncio.timeout(self._ocr_deadline_s), self._reading.setdefault(key, asyncio.Lock()):
                if key in self._texts:
                    self._count("ocr_cache_hits")
                    return self._texts[key]
                with self._timed("ocr"):
                    text = await _call(self._ocr.read, "It", image, settings)
                if isinstance(text, str):
                    self._texts[key] = text
                    return text
        except TimeoutError:
            text = Failure("It did not answer in time.")
        except UnavailableError as error:
            text = Failure(str(error))
        self._count("ocr_failures")
        return text

    def _count(self, metric: Metric) -> None:
        self._recorder.add(Sample(metric, (self._name(),)))

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._recorder.add(Sample("stage_seconds", (self._name(), stage), time.perf_counter() - start))

    def _name(self) -> str:
        return self._card.model if self._card else ""


async def _call(method: DeploymentHandle[Any], who: str, *arguments: object) -> Any:
    """Call a deployment. If the replica dies meanwhile, ask again: Serve holds the call until there is a new one."""
    for attempt in range(_ATTEMPTS):
        await asyncio.sleep(attempt / 2)
        response = method.remote(*arguments)
        try:
            return await response
        except asyncio.CancelledError:
            response.cancel()
            raise
        except (RayError, RayServeException) as error:
            cause = error
    raise UnavailableError(f"{who} is not running.") from cause
