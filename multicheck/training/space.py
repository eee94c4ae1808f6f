"""A search space: a recipe, the settings of it to vary, and how many trials to spend."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator
from ray import tune

from multicheck.errors import MultiCheckError
from multicheck.model.recipe import Recipe, load_recipe
from multicheck.settings import Settings, locate, read_settings, validate
from multicheck.training.halving import HalvingSettings

BUILT_IN = Path(__file__).parent / "spaces"

_DRAWS_PER_TRIAL = 50  # a space of few choices may hold fewer distinct trials than are asked for


class Dimension(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    choice: Annotated[list[object], Field(min_length=1)] | None = None
    uniform: tuple[float, float] | None = None
    log_uniform: tuple[PositiveFloat, PositiveFloat] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give a list of choices, {uniform: [low, high]} or {log_uniform: [low, high]}")
        return self

    def draw(self, random: np.random.Generator) -> object:
        if self.choice:
            return tune.choice(self.choice).sample(random_state=random)
        domain = (
            tune.uniform(*sorted(self.uniform)) if self.uniform else tune.loguniform(*sorted(self.log_uniform or ()))
        )
        return float(f"{domain.sample(random_state=random):.3g}")


def _list_is_choice(value: object) -> object:
    return {"choice": value} if isinstance(value, list) else value


class Space(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    recipe: str
    set: Settings = {}
    search: dict[str, Annotated[Dimension, BeforeValidator(_list_is_choice)]]
    trials: PositiveInt = 8
    seed: int = Field(default=0, ge=0)
    halving: HalvingSettings = HalvingSettings()

    def recipes(self) -> list[Recipe]:
        """The recipe as it is, to be beaten, and then distinct random draws."""
        base = load_recipe(self.recipe, self.set)
        random = np.random.default_rng(self.seed)
        recipes = [base]
        for _ in range(_DRAWS_PER_TRIAL * self.trials):
            drawn = base.changed({name: dimension.draw(random) for name, dimension in self.search.items()})
            if drawn not in recipes:
                recipes.append(drawn)
            if len(recipes) >= self.trials:
                break
        return recipes[: self.trials]


def load_space(name: str, trials: int | None = None, fixed: Mapping[str, object] | None = None) -> Space:
    """A built-in space or a file. A setting in `fixed` is no longer searched."""
    path = locate(name, BUILT_IN, "search space")
    space = validate(Space, read_settings(path) | ({"trials": trials} if trials else {}), f"search space {name!r}")
    if both := space.set.keys() & space.search.keys():
        raise MultiCheckError(f"In search space {name!r}: {min(both)!r} is both set and searched.")
    fixed, beside = fixed or {}, path.parent / space.recipe
    changes = {
        "recipe": str(beside) if beside.is_file() else space.recipe,
        "set": {**space.set, **fixed},
        "search": {key: dimension for key, dimension in space.search.items() if key not in fixed},
    }
    return space.model_copy(update=changes)
