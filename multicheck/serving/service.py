"""Running the service for a while, and rolling a model out to one that runs."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

from multicheck import registry
from multicheck.cluster import ray_cluster
from multicheck.errors import MultiCheckError
from multicheck.model.manifest import read_manifest
from multicheck.processes import free_port
from multicheck.serving import directory
from multicheck.serving.settings import Settings

# A cluster that we join has an environment of its own.
_FORWARDED = (
    "MULTICHECK_OCR_ENGINE",
    "MULTICHECK_OCR_LANGUAGES",
    "MULTICHECK_ALLOW_PRIVATE_URLS",
    "MULTICHECK_RUNTIME",
)
# Left to itself, glibc keeps the memory of the largest images, for each thread: 200 MB in each replica.
_MALLOC = {"MALLOC_ARENA_MAX": "2", "MALLOC_MMAP_THRESHOLD_": "4000000", "MALLOC_TRIM_THRESHOLD_": "16000000"}


@contextmanager
def running(model: str | None, host: str = "127.0.0.1", port: int = 8000, *, verbose: bool = False) -> Iterator[str]:
    """Serve a model for the block, and yield the base URL once it answers. Leaving finishes the requests under way."""
    settings = Settings.from_environment()
    settings.check_host(host)
    if not os.environ.get("RAY_ADDRESS"):
        free_port(host, port)  # before the wait for Ray
    bundle = registry.resolve(model)
    ocr = read_manifest(bundle.folder).recipe.ocr.overridden()
    with _connected(verbose=verbose), ExitStack() as stack:
        import ray
        from ray.serve.schema import ServeApplicationSchema

        from multicheck.serving import keeper, rollout

        if rollout.application():
            raise MultiCheckError(
                "The service already runs on this cluster. Change its model with `multicheck deploy`."
            )
        url = stack.enter_context(_proxy(host, port))
        stack.callback(keeper.dismiss)
        stack.callback(rollout.stop)
        arguments = {**settings.model_dump(), "release": keeper.publish(bundle), "ocr": ocr.model_dump()}
        rollout.start(
            ServeApplicationSchema(
                name=rollout.APPLICATION,
                import_path="multicheck.serving.application:launch",
                args=arguments,
                runtime_env={
                    "env_vars": _MALLOC | {name: os.environ[name] for name in _FORWARDED if name in os.environ}
                },
            )
        )
        with directory.listed(urlsplit(url).port or port, ray.get_runtime_context().gcs_address):
            yield url


def deploy(model: str | None, port: int | None = None, *, verbose: bool = False) -> str:
    """Roll a model out to the service at `RAY_ADDRESS`, or else to the one on this machine. Returns its name."""
    if not os.environ.get("RAY_ADDRESS"):
        address = os.environ["RAY_ADDRESS"] = directory.find(port).ray_address
        if address.startswith("127."):  # or Ray would look for this machine's address on the network
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    bundle = registry.resolve(model)
    with _connected(verbose=verbose):
        from multicheck.serving import rollout

        rollout.replace_model(bundle)
    return bundle.name


@contextmanager
def _proxy(host: str, port: int) -> Iterator[str]:
    """Serve's HTTP proxy. Where the cluster has one already, it keeps its address, and outlives us."""
    from ray import serve

    from multicheck.serving import rollout

    state = rollout.details()
    if state and state.http_options:
        yield _url(state.http_options.host, state.http_options.port)
        return
    port = free_port(host, port)
    try:
        serve.start(http_options={"host": host, "port": port})
        yield _url(host, port)
    finally:
        state = rollout.details()
        if state and not state.applications:
            serve.shutdown()


@contextmanager
def _connected(*, verbose: bool) -> Iterator[None]:
    """Serve logs every step, and Ray prints the death of any actor, even one that was asked to stop."""
    with ExitStack() as stack:
        if not verbose:
            stack.enter_context(patch.object(logging.getLogger("ray.serve"), "disabled", True))
            stack.enter_context(patch("ray._private.worker.print_to_stdstream", lambda *_, **__: None))
        with ray_cluster(verbose=verbose):
            yield


def _url(host: str, port: int) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
