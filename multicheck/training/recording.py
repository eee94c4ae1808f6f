"""What a trial leaves in its MLflow run: its recipe at the start, and its scores, predictions and bundle at the end."""

import tempfile
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import yaml
from mlflow.models import Model
from pydantic import TypeAdapter

from multicheck.analysis.metrics import score
from multicheck.analysis.predictions import write_predictions
from multicheck.model.recipe import Recipe
from multicheck.schema import Verdict
from multicheck.training.assignment import BUNDLE, OUTCOME, Outcome
from multicheck.training.dataset import Dataset, Part
from multicheck.training.history import best_epoch
from multicheck.training.tracking import Run

STOPPED_EARLY = "stopped_early"


def record_start(run: Run, recipe: Recipe, dataset: Dataset, workers: int) -> None:
    settings = recipe.model_dump(mode="json")
    [flat] = pd.json_normalize(settings).to_dict("records")
    sizes = {f"{name}_rows": len(part.rows) for name, part in dataset.parts.items()}
    if run.client.get_run(run.id).data.params:  # a resumed run
        return
    run.log(params=flat | sizes | {"data_fingerprint": dataset.fingerprint, "workers": workers})
    run.client.log_text(run.id, yaml.safe_dump(settings, sort_keys=False), "recipe.yaml")


def record_end(run: Run, recipe: Recipe, dataset: Dataset, results: Path) -> None:
    outcome = TypeAdapter(Outcome).validate_json((results / OUTCOME).read_bytes())
    for epoch in outcome.history:
        run.log_epoch(epoch)
    last = outcome.history[-1].number
    metrics = {"best_epoch": float(best_epoch(outcome.history, recipe).number), "epochs_run": float(last)}
    with tempfile.TemporaryDirectory() as scratch:
        for name, part in dataset.parts.items():
            if name in outcome.verdicts:
                named = [
                    verdict.model_copy(update={"model": f"run/{run.id[:8]}"}) for verdict in outcome.verdicts[name]
                ]
                write_predictions(Path(scratch, f"{name}.jsonl"), part.rows, part.complete(named))
                metrics |= _scores(name, part, named)
            if name in outcome.untrained:
                metrics |= _scores(f"untrained/{name}", part, outcome.untrained[name])
        run.upload(Path(scratch), "predictions")

    make_pyfunc(results / BUNDLE, run.id)
    run.upload(results / BUNDLE, BUNDLE)
    stopped = "asha" if outcome.stopped else "patience" if last < recipe.epochs else "no"
    resumed = {} if outcome.resumed_after is None else {"resumed_after_epoch": outcome.resumed_after}
    run.log(metrics=metrics, tags={STOPPED_EARLY: stopped, **resumed})
    run.close("FINISHED")


def make_pyfunc(bundle: Path, run_id: str) -> None:
    """Add the one file that lets `mlflow.pyfunc.load_model` open a bundle."""
    model = Model(artifact_path=BUNDLE, run_id=run_id)
    mlflow.pyfunc.add_to_model(model, loader_module="multicheck.pyfunc")
    model.save(str(bundle / "MLmodel"))


def _scores(prefix: str, part: Part, verdicts: list[Verdict]) -> dict[str, float]:
    truths = [row.truth for row in part.rows if row.truth]
    scores = score(truths, part.complete(verdicts)).flat() if truths else {}
    return {f"{prefix}_{name}": value for name, value in scores.items()}
