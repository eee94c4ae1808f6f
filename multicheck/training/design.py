"""The design of a study: which systems to train, on which seeds, and which of them to compare."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from multicheck.errors import MultiCheckError, suggest
from multicheck.model.recipe import Recipe, load_recipe
from multicheck.settings import Settings, locate, merge, read_settings, validate
from multicheck.training.compute import WORKER_CPUS

BUILT_IN = Path(__file__).parent / "studies"


class StudyFile(BaseModel):
    """Each of `backbones` is crossed with each of `variants`, on top of `recipe`. `others` stand alone."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str = "MultiCheck study"
    seeds: list[NonNegativeInt] = Field(default=[42, 57, 196, 906], min_length=1)
    cpus: PositiveInt = WORKER_CPUS
    recipe: str = "paper"
    backbones: dict[str, Settings] = Field(min_length=1)
    variants: dict[str, Settings] = Field(min_length=1)
    others: dict[str, Settings] = {}
    reference: str | None = None


@dataclass(frozen=True)
class Arm:
    """A system of the study. One of `others` has no variant."""

    name: str
    variant: str = ""


@dataclass(frozen=True)
class Cell:
    """One training run: an arm on a seed."""

    arm: Arm
    recipe: Recipe

    @property
    def name(self) -> str:
        parts = filter(None, (self.arm.name, self.arm.variant, str(self.recipe.seed)))
        return "/".join(re.sub(r"\W+", "-", part.lower()).strip("-") for part in parts)


@dataclass(frozen=True)
class Design:
    file: StudyFile
    cells: list[Cell]
    comparisons: list[tuple[Arm, Arm]]  # the one to beat, and then its challenger


def load_design(name: str, only: Sequence[str] = (), changes: Mapping[str, object] | None = None) -> Design:
    """A built-in study or a file. `only` keeps the cells that match a pattern; `changes` go into every recipe."""
    path = locate(name, BUILT_IN, "study")
    file = validate(StudyFile, read_settings(path), f"study {name!r}")
    if file.reference and file.reference not in file.others:
        raise MultiCheckError(
            f"The reference {file.reference!r} is not in `others`. {suggest(file.reference, file.others)}"
        )

    settings = {
        Arm(backbone, variant): merge(file.backbones[backbone], file.variants[variant])
        for variant in file.variants
        for backbone in file.backbones
    } | {Arm(other): own for other, own in file.others.items()}
    recipes = {}
    for arm, own in settings.items():
        own = merge(own, changes or {})
        base = str(own.pop("base", file.recipe))
        recipes[arm] = load_recipe(path.parent / base if (path.parent / base).is_file() else base, own)

    # Seed by seed, so that a study which is cut short has every system once.
    cells = [Cell(arm, recipes[arm].changed({"seed": seed})) for seed in dict.fromkeys(file.seeds) for arm in recipes]
    if len({cell.recipe.model_copy(update={"name": ""}) for cell in cells}) < len(cells):
        raise MultiCheckError(f"Two systems of study {name!r} have the very same settings.")
    if len({cell.name for cell in cells}) < len(cells):
        raise MultiCheckError(f"Two systems of study {name!r} have names that differ only in case or punctuation.")
    cells = _picked(cells, only)
    arms = {cell.arm for cell in cells}
    return Design(file, cells, [pair for pair in _comparisons(file, list(settings)) if arms.issuperset(pair)])


def _picked(cells: list[Cell], patterns: Sequence[str]) -> list[Cell]:
    def matches(cell: Cell, pattern: str) -> bool:
        return fnmatchcase(f"/{cell.name}/", f"*/{pattern.lower().strip('/')}/*")

    for pattern in patterns:
        if not any(matches(cell, pattern) for cell in cells):
            parts = {part for cell in cells for part in cell.name.split("/")}
            raise MultiCheckError(f"--only {pattern} matches no cell. {suggest(pattern, parts)}")
    return [cell for cell in cells if not patterns or any(matches(cell, pattern) for pattern in patterns)]


def _comparisons(file: StudyFile, arms: Sequence[Arm]) -> list[tuple[Arm, Arm]]:
    """All against the reference; each variant against the first; and the rest against the very first system."""
    first_variant = next(iter(file.variants))
    challengers = [arm for arm in arms if arm != Arm(file.reference or "")]
    against_reference = [(Arm(file.reference), arm) for arm in challengers] if file.reference else []
    ablations = [(arm, Arm(arm.name, first_variant)) for arm in arms if arm.variant not in ("", first_variant)]
    return against_reference + ablations + [(arms[0], arm) for arm in challengers if not arm.variant]
