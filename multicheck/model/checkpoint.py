"""A network at rest: its files and its weights. Holding one needs neither transformers nor timm."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from multicheck.cache import Cache, digest

Tensors = Mapping[str, Tensor]

CACHE_BYTES = 8_000_000_000
CONFIG = "config.json"
_FILE = "file:"  # in a cache entry, the start of the name of a tensor that holds a file
_DIGEST = ".digest"


@dataclass(frozen=True)
class Checkpoint:
    """Files are held in memory and weights are mapped, so the folder that they came from may go."""

    files: Mapping[str, bytes]
    weights: Tensors
    weights_digest: str

    @classmethod
    def of(cls, files: Mapping[str, bytes], weights: Tensors) -> Self:
        return cls(files, weights, weights_digest(weights))

    @classmethod
    def cached(cls, cache_name: str, key: str, make: Callable[[], Self]) -> Self:
        """The checkpoint under this key, made if it is not there. That takes gigabytes, so processes take turns."""
        cache = Cache(cache_name, CACHE_BYTES, dropped_at_once=2)
        if stored := cls._unpack(cache.file(key)):
            return stored
        with cache.locked():
            if stored := cls._unpack(cache.file(key)):
                return stored
            made = make()
            contents = {**made.files, _DIGEST: made.weights_digest.encode()}
            files = {_FILE + name: torch.tensor(np.frombuffer(data, np.uint8)) for name, data in contents.items()}
            cache.put_file(key, safetensors.torch.save({**made.weights, **files}))
        return cls._unpack(cache.file(key)) or made  # mapped, processes share its memory

    @classmethod
    def _unpack(cls, entry: Path | None) -> Self | None:
        if entry is None:
            return None
        try:
            weights = safetensors.torch.load_file(entry)
        except (OSError, safetensors.SafetensorError):
            return None
        names = [name for name in weights if name.startswith(_FILE)]
        files = {name.removeprefix(_FILE): weights.pop(name).numpy().tobytes() for name in names}
        return cls(files, weights, files.pop(_DIGEST).decode())

    def write_files(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for name, data in self.files.items():
            (folder / name).write_bytes(data)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """The files in a folder, for libraries that read nothing else."""
        with tempfile.TemporaryDirectory(prefix="multicheck-") as folder:
            self.write_files(Path(folder))
            yield Path(folder)

    def json(self, name: str = CONFIG) -> Any:
        if name not in self.files:
            raise FileNotFoundError(f"An encoder has no {name}.")
        return json.loads(self.files[name])

    @cached_property
    def files_digest(self) -> str:
        return digest(*(digest(*file) for file in sorted(self.files.items())))

    @property
    def digest(self) -> str:
        """Names the content itself, where a model's name could come to mean a newer revision."""
        return digest(self.files_digest, self.weights_digest)


def derived_cache() -> Cache:
    """For small things that are slow to find out about a checkpoint."""
    return Cache("derived", 500_000_000)


def files_in(folder: Path) -> dict[str, bytes]:
    """Hidden files are the operating system's, not the network's."""
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """Copies, because safetensors takes neither channels-last tensors nor tied ones."""
    state = module.state_dict().items()
    return {name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format) for name, tensor in state}


def weights_digest(weights: Tensors) -> str:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return digest(*pool.map(lambda name: digest(name, weights[name].flatten().numpy().data), sorted(weights)))
