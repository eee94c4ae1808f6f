"""Which weights and code a recipe stands for today. Asking also finds a misspelt name before any work is spent."""

import hashlib
import inspect
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download

from multicheck.cache import digest
from multicheck.errors import MultiCheckError, suggest
from multicheck.model.recipe import Recipe


def pretrained_names(recipe: Recipe) -> dict[str, str]:
    return {key: name for key, name in recipe if key in ("text_encoder", "image_encoder", "reader", "selector")}


def pin(recipe: Recipe) -> tuple[Recipe, str]:
    """The recipe as workers need it, whatever their folder and environment, and a key for all it will compute."""
    names = {key: _absolute(name) for key, name in pretrained_names(recipe).items()}
    pinned = recipe.changed({**names, "ocr": recipe.ocr.overridden().model_dump()})
    revisions = (_revision(name, timm=key == "image_encoder") for key, name in names.items())
    settings = pinned.model_dump_json(exclude=set(names))  # a job's copy of a folder has a new path each time
    return pinned, digest(settings, *revisions, _own_source(), _fusion_source(recipe.fusion))


@cache
def _own_source() -> str:
    """A result of other model code, before an edit or an upgrade, is not this code's result."""
    here = Path(__file__).parent
    return digest(*map(_file_digest, [*sorted((here.parent / "model").glob("*.py")), here / "loop.py"]))


def _fusion_source(fusion: str) -> bytes:
    """A user's own fusion changes as they work on it, under the same name."""
    if ":" not in fusion:
        return b""
    from multicheck.model.fusion import find_relation  # loads transformers, which the driver has no other use for

    return Path(inspect.getfile(find_relation(fusion))).read_bytes()


def _absolute(name: str) -> str:
    folder = Path(name.removeprefix("local-dir:"))
    return name.removesuffix(name.removeprefix("local-dir:")) + str(folder.resolve()) if folder.is_dir() else name


@cache
def _revision(name: str, *, timm: bool) -> str:
    folder = Path(name.removeprefix("local-dir:"))
    if folder.is_dir():
        return digest(*(_file_digest(path) for path in sorted(folder.iterdir()) if path.is_file()))
    repository, _, revision = (_timm_repository(name) if timm else name).partition("@")
    try:
        return Path(hf_hub_download(repository, "config.json", revision=revision or None)).parent.name
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise MultiCheckError(f"Cannot get the model {name!r} from the Hugging Face hub: {reason}") from error


def _timm_repository(name: str) -> str:
    if name.startswith("hf-hub:"):
        return name.removeprefix("hf-hub:")
    import timm

    known = timm.list_pretrained()
    if name not in {*known, *(tagged.partition(".")[0] for tagged in known)}:
        raise MultiCheckError(f"timm has no pretrained model {name!r}. {suggest(name, known)}"[:300])
    return str(timm.get_pretrained_cfg(name).hf_hub_id)  # type: ignore[union-attr]


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
