"""The selector finds the passages that bear on a claim, and the reader judges them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModelForSequenceClassification

from multicheck.cache import Cache
from multicheck.errors import MultiCheckError
from multicheck.model.encoders import TextEncoder, Tokens, load_transformer, pad_by_length
from multicheck.model.frozen import encode_once, weights_digest

SELECTOR_TOKENS = 128
READER_TOKENS = 320

# How checkpoints begin the names of their labels, in the order of Stance.
_LABELS = (("entail", "support"), ("neutral", "not enough", "nei"), ("contradict", "refute"))
_SEPARATOR = "\n"  # no readable text has one


class Selector(TextEncoder):
    """A sentence-embedding model. It is never trained, so training and serving choose the same passages."""

    def __init__(self, name: str, assets: Path | None = None) -> None:
        super().__init__(name, SELECTOR_TOKENS, assets)
        self.requires_grad_(False)

    def embed(self, texts: Sequence[str], cache: Cache | None) -> list[Tensor]:
        """A unit vector for each text."""
        self.eval()
        return encode_once(lambda batch: self(self.collate(batch)), texts, cache, self._identity if cache else "")

    def forward(self, tokens: Tokens) -> Tensor:
        sums = []
        for group in tokens.groups:
            inputs = {key: value.to(self.network.device) for key, value in group.items()}
            sums.append((self.network(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(dim=1))
        return F.normalize(torch.cat(sums))[tokens.restore]

    @cached_property
    def _identity(self) -> str:
        return f"mean {self.max_tokens} {weights_digest(self)}"


class Reader(nn.Module):
    """An NLI cross-encoder. A reading is its three logits, in the order of Stance, and then its [CLS] state."""

    def __init__(self, name: str, assets: Path | None = None) -> None:
        super().__init__()
        self.tokenizer, self.network = load_transformer(name, assets, AutoModelForSequenceClassification)
        self.width: int = self.network.config.hidden_size
        labels = {label.lower(): int(index) for index, label in (self.network.config.id2label or {}).items()}
        self.order = [index for starts in _LABELS for label, index in labels.items() if label.startswith(starts)]
        if len(self.order) != len(_LABELS):
            raise MultiCheckError(
                f"The reader {name!r} has the labels {', '.join(labels)}. "
                "It needs entailment, neutral and contradiction."
            )

    def save_assets(self, folder: Path) -> None:
        self.network.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def read(self, questions: Sequence[tuple[str, str]], cache: Cache | None) -> list[Tensor]:
        """A frozen reader's reading of each (passage, claim)."""

        def encode(batch: list[str]) -> Tensor:
            readings: Tensor = self(self.collate([text.partition(_SEPARATOR)[::2] for text in batch]))
            return readings

        self.eval()
        joined = [_SEPARATOR.join(question) for question in questions]
        return encode_once(encode, joined, cache, self._identity if cache else "")

    def collate(self, questions: Sequence[tuple[str, str]]) -> Tokens:
        if not questions:
            return Tokens([], torch.zeros(0, dtype=torch.long))
        passages, claims = map(list, zip(*questions, strict=True))
        encoded = self.tokenizer(passages, claims, truncation=True, max_length=READER_TOKENS)
        return pad_by_length(self.tokenizer, encoded)

    def forward(self, tokens: Tokens) -> Tensor:
        """[N, 3 + width]. N may be 0."""
        device = self.network.device
        readings = [torch.zeros(0, len(_LABELS) + self.width, device=device)]
        for group in tokens.groups:
            output = self.network(**{key: value.to(device) for key, value in group.items()}, output_hidden_states=True)
            readings.append(torch.cat([output.logits[:, self.order], output.hidden_states[-1][:, 0]], dim=-1).float())
        return torch.cat(readings)[tokens.restore]

    @cached_property
    def _identity(self) -> str:
        return f"reading {READER_TOKENS} {self.order} {weights_digest(self)}"
