"""Downloading many files politely: a few at a time from each host, and not while it has asked us to wait."""

import threading
import time
from collections import defaultdict

from multicheck.data import web

CONNECTIONS_PER_HOST = 4
ATTEMPTS = 4
FIRST_PAUSE = 0.5  # seconds, doubled at each attempt, where the host names no time
LONGEST_PAUSE = 120.0


class _Host:
    def __init__(self) -> None:
        self.connections = threading.Semaphore(CONNECTIONS_PER_HOST)
        self._lock = threading.Lock()
        self._resume_at = 0.0

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def wait(self, closed: threading.Event) -> None:
        while (seconds := self._resume_at - time.monotonic()) > 0:
            if seconds > LONGEST_PAUSE or closed.wait(seconds):
                raise web.BusyError("The link's host asked us to come back later.")


class Hosts:
    """What the threads of one job share about the hosts that they download from."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._hosts: defaultdict[str, _Host] = defaultdict(_Host)
        self._closed = threading.Event()

    def close(self) -> None:
        """End every pause and retry now, so that Ctrl-C does not wait for them."""
        self._closed.set()

    def download(self, url: str, max_bytes: int) -> web.Download:
        """`web.download`, tried again while the host is busy. A Retry-After holds back every request to that host."""
        with self._lock:
            host = self._hosts[web.host_of(url)]
        attempt = 0
        with host.connections:
            while True:
                host.wait(self._closed)
                try:
                    return web.download(url, max_bytes)
                except web.BusyError as error:
                    attempt += 1
                    host.pause(error.retry_after or 0)
                    backoff = 0 if error.retry_after else FIRST_PAUSE * 2 ** (attempt - 1)
                    if attempt == ATTEMPTS or self._closed.wait(backoff):
                        raise
