"""Runs, sweeps and studies on real Ray and a real MLflow store. They share one Ray instance and one home."""

import json
import os
import re
import shutil
from pathlib import Path

import mlflow
import pytest
import torch
import yaml
from typer.testing import CliRunner

from multicheck import Verifier, registry
from multicheck.cli import app
from multicheck.cluster import ray_cluster
from multicheck.data.splits import from_folder
from multicheck.data.tables import Mapping, read_labelled
from multicheck.errors import MultiCheckError
from multicheck.home import home
from multicheck.loading import Loader
from multicheck.model.bundle import build
from multicheck.schema import Example
from multicheck.training import single
from multicheck.training.design import load_design
from multicheck.training.examples import pair_key, read_examples
from multicheck.training.job import open_job
from multicheck.training.loop import Loop
from multicheck.training.promotion import challenge
from multicheck.training.space import load_space
from multicheck.training.study import study
from multicheck.training.sweep import sweep
from multicheck.training.tracking import PARENT, Experiment, Run
from tests import backbones

pytestmark = pytest.mark.ray

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def experiment(tmp_path_factory, sample):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MULTICHECK_HOME", str(tmp_path_factory.mktemp("jobs")))
        with ray_cluster(num_cpus=2), registry.mlflow_client() as client:
            yield Experiment(client)


@pytest.fixture(scope="module")
def splits(newsroom):
    return from_folder(str(newsroom), None, Mapping())


def register(experiment, bundle):
    run = experiment.open("by hand", {"bundle": bundle.name})
    run.upload(bundle, "bundle")
    run.close("FINISHED")
    return run.register()


@pytest.fixture(scope="module")
def swept(experiment, splits, recipe_file, tiny_bundle):
    """An untrained champion, and then a sweep whose second trial cannot learn."""
    registry.promote(register(experiment, tiny_bundle))
    space = {"recipe": recipe_file.name, "halving": {"grace_epochs": 2}, "search": {"learning_rate": [1e-9]}}
    recipe_file.with_name("space.yaml").write_text(yaml.safe_dump(space))
    return sweep(load_space(str(recipe_file.with_name("space.yaml"))), splits)


@pytest.fixture(scope="module")
def trials(experiment, swept):
    [parent] = experiment.find({"kind": "sweep"}, finished=True)
    return {run.tags["mlflow.runName"]: run for run in experiment.find({PARENT: parent.id})}


def test_every_trial_is_a_closed_child_with_its_recipe_data_epochs_predictions_and_bundle(trials):
    assert {name: (run.status, run.tags["stopped_early"], len(run.history())) for name, run in trials.items()} == {
        "trial-1": ("FINISHED", "no", 4),
        "trial-2": ("FINISHED", "asha", 2),
    }
    params = [run.client.get_run(run.id).data.params for run in trials.values()]
    assert {each["learning_rate"] for each in params} == {"0.003", "1e-09"}
    assert len({each["data_fingerprint"] for each in params}) == 1
    for run in trials.values():
        assert len(registry.run_artifact(run.id, "predictions/val.jsonl").read_text().splitlines()) == 40
        assert Verifier.load(f"runs:/{run.id}").recipe.epochs == 4
    assert not list(home("runs").iterdir())


def test_the_bundle_is_the_best_epoch_and_evaluate_gives_the_recorded_score(trials, newsroom):
    run = trials["trial-1"]
    assert run.metrics["val_weighted_f1"] == max(epoch.metrics["val_weighted_f1"] for epoch in run.history())
    result = CliRunner().invoke(app, ["evaluate", str(newsroom / "test.csv"), "--model", f"runs:/{run.id}", "--json"])
    assert json.loads(result.stdout)["weighted_f1"] == pytest.approx(run.metrics["test_weighted_f1"])


def test_a_winner_that_beats_the_incumbent_is_the_champion_and_loads_as_a_pyfunc(swept, newsroom, monkeypatch):
    assert swept.decision.promoted
    assert [result.name for result in swept.results] == ["trial-1", "trial-2"]
    pairs = [row.pair for row in read_labelled(newsroom / "test.csv")[:3]]
    verdicts = Verifier.load().verify(pairs)
    assert verdicts[0].model == f"multicheck/{swept.version}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", registry.tracking_uri())
    frame = mlflow.pyfunc.load_model("models:/multicheck@champion").predict([pair.model_dump() for pair in pairs])
    assert list(frame["probabilities"]) == [pytest.approx(verdict.probabilities, abs=1e-4) for verdict in verdicts]


