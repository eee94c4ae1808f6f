"""The one actor that outlives replicas. It keeps the metrics, and the bundles that replicas load.

A release is a copy of a bundle in Ray's object store. Replicas need no disk in common with whoever deployed it, and
one that starts next week loads the same model, whatever has become of the folder or of the champion.
"""

import asyncio
import uuid
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import ray

from multicheck.cluster import ON_HEAD
from multicheck.errors import MultiCheckError
from multicheck.registry import Resolved
from multicheck.serving.metrics import Metrics, Sample

_CHUNK_BYTES = 32_000_000
_FLUSH_AFTER_S = 1.0


@dataclass
class _Release:
    name: str
    chunks: list[tuple[str, "ray.ObjectRef[bytes]"]] = field(default_factory=list)


class _Keeper:
    def __init__(self) -> None:
        self._releases: dict[str, _Release] = {}
        self._metrics = Metrics()

    def append(self, release: str, name: str, file: str, chunk: bytes) -> None:
        # Put again: an object dies with the process that put it, and the sender is about to exit.
        self._releases.setdefault(release, _Release(name)).chunks.append((file, ray.put(chunk)))

    def find(self, release: str) -> _Release | None:
        return self._releases.get(release)

    def forget(self, release: str) -> None:
        self._releases.pop(release, None)

    def record(self, samples: list[Sample]) -> None:
        for sample in samples:
            self._metrics.record(sample)

    def render(self) -> bytes:
        return self._metrics.render()


def _keeper() -> Any:
    """The actor's handle. It starts on first use."""
    actor = ray.remote(_Keeper).options(
        name="keeper",
        namespace="multicheck",
        get_if_exists=True,
        lifetime="detached",
        max_restarts=-1,
        num_cpus=0,
        resources=ON_HEAD,
    )
    return actor.remote()


def publish(bundle: Resolved) -> str:
    """Copy a bundle into the cluster, and return the id of the release."""
    keeper, release = _keeper(), uuid.uuid4().hex
    for path in sorted(path for path in bundle.folder.rglob("*") if path.is_file()):
        append = partial(keeper.append.remote, release, bundle.name, path.relative_to(bundle.folder).as_posix())
        with path.open("rb") as file:
            ray.get(append(file.read(_CHUNK_BYTES)))  # at least once, so that an empty file arrives too
            while chunk := file.read(_CHUNK_BYTES):
                ray.get(append(chunk))
    return release


def unpack(release: str, folder: Path) -> Resolved:
    """Write a release out as a bundle."""
    answer: ray.ObjectRef[_Release | None] = _keeper().find.remote(release)
    found = ray.get(answer)
    if found is None:
        raise MultiCheckError("The cluster no longer holds this model. Send it again with `multicheck deploy`.")
    for name, chunk in found.chunks:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("ab") as file:
            file.write(ray.get(chunk))
    return Resolved(folder, found.name)


def forget(release: str) -> None:
    ray.get(_keeper().forget.remote(release))


def dismiss() -> None:
    ray.kill(_keeper())


class Recorder:
    """An ingress replica's way to the metrics. Samples are sent once a second, and no request waits for them."""

    def __init__(self) -> None:
        self._keeper = _keeper()
        self._unsent: list[Sample] = []

    def add(self, sample: Sample) -> None:
        if not self._unsent:
            asyncio.get_running_loop().call_later(_FLUSH_AFTER_S, self._flush)
        self._unsent.append(sample)

    async def render(self) -> bytes:
        self._flush()
        text: bytes = await self._keeper.render.remote()
        return text

    def _flush(self) -> None:
        if self._unsent:
            self._keeper.record.remote(self._unsent)
            self._unsent = []
