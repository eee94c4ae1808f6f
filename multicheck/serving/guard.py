"""What a request must pass before its body is read: who may call, how large it may be, and whether there is room."""

import asyncio
import hmac
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from multicheck import limits
from multicheck.errors import TooLargeError
from multicheck.serving.keeper import Recorder
from multicheck.serving.metrics import Sample
from multicheck.serving.problems import RETRY_AFTER, UnavailableError, problem
from multicheck.serving.settings import Settings, is_loopback, key_digest

BATCH_WINDOW = 8  # pairs of one batch that are worked on at once

_BATCH = "/v1/verify/batch"
_WORK = ("/v1/verify", _BATCH, "/v1/ocr", "/v1/source")
_BYTES_PER_SLOT = 10_000_000
_HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}
_PORT = re.compile(r":\d+$")


class Room:
    """A bound on the work and the memory that one ingress replica has accepted."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._taken = 0
        self.closed = False

    @contextmanager
    def reserved(self, slots: int) -> Iterator[None]:
        if self.closed:
            raise UnavailableError("The service is shutting down.")
        if self._taken and self._taken + slots > self._slots:  # an idle replica takes a request of any size
            raise HTTPException(429, "The service is busy. Try again in a moment.", RETRY_AFTER)
        self._taken += slots
        try:
            yield
        finally:
            self._taken -= slots

    async def close(self) -> None:
        """Accept nothing more, and return once all that was accepted has been answered."""
        self.closed = True
        while self._taken:  # noqa: ASYNC110 (once in a lifetime, and simpler than an event)
            await asyncio.sleep(0.1)


class Guard:
    """ASGI middleware. It also answers for the errors that it causes: 401, 403, 413, 429, 503 and 504."""

    def __init__(self, app: ASGIApp, settings: Settings, room: Room, recorder: Recorder) -> None:
        self._app = app
        self._settings = settings
        self._room = room
        self._recorder = recorder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        path = scope["path"].removeprefix(scope["root_path"])  # the rest of it, under a route prefix

        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                if path in _WORK:
                    self._recorder.add(Sample("requests", (path, str(message["status"]))))
            await send(message)

        headers = Headers(scope=scope)
        try:
            self._check_caller(path, headers)
            if path not in _WORK:
                await self._app(scope, receive, reply)
                return
            with self._room.reserved(_slots(path, headers)):
                async with asyncio.timeout(self._deadline(path)):
                    await self._app(scope, _bounded(receive), reply)
        except (HTTPException, TooLargeError, UnavailableError, TimeoutError) as error:
            await problem(scope, error)(scope, receive, reply)

    def _deadline(self, path: str) -> float:
        return self._settings.batch_deadline_s if path == _BATCH else self._settings.deadline_s

    def _check_caller(self, path: str, headers: Headers) -> None:
        if self._settings.api_key_sha256 is None:
            _check_local(headers)
        elif path.startswith(("/v1/", "/metrics")):
            _check_key(headers, self._settings.api_key_sha256)


def _check_local(headers: Headers) -> None:
    """Loopback keeps other machines out, but not the web pages that are open on this one.

    Such a page posts here under its own Origin, or points its own name at 127.0.0.1 and so sends its own Host.
    """
    host = headers.get("host", "")
    if not is_loopback(_PORT.sub("", host).strip("[]")):
        raise HTTPException(403, "Use localhost or 127.0.0.1. Under any other name the service needs an API key.")
    if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        raise HTTPException(403, "Pages from other sites cannot use this service.")


def _check_key(headers: Headers, expected: str) -> None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offered = (token if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
    if not any(hmac.compare_digest(key_digest(key.strip().encode("latin-1")), expected) for key in offered):
        message = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _slots(path: str, headers: Headers) -> int:
    """What a request costs: a slot for each pair in progress, or more if its body is large or of unknown size."""
    size = limits.BODY_BYTES if "transfer-encoding" in headers else int(headers.get("content-length", 0))
    _check_size(size)
    return max(BATCH_WINDOW if path == _BATCH else 1, math.ceil(size / _BYTES_PER_SLOT))


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise TooLargeError(f"The request is larger than {limits.BODY_BYTES // 1_000_000} MB.")


def _bounded(receive: Receive) -> Receive:
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size)
        return message

    return counted
