"""The paper's comparison model, as its section 5.2 describes it. This is not the original Pre-CoFactv2."""

import torch
from torch import Tensor, nn

from multicheck.model.architecture import Checkpoints, Output
from multicheck.model.backbones import Backbones, Batch, OnBackbones
from multicheck.model.losses import supervised_contrastive
from multicheck.model.recipe import BaselineRecipe
from multicheck.schema import Label

HEAD_WIDTH = 64  # 12 heads do not divide 256, so attention has a width of its own


class Adapter(nn.Module):
    """A projection with a residual bottleneck: [..., width] -> [..., h]."""

    def __init__(self, width: int, h: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(width, h)
        self.adapt = nn.Sequential(nn.Linear(h, h // 4), nn.GELU(), nn.Linear(h // 4, h), nn.Dropout(dropout))

    def forward(self, features: Tensor) -> Tensor:
        projected: Tensor = self.project(features)
        adapted: Tensor = projected + self.adapt(projected)
        return adapted


class Baseline(OnBackbones):
    def __init__(self, recipe: BaselineRecipe, checkpoints: Checkpoints) -> None:
        super().__init__(recipe)
        h, wide = recipe.latent_size, recipe.attention_heads * HEAD_WIDTH
        self.backbones = Backbones(recipe, checkpoints, with_ocr=False)
        self.text = Adapter(self.backbones.text.width, h, recipe.dropout)
        self.image = Adapter(self.backbones.image.width, h, recipe.dropout)
        self.widen, self.narrow = nn.Linear(h, wide), nn.Linear(wide, h)
        self.attention = nn.MultiheadAttention(wide, recipe.attention_heads, recipe.dropout, batch_first=True)
        self.fuse = nn.Linear(4 * h, h)
        self.classify = nn.Sequential(nn.ReLU(), nn.Dropout(recipe.dropout), nn.Linear(h, len(Label)))

    def forward(self, batch: Batch, truths: Tensor | None = None) -> Output:
        features = self.backbones(batch)
        images = self.image(features.image) * features.has_image[..., None]
        inputs = torch.cat([self.text(features.text), images], dim=1)  # [B, 4, h]
        wide = self.widen(inputs)
        attended = inputs + self.narrow(self.attention(wide, wide, wide, need_weights=False)[0])
        fused = self.fuse(attended.flatten(1))  # [B, h]
        logits = self.classify(fused)
        if truths is None:
            return Output(logits, logits.new_zeros(()))
        return Output(
            logits, self.recipe.contrastive_weight * supervised_contrastive(fused, truths, self.recipe.temperature)
        )
