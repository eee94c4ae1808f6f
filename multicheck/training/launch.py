"""One trial of Ray Tune, which is one run of Ray Train. Several processes of each trial import this, so it is light."""

from typing import Any

import ray
from ray._private.services import get_webui_url_from_internal_kv
from ray.train.v2._internal.execution.callback import WorkerGroupCallback
from ray.train.v2.api.config import CheckpointConfig, FailureConfig, RunConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.train.v2.api.exceptions import TrainingFailedError
from ray.tune.integration.ray_train import TuneReportCallback

from multicheck.errors import MultiCheckError
from multicheck.training.assignment import RANK, Assignment

RETRIES = 3  # of a trial whose worker or node dies


def fit(assignment: Assignment) -> None:
    """In a folder that has checkpoints, Ray Train resumes from the last."""

    def work() -> MultiCheckError | None:
        from multicheck.training import worker

        return worker.work(assignment)

    trainer = _trainer_type(assignment.compute.workers)(
        work,
        scaling_config=assignment.compute.scaling(),
        run_config=RunConfig(  # type: ignore[arg-type]  # Ray annotates with the classes of Train V1
            name="checkpoints",
            storage_path=assignment.folder.path,
            storage_filesystem=assignment.folder.filesystem,
            checkpoint_config=CheckpointConfig(num_to_keep=1, checkpoint_score_attribute=RANK),
            failure_config=FailureConfig(max_failures=RETRIES),
            callbacks=[TuneReportCallback()],
            worker_runtime_env={"env_vars": assignment.variables},
        ),
    )
    try:
        failure = trainer.fit().return_value  # type: ignore[attr-defined]
    except TrainingFailedError as error:
        failure = error
    if failure:  # not raised, because Tune would print its traceback
        ray.get(assignment.mailbox.fail.remote(assignment.key, str(failure)))


def _trainer_type(workers: int) -> type[DataParallelTrainer]:
    """A lone worker needs no process group, which would open a port and load torch in two more processes."""
    base: Any = DataParallelTrainer
    if workers > 1:
        from ray.train.v2.torch.torch_trainer import TorchTrainer as base

    class Trainer(base):
        def _create_default_callbacks(self) -> list[object]:
            """Less two that each start a process. The cleaner of placement groups works through the dashboard: without
            one it cleans nothing, and holds up the end of every trial for twelve seconds."""
            idle = ["DatasetsCallback"] + (
                [] if get_webui_url_from_internal_kv() else ["PlacementGroupCleanerCallback"]
            )
            kept = [callback for callback in super()._create_default_callbacks() if type(callback).__name__ not in idle]
            return [_NoDatasets(), *kept]

    return Trainer


class _NoDatasets(WorkerGroupCallback):
    """Workers map their data from a file, and use nothing of Ray Data."""

    def before_init_train_context(self, workers: list[Any]) -> dict[str, list[Any]]:
        return {"dataset_shard_provider": [None] * len(workers)}
