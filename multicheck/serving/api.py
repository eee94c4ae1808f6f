"""The routes."""

import asyncio
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from multicheck.errors import MultiCheckError
from multicheck.schema import Verdict
from multicheck.serving import bodies, openapi, problems
from multicheck.serving.guard import BATCH_WINDOW, Guard, Room
from multicheck.serving.keeper import Recorder
from multicheck.serving.messages import (
    BatchRequest,
    Evidence,
    Health,
    ImageText,
    ModelCard,
    OcrRequest,
    PairRequest,
    SourceRequest,
    Verdicts,
)
from multicheck.serving.pipeline import Pipeline
from multicheck.serving.problems import ModelFailedError, UnavailableError
from multicheck.serving.settings import Settings

PAGE = Path(__file__).parent / "page"
_PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'"}


def create_app(pipeline: Pipeline, settings: Settings, room: Room, recorder: Recorder) -> FastAPI:
    handled = (MultiCheckError, HTTPException, ModelFailedError, UnavailableError, Exception)
    app = FastAPIOffline(
        title="MultiCheck",
        version=version("multicheck"),
        description=openapi.DESCRIPTION,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(handled, problems.respond),
        swagger_ui_parameters={"tryItOutEnabled": True},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Guard, settings=settings, room=room, recorder=recorder)
    app.include_router(_work(pipeline))
    app.include_router(_operations(pipeline, room, recorder))
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers=_PAGE_HEADERS)

    openapi.complete(app.openapi(), needs_key=settings.api_key_sha256 is not None)
    return app


def _work(pipeline: Pipeline) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Checking"], responses=openapi.problems(*openapi.MEANINGS))

    @router.post("/verify", openapi_extra=openapi.VERIFY)
    async def verify(request: Request) -> Verdict:
        """Judge a claim against the evidence that comes with it."""
        return await pipeline.verify((await bodies.read(request, PairRequest)).pair())

    @router.post("/verify/batch", openapi_extra=openapi.BATCH)
    async def verify_batch(request: Request) -> Verdicts:
        """Judge several pairs. One that cannot be judged gets `id` and `error`, and the others their verdicts."""
        batch = await bodies.read(request, BatchRequest)
        window = asyncio.Semaphore(BATCH_WINDOW)

        async def one(position: int, fields: object) -> Verdict:
            async with window:
                try:
                    pair = await asyncio.to_thread(bodies.check, fields, PairRequest)
                    return await pipeline.verify(pair.pair(position))
                except (MultiCheckError, ModelFailedError, UnavailableError) as error:
                    return _unjudged(position, fields, error)

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(one(position, fields)) for position, fields in enumerate(batch.pairs)]
        return Verdicts(verdicts=[task.result() for task in tasks])

    @router.post("/ocr", openapi_extra=openapi.OCR)
    async def ocr(request: Request) -> ImageText:
        """Read the text in an image, with the engine of the model that is served."""
        return await pipeline.read(_required((await bodies.read(request, OcrRequest)).image, "image"))

    @router.post("/source", openapi_extra=openapi.SOURCE)
    async def source(request: Request) -> Evidence:
        """Extract the text and the lead image of a web page or a PDF, as `source` does in a pair."""
        return await pipeline.evidence(_required((await bodies.read(request, SourceRequest)).source, "source"))

    return router


def _operations(pipeline: Pipeline, room: Room, recorder: Recorder) -> APIRouter:
    router = APIRouter(tags=["Operating"])

    @router.get("/v1/model", responses=openapi.problems(401, 403, 503))
    async def model() -> ModelCard:
        """Say which model answers."""
        return await pipeline.card()

    @router.get("/healthz", responses=openapi.problems(403, 503), openapi_extra={"security": []})
    async def health() -> Health:
        """Succeed only if the model answers. Needs no key."""
        if room.closed:
            raise UnavailableError("The service is shutting down.")
        await pipeline.card()
        return Health()

    @router.get("/metrics", response_class=Response, responses=openapi.METRICS)
    async def metrics() -> Response:
        """Prometheus metrics of all replicas together."""
        return Response(await recorder.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


def _required(content: str | bytes | None, field: str) -> str | bytes:
    if content is None:
        raise MultiCheckError("Field required.", field)
    return content


def _unjudged(position: int, fields: object, error: Exception) -> Verdict:
    """An error verdict under the pair's own id, where it has one that can be read."""
    given = fields.get("id") if isinstance(fields, dict) else None
    name = str(given if isinstance(given, str | int) else position)
    return Verdict(id=name.encode(errors="replace").decode(), error=str(error).encode(errors="replace").decode())
