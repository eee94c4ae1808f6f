"""The line between the driver and its workers: progress and failures go up it, and ASHA's rulings come down."""

import asyncio
from collections import defaultdict


class Mailbox:
    """Run as a Ray actor. Trials are known by their keys."""

    def __init__(self) -> None:
        self._progress: dict[str, tuple[int, int, int]] = {}
        self._ruled: defaultdict[tuple[str, int], asyncio.Event] = defaultdict(asyncio.Event)
        self._stopped: set[str] = set()
        self._failures: dict[str, str] = {}

    async def note(self, key: str, epoch: int, step: int, steps: int) -> None:
        self._progress[key] = epoch, step, steps

    async def progress(self) -> dict[str, tuple[int, int, int]]:
        return self._progress

    async def fail(self, key: str, message: str) -> None:
        self._failures[key] = message

    async def failure(self, key: str) -> str | None:
        return self._failures.get(key)

    async def rule(self, key: str, epoch: int, stop: bool) -> None:
        if stop:
            self._stopped.add(key)
        self._ruled[key, epoch].set()

    async def must_stop(self, key: str, epoch: int) -> bool:
        """Waits for the ruling on this epoch, so that all the workers of a trial hear the same one."""
        await self._ruled[key, epoch].wait()
        return key in self._stopped
