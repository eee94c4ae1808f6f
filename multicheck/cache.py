"""Bounded caches on disk, keyed by content, that processes share and users may delete at any time."""

import hashlib
import io
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import diskcache
from filelock import FileLock

from multicheck.home import home

# A cache that is full, busy, corrupt or deleted under us costs time, never the job.
_UNAVAILABLE = (OSError, sqlite3.Error, diskcache.Timeout)


def digest(*parts: str | bytes | memoryview) -> str:
    """A key for exactly these parts: no other way of splitting the same bytes gives it."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        hasher.update(memoryview(data).nbytes.to_bytes(8))
        hasher.update(data)
    return hasher.hexdigest()


class Cache:
    """Bytes by key. An entry is whole or absent, and the oldest go first once `max_bytes` is reached."""

    def __init__(self, name: str, max_bytes: int, dropped_at_once: int = 10) -> None:
        self._store: diskcache.Cache | None = None
        with suppress(*_UNAVAILABLE):
            self._store = diskcache.Cache(home("cache", name), size_limit=max_bytes, cull_limit=dropped_at_once)

    def __contains__(self, key: str) -> bool:
        # diskcache's own `in` asks only its index, which outlives a deleted file. This opens the file and reads none.
        with suppress(*_UNAVAILABLE):
            entry = None if self._store is None else self._store.get(key, read=True)
            if isinstance(entry, io.IOBase):
                entry.close()
            return entry is not None
        return False

    def get(self, key: str) -> bytes | None:
        with suppress(*_UNAVAILABLE):
            value: bytes | None = None if self._store is None else self._store.get(key)
            return value
        return None

    def put(self, key: str, value: bytes) -> None:
        with suppress(*_UNAVAILABLE):
            if self._store is not None:
                self._store.set(key, value)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Take turns with others who ask, where there is a folder to keep the lock in."""
        with ExitStack() as stack:
            with suppress(*_UNAVAILABLE):
                if self._store is not None:
                    stack.enter_context(FileLock(Path(self._store.directory, "lock")))
            yield

    def put_file(self, key: str, value: bytes) -> None:
        """`put`, in a file of its own however small the value is."""
        with suppress(*_UNAVAILABLE):
            if self._store is not None:
                self._store.set(key, io.BytesIO(value), read=True)

    def file(self, key: str) -> Path | None:
        """The file that `put_file` wrote, for a reader that maps it into memory."""
        with suppress(*_UNAVAILABLE):
            if self._store is not None and (entry := self._store.get(key, read=True)):
                with entry:
                    return Path(entry.name)
        return None
