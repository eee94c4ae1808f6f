"""The parts of the OpenAPI document that FastAPI cannot infer, because the routes read their own bodies."""

import base64
import io
from typing import Any

from PIL import Image, ImageDraw

from multicheck import limits
from multicheck.serving.messages import FILE_FIELDS, OcrRequest, PairRequest, Request, SourceRequest
from multicheck.serving.problems import Problem

Json = dict[str, Any]

DESCRIPTION = (
    "Judges a claim (text and image) against the evidence (text and image) that comes with it. "
    "It does not know what is true. Offsets of passages count Unicode code points."
)
MEANINGS = {
    400: "The body is not well-formed.",
    401: "The API key is missing or wrong.",
    403: "The service has no key, and the request came from another site or under another host name.",
    413: "The body, the batch or one field is past its limit.",
    415: "The body is neither JSON nor a form.",
    422: "A field cannot be used.",
    429: "The service is busy. `Retry-After` says how many seconds to wait.",
    503: "A deployment is not running, or the service is shutting down.",
    504: "The deadline passed.",
}


def problems(*statuses: int) -> dict[int | str, Json]:
    return {status: {"model": Problem, "description": MEANINGS[status]} for status in statuses}


def complete(document: Json, *, needs_key: bool) -> None:
    """Add the key, so that /docs offers a box for it."""
    if needs_key:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]


def _card(text: str) -> str:
    image = Image.new("1", (330, 60), 1)
    ImageDraw.Draw(image).text((10, 14), text, font_size=26)
    image.save(file := io.BytesIO(), "PNG", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def _body(schema: Json, examples: dict[str, Json], form: Json | None = None) -> Json:
    content = {
        "application/json": {"schema": schema, "examples": {name: {"value": examples[name]} for name in examples}}
    }
    if form:
        content["multipart/form-data"] = {"schema": form}
    return {"requestBody": {"required": True, "content": content}}


def _json_or_form(shape: type[Request], examples: dict[str, Json]) -> Json:
    schema, first = shape.model_json_schema(), next(iter(examples.values()))
    boxes = {
        name: {"type": "string", "description": field["description"]}
        | ({"format": "binary"} if name in FILE_FIELDS else {"default": first.get(name, "")})
        for name, field in schema["properties"].items()
    }
    return _body(schema, examples, {**schema, "properties": boxes})


_DOCUMENT = "Repairs ended on Friday. The harbour bridge reopened to traffic on Monday morning."
_SUPPORTED = {"claim": "The harbour bridge has reopened.", "document": _DOCUMENT}
_PAGE = f"data:text/html,<html><body><article><h1>Bridge reopens</h1><p>{_DOCUMENT}</p></article></body></html>"
_SCREENSHOT = _card("The bridge is still closed")
_PAIRS = {"type": "array", "items": PairRequest.model_json_schema(), "maxItems": limits.BATCH_PAIRS}

VERIFY = _json_or_form(
    PairRequest,
    {
        "Text": _SUPPORTED,
        "A screenshot of the claim": {"claim_image": _SCREENSHOT, "document": _DOCUMENT},
        "A web page as evidence": {"claim": _SUPPORTED["claim"], "source": _PAGE},
    },
)
BATCH = _body(
    {"type": "object", "properties": {"pairs": _PAIRS}, "required": ["pairs"], "additionalProperties": False},
    {"Two pairs": {"pairs": [_SUPPORTED, {"claim": "The bridge is still closed.", "document": _DOCUMENT}]}},
)
OCR = _json_or_form(OcrRequest, {"Base64": {"image": _SCREENSHOT}})
SOURCE = _json_or_form(SourceRequest, {"A web page": {"source": _PAGE}})
METRICS = {200: {"content": {"text/plain": {}}}, **problems(401, 403)}
