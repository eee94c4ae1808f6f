"""The protocol that the training loop, the bundle and the verifier know every model by."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from multicheck.cache import Cache
from multicheck.model.calibration import Calibration, fit_calibration
from multicheck.model.recipe import Recipe
from multicheck.schema import Example, Label, LoadedPair, Verdict, stance_of

Item = TypeVar("Item")
Batch = TypeVar("Batch")

INFERENCE_BATCH = 32


class Output(NamedTuple):
    logits: Tensor  # [B, 5], in the order of Label
    auxiliary_loss: Tensor  # a scalar, already weighted


class Architecture(nn.Module, ABC, Generic[Item, Batch]):
    """pairs --prepare--> items --collate--> batch --forward--> logits --verdict--> verdicts.

    A subclass takes `(recipe, assets)`. With no assets it loads pretrained encoders by name. Given the folder that
    `save_assets` wrote, it builds itself from that alone, for a bundle's weights to fill.
    """

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.calibration = Calibration()

    @abstractmethod
    def save_assets(self, folder: Path) -> None:
        """Write all but the weights: configurations and tokenizers."""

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
        starts = range(0, len(items), INFERENCE_BATCH)
        batches = [self(self.collate(items[start : start + INFERENCE_BATCH])).logits for start in starts]
        return torch.cat(batches).float().cpu() if batches else torch.zeros(0, len(Label))

    def calibrate(self, items: Sequence[Item], truths: Tensor) -> None:
        """Fit the calibration to the validation rows."""
        self.calibration = fit_calibration(self.logits(items), truths, self.recipe.error_rate)

    def verdict(self, pair: LoadedPair, item: Item, logits: Tensor) -> Verdict:
        """The verdict for one row of logits. An architecture that has reasons to give adds them."""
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

    def verdicts(self, pairs: Sequence[LoadedPair], items: Sequence[Item], logits: Tensor) -> list[Verdict]:
        return [self.verdict(*row) for row in zip(pairs, items, logits, strict=True)]

    def judge(self, pairs: Sequence[LoadedPair], cache: Cache | None = None) -> list[Verdict]:
        """The whole way, from pairs to verdicts."""
        items = self.prepare(pairs, cache)
        return self.verdicts(pairs, items, self.logits(items))


AnyArchitecture = Architecture[Any, Any]
