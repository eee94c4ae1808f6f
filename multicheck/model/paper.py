"""The published model: section 4 of the paper."""

from torch import Tensor, nn

from multicheck.model.architecture import Checkpoints, Output
from multicheck.model.backbones import Backbones, Batch, OnBackbones
from multicheck.model.fusion import ContrastiveHead, Fusion, Projection
from multicheck.model.recipe import Recipe
from multicheck.schema import Label


class Paper(OnBackbones):
    def __init__(self, recipe: Recipe, checkpoints: Checkpoints) -> None:
        super().__init__(recipe)
        self.backbones = Backbones(recipe, checkpoints)
        self.project = Projection(self.backbones.text.width, self.backbones.image.width, recipe.latent_size)
        self.fuse = Fusion(recipe)
        self.classify = nn.Linear(recipe.latent_size, len(Label))
        self.contrast = ContrastiveHead(recipe) if recipe.contrastive_weight else None

    def forward(self, batch: Batch, truths: Tensor | None = None) -> Output:
        claim, document = self.project(self.backbones(batch))  # [B, 2h] each
        logits = self.classify(self.fuse(claim, document))
        if self.contrast is None or truths is None:
            return Output(logits, logits.new_zeros(()))
        return Output(logits, self.contrast(claim, document))
