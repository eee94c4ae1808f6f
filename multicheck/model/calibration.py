"""Probabilities that mean what they say, and the confidence below which a verdict needs review."""

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor

from multicheck.model.losses import negative_log_likelihood

MIN_ROWS = 100


class Calibration(BaseModel):
    """Fitted on `rows` validation rows. The default is for a model that has had none. It never changes a label."""

    model_config = ConfigDict(frozen=True)

    temperature: float = 1.0
    threshold: float = 0.9
    rows: int = 0

    def probabilities(self, logits: Tensor) -> Tensor:
        return (logits.float() / self.temperature).softmax(-1)


def fit_calibration(logits: Tensor, truths: Tensor, error_rate: float) -> Calibration:
    """[N, 5] twice. The threshold is the lowest above which at most `error_rate` of the verdicts are wrong."""
    if len(logits) < MIN_ROWS:
        return Calibration()
    candidates = torch.logspace(-0.7, 1.0, 200).tolist()
    temperature = min(candidates, key=lambda t: float(negative_log_likelihood(logits / t, truths).mean()))
    confidence, label = Calibration(temperature=temperature).probabilities(logits).max(-1)
    confidence, order = confidence.sort(descending=True)
    wrong = ~truths.gather(1, label[:, None])[order, 0]
    # One error more than was seen, so that a lucky handful of rows does not set the threshold.
    safe = (wrong.cumsum(0) + 1) / torch.arange(2, len(wrong) + 2) <= error_rate
    threshold = float(confidence[safe].min()) if safe.any() else 1.01
    return Calibration(temperature=temperature, threshold=threshold, rows=len(logits))
