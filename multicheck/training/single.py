"""One training run, recorded and registered."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from multicheck.data.splits import Splits
from multicheck.files import staged
from multicheck.model.recipe import Recipe
from multicheck.registry import run_artifact
from multicheck.training.job import open_job
from multicheck.training.trials import raise_if_all_failed, run_trials


@dataclass(frozen=True)
class Trained:
    run_id: str
    version: str
    metrics: dict[str, float]


def train(recipe: Recipe, splits: Splits, workers: int = 1, out: Path | None = None) -> Trained:
    """Needs a Ray cluster. The bundle is in MLflow, and copied to `out`."""
    with open_job({recipe.name: recipe}, splits, workers) as job:
        # Only `default` has anything to say before it is trained.
        [run] = run_trials(job, score_untrained=recipe.architecture == "default").values()
        raise_if_all_failed([run])
        trained = Trained(run.id, run.register(), run.metrics)
    if out:
        with staged(out) as draft:
            shutil.copytree(run_artifact(run.id, "bundle"), draft)
    return trained
