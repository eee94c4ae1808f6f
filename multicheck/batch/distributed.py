"""Judging shards with Ray Data, on workers that may share no disk with the driver.

    shards, waiting on the driver's disk --> packed with their files, on the driver's node --> judged, anywhere

Ray Data packs only as fast as the workers judge. The bundle reaches them through the object store.
"""

import logging
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from multicheck import environment
from multicheck.batch.shards import Shard, judge, pack
from multicheck.cluster import ray_cluster
from multicheck.data.fetch import Fetcher
from multicheck.errors import MultiCheckError
from multicheck.home import home
from multicheck.registry import Resolved
from multicheck.schema import Verdict

if TYPE_CHECKING:
    from ray import ObjectRef

    from multicheck.verifier import Verifier

WORKERS_PER_GPU = 4  # most of a worker's time goes to decoding and OCR, on its CPU


def judge_on_cluster(shards: Iterable[Shard], bundle: Resolved) -> Iterator[dict[str, Verdict]]:
    """The verdicts of each shard, in the order that they are finished."""
    with ray_cluster(), tempfile.TemporaryDirectory(prefix="multicheck-shards-") as waiting:
        import ray

        paths = []
        for number, shard in enumerate(shards):
            paths.append(Path(waiting, str(number)))
            paths[-1].write_bytes(pickle.dumps(shard))
        files = (path for path in bundle.folder.rglob("*") if path.is_file())
        model = ray.put({path.relative_to(bundle.folder): path.read_bytes() for path in files})
        settings = {name: value for name, value in os.environ.items() if name.startswith("MULTICHECK_")}
        settings.pop("MULTICHECK_HOME", None)  # a folder on this machine

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False  # ours counts rows, and knows of those from an earlier run
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        judged = (
            ray.data.from_items([{"path": str(path)} for path in paths], override_num_blocks=len(paths))
            .map(
                _pack,
                compute=ray.data.TaskPoolStrategy(size=2),
                num_cpus=0,  # a head node often offers none
                label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
                runtime_env={"env_vars": {"MULTICHECK_HOME": str(home())}},
            )
            .map(
                _Worker,
                fn_constructor_args=([model], bundle.name, settings),
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=len(paths)),
                num_cpus=1,
                num_gpus=1 / WORKERS_PER_GPU if ray.cluster_resources().get("GPU") else 0,
            )
        )
        for row in judged.iter_rows():
            if isinstance(result := pickle.loads(row["result"]), MultiCheckError):
                raise result
            yield result


def _pack(row: dict[str, str]) -> dict[str, bytes]:
    shard: Shard = pickle.loads(Path(row["path"]).read_bytes())
    fetcher = Fetcher()
    return {"shard": pickle.dumps({key: pack(pair, fetcher) for key, pair in shard.items()})}


class _Worker:
    def __init__(self, model: "list[ObjectRef[dict[Path, bytes]]]", name: str, settings: dict[str, str]) -> None:
        os.environ.update(settings)
        environment.configure()
        (self._model,), self._name = model, name  # in a list, or Ray would fetch it and keep a copy

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        try:
            return {"result": pickle.dumps(judge(self._verifier, pickle.loads(row["shard"])))}
        except MultiCheckError as error:  # as a value, so that the user sees a line and not Ray's traceback
            return {"result": pickle.dumps(error)}

    @cached_property
    def _verifier(self) -> "Verifier":
        import ray

        from multicheck.verifier import Verifier

        with tempfile.TemporaryDirectory(prefix="multicheck-bundle-") as folder:
            for name, content in ray.get(self._model).items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            return Verifier(Resolved(Path(folder), self._name))
