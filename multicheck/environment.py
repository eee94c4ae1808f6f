"""How libraries are set up: quiet, never reporting home, and on the runtime that the user asks for."""

import os
import sys

from multicheck.errors import MultiCheckError

RUNTIME_VARIABLE = "MULTICHECK_RUNTIME"

_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # With MLflow's own retry settings, a server that is down blocks for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner at any verbosity
    "RAY_free_objects_batch_size": "1",  # or publishing a bundle takes twice its size of the object store for good
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",  # `ray start` reports once even when told not to
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process for each trial; checkpoints cover a lost node
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "TOKENIZERS_PARALLELISM": "false",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


def configure() -> None:
    """Call this before Ray, MLflow or OpenVINO is imported. A value that the user has set stays."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    # OpenVINO has no variable for this. When the import of its telemetry fails, it uses a stub that sends nothing.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]


def asked_runtime() -> str:
    asked = os.environ.get(RUNTIME_VARIABLE, "").strip().lower() or "auto"
    if asked not in ("auto", "float32", "torch"):
        raise MultiCheckError(f"{RUNTIME_VARIABLE} is {asked!r}. Choose auto, float32 or torch.")
    return asked
