"""From readings to the five labels: a prior that needs no training, and a correction to it that starts at zero.

Every stance logit here is the log-odds of Support or of Refute, in that order, against Insufficient.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from multicheck.model.recipe import DefaultRecipe

IMPOSSIBLE = -1e4

# The prior's constants. Pairs are for Support and for Refute.
SOFTENING = 0.6  # NLI models are overconfident
SUPPORT_GATE = 0.22  # the relevance below which a passage is about something else; Refute's gate is in the recipe
SUPPORT_GATE_PER_RIVAL = 0.015
GATE_SLOPE = 25.0
GATE_SLACK = 1.5  # in logits
OVERLAP_WEIGHT = 0.25
PLAIN_CLAIM_WORDS = 9
LONG_CLAIM = (2.5, -3.0)  # one sentence seldom entails all of a long claim, and often seems to contradict a part
LESSER_PASSAGE = (0.0, -15.0)  # a passage about a side matter often seems to contradict
CERTAINTY = (0.0, 8.5)  # the logits of contradiction over neutral that count
DISSENT = (-8.0, 2.0)  # the log-odds of the strongest contradiction that count
NO_DISSENT = -4.5
IMAGE_SLOPE = 40.0

# How far a unit of weight moves a logit. With one learning rate and one penalty for all weights, the few scores learn
# quickly, and the reader's wide state and the fusion only as far as many rows agree.
SCORE_GAIN = 3.0
STATE_GAIN = 0.2
FUSION_GAIN = 0.02
PENALTY = 3.0


class Passages(NamedTuple):
    """What selection measured for up to K passages of each pair: [B, K] each."""

    present: Tensor
    similarity: Tensor
    overlap: Tensor
    rivals: Tensor
    claim_words: Tensor
    denied: Tensor


def prior(readings: Tensor, passages: Passages, recipe: DefaultRecipe) -> tuple[Tensor, Tensor]:
    """What the reader says of each passage, and whether the passage is related enough to say it: [B, K, 2] each."""
    margins = readings[..., [0, 2]] - readings[..., 1:2]
    length = (passages.claim_words / PLAIN_CLAIM_WORDS).clamp(1, 3).log()[..., None]
    relevance = (passages.similarity + OVERLAP_WEIGHT * passages.overlap)[..., None]
    shortfall = relevance.amax(dim=1, keepdim=True) - relevance
    says = (
        SOFTENING * margins + length * margins.new_tensor(LONG_CLAIM) + shortfall * margins.new_tensor(LESSER_PASSAGE)
    )

    # The reader calls unrelated text a contradiction too, but is less sure of it. A long claim resembles any text on
    # its topic, so it needs a closer one.
    rivals, certainty = passages.rivals.clamp(min=1).log(), margins[..., 1].clamp(*CERTAINTY)
    support_gate = SUPPORT_GATE + SUPPORT_GATE_PER_RIVAL * rivals
    refute_gate = recipe.refute_gate + recipe.refute_gate_per_rival * rivals - recipe.certainty_weight * certainty
    gates = torch.stack([support_gate, refute_gate], dim=-1)
    related = GATE_SLOPE * (relevance - gates - recipe.long_claim_gate * length)

    # A long claim keeps its allowance only as far as no passage contradicts it.
    against = torch.minimum(says, related)[..., 1].masked_fill(~passages.present, DISSENT[0])
    dissent = against.amax(dim=1, keepdim=True).clamp(*DISSENT) - NO_DISSENT
    return says - length * dissent[..., None] * says.new_tensor([recipe.dissent_weight, 0]), related


class Head(nn.Module):
    image_threshold: Tensor
    rows: Tensor
    strictness: Tensor

    def __init__(self, recipe: DefaultRecipe, state_width: int) -> None:
        super().__init__()
        self.recipe = recipe
        self.register_buffer("image_threshold", torch.tensor(recipe.image_threshold))
        self.register_buffer("rows", torch.tensor(1.0))  # how many it trains on
        self.register_buffer("strictness", torch.tensor(0.0))  # logits by which calibration has narrowed the gate
        self.by_passage = nn.Linear(8 + state_width, 4, bias=False)
        self.by_pair = nn.Linear(10 + state_width + recipe.latent_size, 2, bias=False)
        self.by_image = nn.Linear(2, 1, bias=False)
        self.forget()

    def forget(self) -> None:
        """Be the prior."""
        for weight in (*self.parameters(), self.strictness):
            nn.init.zeros_(weight)

    def penalty(self) -> Tensor:
        """Holds the correction near zero, and less so the more rows there are to learn from."""
        return PENALTY * torch.stack([weight.square().sum() for weight in self.parameters()]).sum() / self.rows

    def forward(self, readings: Tensor, passages: Passages, fused: Tensor, likeness: Tensor, both: Tensor) -> Tensor:
        """[B, K, 3 + state width], passages, [B, h], the images' cosine [B], whether there are two [B] -> [B, 5]."""
        stance = self._stance(readings, passages, fused)
        margin = likeness - self.image_threshold
        correction = self.by_image(SCORE_GAIN * torch.stack([10 * margin, torch.ones_like(margin)], dim=-1))[:, 0]
        alike = torch.where(both, IMAGE_SLOPE * margin + correction, IMPOSSIBLE)
        same, other = F.logsigmoid(alike), F.logsigmoid(-alike)
        support, refute = stance.unbind(-1)
        return torch.stack([support + same, support + other, same, other, refute], dim=-1)

    def _stance(self, readings: Tensor, passages: Passages, fused: Tensor) -> Tensor:
        says, related = prior(readings, passages, self.recipe)
        absent = ~passages.present[..., None]
        state = STATE_GAIN * F.layer_norm(readings[..., 3:], readings[..., 3:].shape[-1:])
        similarity, overlap = 4 * (passages.similarity[..., None] - 0.4), 2 * (passages.overlap[..., None] - 0.3)
        rivals, ones = passages.rivals.clamp(min=1).log()[..., None] / 2, torch.ones_like(similarity)
        scores = torch.cat([says / 3, (related / 5).tanh(), similarity, overlap, rivals, ones], dim=-1)  # [B, K, 8]

        more_said, more_related = self.by_passage(torch.cat([SCORE_GAIN * scores, state], dim=-1)).chunk(2, dim=-1)
        each = torch.minimum(says + more_said, related + more_related - self.strictness)  # [B, K, 2]
        strongest = each.masked_fill(absent, IMPOSSIBLE).amax(dim=1)

        attention = (similarity.masked_fill(absent, IMPOSSIBLE)).softmax(dim=1)
        most_said = (says / 3).masked_fill(absent, -3).amax(dim=1)
        pooled = [SCORE_GAIN * most_said, SCORE_GAIN * (attention * scores).sum(1), (attention * state).sum(1)]
        stance = strongest + self.by_pair(torch.cat([*pooled, FUSION_GAIN * fused], dim=-1))

        # Rules that no table can train away: the gate gives only so far, a passage that is denied refutes, and no
        # passage says nothing.
        stance = torch.minimum(stance, (related + GATE_SLACK).masked_fill(absent, IMPOSSIBLE).amax(dim=1))
        support = torch.minimum(says, related)[..., 0].masked_fill(~passages.present, IMPOSSIBLE)
        denied = passages.denied.gather(1, support.argmax(dim=1, keepdim=True)) & (stance[:, :1] > stance[:, 1:])
        stance = torch.where(denied & (stance[:, :1] > 0), stance.flip(-1), stance)
        return torch.where(passages.present.any(dim=1, keepdim=True), stance, -4.0)
