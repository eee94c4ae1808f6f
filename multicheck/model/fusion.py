"""The paper's fusion module and contrastive head."""

import pkgutil

import torch
from torch import Tensor, nn

from multicheck.errors import MultiCheckError, suggest
from multicheck.model.backbones import Features
from multicheck.model.losses import info_nce
from multicheck.model.recipe import Recipe


class Relation(nn.Module):
    """Joins a claim and a document: [B, width] twice -> [B, any width]. Subclass this to try a fusion of your own."""

    def __init__(self, width: int) -> None:
        super().__init__()


class Relational(Relation):
    def forward(self, claim: Tensor, document: Tensor) -> Tensor:
        """Where the two sides differ, where they agree, and the sides themselves: [B, 2h] twice -> [B, 8h]."""
        return torch.cat([(claim - document).abs(), claim * document, claim, document], dim=-1)


class Concatenation(Relation):
    def forward(self, claim: Tensor, document: Tensor) -> Tensor:
        return torch.cat([claim, document], dim=-1)


RELATIONS: dict[str, type[Relation]] = {"relational": Relational, "concatenation": Concatenation}


class Projection(nn.Module):
    """Puts text and images in one latent space. A missing image is a zero vector there."""

    def __init__(self, text_width: int, image_width: int, h: int) -> None:
        super().__init__()
        self.text = nn.Linear(text_width, h)
        self.image = nn.Linear(image_width, h)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        """The claim and the document, each [B, 2h]."""
        image = self.image(features.image) * features.has_image[..., None]
        claim, document = torch.cat([self.text(features.text), image], dim=-1).unbind(dim=1)
        return claim, document


class Fusion(nn.Module):
    """[B, 2h] twice -> [B, h]."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        h = recipe.latent_size
        self.relate = find_relation(recipe.fusion)(2 * h)
        width = self.relate.eval()(torch.zeros(1, 2 * h), torch.zeros(1, 2 * h)).shape[-1]
        self.network = nn.Sequential(nn.Linear(width, h), nn.GELU(), nn.Dropout(recipe.dropout))

    def forward(self, claim: Tensor, document: Tensor) -> Tensor:
        fused: Tensor = self.network(self.relate(claim, document))
        return fused


class ContrastiveHead(nn.Module):
    """λ times the symmetric InfoNCE loss between projected claims and documents: [B, 2h] twice -> a scalar."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        h = recipe.latent_size
        self.project = nn.Sequential(nn.Linear(2 * h, h), nn.ReLU(), nn.Linear(h, h))
        self.weight, self.temperature = recipe.contrastive_weight, recipe.temperature

    def forward(self, claim: Tensor, document: Tensor, keys: Tensor | None = None) -> Tensor:
        return self.weight * info_nce(self.project(claim), self.project(document), self.temperature, keys)


def find_relation(name: str) -> type[Relation]:
    if name in RELATIONS:
        return RELATIONS[name]
    if ":" not in name:
        raise MultiCheckError(f"There is no fusion {name!r}, and it is not 'module:Class'. {suggest(name, RELATIONS)}")
    try:
        relation = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise MultiCheckError(f"Cannot import the fusion {name!r}: {error}. Is its folder on PYTHONPATH?") from error
    if not (isinstance(relation, type) and issubclass(relation, Relation)):
        raise MultiCheckError(f"The fusion {name!r} must subclass multicheck.model.fusion.Relation.")
    return relation
