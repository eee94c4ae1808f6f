"""A study: every cell of a design trained once, and one report on them all."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from multicheck.analysis.audit import audit
from multicheck.analysis.findings import Findings, System
from multicheck.analysis.predictions import Predictions, read_predictions
from multicheck.analysis.report import write_report
from multicheck.console import say
from multicheck.data.splits import Splits
from multicheck.errors import MultiCheckError
from multicheck.registry import run_artifact
from multicheck.training.design import Arm, Design
from multicheck.training.job import Job, open_job
from multicheck.training.recording import STOPPED_EARLY
from multicheck.training.tracking import Run
from multicheck.training.trials import ERROR, raise_if_all_failed, run_trials

REPORT = "report"


@dataclass(frozen=True)
class Studied:
    run_id: str
    findings: Findings
    failures: dict[str, str]  # by cell


def study(design: Design, splits: Splits, workers: int = 1) -> Studied:
    """Needs a Ray cluster. A cell that any earlier job has finished is not trained again."""
    if not splits.test:
        raise MultiCheckError("A study needs labelled test rows. With --split paper it tests on val.csv.")
    recipes = {cell.name: cell.recipe for cell in design.cells}
    with open_job(recipes, splits, workers, "study", design.file.cpus) as job:
        parent = job.parent
        assert parent is not None
        parent.log(params={"cells": len(recipes), "data_fingerprint": job.trials[0].dataset.fingerprint})
        parent.client.log_dict(parent.id, design.file.model_dump(mode="json"), "study.yaml")

        done = _finished_before(job)
        if done:
            say(f"{len(done)} of {len(recipes)} cells are finished already.")
        by_key = run_trials(job, done)
        runs = {trial.name: by_key[trial.key] for trial in job.trials}
        raise_if_all_failed(list(runs.values()))
        failures = {name: run.tags[ERROR] for name, run in runs.items() if run.status != "FINISHED"}
        parent.client.log_dict(parent.id, {name: run.id for name, run in runs.items()}, "cells.json")

        seeds: defaultdict[Arm, dict[str, Predictions]] = defaultdict(dict)
        for cell in design.cells:
            if cell.name not in failures:
                predictions = run_artifact(runs[cell.name].id, "predictions/test.jsonl")
                seeds[cell.arm][str(cell.recipe.seed)] = read_predictions(predictions)
        findings = _report(design, splits, seeds, parent)
        parent.log(metrics=findings.flat(), tags={"failed_cells": len(failures)})
        return Studied(parent.id, findings, failures)


def _finished_before(job: Job) -> dict[str, Run]:
    """A trial that ASHA cut short has the same key as the cell, and is no stand-in for it."""
    return {
        trial.key: run
        for trial in job.trials
        for run in job.experiment.find({"key": trial.key}, finished=True)
        if run.tags[STOPPED_EARLY] != "asha"
    }


def _report(design: Design, splits: Splits, seeds: dict[Arm, dict[str, Predictions]], parent: Run) -> Findings:
    systems = {arm: System(arm.name, predictions, arm.variant) for arm, predictions in seeds.items()}
    comparisons = [(systems[a].title, systems[b].title) for a, b in design.comparisons if {a, b} <= systems.keys()]
    shortcuts = audit({"train": splits.train, "val": splits.val, "test": splits.test})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, REPORT)
        findings = write_report(
            folder, list(systems.values()), comparisons, rows=splits.test, audit=shortcuts, title=design.file.title
        )
        parent.upload(folder, REPORT)
    return findings
