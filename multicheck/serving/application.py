"""The Serve application: an ingress, a model deployment and an OCR deployment, each scaling by itself."""

from typing import Any

import ray
from fastapi import FastAPI
from ray import serve
from ray.serve.config import AutoscalingConfig, BackpressureConfig
from ray.serve.handle import DeploymentHandle

from multicheck import registry
from multicheck.model.manifest import read_manifest
from multicheck.ocr import OcrSettings
from multicheck.serving import keeper, rollout
from multicheck.serving.api import create_app
from multicheck.serving.guard import Room
from multicheck.serving.pipeline import Pipeline
from multicheck.serving.replicas import MODEL_BATCH, ModelReplica, OcrReplica, listen_on_node_address
from multicheck.serving.settings import Settings

# What a replica reserves, which is not what it may use. Two cores must hold every replica, and a deploy's new ones.
_CPU_SHARE = 0.25
_GPU_SHARE = 0.25
_MOST_THREADS = 4


class Arguments(Settings):
    """The `args` of a Serve config. `model` is looked up on the cluster."""

    model: str | None = None


class Launch(Settings):
    """The `args` that `multicheck serve` passes, once it has sent the model to the cluster itself."""

    release: str
    ocr: OcrSettings


@serve.ingress()
class Ingress:
    def __init__(self, model: DeploymentHandle[Any], ocr: DeploymentHandle[Any], settings: Settings) -> None:
        listen_on_node_address()
        # Checked here because a config can name any host, and a builder is not told which.
        settings.check_host(rollout.http_host())
        self._room = Room(settings.max_pending)
        recorder = keeper.Recorder()
        self._app = create_app(Pipeline(model, ocr, settings, recorder), settings, self._room, recorder)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._app

    async def drain(self) -> None:
        await self._room.close()


def build(arguments: Arguments) -> serve.Application:
    """The entry point of `serve run` and `serve deploy`."""
    bundle = registry.resolve(arguments.model)
    ocr = read_manifest(bundle.folder).recipe.ocr.overridden()
    return launch(Launch(**arguments.model_dump(exclude={"model"}), release=keeper.publish(bundle), ocr=ocr))


def launch(settings: Launch) -> serve.Application:
    resources = ray.cluster_resources()
    cpus = max(1, int(resources.get("CPU", 1)))
    threads = settings.threads or min(cpus, _MOST_THREADS)
    replicas = max(2, cpus // threads)
    gpus = _GPU_SHARE * ("GPU" in resources) if settings.model_gpus is None else settings.model_gpus

    def deployment(code: type, name: str, *, most: int, target: float, **options: Any) -> serve.Deployment:
        scaling = AutoscalingConfig(
            max_replicas=most,
            target_ongoing_requests=target,
            look_back_period_s=15,
            upscale_delay_s=5,
            downscale_delay_s=settings.scale_down_after_s,
        )
        return serve.deployment(code).options(
            name=name,
            autoscaling_config=scaling,
            max_surge_percent=100,  # a replica stops only once its successor is ready
            max_constructor_retry_count=2,  # of a new version; a replica that dies later is retried without end
            health_check_period_s=2,
            graceful_shutdown_wait_loop_s=0.5,
            graceful_shutdown_timeout_s=settings.batch_deadline_s,
            **options,
        )

    model = deployment(
        ModelReplica,
        "Model",
        most=settings.max_model_replicas or replicas,
        target=2 * MODEL_BATCH,
        max_ongoing_requests=4 * settings.max_pending,  # the ingress bounds the work, and /healthz must not queue
        ray_actor_options={"num_cpus": _CPU_SHARE, "num_gpus": gpus},
    )
    ocr = deployment(
        OcrReplica,
        "OCR",
        most=settings.max_ocr_replicas or replicas,
        target=2,
        max_ongoing_requests=2,  # the rest wait in the ingress, from where a new replica can take them
        ray_actor_options={"num_cpus": _CPU_SHARE},
    )
    ingress = deployment(
        Ingress,
        "Ingress",
        most=max(2, cpus // 8),
        target=0.75 * settings.max_pending,
        # Far above what the ingress accepts: it refuses in our error shape, and Serve's plain 429 is the last resort.
        max_ongoing_requests=settings.max_pending + 1000,
        max_queued_requests=1000,
        backpressure_config=BackpressureConfig(status_code=429, retry_after_s=2),
        ray_actor_options={"num_cpus": 0.1},
    )
    return ingress.bind(model.bind(settings.release, threads), ocr.bind(settings.ocr, threads), settings)
