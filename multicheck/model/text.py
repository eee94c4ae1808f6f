"""Any Hugging Face text encoder. transformers is imported only when a network is built."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import ClassVar, NamedTuple, cast

import torch
from torch import Tensor, nn

from multicheck.model.checkpoint import Checkpoint, Tensors
from multicheck.model.encoder import Encoder
from multicheck.model.hardware import Runtime
from multicheck.model.tokenizer import Encoded, Tokenizer, load_tokenizer

# The step to which lengths are rounded up, and the padded tokens that a further pass must save to pay for itself.
TORCH_PADDING = 1, 512
EXPORTED_PADDING = 8, 48  # OpenVINO compiles kernels for each new shape

_EXAMPLES = (["The ferry sank at dawn today.", "It did not."], ["Yes."], ["No one was hurt. " * 100, "", "Why?"])


class Tokens(NamedTuple):
    """Texts sorted by length into padded groups, and the rows that put them back in order."""

    groups: list[dict[str, Tensor]]
    restore: Tensor


class TextEncoder(Encoder):
    auto_class: ClassVar[str] = "AutoModel"
    bfloat16_tolerance = 0.05

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, max_tokens: int) -> None:
        super().__init__(checkpoint, runtime)
        self.max_tokens = max_tokens

    @property
    def identity(self) -> str:
        return f"{super().identity} {self.max_tokens}"

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.checkpoint, self.max_tokens)

    def empty_network(self) -> nn.Module:
        import transformers
        from transformers.initialization import no_init_weights

        transformers.logging.set_verbosity_error()  # tracing touches properties that warn
        with self.checkpoint.folder() as folder, no_init_weights():
            config = transformers.AutoConfig.from_pretrained(folder)
            network = getattr(transformers, self.auto_class).from_config(config, dtype=torch.float32)
        network.tie_weights()  # skipped along with the initialisation
        if config.model_type == "deberta":
            _mend_deberta_autocast(network)
        return cast(nn.Module, network)

    def compute(self, network: nn.Module, inputs: Tensors) -> Tensor:
        """[N, L, width]. Pooling comes after, so that the selector and the text encoder can share one export."""
        states: Tensor = network(**inputs).last_hidden_state
        return states

    def pool(self, states: Tensor, inputs: Tensors) -> Tensor:
        """The [CLS] state."""
        return states[:, 0]

    def examples(self) -> Sequence[Tensors]:
        encoded = map(self.tokenizer.encode, _EXAMPLES)
        return [self._padded(rows, range(len(rows["input_ids"])), max(map(len, rows["input_ids"]))) for rows in encoded]

    def collate(self, texts: Sequence[str]) -> Tokens:
        # A word is at least a token, so the rest of a long document need not be tokenized only to be cut off.
        return self._by_length(self.tokenizer.encode([_first_words(text, 2 * self.max_tokens) for text in texts]))

    def forward(self, tokens: Tokens) -> Tensor:
        """[N, width]."""
        vectors = torch.cat([self.pool(self.run(group), group) for group in tokens.groups])
        return vectors[tokens.restore]

    def _by_length(self, encoded: Encoded) -> Tokens:
        """Pad no further than pays. Short claims beside long documents get a pass of their own."""
        in_torch = self.network is not None or self.runtime is Runtime.TORCH
        step, pass_tokens = TORCH_PADDING if in_torch else EXPORTED_PADDING
        rounded = [min(len(ids) + -len(ids) % step, self.max_tokens) for ids in encoded["input_ids"]]
        lengths, order = torch.tensor(rounded).sort(stable=True)
        groups = (rows.tolist() for rows in order.split(list(_group_sizes(lengths, pass_tokens))))
        return Tokens([self._padded(encoded, rows, rounded[rows[-1]]) for rows in groups], order.argsort())

    def _padded(self, encoded: Encoded, rows: Sequence[int], length: int) -> dict[str, Tensor]:
        return {
            name: torch.tensor([(encoded[name][row] + [value] * length)[:length] for row in rows])
            for name, value in self.tokenizer.padding.items()
        }


def _group_sizes(lengths: Tensor, pass_tokens: int) -> Iterator[int]:
    """Cut sorted lengths where that saves the most padding, for as long as a cut pays for its pass."""
    saved = torch.arange(1, len(lengths) + 1) * (lengths[-1] - lengths)  # by a cut after each row
    if saved.max() < pass_tokens:
        return iter([len(lengths)])
    return chain(*(_group_sizes(part, pass_tokens) for part in lengths.tensor_split([int(saved.argmax()) + 1])))


def _mend_deberta_autocast(network: nn.Module) -> None:
    """A float32 bias makes the first DeBERTa's queries float32, and it then masks bfloat16 scores with a value that
    overflows them. Its queries, values and their biases all pass through one method, so cast them there."""

    def in_step(split_heads: Callable[[Tensor], Tensor], states: Tensor) -> Tensor:
        return split_heads(states.bfloat16() if torch.is_autocast_enabled(states.device.type) else states)

    for module in network.modules():
        if split_heads := getattr(module, "transpose_for_scores", None):
            module.transpose_for_scores = partial(in_step, split_heads)  # type: ignore[assignment]


def _first_words(text: str, count: int) -> str:
    words = text.split(maxsplit=count)
    return text[: -len(words[-1])] if len(words) > count else text
