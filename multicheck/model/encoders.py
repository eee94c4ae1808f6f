"""Any Hugging Face text encoder and any timm vision encoder, behind two small modules.

Each is built either from pretrained weights, by name, or empty from the folder that its `save_assets` wrote, for a
bundle's weights to fill.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import timm
import torch
import transformers
from timm.models._hub import save_config_for_hf
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase
from transformers.initialization import no_init_weights

from multicheck.data.images import decode
from multicheck.errors import MultiCheckError

# A second pass has a fixed cost, so it must save this many padded tokens.
SPLIT_SAVES_TOKENS = 512


class Tokens(NamedTuple):
    """Texts sorted by length into one or two padded groups, and the rows that put them back in order."""

    groups: list[dict[str, Tensor]]
    restore: Tensor


def load_transformer(
    name: str, assets: Path | None, auto_class: type = AutoModel
) -> tuple[PreTrainedTokenizerBase, PreTrainedModel]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if assets:
        with no_init_weights():
            empty = auto_class.from_config(AutoConfig.from_pretrained(assets), dtype=torch.float32)  # type: ignore[attr-defined]
        return AutoTokenizer.from_pretrained(assets), empty
    try:
        return AutoTokenizer.from_pretrained(name), auto_class.from_pretrained(name, dtype=torch.float32)  # type: ignore[attr-defined]
    except (OSError, ValueError) as error:
        raise MultiCheckError(f"Cannot load the text model {name!r}: {str(error).splitlines()[0]}") from error


def pad_by_length(tokenizer: PreTrainedTokenizerBase, encoded: transformers.BatchEncoding) -> Tokens:
    """Pad no further than needed. Short claims beside long documents get a pass of their own."""
    lengths, order = torch.tensor([len(ids) for ids in encoded["input_ids"]]).sort(stable=True)
    saved = torch.arange(1, len(lengths) + 1) * (lengths[-1] - lengths)  # by a cut after each row
    parts = order.tensor_split([int(saved.argmax()) + 1]) if saved.max() >= SPLIT_SAVES_TOKENS else [order]
    groups = [{key: [rows[i] for i in part.tolist()] for key, rows in encoded.items()} for part in parts]
    padded = [dict(tokenizer.pad(group, padding_side="right", return_tensors="pt")) for group in groups]
    return Tokens(padded, order.argsort())


class TextEncoder(nn.Module):
    def __init__(self, name: str, max_tokens: int, assets: Path | None = None) -> None:
        super().__init__()
        self.tokenizer, self.network = load_transformer(name, assets)
        self.width: int = self.network.config.hidden_size
        self.max_tokens = max_tokens
        if self.network.config.model_type == "deberta":
            _mend_deberta_autocast(self.network)
        if max_tokens > self.tokenizer.model_max_length:
            raise MultiCheckError(f"max_tokens is {max_tokens}, and {name} reads {self.tokenizer.model_max_length}.")

    def save_assets(self, folder: Path) -> None:
        self.network.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def collate(self, texts: Sequence[str]) -> Tokens:
        # A word is at least a token, so the rest of a long document need not be tokenized only to be cut off.
        starts = [_first_words(text, 2 * self.max_tokens) for text in texts]
        return pad_by_length(self.tokenizer, self.tokenizer(starts, truncation=True, max_length=self.max_tokens))

    def forward(self, tokens: Tokens) -> Tensor:
        """The [CLS] state of each text: [N, width]."""
        device = self.network.device
        groups = [{key: value.to(device, non_blocking=True) for key, value in group.items()} for group in tokens.groups]
        return torch.cat([self.network(**group).last_hidden_state[:, 0] for group in groups])[tokens.restore.to(device)]


class ImageEncoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, assets: Path | None = None) -> None:
        super().__init__()
        try:
            network = timm.create_model(f"local-dir:{assets}" if assets else name, pretrained=not assets, num_classes=0)
        except (OSError, RuntimeError, ValueError) as error:
            raise MultiCheckError(f"Cannot load the image model {name!r}: {str(error).splitlines()[0]}") from error
        self.network = network.to(memory_format=torch.channels_last)
        self.width = cast(int, self.network.head_hidden_size)
        self.has_batch_norm = any(isinstance(module, nn.modules.batchnorm._BatchNorm) for module in network.modules())

        # Pixels stay bytes until they reach the device, which moves a quarter of the data.
        config = timm.data.resolve_model_data_config(network)
        self.shape: tuple[int, int, int] = config["input_size"]
        self.transform = timm.data.create_transform(**config, normalize=False)
        self.register_buffer("mean", torch.tensor(config["mean"]).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(config["std"]).view(-1, 1, 1), persistent=False)

    def save_assets(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_config_for_hf(self.network, str(folder / "config.json"))

    def collate(self, images: Sequence[bytes]) -> Tensor:
        """Image files -> [N, 3, H, W] bytes. N may be 0."""
        pixels = torch.empty(len(images), *self.shape, dtype=torch.uint8, memory_format=torch.channels_last)
        for row, data in enumerate(images):
            image = decode(data)
            # The transform scales the short side up and keeps the middle, so a thin strip would grow to gigabytes.
            left, top = max(0, image.width - 16 * image.height) // 2, max(0, image.height - 16 * image.width) // 2
            pixels[row] = self.transform(image.crop((left, top, image.width - left, image.height - top)))
        return pixels

    def forward(self, pixels: Tensor) -> Tensor:
        """[N, 3, H, W] bytes -> [N, width]."""
        # Batch norm that is synchronised across workers needs every one of them, even one with no images.
        if not len(pixels) and not (self.training and self.has_batch_norm):
            return self.mean.new_zeros(0, self.width)
        features: Tensor = self.network((pixels.to(self.mean.device, non_blocking=True) / 255 - self.mean) / self.std)
        return features


def _mend_deberta_autocast(network: nn.Module) -> None:
    """A float32 bias makes the first DeBERTa's queries float32, and it then masks bfloat16 scores with a value that
    overflows them. Its queries, values and their biases all pass through one method, so cast them there."""

    def cast(split_heads: Callable[[Tensor], Tensor], states: Tensor) -> Tensor:
        return split_heads(states.bfloat16() if torch.is_autocast_enabled(states.device.type) else states)

    for module in network.modules():
        if split_heads := getattr(module, "transpose_for_scores", None):
            module.transpose_for_scores = partial(cast, split_heads)  # type: ignore[assignment]


def _first_words(text: str, count: int) -> str:
    words = text.split(maxsplit=count)
    return text[: -len(words[-1])] if len(words) > count else text
