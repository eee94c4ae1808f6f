"""A job is a run, a sweep or a study: some trials on one split of the data.

Its key comes from its content, so the same command finds an interrupted job's checkpoints and MLflow runs, and
carries on from them.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import ray
from filelock import FileLock, Timeout
from ray.util.placement_group import PlacementGroup

from multicheck.cache import digest
from multicheck.cluster import LOOPBACK_INTERFACE
from multicheck.console import say
from multicheck.data.splits import Splits
from multicheck.environment import RUNTIME_VARIABLE
from multicheck.errors import MultiCheckError
from multicheck.home import home
from multicheck.model.recipe import Recipe
from multicheck.model.revisions import Revisions
from multicheck.registry import mlflow_client
from multicheck.training.compute import WORKER_CPUS, Cluster, Compute, plan
from multicheck.training.dataset import Dataset, load_dataset
from multicheck.training.keys import pin
from multicheck.training.storage import Stored, storage
from multicheck.training.tracking import Experiment, Run


@dataclass(frozen=True)
class Trial:
    """`key` is a hash of all that decides the result: the recipe, its pretrained weights, the code and the data."""

    name: str
    key: str
    recipe: Recipe
    revisions: Revisions
    dataset: Dataset


@dataclass(frozen=True)
class Job:
    key: str
    trials: list[Trial]
    cluster: Cluster
    compute: Compute
    folder: Stored
    experiment: Experiment
    parent: Run | None  # a job of one run needs none

    def data(self, trial: Trial) -> Stored:
        return self.folder / "data" / trial.dataset.fingerprint

    @property
    def variables(self) -> dict[str, str]:
        """For workers, since a cluster that we join has an environment of its own."""
        paths = ("MULTICHECK_HOME", "PYTHONPATH") if len(self.cluster.nodes) == 1 else ()  # of the driver's disk
        variables = {name: os.environ[name] for name in (*paths, RUNTIME_VARIABLE) if name in os.environ}
        if self.cluster.on_loopback:
            variables["GLOO_SOCKET_IFNAME"] = os.environ.get("GLOO_SOCKET_IFNAME", LOOPBACK_INTERFACE)
        # A thread that spins while it waits slows training many times over as soon as anything else wants a core.
        return variables | {"OMP_NUM_THREADS": str(self.compute.threads), "OMP_WAIT_POLICY": "PASSIVE"}


@contextmanager
def open_job(
    recipes: Mapping[str, Recipe], splits: Splits, workers: int, parent: str | None = None, cpus: int = WORKER_CPUS
) -> Iterator[Job]:
    """Load the data for the named recipes, and share it. Only unfinished trials' checkpoints outlive the block."""
    cluster = Cluster.connected()
    compute, root = plan(cluster, workers, len(recipes), cpus), storage(shared=cluster.several_machines)
    pinned = {name: pin(recipe) for name, recipe in recipes.items()}
    if min(len(splits.train), *(recipe.batch_size for recipe in recipes.values())) < workers:
        raise MultiCheckError(f"{workers} workers need a batch_size, and training rows, of at least {workers}.")

    with ExitStack() as stack:
        experiment = Experiment(stack.enter_context(mlflow_client()))
        with _staging() as staging:
            readers = dict.fromkeys(recipe.ocr for recipe, _, _ in pinned.values())
            datasets = {ocr: load_dataset(splits, ocr, staging / str(number)) for number, ocr in enumerate(readers)}
            trials = [
                Trial(name, digest(key, datasets[recipe.ocr].fingerprint)[:16], recipe, revisions, datasets[recipe.ocr])
                for name, (recipe, revisions, key) in pinned.items()
            ]
            content = digest(parent or "", str(workers), *(trial.key for trial in trials))
            key = stack.enter_context(_claimed(content[:12]))
            _free_what_a_killed_driver_held(key)
            stack.callback(_tidy, root / key)
            for number, dataset in enumerate(datasets.values()):
                (root / key / "data" / dataset.fingerprint).upload(staging / str(number))
        run = stack.enter_context(_recorded(experiment.open(parent, {"job": key, "kind": parent}))) if parent else None
        say(f"Training on {compute}. The data's fingerprint is {trials[0].dataset.fingerprint}.")
        yield Job(key, trials, cluster, compute, root / key, experiment, run)


def _free_what_a_killed_driver_held(key: str) -> None:
    """Ray can leak a killed driver's placement groups, and the resumed job would wait for their CPUs for ever."""
    context, record = ray.get_runtime_context(), home("locks") / f"{key}.driver"
    session, _, job_id = (record.read_text() if record.exists() else "").rpartition(" ")
    if session == context.get_session_name() and job_id != context.get_job_id():
        for group_id, group in ray.util.placement_group_table().items():
            if group_id.endswith(job_id) and group["state"] != "REMOVED":  # a group's id ends with its job's
                ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID(bytes.fromhex(group_id))))
    record.write_text(f"{context.get_session_name()} {context.get_job_id()}")


def _tidy(folder: Stored) -> None:
    """Leave only the checkpoints of trials that did not finish."""
    for name in ("data", "tune"):
        (folder / name).delete()
    if folder.is_empty():
        folder.delete()


@contextmanager
def _staging() -> Iterator[Path]:
    """A scratch folder. The next job takes over one that a killed job left, so they cannot pile up."""
    with _claimed("staging") as name:
        shutil.rmtree(home(name))
        try:
            yield home(name)
        finally:
            shutil.rmtree(home(name))


@contextmanager
def _claimed(key: str) -> Iterator[str]:
    """The key, or a variant of it while another process holds it."""
    for attempt in count():
        claimed = f"{key}-{attempt}" if attempt else key
        with suppress(Timeout):
            lock = FileLock(home("locks") / claimed).acquire(blocking=False)
            break
    with lock:
        yield claimed


@contextmanager
def _recorded(run: Run) -> Iterator[Run]:
    try:
        yield run
    except BaseException as error:
        run.close("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    run.close("FINISHED")
