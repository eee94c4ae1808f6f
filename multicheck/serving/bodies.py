"""From the body of a request, in JSON or as a form, to a checked value or an error that names the field."""

import asyncio
import json
import re
from itertools import islice
from typing import TypeVar

from pydantic import ValidationError
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser
from starlette.requests import Request as HttpRequest

from multicheck import limits
from multicheck.errors import MultiCheckError, TooLargeError, suggest
from multicheck.serving.messages import FILE_FIELDS, Request

R = TypeVar("R", bound=Request)

_MOST_FIELDS = 32
_MOST_TOKENS = 400 * limits.BATCH_PAIRS  # a pair has at most 25
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[,\[{]')  # a whole string, or what comes before a value


class _MultiPartInMemory(MultiPartParser):
    spool_max_size = limits.BODY_BYTES  # Starlette would write uploads past 1 MB to the disk


async def read(request: HttpRequest, shape: type[R]) -> R:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/json":
        fields = await asyncio.to_thread(_from_json, await request.body())
    elif kind in ("multipart/form-data", "application/x-www-form-urlencoded"):
        fields = await _from_form(await _form(request, multipart=kind == "multipart/form-data"))
    else:
        raise HTTPException(415, "Send application/json or multipart/form-data, and say which in Content-Type.")
    return await asyncio.to_thread(check, fields, shape)


def check(fields: object, shape: type[R]) -> R:
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        # A misspelt field is also why another is missing, so it comes first.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        field = str(first["loc"][0])[:60] if first["loc"] else None
        match first["type"]:
            case "model_type":
                raise MultiCheckError("Expected a JSON object.") from None
            case "extra_forbidden" if field and field.startswith("{"):
                raise MultiCheckError("This looks like JSON. Send it with Content-Type: application/json.") from None
            case "extra_forbidden":
                raise MultiCheckError(f"Unknown field. {suggest(field or '', shape.model_fields)}", field) from None
            case "too_long" if field == "pairs":
                raise TooLargeError(f"A batch holds at most {limits.BATCH_PAIRS} pairs.", field) from None
        raise MultiCheckError(first["msg"].removeprefix("Value error, ") + ".", field) from None


def _from_json(body: bytes) -> object:
    try:
        text = body.decode("utf-8-sig", "surrogatepass")
        # Parsed, millions of tiny values fill gigabytes. So they are counted first.
        if next(islice(_TOKEN.finditer(text), _MOST_TOKENS, None), None):
            raise TooLargeError(f"The JSON has too many values. A batch holds at most {limits.BATCH_PAIRS} pairs.")
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}.") from None


async def _form(request: HttpRequest, *, multipart: bool) -> FormData:
    bounds = {"max_fields": _MOST_FIELDS, "max_part_size": limits.BODY_BYTES}
    parser = (
        _MultiPartInMemory(request.headers, request.stream(), max_files=_MOST_FIELDS, **bounds)
        if multipart
        else FormParser(request.headers, request.stream(), **bounds)
    )
    try:
        return await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form is malformed: {error}") from None


async def _from_form(form: FormData) -> dict[str, str | bytes]:
    fields: dict[str, str | bytes] = {}
    for name, value in form.multi_items():
        if isinstance(value, str):
            content: str | bytes = value
            blank = name.endswith("_ocr") and not value.strip()
        else:
            data = await value.read()
            await value.close()
            content = data if name in FILE_FIELDS else _text(data, name)
            blank = not (data or value.filename)  # a browser's file box with nothing chosen
        if name in fields:
            raise MultiCheckError("It was given twice.", name[:60])
        if not blank:
            fields[name] = content
    return fields


def _text(data: bytes, field: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MultiCheckError("The file is not UTF-8 text. Send a PDF or a web page as `source`.", field[:60]) from None
