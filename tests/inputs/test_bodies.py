import asyncio
import json
import tracemalloc

import pytest
from starlette.requests import Request

from multicheck import limits
from multicheck.errors import TooLargeError
from multicheck.serving import bodies
from multicheck.serving.messages import BatchRequest, PairRequest


def read_batch(body):
    async def receive():
        return {"type": "http.request", "body": body}

    request = Request({"type": "http", "headers": [(b"content-type", b"application/json")]}, receive)
    return asyncio.run(bodies.read(request, BatchRequest))


@pytest.mark.parametrize("value", [b"{}", b"[]", b'"ab"'])
def test_a_batch_of_a_million_values_is_refused_before_it_fills_memory(value):
    body = b'{"pairs": [' + b",".join([value] * 1_000_000) + b"]}"
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="at most 256 pairs"):
            read_batch(body)
        assert tracemalloc.get_traced_memory()[1] < 3 * len(body)
    finally:
        tracemalloc.stop()


def test_punctuation_inside_a_full_batchs_text_does_not_count_as_values():
    pairs = [dict.fromkeys(PairRequest.model_fields, '"é", [{\\' * 200)] * limits.BATCH_PAIRS
    assert read_batch(json.dumps({"pairs": pairs}, ensure_ascii=False).encode()).pairs == pairs
