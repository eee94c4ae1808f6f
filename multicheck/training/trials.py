"""Running a job: Ray Tune schedules its trials, each is a Ray Train run, and the driver records them as they go."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import ray
from mlflow import MlflowException
from ray import tune
from rich.progress import Progress, TaskID

from multicheck.cluster import ON_HEAD
from multicheck.console import progress_bar, say
from multicheck.errors import MultiCheckError
from multicheck.training.assignment import Assignment
from multicheck.training.halving import Halving, HalvingSettings
from multicheck.training.history import MEASURED, WATCHED, Epoch
from multicheck.training.job import Job, Trial
from multicheck.training.launch import fit
from multicheck.training.mailbox import Mailbox
from multicheck.training.recording import record_end, record_start
from multicheck.training.tracking import PARENT, Run

ERROR = "error"


def run_trials(
    job: Job,
    done: Mapping[str, Run] | None = None,
    halving: HalvingSettings | None = None,
    *,
    score_untrained: bool = False,
) -> dict[str, Run]:
    """Train all but the trials that are `done`. Returns the run of every trial by key; a failed one is tagged ERROR."""
    runs = dict(done or {})
    due = {trial.key: trial for trial in job.trials if trial.key not in runs}
    if not due:
        return runs
    scheduler = Halving(halving, max(trial.recipe.epochs for trial in job.trials)) if halving else None
    if scheduler:
        for key, run in runs.items():
            scheduler.remember(key, run.history())

    mailbox = ray.remote(num_cpus=0, resources=ON_HEAD)(Mailbox).remote()
    assignments = {key: _assign(job, trial, mailbox, halving, score_untrained) for key, trial in due.items()}

    with progress_bar() as bar:
        recorder = _Recorder(job, due, assignments, scheduler, bar)
        tuner = tune.Tuner(
            tune.with_resources(lambda config: fit(assignments[config["key"]]), ON_HEAD),
            param_space={"key": tune.grid_search(list(due))},
            tune_config=tune.TuneConfig(
                scheduler=scheduler, max_concurrent_trials=job.compute.concurrent, reuse_actors=True
            ),
            run_config=tune.RunConfig(
                name="tune",
                storage_path=job.folder.path,
                storage_filesystem=job.folder.filesystem,
                callbacks=[recorder],
                verbose=0,
            ),
        )
        try:
            tuner.fit()
        finally:
            for key in recorder.bars:
                recorder.runs[key].close("KILLED")
    return runs | recorder.runs


def raise_if_all_failed(runs: Sequence[Run]) -> None:
    if not any(run.status == "FINISHED" for run in runs):
        raise MultiCheckError(runs[0].tags[ERROR])


def _assign(job: Job, trial: Trial, mailbox: object, halving: HalvingSettings | None, untrained: bool) -> Assignment:
    return Assignment(
        key=trial.key,
        recipe=trial.recipe,
        revisions=trial.revisions,
        compute=job.compute,
        data=job.data(trial),
        folder=job.folder / trial.key,
        to_judge=tuple(name for name in trial.dataset.parts if name in ("test", "unlabelled")),
        score_untrained=untrained,
        rungs=halving.rungs(trial.recipe.epochs) if halving else frozenset(),
        mailbox=mailbox,
        variables=job.variables,
    )


@dataclass
class _Recorder(tune.Callback):
    """Runs in the driver. `bars` has an entry for each trial that is under way."""

    job: Job
    trials: Mapping[str, Trial]
    assignments: Mapping[str, Assignment]
    scheduler: Halving | None
    progress: Progress
    runs: dict[str, Run] = field(default_factory=dict)
    bars: dict[str, TaskID] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()  # Tune pickles its callbacks for a restore that we have no use for

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: object) -> None:
        ours = self.trials[trial.config["key"]]
        tags = {"job": self.job.key, "key": ours.key} | ({PARENT: self.job.parent.id} if self.job.parent else {})
        self.runs[ours.key] = run = self.job.experiment.open(ours.name, tags)
        self.bars[ours.key] = self.progress.add_task(f"{ours.name}: preparing", total=None)
        record_start(run, ours.recipe, ours.dataset, self.job.compute.workers)

    def on_step_end(self, iteration: int, trials: list[Any], **info: object) -> None:
        if self.progress.disable or not self.bars:
            return
        progress = ray.get(self.assignments[next(iter(self.bars))].mailbox.progress.remote())
        for key in self.bars.keys() & progress.keys():
            epoch, step, steps = progress[key]
            description = f"{self.trials[key].name}: epoch {epoch} of {self.trials[key].recipe.epochs}"
            self.progress.update(self.bars[key], description=description, completed=step, total=steps)

    def on_trial_result(
        self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **info: object
    ) -> None:
        key = trial.config["key"]
        epoch = Epoch(result["epoch"], {name: result[name] for name in MEASURED})
        if self.scheduler:
            behind = (trial.trial_id, epoch.number) in self.scheduler.behind
            self.assignments[key].mailbox.rule.remote(key, epoch.number, behind)
        with suppress(MlflowException):  # a server that is restarting: the trial's end logs what was missed
            if self.runs[key].log_epoch(epoch) and not self.job.parent:
                say(f"Epoch {epoch.number}: loss {result['train_loss']:.3f}, validation F1 {result[WATCHED]:.3f}")

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: object) -> None:
        ours = self.trials[trial.config["key"]]
        run, assignment = self.runs[ours.key], self.assignments[ours.key]
        if failure := ray.get(assignment.mailbox.failure.remote(ours.key)):
            self._failed(ours, failure)
            return
        with assignment.results.local() as results:
            record_end(run, ours.recipe, ours.dataset, results)
        assignment.folder.delete()
        self._ended(ours, f"validation F1 {run.metrics[WATCHED]:.3f}")

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: object) -> None:
        self._failed(self.trials[trial.config["key"]], "The process that drove the trial died.")

    def _failed(self, trial: Trial, message: str) -> None:
        self.runs[trial.key].log(tags={ERROR: message[-4000:]})
        self.runs[trial.key].close("FAILED")
        self._ended(trial, f"failed: {message.strip().splitlines()[-1]}")

    def _ended(self, trial: Trial, news: str) -> None:
        self.progress.remove_task(self.bars.pop(trial.key))
        if self.job.parent:
            say(f"[{len(self.runs) - len(self.bars)}/{len(self.trials)}] {trial.name}: {news}")
