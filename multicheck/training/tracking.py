"""The record in MLflow. Only the driver writes it, so workers need no way to reach the store."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, RunTag

from multicheck.home import home
from multicheck.registry import MODEL_NAME, tracking_uri
from multicheck.training.history import WATCHED, Epoch

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]

PARENT = "mlflow.parentRunId"
_PER_EPOCH = "epoch/"  # curves have this prefix, which keeps them apart from the scores of the best epoch


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str

    @property
    def status(self) -> str:
        return str(self.client.get_run(self.id).info.status)

    @property
    def tags(self) -> dict[str, str]:
        return dict(self.client.get_run(self.id).data.tags)

    @property
    def metrics(self) -> dict[str, float]:
        return dict(self.client.get_run(self.id).data.metrics)

    def log(
        self,
        *,
        params: Mapping[str, object] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, object] | None = None,
        step: int = 0,
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            self.id,
            [Metric(name, value, now, step) for name, value in (metrics or {}).items()],
            [Param(name, str(value)) for name, value in (params or {}).items()],
            [RunTag(name, str(value)) for name, value in (tags or {}).items()],
        )

    def log_epoch(self, epoch: Epoch) -> bool:
        """Returns False, and logs nothing, for an epoch that a resumed worker reports again."""
        if any(metric.step == epoch.number for metric in self.client.get_metric_history(self.id, _PER_EPOCH + WATCHED)):
            return False
        self.log(metrics={_PER_EPOCH + name: value for name, value in epoch.metrics.items()}, step=epoch.number)
        return True

    def history(self) -> list[Epoch]:
        epochs: defaultdict[int, dict[str, float]] = defaultdict(dict)
        for name in filter(lambda name: name.startswith(_PER_EPOCH), self.metrics):
            for metric in self.client.get_metric_history(self.id, name):
                epochs[metric.step][name.removeprefix(_PER_EPOCH)] = metric.value
        return [Epoch(number, metrics) for number, metrics in sorted(epochs.items())]

    def upload(self, folder: Path, name: str | None = None) -> None:
        self.client.log_artifacts(self.id, str(folder), name)

    def close(self, status: Status) -> None:
        self.client.set_terminated(self.id, status)

    def register(self) -> str:
        """Make the run's bundle a version of the registered model, if it is none yet, and return its number."""
        try:
            self.client.create_registered_model(MODEL_NAME)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        for version in self.client.search_model_versions(f"name = '{MODEL_NAME}' and run_id = '{self.id}'"):
            return str(version.version)
        source = f"{self.client.get_run(self.id).info.artifact_uri}/bundle"
        return str(self.client.create_model_version(MODEL_NAME, source, run_id=self.id).version)


class Experiment:
    def __init__(self, client: MlflowClient) -> None:
        self.client = client
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or MODEL_NAME
        # A store with no server would put artifacts in the working directory, which may be temporary.
        location = None if tracking_uri().startswith(("http", "databricks")) else home("artifacts").as_uri()
        try:
            self.id = client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
        except MlflowException as error:
            existing = client.get_experiment_by_name(name) if error.error_code == "RESOURCE_ALREADY_EXISTS" else None
            if existing is None:
                raise
            self.id = existing.experiment_id

    def find(self, tags: Mapping[str, str], *, finished: bool | None = None) -> list[Run]:
        """The runs with these tags, newest first."""
        conditions = [f"tags.`{name}` = '{value}'" for name, value in tags.items()]
        if finished is not None:
            conditions.append(f"attributes.status {'=' if finished else '!='} 'FINISHED'")
        return [
            Run(self.client, run.info.run_id) for run in self.client.search_runs([self.id], " and ".join(conditions))
        ]

    def open(self, name: str, tags: Mapping[str, str]) -> Run:
        """The unfinished run with these tags, to carry on with, or else a new one."""
        for run in self.find(tags, finished=False):
            self.client.update_run(run.id, "RUNNING")
            return run
        return Run(self.client, self.client.create_run(self.id, run_name=name, tags=dict(tags)).info.run_id)
