from pathlib import Path

import pytest

from multicheck.errors import MultiCheckError
from multicheck.training.compute import Cluster, Compute, plan, startable_nodes
from multicheck.training.storage import storage

HEAD = {"CPU": 16}
A100 = {"CPU": 96, "GPU": 8, "accelerator_type:A100": 1}
T4 = {"CPU": 4, "GPU": 1, "accelerator_type:T4": 1}


@pytest.mark.parametrize(
    ("nodes", "workers", "trials", "expected"),
    [
        ([{"CPU": 2}], 1, 4, Compute(1, 2)),
        ([{"CPU": 2}], 2, 1, Compute(2, 1)),
        ([{"CPU": 2}], 3, 1, Compute(3, 0.5)),
        ([HEAD], 1, 1, Compute(1, 16)),
        ([HEAD], 1, 8, Compute(1, 5, concurrent=3)),
        ([{"CPU": 0}, {"CPU": 4}, {"CPU": 4}], 2, 1, Compute(2, 4)),
        ([HEAD, A100, T4], 2, 24, Compute(2, 5, concurrent=4, gpu=True, accelerator="A100")),
        ([HEAD, T4], 1, 24, Compute(1, 4, gpu=True)),
    ],
)
def test_trials_get_a100s_where_there_are_any_and_always_fit(nodes, workers, trials, expected):
    compute = plan(Cluster(nodes), workers, trials)
    assert compute == expected
    assert compute.scaling().total_resources["CPU"] * compute.concurrent <= Cluster(nodes).total("CPU")


def test_a100s_that_the_autoscaler_has_yet_to_start_count(tmp_path):
    nodes = startable_nodes(Path(__file__).parents[2] / "cluster.yaml")
    assert plan(Cluster(nodes), 1, 68) == Compute(1, 5, concurrent=16, gpu=True, accelerator="A100")
    (tmp_path / "empty.yaml").write_text("{}")
    assert startable_nodes(tmp_path / "empty.yaml") == startable_nodes(tmp_path / "missing.yaml") == []


def test_more_workers_than_gpus_is_refused_rather_than_awaited():
    with pytest.raises(MultiCheckError, match="the cluster has 1"):
        plan(Cluster([HEAD, T4]), 2, 1)


def test_several_machines_need_shared_storage():
    with pytest.raises(MultiCheckError, match="MULTICHECK_STORAGE"):
        storage(shared=True)