def test_a_draw_keeps_the_champion_and_rows_that_it_trained_on_do_not_count(
    experiment, swept, trials, splits, tiny_recipe, tmp_path
):
    winner = trials["trial-1"]
    with open_job({"again": tiny_recipe}, splits, 1) as job:
        [trial] = job.trials
        with job.data(trial).local() as folder:
            keys = [pair_key(example.pair) for example in read_examples(folder / "val.arrow")]
        for learnt, reason in [(keys[:10], "on 30 validation rows (10 more"), (keys, "trained on all 40")]:
            twin = shutil.copytree(registry.run_artifact(winner.id, "bundle"), tmp_path / f"twin-{len(learnt)}")
            (twin / "trained-on.txt").write_text("\n".join(learnt))
            version = register(experiment, twin)
            assert CliRunner().invoke(app, ["promote", version]).exit_code == 0
            decision = challenge(job, trial, winner, swept.version)
            assert not decision.promoted
            assert reason in decision.reason
            assert registry.resolve(None).name == f"multicheck/{version}"


def test_two_ray_workers_learn_what_one_does_and_unlabelled_rows_get_predictions(
    experiment, tiny_recipe, newsroom, recipe_file, tmp_path
):
    (tmp_path / "new.csv").write_text("claim,document\nThe bridge is open.,It is.\n,No claim here.\n")
    settings = {"image_encoder": backbones.vit(tmp_path / "vit"), "dropout": 0, "epochs": 1, "learning_rate": 1e-4}
    arguments = [newsroom / "train.csv", "--val", newsroom / "val.csv", "--test", tmp_path / "new.csv", "--workers", 2]
    arguments += [
        "--recipe",
        recipe_file,
        "--out",
        tmp_path / "bundle",
        *(f"--set={k}={v}" for k, v in settings.items()),
    ]
    result = CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False)
    run = Run(experiment.client, re.search(r"MLflow run (\w+)", result.stdout)[1])

    loader = Loader(tiny_recipe.ocr)
    examples = [Example(loader.load(row.pair), row.truth) for row in read_labelled(newsroom / "train.csv")]
    [alone] = Loop(build(tiny_recipe.changed(settings)), examples, examples[:1], torch.device("cpu")).epochs()
    assert run.history()[0].metrics["train_loss"] == pytest.approx(alone.metrics["train_loss"], abs=1e-4)
    assert Verifier.load(tmp_path / "bundle").recipe.epochs == 1
    judged, failed = map(
        json.loads, Path(re.search(r"unlabelled rows: (.+)", result.stdout)[1]).read_text().splitlines()
    )
    assert "label" in judged
    assert "There is no claim" in failed["error"]


def test_an_error_in_a_worker_reaches_the_user_in_a_line_and_fails_the_run(experiment, tiny_recipe, splits):
    with pytest.raises(MultiCheckError, match=r"^There is no fusion 'relatonal'.*Did you mean 'relational'\?$"):
        single.train(tiny_recipe.changed({"name": "misspelt", "fusion": "relatonal"}), splits)
    [run] = experiment.find({"mlflow.runName": "misspelt"})
    assert run.status == "FAILED"


def test_the_docs_example_of_a_new_fusion_is_debugged_and_then_studied_once(
    experiment, tiny_recipe, recipe_file, splits, tmp_path, monkeypatch
):
    page = (DOCS / "your-own-idea.md").read_text()
    fusion, debugging = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    [design] = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", page, re.DOTALL))
    (tmp_path / "gated.py").write_text(fusion)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    names = {}
    exec(debugging.replace('"paper-small"', repr(str(recipe_file))), names)
    assert names["model"].fuse.relate.gate.weight.grad.abs().sum() > 0

    (tmp_path / "study.yaml").write_text(
        yaml.safe_dump(design | {"recipe": str(recipe_file), "seeds": [42]}, sort_keys=False)
    )
    champion = registry.champion()
    first = study(load_design(str(tmp_path / "study.yaml")), splits)
    second = study(load_design(str(tmp_path / "study.yaml")), splits)
    assert [len(experiment.find({PARENT: each.run_id})) for each in (first, second)] == [2, 0]
    assert second.findings == first.findings
    [comparison] = first.findings.comparisons
    assert Run(experiment.client, first.run_id).metrics == first.findings.flat()
    assert comparison.mcnemar is not None
    assert "gated" in (registry.run_artifact(first.run_id, "report") / "report.html").read_text()
    assert registry.champion() == champion
