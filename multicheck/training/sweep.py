"""A sweep: trials from a search space under ASHA, and a winner that may become the champion."""

from dataclasses import dataclass

from multicheck.data.splits import Splits
from multicheck.errors import MultiCheckError
from multicheck.model.recipe import Recipe
from multicheck.training.history import WATCHED
from multicheck.training.job import open_job
from multicheck.training.promotion import Decision, challenge
from multicheck.training.recording import STOPPED_EARLY
from multicheck.training.space import Space
from multicheck.training.tracking import PARENT
from multicheck.training.trials import raise_if_all_failed, run_trials


@dataclass(frozen=True)
class Result:
    """`metrics` is empty for a trial that failed."""

    name: str
    recipe: Recipe
    metrics: dict[str, float]
    ending: str


@dataclass(frozen=True)
class Swept:
    results: list[Result]  # best first
    version: str  # the winner's
    decision: Decision


def sweep(space: Space, splits: Splits, workers: int = 1) -> Swept:
    """Needs a Ray cluster."""
    recipes = {f"trial-{number}": recipe for number, recipe in enumerate(space.recipes(), start=1)}
    with open_job(recipes, splits, workers, "sweep") as job:
        parent = job.parent
        assert parent is not None
        fingerprint = job.trials[0].dataset.fingerprint
        parent.log(params={"recipe": space.recipe, "trials": len(recipes), "data_fingerprint": fingerprint})
        parent.client.log_dict(parent.id, space.model_dump(exclude_none=True, mode="json"), "space.yaml")

        done = {run.tags["key"]: run for run in job.experiment.find({PARENT: parent.id}, finished=True)}
        runs = run_trials(job, done, space.halving)
        raise_if_all_failed(list(runs.values()))
        finished = [trial for trial in job.trials if runs[trial.key].status == "FINISHED"]
        finished.sort(key=lambda trial: -runs[trial.key].metrics[WATCHED])
        winner = runs[finished[0].key]

        version = winner.register()
        if splits.generated:
            decision = Decision(False, "it was trained on the generated sample")
        else:
            try:
                decision = challenge(job, finished[0], winner, version)
            except MultiCheckError as error:
                decision = Decision(False, f"the incumbent could not be scored ({error.message.rstrip('.')})")
        winner.log(tags={"winner": True})
        parent.log(
            metrics={name: value for name, value in winner.metrics.items() if name.startswith(("val_", "test_"))},
            tags={"winner_run": winner.id, "version": version, "promoted": decision.promoted, "why": decision.reason},
        )

        endings = {"asha": "stopped by ASHA", "patience": "stopped improving", "no": "ran to the end"}
        results = [
            Result(trial.name, trial.recipe, runs[trial.key].metrics, endings[runs[trial.key].tags[STOPPED_EARLY]])
            for trial in finished
        ]
        failures = [Result(trial.name, trial.recipe, {}, "failed") for trial in job.trials if trial not in finished]
        return Swept(results + failures, version, decision)
