"""What the driver hands to the workers of a trial, and what they leave for it."""

from dataclasses import dataclass
from typing import Any

from multicheck.model.recipe import Recipe
from multicheck.model.revisions import Revisions
from multicheck.schema import Verdict
from multicheck.training.compute import Compute
from multicheck.training.examples import PartName
from multicheck.training.history import Epoch
from multicheck.training.storage import Stored

BUNDLE, OUTCOME = "bundle", "outcome.json"
RANK = "checkpoint_rank"  # Ray keeps the highest checkpoint by this, and the last


@dataclass(frozen=True)
class Assignment:
    key: str
    recipe: Recipe
    revisions: Revisions
    compute: Compute
    data: Stored
    folder: Stored
    to_judge: tuple[PartName, ...]
    score_untrained: bool
    rungs: frozenset[int]  # the epochs after which ASHA rules
    mailbox: Any  # the handle of a Mailbox actor
    variables: dict[str, str]

    @property
    def results(self) -> Stored:
        """Holds BUNDLE and OUTCOME once the trial has ended."""
        return self.folder / "results"


@dataclass(frozen=True)
class Outcome:
    history: list[Epoch]
    stopped: bool
    resumed_after: int | None  # the epoch of the checkpoint that the last try started from
    verdicts: dict[PartName, list[Verdict]]
    untrained: dict[PartName, list[Verdict]]
