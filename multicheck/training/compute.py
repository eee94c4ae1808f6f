"""How to spread trials over the cluster: on GPUs where it has or can start any, and otherwise on its CPUs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import ray
from ray._private.state import state
from ray.train.v2.api.config import ScalingConfig

from multicheck.errors import MultiCheckError

# The CPUs of one worker, unless it has the machine to itself: enough for a GPU's loader, and about where a CPU trial
# stops gaining from more.
WORKER_CPUS = 5

Resources = Mapping[str, float]


@dataclass(frozen=True)
class Cluster:
    """Every node that is up, or that the autoscaler may start."""

    nodes: Sequence[Resources]
    several_machines: bool = False
    on_loopback: bool = False

    @classmethod
    def connected(cls) -> Self:
        alive = [node for node in ray.nodes() if node["Alive"]]
        addresses = {node["NodeManagerAddress"] for node in alive}
        config = state.get_cluster_config()
        groups = config.node_group_configs if config else []
        possible = [dict(group.resources) for group in groups for _ in range(group.max_count)]
        if len(possible) > len(alive):
            return cls(possible, several_machines=True)
        on_loopback = all(address.startswith("127.") for address in addresses)
        # Whole CPUs that something else holds, such as the service, might never come free.
        free = max(1, math.floor(ray.available_resources().get("CPU", 0)))
        nodes = [node["Resources"] for node in alive]
        nodes = [{**nodes[0], "CPU": min(free, nodes[0].get("CPU", 0))}] if len(nodes) == 1 else nodes
        return cls(nodes, len(addresses) > 1, on_loopback)

    def total(self, resource: str) -> float:
        return sum(node.get(resource, 0) for node in self.nodes)


@dataclass(frozen=True)
class Compute:
    """What one trial gets, and how many run at once."""

    workers: int
    cpus: float  # for each worker
    concurrent: int = 1
    gpu: bool = False
    accelerator: str | None = None

    def __str__(self) -> str:
        device = f"one {self.accelerator or 'GPU'}" if self.gpu else f"{self.cpus:g} CPU" + "s" * (self.cpus != 1)
        workers = f"1 worker with {device}" if self.workers == 1 else f"{self.workers} workers with {device} each"
        return workers if self.concurrent == 1 else f"{workers}, {self.concurrent} at a time"

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))

    def scaling(self) -> ScalingConfig:
        resources = {"CPU": self.cpus, "GPU": 1} if self.gpu else {"CPU": self.cpus}
        return ScalingConfig(
            num_workers=self.workers,
            use_gpu=self.gpu,
            resources_per_worker=resources,
            accelerator_type=self.accelerator,
        )


def plan(cluster: Cluster, workers: int, trials: int, cpus_wanted: int = WORKER_CPUS) -> Compute:
    """Raises if no such cluster could ever run a trial, since Ray would wait for one for ever."""
    with_gpus = [node for node in cluster.nodes if node.get("GPU")]
    if not with_gpus:
        return _on_cpus(cluster, workers, trials, cpus_wanted)
    a100s = [node for node in with_gpus if node.get("accelerator_type:A100")]
    on_a100s = sum(node["GPU"] for node in a100s) >= workers
    nodes = a100s if on_a100s else with_gpus
    gpus = int(sum(node["GPU"] for node in nodes))
    if gpus < workers:
        raise MultiCheckError(f"{workers} workers need a GPU each, and the cluster has {gpus}.")
    cpus = min(WORKER_CPUS, *(node.get("CPU", 0) // node["GPU"] for node in nodes))
    return Compute(workers, cpus, min(trials, gpus // workers), gpu=True, accelerator="A100" if on_a100s else None)


def _on_cpus(cluster: Cluster, workers: int, trials: int, cpus_wanted: int) -> Compute:
    sizes = [int(node.get("CPU", 0)) for node in cluster.nodes]
    if not any(sizes):
        raise MultiCheckError("The cluster has no CPUs to train on.")
    if sum(sizes) < workers:
        return Compute(workers, math.floor(100 / math.ceil(workers / sum(sizes))) / 100)

    def slots(cpus: int) -> int:
        return sum(size // cpus for size in sizes) // workers

    wanted = max(1, min(trials, slots(cpus_wanted)))
    cpus = max(cpus for cpus in range(1, max(sizes) + 1) if slots(cpus) >= wanted)
    return Compute(workers, cpus, min(trials, slots(cpus)))
