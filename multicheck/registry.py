"""From the way a user names a model to a bundle folder. MLflow is imported only when it must be asked."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from pydantic import TypeAdapter

from multicheck import environment
from multicheck.cache import Cache, digest
from multicheck.console import say
from multicheck.errors import MultiCheckError
from multicheck.files import staged
from multicheck.home import home
from multicheck.model.manifest import FORMAT_VERSION, read_manifest
from multicheck.model.recipe import load_recipe

if TYPE_CHECKING:
    from mlflow import MlflowClient

MODEL_NAME = "multicheck"
CHAMPION = "champion"
DOWNLOADS_KEPT = 8
DEFAULTS_KEPT = 2  # a service of the last version may still be running


@dataclass(frozen=True)
class Resolved:
    """A bundle on this machine, and the name that its verdicts carry."""

    folder: Path
    name: str


_ANSWER: TypeAdapter[Resolved | None] = TypeAdapter(Resolved | None)


def resolve(model: str | Path | None) -> Resolved:
    """`model` is a bundle folder, an MLflow URI or `default`. None is the champion if there is one, else `default`."""
    if model is None:
        return champion() or resolve("default")
    if model == "default":
        return Resolved(_ready_made(), "default")
    if isinstance(model, str) and model.startswith(("models:/", "runs:/")):
        return _from_mlflow(model)
    folder = Path(model).expanduser().resolve()
    if not folder.is_dir():
        raise MultiCheckError(
            f"There is no model at {str(model)!r}. Give a bundle folder, 'default', or an MLflow URI such as "
            f"models:/{MODEL_NAME}/1."
        )
    read_manifest(folder)
    return Resolved(folder, folder.name)


def champion() -> Resolved | None:
    """MLflow takes two seconds to start, so its answer is kept for as long as the embedded store stays the same."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return _ask_for_champion()
    if not _embedded_store().exists():
        return None
    cache, key = Cache("champion", 1_000_000), _store_digest()
    if (stored := cache.get(key)) is not None:
        known = _ANSWER.validate_json(stored)
        if known is None or known.folder.is_dir():
            return known
    answer = _ask_for_champion()
    if key == _store_digest():  # nothing was promoted meanwhile
        cache.put(key, _ANSWER.dump_json(answer))
    return answer


def _store_digest() -> str:
    """Of the database and of SQLite's files beside it, which come and go."""
    parts: list[bytes] = []
    for path in sorted(home().glob(f"{_embedded_store().name}*")):
        with suppress(FileNotFoundError), path.open("rb") as file:
            parts.append(hashlib.file_digest(file, "sha256").digest())
    return digest(*parts)


def _ask_for_champion() -> Resolved | None:
    with mlflow_client() as client:
        models = client.search_registered_models(f"name = '{MODEL_NAME}'")
    version = models[0].aliases.get(CHAMPION) if models else None
    return _from_mlflow(f"models:/{MODEL_NAME}/{version}") if version else None


def promote(version: str) -> None:
    with mlflow_client() as client:
        client.set_registered_model_alias(MODEL_NAME, CHAMPION, version)


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{_embedded_store()}"


@contextmanager
def mlflow_client() -> Iterator["MlflowClient"]:
    """A client on the right store. Inside the block, MLflow's errors become ours."""
    environment.configure()
    import mlflow

    try:
        with FileLock(home() / "mlflow.lock"):  # two programs must not both create the tables of a new store
            client = mlflow.MlflowClient(tracking_uri())
        yield client
    except mlflow.MlflowException as error:
        raise MultiCheckError(f"MLflow: {error.message}") from error


def run_artifact(run: str, path: str) -> Path:
    """A local copy of a file or folder of an MLflow run, given as its id or as a `runs:/` URI."""
    run_id = run.removeprefix("runs:/").partition("/")[0]
    with mlflow_client() as client:
        location = client.get_run(run_id).info.artifact_uri
        if not any(item.path == path for item in client.list_artifacts(run_id, path.rpartition("/")[0] or None)):
            raise MultiCheckError(f"The MLflow run {run_id} has no {path}.")
        return _download(f"{location}/{path}")


def _ready_made() -> Path:
    """The untrained `default` recipe as a bundle, built by whoever needs it first. It then loads with no network."""
    recipe = load_recipe("default")
    folder = home("cache", "default") / digest(str(FORMAT_VERSION), recipe.model_dump_json())[:16]
    if folder.is_dir():  # it appears whole or not at all
        return folder
    with FileLock(home() / "default.lock"):
        if not folder.is_dir():
            environment.configure()
            say("Setting up the default model. This happens once, and downloads about 430 MB.")
            from multicheck.model.bundle import build, save_bundle

            save_bundle(build(recipe), folder)
            _keep_newest(folder.parent, DEFAULTS_KEPT)
    return folder


def _keep_newest(cache: Path, count: int) -> None:
    for stale in sorted(filter(Path.is_dir, cache.iterdir()), key=lambda path: -path.stat().st_mtime)[count:]:
        shutil.rmtree(stale)


def _embedded_store() -> Path:
    return home() / "mlflow.db"


def _from_mlflow(uri: str) -> Resolved:
    if uri.startswith("runs:/"):
        run_id, _, path = uri.removeprefix("runs:/").partition("/")
        return Resolved(run_artifact(run_id, path.strip("/") or "bundle"), f"run/{run_id[:8]}")
    reference = uri.removeprefix("models:/").strip("/")
    with mlflow_client() as client:
        if "@" in reference:
            version = client.get_model_version_by_alias(*reference.split("@", 1))
        elif "/" in reference:
            version = client.get_model_version(*reference.split("/", 1))
        else:
            raise MultiCheckError(f"{uri} names no version. Try models:/{reference}/1 or models:/{reference}@champion.")
        folder = _download(client.get_model_version_download_uri(version.name, version.version))
    return Resolved(folder, f"{version.name}/{version.version}")


def _download(uri: str) -> Path:
    """Artifacts on this machine are used where they lie. Of the others, the last few are kept."""
    import mlflow
    from mlflow.utils.file_utils import local_file_uri_to_path
    from mlflow.utils.uri import is_local_uri

    if is_local_uri(uri, is_tracking_or_registry_uri=False):
        return Path(local_file_uri_to_path(uri))
    downloads = home("cache", "artifacts")
    folder = downloads / digest(tracking_uri(), uri)[:32]
    with FileLock(home() / "artifacts.lock"):
        if not folder.exists():
            with staged(folder) as draft:
                mlflow.artifacts.download_artifacts(uri, dst_path=str(draft), tracking_uri=tracking_uri())
        folder.touch()
        _keep_newest(downloads, DOWNLOADS_KEPT)
    return folder / uri.rpartition("/")[2]
