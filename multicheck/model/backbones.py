"""The text and image modules of the paper up to their projections, shared by the claim and the document."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from multicheck.cache import Cache
from multicheck.errors import MultiCheckError
from multicheck.model.architecture import Architecture, Checkpoints, in_batches
from multicheck.model.frozen import encode_once
from multicheck.model.hardware import best_runtime
from multicheck.model.recipe import Recipe
from multicheck.model.text import TextEncoder, Tokens
from multicheck.model.vision import ImageEncoder
from multicheck.schema import LoadedPair, Side

_ENCODED_AT_ONCE = 1024  # pairs, whose image files are in memory together


class Features(NamedTuple):
    """What the encoders make of a batch, or without B of one pair. On the axis of 2 the claim comes first."""

    text: Tensor  # [B, 2, text width]
    image: Tensor  # [B, 2, image width], zero where there is no image
    has_image: Tensor  # [B, 2]


class Inputs(NamedTuple):
    """A batch for encoders that still learn."""

    tokens: Tokens  # B claims, then B documents
    pixels: Tensor  # the images that there are, in that order
    has_image: Tensor  # [B, 2]


Item = LoadedPair | Features
Batch = Inputs | Features


class Backbones(nn.Module):
    """Frozen, the encoders run in `prepare`, once. Otherwise they run in `forward`, at every step."""

    anchor: Tensor

    def __init__(
        self, recipe: Recipe, checkpoints: Checkpoints, *, with_ocr: bool = True, reduced: bool = False
    ) -> None:
        super().__init__()
        most = checkpoints["text_encoder"].json("tokenizer_config.json").get("model_max_length", recipe.max_tokens)
        if recipe.max_tokens > most:
            raise MultiCheckError(f"max_tokens is {recipe.max_tokens}, and {recipe.text_encoder} reads {most}.")
        self.text = TextEncoder(checkpoints["text_encoder"], best_runtime(recipe), recipe.max_tokens)
        self.image = ImageEncoder(checkpoints["image_encoder"], best_runtime(recipe), reduced=reduced)
        self.with_ocr = with_ocr
        self.register_buffer("anchor", torch.zeros(0), persistent=False)  # moves with the model, as frozen ones do not

    @property
    def frozen(self) -> bool:
        return self.text.network is None

    def prepare(self, pairs: Sequence[LoadedPair], cache: Cache | None) -> Sequence[Item]:
        if not self.frozen:
            return pairs
        return [item for part in in_batches(pairs, _ENCODED_AT_ONCE) for item in self._encode(part, cache)]

    def collate(self, items: Sequence[Item]) -> Batch:
        if self.frozen:
            return Features(*map(torch.stack, zip(*cast(Sequence[Features], items), strict=True)))
        texts, images, has_image = _unpack(cast(Sequence[LoadedPair], items), self.with_ocr)
        return Inputs(self.text.collate(texts), self.image.collate(images), has_image)

    def forward(self, batch: Batch) -> Features:
        device = self.anchor.device
        if isinstance(batch, Features):
            return Features(*(tensor.to(device) for tensor in batch))
        # Batch norm takes its statistics from the pass, so one pass over both sides would be another model.
        apart = self.training and self.image.has_batch_norm
        passes = batch.pixels.tensor_split([int(batch.has_image[:, 0].sum())]) if apart else [batch.pixels]
        images = torch.cat([self.image(pixels).to(device) for pixels in passes])
        return _by_pair(self.text(batch.tokens), images, batch.has_image.to(device))

    def _encode(self, pairs: Sequence[LoadedPair], cache: Cache | None) -> list[Features]:
        texts, images, has_image = _unpack(pairs, self.with_ocr)
        text = encode_once(lambda batch: self.text(self.text.collate(batch)), texts, cache, self.text.identity)
        image = encode_once(lambda batch: self.image(self.image.collate(batch)), images, cache, self.image.identity)
        stacked = torch.stack(image) if image else torch.zeros(0, self.image.width)
        return [Features(*row) for row in zip(*_by_pair(torch.stack(text), stacked, has_image), strict=True)]


class OnBackbones(Architecture[Item, Batch]):
    """An architecture that sees a pair through the backbones alone."""

    backbones: Backbones

    def prepare(self, pairs: Sequence[LoadedPair], cache: Cache | None = None) -> Sequence[Item]:
        return self.backbones.prepare(pairs, cache)

    def collate(self, items: Sequence[Item]) -> Batch:
        return self.backbones.collate(items)


def _unpack(pairs: Sequence[LoadedPair], with_ocr: bool) -> tuple[list[str], list[bytes], Tensor]:
    """Every claim and then every document: the texts, with their OCR text appended, and the images."""
    sides: list[Side] = [pair.claim for pair in pairs] + [pair.document for pair in pairs]
    has_image = torch.tensor([side.image is not None for side in sides]).view(2, -1).T
    images = [side.image for side in sides if side.image is not None]
    return [f"{side.text} {side.ocr}" if with_ocr else side.text for side in sides], images, has_image


def _by_pair(text: Tensor, image: Tensor, has_image: Tensor) -> Features:
    """Undo the order of `_unpack`: [2B, text width] and [images, image width] -> Features."""
    padded = image.new_zeros(len(text), image.shape[-1]).index_put((has_image.T.flatten(),), image)
    return Features(torch.stack(text.chunk(2), dim=1), torch.stack(padded.chunk(2), dim=1), has_image)
