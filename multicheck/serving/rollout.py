"""Putting the application on a Ray cluster, and changing its model.

Both go through Serve's declarative config, as `serve deploy` does, since only that can replace one deployment
while the others keep running. Its public client needs the dashboard, which an embedded cluster does without.
"""

import re
import time
from collections.abc import Iterator

from ray import serve
from ray.serve._private.client import ServeControllerClient
from ray.serve.context import _get_global_client
from ray.serve.schema import (
    ApplicationDetails,
    ApplicationStatus,
    ServeApplicationSchema,
    ServeDeploySchema,
    ServeInstanceDetails,
)

from multicheck.errors import MultiCheckError
from multicheck.registry import Resolved
from multicheck.serving import keeper
from multicheck.serving.replicas import RELEASE_VARIABLE

APPLICATION = "multicheck"
PATIENCE_S = 900  # for a large model on a busy machine, or for the autoscaler to bring a node

_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception): (.+)$", re.MULTILINE)


def details() -> ServeInstanceDetails | None:
    """The state of Serve on the cluster, if it runs there."""
    client = _get_global_client(raise_if_no_controller_running=False)
    return ServeInstanceDetails(**client.get_serve_details()) if client else None


def application() -> ApplicationDetails | None:
    state = details()
    return state.applications.get(APPLICATION) if state else None


def http_host() -> str:
    """The address that Serve's proxies listen on."""
    return _client().http_config.host or ""


def start(config: ServeApplicationSchema) -> None:
    """Return once the application answers."""
    _submit(config)
    _wait()
    _client().wait_for_proxies_serving()


def replace_model(bundle: Resolved) -> None:
    """Roll a model out. On any failure, the one that was serving stays."""
    _settled()
    release = keeper.publish(bundle)
    running, previous = _settled()  # again, because copying a bundle takes a while
    before = running.deployments["Model"].deployment_config.model_dump(exclude_unset=True)["ray_actor_options"]
    variables = before.get("runtime_env", {}).get("env_vars", {})
    environment = {**before.get("runtime_env", {}), "env_vars": {**variables, RELEASE_VARIABLE: release}}
    config = previous.model_dump(exclude_unset=True)
    overrides = {deployment["name"]: deployment for deployment in config.get("deployments", [])}
    options = {**before, "runtime_env": environment}
    overrides["Model"] = {**overrides.get("Model", {}), "name": "Model", "ray_actor_options": options}
    try:
        _submit(ServeApplicationSchema(**{**config, "deployments": list(overrides.values())}))
        _wait(replacing=running.deployments["Model"].target_version)
    except (MultiCheckError, KeyboardInterrupt):
        _submit(previous)
        keeper.forget(release)
        raise
    if RELEASE_VARIABLE in variables:  # a config's own release stays, since submitting that config again restores it
        keeper.forget(variables[RELEASE_VARIABLE])


def stop() -> None:
    """Serve would stop all deployments at once, so first the ingress refuses new work and finishes what it has."""
    running = application()
    if running is None:
        return
    ingress = running.deployments.get("Ingress")
    if ingress and any(replica.state == "RUNNING" for replica in ingress.replicas):
        serve.get_app_handle(APPLICATION).broadcast("drain").results(return_exceptions=True)
    serve.delete(APPLICATION)


def _client() -> ServeControllerClient:
    client = _get_global_client()
    assert client is not None  # it raises instead
    return client


def _submit(config: ServeApplicationSchema) -> None:
    """Serve deletes every configured application that a submission leaves out, so the others go along."""
    state = details()
    assert state is not None
    others = [
        other.deployed_app_config
        for name, other in state.applications.items()
        if name != APPLICATION and other.deployed_app_config and other.status != ApplicationStatus.DELETING
    ]
    everything = ServeDeploySchema(applications=[*others, config], target_capacity=state.target_capacity)
    _client().deploy_apps(everything)


def _settled() -> tuple[ApplicationDetails, ServeApplicationSchema]:
    """The application and its config, once any other deploy has ended."""
    for current in _watch():
        if current is not None and current.status == ApplicationStatus.DEPLOYING:
            continue
        if current and current.deployed_app_config and "Model" in current.deployments:
            return current, current.deployed_app_config
        raise MultiCheckError(f"No Serve config on this cluster has started an application named {APPLICATION!r}.")
    raise MultiCheckError("An earlier deploy has not ended. See `serve status`.")


def _watch() -> Iterator[ApplicationDetails | None]:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        yield application()
        time.sleep(0.25)


def _wait(replacing: str | None = None) -> None:
    """Until the application runs, with no replica left of the model deployment's version `replacing`."""
    for current in _watch():
        if current is None:
            raise MultiCheckError("The service stopped.")
        model = current.deployments.get("Model")
        if model and replacing is not None and model.target_version == replacing:
            continue  # the controller has yet to act, and its status is about the last config
        if current.status == ApplicationStatus.DEPLOY_FAILED:
            raise MultiCheckError(_reason(current))
        replaced = model and all(replica.version == model.target_version for replica in model.replicas)
        if current.status == ApplicationStatus.RUNNING and replaced:
            return
    raise MultiCheckError(f"The service was not ready after {PATIENCE_S} seconds. Has the cluster CPUs to spare?")


def _reason(failed: ApplicationDetails) -> str:
    """The last line of the traceback that Serve reports."""
    for name, deployment in failed.deployments.items():
        if deployment.status == "DEPLOY_FAILED":
            found = _EXCEPTION.findall(deployment.message)
            what = "The model did not load" if name == "Model" else f"The {name} deployment did not start"
            return f"{what}: {found[-1] if found else deployment.message}"
    found = _EXCEPTION.findall(failed.message)
    return f"The service did not start: {found[-1] if found else failed.message}"
