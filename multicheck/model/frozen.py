"""Running a frozen encoder once for each input, for all epochs, trials and seeds."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from multicheck.cache import Cache, digest

Input = TypeVar("Input", str, bytes)

BATCH = 32


def feature_cache() -> Cache:
    return Cache("features", max_bytes=4_000_000_000)


@torch.no_grad()
def encode_once(
    encode: Callable[[list[Input]], Tensor], inputs: Sequence[Input], cache: Cache | None, identity: str
) -> list[Tensor]:
    """The float32 vector that `encode` gives each input. `identity` covers all else that the vector depends on."""
    keys = []
    vectors: dict[str, Tensor] = {}
    missing: dict[str, int] = {}
    sizes: dict[str, int] = {}
    for position, content in enumerate(inputs):
        keys.append(key := digest(identity, content))
        if key in vectors or key in missing:
            continue
        if cache and (stored := cache.get(key)):
            vectors[key] = torch.frombuffer(bytearray(stored), dtype=torch.float32)
        else:
            missing[key], sizes[key] = position, len(content)

    by_size = sorted(missing, key=sizes.__getitem__)  # texts of a like length need little padding
    for start in range(0, len(by_size), BATCH):
        batch = by_size[start : start + BATCH]
        for key, vector in zip(batch, encode([inputs[missing[key]] for key in batch]).float().cpu(), strict=True):
            vectors[key] = vector
            if cache:
                cache.put(key, vector.numpy().tobytes())
    return [vectors[key] for key in keys]
