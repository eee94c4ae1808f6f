"""The services that run on this machine, so that `multicheck deploy` can find one's private Ray cluster."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from pydantic import BaseModel

from multicheck.errors import MultiCheckError
from multicheck.files import staged
from multicheck.home import home


class Entry(BaseModel):
    port: int
    ray_address: str
    pid: int
    started: float


@contextmanager
def listed(port: int, ray_address: str) -> Iterator[None]:
    entry = Entry(port=port, ray_address=ray_address, pid=os.getpid(), started=psutil.Process().create_time())
    path = home("services") / f"{entry.pid}.json"
    with staged(path) as draft:
        draft.write_text(entry.model_dump_json())
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def find(port: int | None) -> Entry:
    entries = [entry for entry in _alive() if port in (None, entry.port)]
    if len(entries) > 1:
        ports = ", ".join(sorted(str(entry.port) for entry in entries))
        raise MultiCheckError(f"Services are running on ports {ports}. Choose one with --port.")
    if not entries:
        where = "" if port is None else f" on port {port}"
        raise MultiCheckError(
            f"No service is running{where}. Start one with `multicheck serve`, or set RAY_ADDRESS to its cluster."
        )
    return entries[0]


def _alive() -> Iterator[Entry]:
    """A service that was killed leaves its file, and another process may have its id by now."""
    for path in home("services").glob("*.json"):
        with suppress(FileNotFoundError, psutil.Error):
            entry = Entry.model_validate_json(path.read_text())
            if abs(psutil.Process(entry.pid).create_time() - entry.started) < 5:  # it drifts with the clock
                yield entry
