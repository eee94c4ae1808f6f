"""The key of a recipe: a hash of the settings, weights and code that it stands for today."""

import inspect
from functools import cache
from pathlib import Path
from typing import NamedTuple

from multicheck.cache import digest
from multicheck.environment import asked_runtime
from multicheck.model.recipe import Recipe
from multicheck.model.revisions import Revisions, look_up, pretrained_names


class Pinned(NamedTuple):
    recipe: Recipe  # as workers need it, whatever their folder and environment
    revisions: Revisions
    key: str


def pin(recipe: Recipe) -> Pinned:
    names: dict[str, str] = {role: _absolute(name) for role, name in pretrained_names(recipe).items()}
    pinned = recipe.changed({**names, "ocr": recipe.ocr.overridden().model_dump()})
    revisions = look_up(pinned)
    settings = pinned.model_dump_json(exclude=set(names))  # a job's copy of a folder has a new path each time
    key = digest(settings, *revisions.values(), asked_runtime(), _own_source(), _fusion_source(recipe.fusion))
    return Pinned(pinned, revisions, key)


@cache
def _own_source() -> str:
    """A result of other model code, before an edit or an upgrade, is not this code's result."""
    here = Path(__file__).parent
    return digest(*map(Path.read_bytes, [*sorted((here.parent / "model").glob("*.py")), here / "loop.py"]))


def _fusion_source(fusion: str) -> bytes:
    """A user's own fusion changes as they work on it, under the same name."""
    if ":" not in fusion:
        return b""
    from multicheck.model.fusion import find_relation  # loads torch, which the driver may have no other use for

    return Path(inspect.getfile(find_relation(fusion))).read_bytes()


def _absolute(name: str) -> str:
    folder = Path(name.removeprefix("local-dir:"))
    return name.removesuffix(name.removeprefix("local-dir:")) + str(folder.resolve()) if folder.is_dir() else name
