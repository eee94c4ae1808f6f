"""Probabilities that mean what they say, and the confidence below which a verdict needs review."""

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor

from multicheck.model.losses import negative_log_likelihood
from multicheck.schema import Label, Stance, stance_of

MIN_ROWS = 100
MIN_CONFIDENCE = 0.55  # whatever the error rate allows, a near toss-up is flagged


class Calibration(BaseModel):
    """Fitted on `rows` validation rows. The default is for a model that has had none. It never changes a label."""

    model_config = ConfigDict(frozen=True)

    temperature: float = 1.0
    thresholds: dict[Stance, float] = dict.fromkeys(Stance, 0.9)
    rows: int = 0

    def probabilities(self, logits: Tensor) -> Tensor:
        return (logits.float() / self.temperature).softmax(-1)


def fit_calibration(logits: Tensor, truths: Tensor, error_rate: float) -> Calibration:
    """[N, 5] twice. Each stance gets its own threshold, so that an easy one does not hide the errors of a hard one."""
    if len(logits) < MIN_ROWS:
        return Calibration()
    candidates = torch.logspace(-0.7, 1.0, 200).tolist()
    temperature = min(candidates, key=lambda t: float(negative_log_likelihood(logits / t, truths).mean()))
    confidence, labels = Calibration(temperature=temperature).probabilities(logits).max(-1)
    wrong = ~truths.gather(1, labels[:, None])[:, 0]
    thresholds = {}
    for stance in Stance:
        said = torch.tensor([stance_of(label) is stance for label in Label])[labels]
        thresholds[stance] = _threshold(confidence[said], wrong[said], error_rate)
    return Calibration(temperature=temperature, thresholds=thresholds, rows=len(logits))


def _threshold(confidence: Tensor, wrong: Tensor, error_rate: float) -> float:
    """The lowest confidence above which at most `error_rate` of the verdicts are wrong."""
    confidence, order = confidence.sort(descending=True)
    # Errors that were seen are noisy, and those that the confidences predict may be biased, so take their mean. Half
    # an error more keeps a lucky handful of rows from setting the threshold.
    errors = ((wrong[order].float() + 1 - confidence) / 2).cumsum(0) + 0.5
    safe = errors / torch.arange(2, len(wrong) + 2) <= error_rate
    if not safe.any():
        return 1.01
    lowest = float(confidence[safe].min())
    if safe[-1]:  # no row speaks against a lower confidence, so take one at its word
        lowest = min(lowest, 1 - error_rate)
    return max(MIN_CONFIDENCE, lowest)
