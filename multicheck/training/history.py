"""What each epoch measured, and which epoch was best."""

from collections.abc import Sequence
from dataclasses import dataclass

from multicheck.model.recipe import Recipe

WATCHED = "val_weighted_f1"  # by ASHA and the choice of a winner
MEASURED = ("train_loss", "learning_rate", "seconds", WATCHED, "val_macro_f1", "val_accuracy", "val_loss")


@dataclass(frozen=True)
class Epoch:
    number: int  # from 1
    metrics: dict[str, float]


def merit(epoch: Epoch, recipe: Recipe) -> float:
    """What chooses the best epoch, lowers the learning rate and ends a run. More is better."""
    return -epoch.metrics["val_loss"] if recipe.best_by == "loss" else epoch.metrics[WATCHED]


def best_epoch(history: Sequence[Epoch], recipe: Recipe) -> Epoch:
    """The earliest, of several that are as good."""
    return max(history, key=lambda epoch: merit(epoch, recipe))
