"""What all encoders share: a checkpoint that runs the fastest way there is while frozen, and in torch to learn."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import ClassVar

import torch
from torch import Tensor, nn

from multicheck.cache import digest
from multicheck.console import say
from multicheck.model.checkpoint import CONFIG, Checkpoint, Tensors, derived_cache, weights_of
from multicheck.model.hardware import Runtime, best_device

REVISION = "1"  # raise it with any change to tokenizing, framing or pooling that alters an output


class Encoder(nn.Module, ABC):
    """It starts frozen, with no parameters of its own. Importing and building its network takes seconds, so that waits
    until it must learn, be exported, or run in torch."""

    bfloat16_tolerance: ClassVar[float]  # on its examples: the norm of the error, over that of the output

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        super().__init__()
        self.checkpoint = checkpoint
        self.runtime = runtime
        self.network: nn.Module | None = None  # while it learns
        self._frozen: Callable[[Tensors], Tensor] | None = None

    @abstractmethod
    def empty_network(self) -> nn.Module:
        """The network of the checkpoint's files, for its weights to fill."""

    @abstractmethod
    def compute(self, network: nn.Module, inputs: Tensors) -> Tensor:
        """All the arithmetic: what trains, and what is exported."""

    @abstractmethod
    def examples(self) -> Sequence[Tensors]:
        """Inputs that differ in every axis that may vary."""

    def run(self, inputs: Tensors) -> Tensor:
        return self.start()(inputs) if self.network is None else self._in_torch(self.network, inputs)

    def start(self) -> Callable[[Tensors], Tensor]:
        """Get a frozen encoder ready, as its first input would."""
        if self._frozen is None:
            self._frozen = self._fastest()
        return self._frozen

    def thaw(self) -> None:
        self.network, self._frozen = self._filled_network().train(self.training), None

    def freeze(self) -> None:
        """Keep what it has learnt, and run as it will when it is served."""
        if self.network is not None:
            self.checkpoint, self.network = Checkpoint.of(self.checkpoint.files, weights_of(self.network)), None

    @property
    def identity(self) -> str:
        """Covers all that a frozen encoder's output depends on, apart from its input."""
        precision = f"{self.runtime} {self.bfloat16_tolerance}"
        return digest(REVISION, type(self).__name__, precision, self._source, self.checkpoint.digest)

    @cached_property
    def width(self) -> int:
        """The last axis of the output. Configurations name it in many ways, so the network is asked, once."""
        cache, key = derived_cache(), digest("width", self._source, self.checkpoint.files_digest)
        if (width := cache.get(key)) is None:
            with torch.no_grad():
                width = b"%d" % self.compute(self._filled_network(), self.examples()[0]).shape[-1]
            cache.put(key, width)
        return int(width)

    def _fastest(self) -> Callable[[Tensors], Tensor]:
        if self.runtime is not Runtime.TORCH:
            from multicheck.model.exported import ExportError, exported

            identity = digest(self._source, self.checkpoint.files[CONFIG], self.checkpoint.weights_digest)
            tolerance = self.bfloat16_tolerance if self.runtime is Runtime.BFLOAT16 else None
            try:
                return exported(identity, self._filled_network, self.compute, self.examples(), tolerance)
            except ExportError as error:
                say(f"An encoder cannot be exported, and runs more slowly in torch. {error}")
        return partial(self._in_torch, self._filled_network().requires_grad_(False).to(best_device()))

    @cached_property
    def _source(self) -> str:
        return inspect.getsource(self.compute)

    def _in_torch(self, network: nn.Module, inputs: Tensors) -> Tensor:
        device = next(network.parameters()).device
        return self.compute(network, {name: value.to(device, non_blocking=True) for name, value in inputs.items()})

    def _filled_network(self) -> nn.Module:
        with torch.random.fork_rng(devices=[]):  # or a seed's head would depend on what was cached
            network = self.empty_network()
        network.load_state_dict(self.checkpoint.weights)
        return network.eval()
