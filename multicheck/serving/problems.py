"""The one shape of every error that the API returns."""

import json

from pydantic import BaseModel, Field
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from multicheck.errors import MultiCheckError, TooLargeError

RETRY_AFTER = {"Retry-After": "2"}


class Problem(BaseModel):
    """Why a request was not answered."""

    error: str = Field(description="What went wrong, for a person to read. It starts with the field, if there is one.")
    field: str | None = Field(description="The field of the request that is at fault, if one is.")
    request_id: str = Field(description="The same as the `X-Request-ID` header.")


class UnavailableError(Exception):
    """The model or the OCR deployment gave no answer, through no fault of the request."""


class ModelFailedError(Exception):
    """The model raised an error on this pair, and would do so again."""


def problem(scope: Scope, error: Exception) -> Response:
    """The response for any error. One that we did not foresee says nothing of itself."""
    field, headers = None, {}
    match error:
        case MultiCheckError():
            status, message, field = (413 if isinstance(error, TooLargeError) else 422), str(error), error.field
        case HTTPException():
            status, message, headers = error.status_code, error.detail, dict(error.headers or {})
        case UnavailableError():
            status, message, headers = 503, str(error), RETRY_AFTER
        case ModelFailedError():
            status, message = 500, str(error)
        case TimeoutError():
            status, message = 504, "The request was not answered before its deadline."
        case _:
            status, message = 500, "The service failed. Its logs have the reason, under this request id."
    request_id = Headers(scope=scope).get("x-request-id", "")  # Serve's proxy makes one up if the client sent none
    body = Problem.model_construct(error=message, field=field, request_id=request_id)
    # Escaped to ASCII: a message may quote a lone surrogate, which UTF-8 cannot encode.
    return Response(json.dumps(dict(body)), status, headers, media_type="application/json")


async def respond(request: Request, error: Exception) -> Response:
    return problem(request.scope, error)
