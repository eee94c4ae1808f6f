"""The protocol that the training loop, the bundle and the verifier know every model by."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from multicheck.cache import Cache
from multicheck.model.calibration import Calibration, fit_calibration
from multicheck.model.checkpoint import Checkpoint
from multicheck.model.encoder import Encoder
from multicheck.model.recipe import Recipe
from multicheck.model.revisions import Role
from multicheck.schema import Example, Label, LoadedPair, Verdict, stance_of

Item = TypeVar("Item")
Batch = TypeVar("Batch")
Checkpoints = Mapping[Role, Checkpoint]

INFERENCE_BATCH = 32


class Output(NamedTuple):
    logits: Tensor  # [B, 5], in the order of Label
    auxiliary_loss: Tensor  # a scalar, already weighted


class Architecture(nn.Module, ABC, Generic[Item, Batch]):
    """pairs --prepare--> items --collate--> batch --forward--> logits --verdicts--> verdicts.

    A subclass takes `(recipe, checkpoints)`, and starts with its encoders frozen.
    """

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.calibration = Calibration()

    def freeze(self) -> None:
        """End the encoders' training."""
        for encoder in [module for module in self.modules() if isinstance(module, Encoder)]:
            encoder.freeze()

    def augment(self, examples: Sequence[Example]) -> Sequence[Example]:
        """The rows to train on. Every worker must get the same ones."""
        return examples

    @abstractmethod
    def prepare(self, pairs: Sequence[LoadedPair], cache: Cache | None = None) -> Sequence[Item]:
        """All that training cannot change, done once, ahead of the loop. Only training passes a cache."""

    def adapt(self, items: Sequence[Item], truths: Tensor) -> None:
        """Take from the training rows, ahead of the loop, what needs no gradient."""

    @abstractmethod
    def collate(self, items: Sequence[Item]) -> Batch:
        """Tensors on the CPU. This may run in a loader process, so it must not touch the weights."""

    @abstractmethod
    def forward(self, batch: Batch, truths: Tensor | None = None) -> Output:
        """`truths` ([B, 5], from `truth_mask`) come with training batches; without them the auxiliary loss is 0."""

    @torch.no_grad()
    def logits(self, items: Sequence[Item]) -> Tensor:
        """[N, 5] in float32 on the CPU, from the model in evaluation mode."""
        self.eval()
        batches = [self(self.collate(part)).logits for part in in_batches(items)]
        return torch.cat(batches).float().cpu() if batches else torch.zeros(0, len(Label))

    def calibrate(self, items: Sequence[Item], truths: Tensor) -> None:
        """Fit the calibration to the validation rows."""
        self.calibration = fit_calibration(self.logits(items), truths, self.recipe.error_rate)

    def verdicts(self, pairs: Sequence[LoadedPair], logits: Tensor) -> list[Verdict]:
        """What the logits alone say, which is enough to score an epoch."""
        return [self._verdict(*row) for row in zip(pairs, logits, strict=True)]

    def explained(self, pairs: Sequence[LoadedPair], items: Sequence[Item]) -> list[Verdict]:
        """The verdicts that users get. An architecture that has reasons to give adds them."""
        return self.verdicts(pairs, self.logits(items))

    def judge(self, pairs: Sequence[LoadedPair], cache: Cache | None = None) -> list[Verdict]:
        """The whole way, from pairs to verdicts."""
        return self.explained(pairs, self.prepare(pairs, cache))

    def _verdict(self, pair: LoadedPair, logits: Tensor) -> Verdict:
        probabilities = dict(zip(Label, self.calibration.probabilities(logits).tolist(), strict=True))
        label = max(probabilities, key=probabilities.__getitem__)
        uncalibrated = [] if self.calibration.rows else ["This model is uncalibrated: its confidence is only a guide."]
        return Verdict(
            id=pair.id,
            label=label,
            confidence=probabilities[label],
            needs_review=bool(pair.warnings) or probabilities[label] < self.calibration.thresholds[stance_of(label)],
            probabilities=probabilities,
            claim_ocr=pair.claim.ocr,
            document_ocr=pair.document.ocr,
            warnings=[*pair.warnings, *uncalibrated],
        )


AnyArchitecture = Architecture[Any, Any]


def in_batches(rows: Sequence[Item], size: int = INFERENCE_BATCH) -> Iterator[Sequence[Item]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
