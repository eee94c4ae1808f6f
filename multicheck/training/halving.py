"""ASHA, asking trials to stop where Tune would kill them.

A killed trial leaves no bundle, no predictions and, with the dashboard off, a placement group that holds its CPUs.
"""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PositiveInt
from ray.tune.experiment import Trial
from ray.tune.schedulers import ASHAScheduler

from multicheck.training.history import WATCHED, Epoch


class HalvingSettings(BaseModel):
    """After `grace_epochs`, and at each multiple of it by `reduction`, the best 1 / `reduction` of trials go on."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    grace_epochs: PositiveInt = 2
    reduction: int = Field(default=2, ge=2)

    def rungs(self, epochs: int) -> frozenset[int]:
        candidates = (self.grace_epochs * self.reduction**power for power in range(epochs.bit_length()))
        return frozenset(rung for rung in candidates if rung < epochs)


class Halving(ASHAScheduler):
    def __init__(self, settings: HalvingSettings, epochs: int) -> None:
        limit = max(epochs, settings.grace_epochs) + 1  # at `max_t`, ASHA stops even the best trial
        super().__init__("epoch", WATCHED, "max", limit, settings.grace_epochs, settings.reduction)
        self.behind: set[tuple[str, int]] = set()  # trial id and epoch

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        if super().on_trial_result(tune_controller, trial, result) == self.STOP:
            self.behind.add((trial.trial_id, result["epoch"]))
        return str(self.CONTINUE)

    def remember(self, key: str, history: Sequence[Epoch]) -> None:
        """Count a trial that ended before the sweep was resumed."""
        trial: Any = SimpleNamespace(trial_id=key)
        self.on_trial_add(None, trial)  # type: ignore[arg-type]
        for epoch in history:
            self.on_trial_result(None, trial, {"epoch": epoch.number, **epoch.metrics})
