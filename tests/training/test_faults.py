"""Jobs on two nodes, with storage on S3 and MLflow over HTTP, while workers, nodes and drivers are killed."""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

from multicheck import registry
from multicheck.cache import digest
from multicheck.model.manifest import read_manifest
from multicheck.processes import end, family
from multicheck.training.tracking import PARENT, Experiment
from tests.serving.inputs import PAIR
from tests.serving.services import COMMAND, PATIENCE_S, eventually, serving
from tests.training.clusters import BIN, process, two_nodes

pytestmark = pytest.mark.cluster

TUNE = Path(__file__).parents[2] / "tune"
SLOW = {"batch_size": 2, "epochs": 5, "learning_rate": 1e-3}  # epochs that are long enough to be killed in


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with two_nodes(tmp_path_factory.mktemp("cluster")) as running, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", running.variables["MLFLOW_TRACKING_URI"])
        yield running


@pytest.fixture
def experiment(cluster):
    with registry.mlflow_client() as client:
        yield Experiment(client)


@pytest.fixture
def space(recipe_file, tmp_path):
    path = tmp_path / "space.yaml"
    settings = {"set": SLOW, "halving": {"grace_epochs": 5}, "search": {"temperature": [0.2]}}
    path.write_text(yaml.safe_dump({"recipe": str(recipe_file), **settings}))
    return path


def logged_epochs(run):
    return sorted(metric.step for metric in run.client.get_metric_history(run.id, "epoch/train_loss"))


def running(experiment, name):
    return eventually(lambda: experiment.find({"mlflow.runName": name}, finished=False))[0]


def after_epoch(run, number):
    eventually(lambda: number in logged_epochs(run))
    assert SLOW["epochs"] not in logged_epochs(run)


def weights(run):
    return (registry.run_artifact(run.id, "bundle") / "weights.safetensors").read_bytes()


def training_worker(cluster):
    for member in family([cluster.node.pid]):
        with suppress(psutil.Error):
            if "RayTrainWorker" in " ".join(member.cmdline()):
                return member
    raise AssertionError("nothing is training")


@pytest.fixture(scope="module")
def undisturbed(cluster, newsroom, recipe_file, tiny_bundle, tmp_path_factory):
    """A sweep of one trial, submitted as a Ray job, against an untrained champion. Its output and its trial's run."""
    with registry.mlflow_client() as client:
        experiment = Experiment(client)
    first = experiment.open("untrained", {"bundle": "tiny"})
    first.upload(tiny_bundle, "bundle")
    first.close("FINISHED")
    registry.promote(first.register())

    folder = tmp_path_factory.mktemp("job")
    (folder / "sweep.py").write_text((TUNE / "sweep.py").read_text())
    (folder / "space.yaml").write_text(yaml.safe_dump({"recipe": str(recipe_file), "set": SLOW, "search": {}}))
    (cluster.folder / "data").symlink_to(newsroom)  # beside the head's folder, and not in the job's copy
    job = ["python", "sweep.py", "--data", "../data", "--space", "space.yaml"]
    command = [BIN / "ray", "job", "submit", "--working-dir", ".", "--", *job]
    done = subprocess.run(
        command, cwd=folder, env=cluster.variables, capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert done.returncode == 0, done.stdout + done.stderr
    [run] = experiment.find({"winner": "True"})
    return done.stdout, run


def test_a_sweep_finishes_and_its_champion_serves(cluster, undisturbed):
    output, run = undisturbed
    assert "It is now the champion" in output
    [version] = re.findall(r"serve --model models:/(multicheck/\d+)", output)
    assert read_manifest(registry.resolve(None).folder).recipe.epochs == SLOW["epochs"]
    assert "<Key>runs/" not in cluster.objects().replace("<Key>runs/</Key>", "")
    with serving("models:/multicheck@champion", **cluster.variables) as service:
        assert service.client.post("/v1/verify", json=PAIR).json()["model"] == version
    assert logged_epochs(run) == [1, 2, 3, 4, 5]


def test_a_run_whose_worker_and_then_node_die_ends_with_the_undisturbed_weights(
    cluster, undisturbed, experiment, newsroom, recipe_file, tmp_path
):
    settings = [f"--set={key}={value}" for key, value in (SLOW | {"name": "unlucky"}).items()]
    command = [*COMMAND, "train", newsroom, "--recipe", recipe_file, *settings]
    with process(command, cluster.variables, tmp_path / "log") as driver:
        run = running(experiment, "unlucky")
        after_epoch(run, 1)
        training_worker(cluster).kill()
        after_epoch(run, 3)
        assert 1 <= len(set(re.findall(r"checkpoints/(epoch-\d)/", cluster.objects()))) <= 3  # best, last, and the next
        end(family([cluster.node.pid]))
        cluster.add_node()
        assert driver.wait(PATIENCE_S) == 0, (tmp_path / "log").read_text()
    assert logged_epochs(run) == [1, 2, 3, 4, 5]
    assert run.tags["resumed_after_epoch"] in ("3", "4")
    assert digest(weights(run)) == digest(weights(undisturbed[1]))


def test_a_killed_drivers_sweep_resumes_and_leaves_no_run_open(
    cluster, undisturbed, experiment, newsroom, space, tmp_path
):
    command = [sys.executable, TUNE / "sweep.py", "--data", newsroom, "--space", space]
    with process(command, cluster.variables, tmp_path / "log") as driver:
        second = running(experiment, "trial-2")
        after_epoch(second, 2)
        driver.kill()
    before = second.history()
    assert second.status == "RUNNING"

    with process(command, cluster.variables, tmp_path / "log") as driver:
        assert driver.wait(PATIENCE_S) == 0, (tmp_path / "log").read_text()
    assert (tmp_path / "log").read_text().count("trial-1: validation F1") == 1
    assert len(experiment.find({PARENT: second.tags[PARENT]})) == 2
    assert logged_epochs(second) == [1, 2, 3, 4, 5]
    assert second.history()[: len(before)] == before
    assert second.tags["resumed_after_epoch"] >= "2"
    assert experiment.find({}, finished=False) == []
