"""A shard is a few pairs that are judged and recorded together: the most work that an interruption can cost."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from multicheck import limits
from multicheck.cache import digest
from multicheck.data.fetch import Fetcher, is_path, is_url
from multicheck.errors import MultiCheckError
from multicheck.schema import Pair, Verdict

if TYPE_CHECKING:
    from multicheck.verifier import Verifier

SHARD_PAIRS = 64
SHARD_BYTES = 32_000_000

Shard = dict[str, Pair]
"""Pairs by the key of their verdict."""


def judge(verifier: "Verifier", shard: Shard) -> dict[str, Verdict]:
    return dict(zip(shard, verifier.verify(shard.values()), strict=True))


def cut(pairs: Iterable[tuple[str, Pair, int]]) -> Iterator[Shard]:
    """Group pairs, each given with its key and its size."""
    shard: Shard = {}
    total = 0
    for key, pair, size in pairs:
        shard[key] = pair
        total += size
        if len(shard) == SHARD_PAIRS or total >= SHARD_BYTES:
            yield shard
            shard, total = {}, 0
    if shard:
        yield shard


def pack(pair: Pair, fetcher: Fetcher) -> Pair:
    """The pair with what only this machine has, its files and its saved downloads, in place of their names."""
    contents = {}
    for field in "claim_image", "document_image", "source":
        location = getattr(pair, field)
        if not isinstance(location, str):
            continue
        try:
            if is_path(location) or location.startswith("file://"):
                limit = limits.SOURCE_BYTES if field == "source" else limits.IMAGE_BYTES
                contents[field] = fetcher.open(location, limit).data
            elif field != "source" and is_url(location) and fetcher.is_saved(location):
                contents[field] = fetcher.get(location)
        except MultiCheckError as error:
            raise MultiCheckError(error.message, field) from error
    return pair.model_copy(update=contents)


def measure(packed: Pair, settings: str) -> tuple[str, int]:
    """A key that changes with anything that the pair's verdict depends on, and the pair's size."""
    values = [value for _, value in packed]
    kinds = [type(value).__name__ for value in values]  # OCR text that is None is not OCR text that is empty
    return digest(settings, *kinds, *(value or "" for value in values)), sum(len(value or "") for value in values)
