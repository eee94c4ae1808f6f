"""The selector finds the passages that bear on a claim, and the reader judges them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from multicheck.cache import Cache
from multicheck.errors import MultiCheckError
from multicheck.model.checkpoint import Checkpoint, Tensors
from multicheck.model.frozen import encode_once
from multicheck.model.hardware import Runtime
from multicheck.model.text import TextEncoder, Tokens

SELECTOR_TOKENS = 128
READER_TOKENS = 320

# How checkpoints begin the names of their labels, in the order of Stance.
_LABELS = (("entail", "support"), ("neutral", "not enough", "nei"), ("contradict", "refute"))
_SEPARATOR = "\n"  # no readable text has one


class Selector(TextEncoder):
    """A sentence-embedding model. It is never trained, so training and serving choose the same passages."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        super().__init__(checkpoint, runtime, SELECTOR_TOKENS)

    def pool(self, states: Tensor, inputs: Tensors) -> Tensor:
        return F.normalize((states * inputs["attention_mask"].to(states.device)[..., None]).sum(dim=1))

    def embed(self, texts: Sequence[str], cache: Cache | None) -> list[Tensor]:
        """A unit vector for each text."""
        return encode_once(lambda batch: self(self.collate(batch)), texts, cache, self.identity)


class Reader(TextEncoder):
    """An NLI cross-encoder. A reading is its three logits, in the order of Stance, and then its [CLS] state."""

    auto_class = "AutoModelForSequenceClassification"

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        super().__init__(checkpoint, runtime, READER_TOKENS)
        labels = {label.lower(): int(index) for index, label in checkpoint.json().get("id2label", {}).items()}
        self.order = [index for starts in _LABELS for label, index in labels.items() if label.startswith(starts)]
        if len(self.order) != len(_LABELS):
            has = f"the labels {', '.join(labels)}" if labels else "no labels"
            raise MultiCheckError(f"The reader has {has}. It needs entailment, neutral and contradiction.")

    @property
    def state_width(self) -> int:
        return self.width - len(_LABELS)

    def compute(self, network: nn.Module, inputs: Tensors) -> Tensor:
        output = network(**inputs, output_hidden_states=True)
        return torch.cat([output.logits[:, self.order], output.hidden_states[-1][:, 0]], dim=-1)

    def pool(self, states: Tensor, inputs: Tensors) -> Tensor:
        return states.float()

    def read(self, questions: Sequence[tuple[str, str]], cache: Cache | None) -> list[Tensor]:
        """The reading of each (passage, claim), with no dropout."""

        def encode(batch: list[str]) -> Tensor:
            readings: Tensor = self(self.ask([text.partition(_SEPARATOR)[::2] for text in batch]))
            return readings

        self.eval()
        return encode_once(encode, [_SEPARATOR.join(question) for question in questions], cache, self.identity)

    def ask(self, questions: Sequence[tuple[str, str]]) -> Tokens:
        """`collate`, for one (passage, claim) or more."""
        return self._by_length(self.tokenizer.encode(list(questions)))
