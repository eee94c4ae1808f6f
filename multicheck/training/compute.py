"""How to spread trials over the cluster: on GPUs where it has or can start any, and otherwise on its CPUs."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import ray
import yaml
from ray._private.state import state
from ray.train.v2.api.config import ScalingConfig

from multicheck.errors import MultiCheckError

# The CPUs of one worker, unless it has the machine to itself: enough for a GPU's loader, and about where a CPU trial
# stops gaining from more.
WORKER_CPUS = 5
AUTOSCALER_CONFIG = Path("~/ray_bootstrap_config.yaml")  # where `ray up` leaves the cluster's file on the head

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
        if os.environ.get("RAY_ADDRESS") and (startable := startable_nodes(AUTOSCALER_CONFIG.expanduser())):
            return cls(startable, several_machines=True)
        # CPUs that something else holds, such as the service, might never come free.
        free = state.available_resources_per_node()
        nodes = [_less_busy_cpus(node["Resources"], free.get(node["NodeID"], {})) for node in alive]
        return cls(nodes, len(addresses) > 1, all(address.startswith("127.") for address in addresses))

    def total(self, resource: str) -> float:
        return sum(node.get(resource, 0) for node in self.nodes)


def startable_nodes(path: Path) -> list[Resources]:
    """The workers that a `cluster.yaml` allows, up or not. Ray itself reports only those that are up."""
    config = (yaml.safe_load(path.read_bytes()) if path.exists() else None) or {}
    kinds = {
        name: kind for name, kind in config.get("available_node_types", {}).items() if name != config["head_node_type"]
    }
    return [kind["resources"] for kind in kinds.values() for _ in range(kind.get("max_workers", 0))]


def _less_busy_cpus(node: Resources, free: Resources) -> Resources:
    cpus = max(1, math.floor(free.get("CPU", 0)))
    return node if node.get("GPU") else {**node, "CPU": min(cpus, node.get("CPU", 0))}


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
