"""What each epoch measured, and which epoch was best."""

from collections.abc import Sequence
from dataclasses import dataclass

WATCHED = "val_weighted_f1"  # by the scheduler, early stopping, ASHA and the choice of a winner
MEASURED = ("train_loss", "learning_rate", "seconds", WATCHED, "val_macro_f1", "val_accuracy")


@dataclass(frozen=True)
class Epoch:
    number: int  # from 1
    metrics: dict[str, float]


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    """The first of them, if several are equal."""
    return max(history, key=lambda epoch: epoch.metrics[WATCHED])
