"""Bounded caches on disk, keyed by content, that processes share and users may delete at any time."""

import hashlib
import sqlite3
from contextlib import suppress

import diskcache

from multicheck.home import home

# A cache that is full, busy or deleted under us costs time, never the job.
_UNAVAILABLE = (OSError, sqlite3.Error, diskcache.Timeout)


def digest(*parts: str | bytes) -> str:
    """A key for exactly these parts: no other way of splitting the same bytes gives it."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8))
        hasher.update(data)
    return hasher.hexdigest()


class Cache:
    """Bytes by key. An entry is whole or absent, and the oldest go first once `max_bytes` is reached."""

    def __init__(self, name: str, max_bytes: int) -> None:
        self._store = diskcache.Cache(home("cache", name), size_limit=max_bytes)

    def get(self, key: str) -> bytes | None:
        with suppress(*_UNAVAILABLE):
            value: bytes | None = self._store.get(key)
            return value
        return None

    def put(self, key: str, value: bytes) -> None:
        with suppress(*_UNAVAILABLE):
            self._store.set(key, value)
