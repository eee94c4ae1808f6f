"""Which weights the names in a recipe stand for today. Asking also finds a misspelt name before any work is spent."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

from multicheck.cache import digest
from multicheck.errors import MultiCheckError, suggest
from multicheck.model.recipe import Recipe

Role = Literal["text_encoder", "image_encoder", "reader", "selector"]
Revisions = Mapping[Role, str]

ROLES: tuple[Role, ...] = ("text_encoder", "image_encoder", "reader", "selector")


def pretrained_names(recipe: Recipe) -> dict[Role, str]:
    return {role: getattr(recipe, role) for role in ROLES if hasattr(recipe, role)}


def look_up(recipe: Recipe) -> Revisions:
    """For each encoder, its commit on the hub, or a hash of its folder."""
    return {role: _revision(role, name) for role, name in pretrained_names(recipe).items()}


def _revision(role: Role, name: str) -> str:
    folder = Path(name.removeprefix("local-dir:"))
    if folder.is_dir():
        files = (path for path in sorted(folder.iterdir()) if path.is_file())
        return digest(*(_file_digest(path.resolve(), path.stat().st_ctime_ns) for path in files))
    return _commit(_timm_repository(name) if role == "image_encoder" else name)


@cache
def _commit(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, _, revision = name.partition("@")
    try:
        return Path(hf_hub_download(repository, "config.json", revision=revision or None)).parent.name
    except (OSError, ValueError) as error:
        if isinstance(weights := try_to_load_from_cache(repository, "model.safetensors"), str):
            return Path(weights).parent.name  # offline: timm downloads nothing else
        reason = str(error).strip().splitlines()[0]
        raise MultiCheckError(f"Cannot get the model {name!r} from the Hugging Face hub: {reason}") from error


@cache
def _timm_repository(name: str) -> str:
    if name.startswith("hf-hub:"):
        return name.removeprefix("hf-hub:")
    import timm

    known = timm.list_pretrained()
    if name not in {*known, *(tagged.partition(".")[0] for tagged in known)}:
        raise MultiCheckError(f"timm has no pretrained model {name!r}. {suggest(name, known)}"[:300])
    return str(timm.get_pretrained_cfg(name).hf_hub_id)  # type: ignore[union-attr]


@cache
def _file_digest(path: Path, changed_at: int) -> bytes:
    """`changed_at` only keys the cache: every trial of a job asks about the same files."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
