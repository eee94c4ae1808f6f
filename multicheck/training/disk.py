"""How much disk a recipe will take, from the configurations of its models alone."""

from dataclasses import dataclass
from functools import cache

import timm
import torch
from transformers import AutoConfig, AutoModel

from multicheck.model.recipe import Recipe
from multicheck.model.revisions import pretrained_names

_HEAD_PARAMETERS = 4_000_000  # about the paper's, at h = 512
_CHECKPOINTS = 3  # the best, the last, and the one that is being written


@dataclass(frozen=True)
class Footprint:
    """In bytes. The bundle stays; the checkpoints go when the run ends."""

    bundle: int
    checkpoints: int


def footprint(recipe: Recipe) -> Footprint | None:
    """None if the hub does not give a model's configuration."""
    try:
        pretrained = sum(_parameters(name, key == "image_encoder") for key, name in pretrained_names(recipe).items())
    except (OSError, RuntimeError, ValueError):
        return None
    learning = _HEAD_PARAMETERS + (0 if recipe.freeze_encoders else pretrained)
    # Four bytes for a weight, and twelve with Adam's two moments.
    return Footprint(4 * (pretrained + _HEAD_PARAMETERS), _CHECKPOINTS * 12 * learning)


@cache
def _parameters(name: str, is_image: bool) -> int:
    with torch.device("meta"):
        network = (
            timm.create_model(name, num_classes=0)
            if is_image
            else AutoModel.from_config(AutoConfig.from_pretrained(name))
        )
    return sum(parameter.numel() for parameter in network.parameters())
