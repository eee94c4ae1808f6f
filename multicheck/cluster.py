"""Joining the Ray cluster at `RAY_ADDRESS`, or else running a private one that stays on loopback."""

import logging
import os
import site
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import psutil

from multicheck import environment
from multicheck.errors import MultiCheckError
from multicheck.home import home
from multicheck.processes import end, family

LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
ON_HEAD = {"node:__internal_head__": 0.001}  # resources for what must outlast the other nodes, and needs no CPU


@contextmanager
def ray_cluster(*, dashboard: bool = False, num_cpus: int | None = None, verbose: bool = False) -> Iterator[None]:
    """Be connected to Ray for the block. A cluster that this starts is gone after it, with all its processes.

    `dashboard` and `num_cpus` shape only a cluster that this starts.
    """
    environment.configure()
    import ray

    if ray.is_initialized():
        yield
        return
    level = logging.INFO if verbose else logging.ERROR
    address = os.environ.get("RAY_ADDRESS")
    if address:
        try:
            ray.init(address, logging_level=level, log_to_driver=verbose)
        except ConnectionError as error:
            raise MultiCheckError(f"No Ray cluster answers at RAY_ADDRESS={address}: {error}") from error
        try:
            yield
        finally:
            ray.shutdown()
        return
    earlier = set(psutil.Process().children())
    with _on_loopback():
        ray.init("local", num_cpus=num_cpus, include_dashboard=dashboard, logging_level=level, log_to_driver=verbose)
        daemons = [daemon.pid for daemon in set(psutil.Process().children()) - earlier]
        try:
            yield
        finally:
            processes = family(daemons)
            ray.shutdown()  # returns while workers and agents still run
            end(processes)


def head_home() -> Path:
    """A home folder for a Ray head, which asks cloud metadata addresses where it is unless it finds this file."""
    folder = home("ray")
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    return folder


@contextmanager
def _on_loopback() -> Iterator[None]:
    from ray._private import ray_constants, services

    os.environ.setdefault(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, "0")
    reachable = ray_constants.env_bool(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, False)
    # A signal to our whole process group would kill Ray's daemons under a service that is still draining. Only Linux
    # ends them with us wherever they are; elsewhere Ray's own clean-up needs them in the group.
    apart = {"process_group": 0} if sys.platform == "linux" else {}
    with (
        patch.object(services, "ConsolePopen", partial(services.ConsolePopen, **apart)),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", reachable),  # Ray read the variable when it was imported
        patch.object(services, "start_api_server", _in_head_home(services.start_api_server)),
    ):
        yield


def _in_head_home(start: Callable[..., object]) -> Callable[..., object]:
    """Ray has no switch for the metadata requests. Move the one process that makes them; workers keep their home."""
    variables = {
        "HOME": str(head_home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_TOKEN_PATH": os.environ.get("RAY_AUTH_TOKEN_PATH", str(Path.home() / ".ray" / "auth_token")),
    }
    moved: Callable[..., object] = patch.dict(os.environ, variables)(start)
    return moved
