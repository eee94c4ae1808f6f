"""A recipe says what to build and how to train it. The defaults here are the paper's. Nothing here needs torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from multicheck.errors import MultiCheckError, suggest
from multicheck.ocr import OcrSettings
from multicheck.settings import AnyCase, Settings, locate, merge, read_settings, validate

BUILT_IN = Path(__file__).parent / "recipes"

Share = Annotated[float, Field(ge=0, lt=1)]


class Recipe(BaseModel):
    """The settings that every architecture has. docs/training.md describes each."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    architecture: str

    text_encoder: str
    image_encoder: str
    freeze_encoders: bool = False
    max_tokens: Annotated[int, Field(ge=8)] = 128
    ocr: OcrSettings = OcrSettings()

    latent_size: PositiveInt = 512  # h
    fusion: str = "relational"
    dropout: Share = 0.1
    contrastive_weight: NonNegativeFloat = 0.1  # λ
    temperature: PositiveFloat = 0.1  # τ

    learning_rate: PositiveFloat = 1e-5
    batch_size: PositiveInt = 32  # over all workers
    epochs: PositiveInt = 20
    best_by: Annotated[Literal["weighted_f1", "loss"], AnyCase] = "weighted_f1"  # on the validation rows
    plateau_factor: Annotated[float, Field(gt=0, lt=1)] = 0.1
    plateau_patience: NonNegativeInt = 2
    stop_patience: PositiveInt = 5
    class_weights: bool = False
    error_rate: Annotated[float, Field(gt=0, lt=1)] = 0.1  # among the verdicts that are not flagged for review
    seed: NonNegativeInt = 42
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    loader_workers: NonNegativeInt = 4  # for each GPU

    def changed(self, changes: Mapping[str, object]) -> Self:
        return validate(type(self), merge(self.model_dump(), changes), f"recipe {self.name!r}")


class PaperRecipe(Recipe):
    architecture: Literal["paper"] = "paper"


class BaselineRecipe(Recipe):
    architecture: Literal["baseline"] = "baseline"
    fusion: Literal["linear"] = "linear"
    attention_heads: PositiveInt = 12


class DefaultRecipe(Recipe):
    """docs/default-model.md describes each setting."""

    architecture: Literal["default"] = "default"
    reader: str
    selector: str
    image_threshold: Annotated[float, Field(ge=-1, le=1)]  # the cosine from which images are alike; training refits it
    copy_bonus: NonNegativeFloat = 0.25  # added to that cosine where the images are one picture
    refute_gate: float = 0.52  # the relevance below which a contradiction is about something else
    refute_gate_per_rival: float = 0.015  # added for each factor of e in the number of passages to choose from
    certainty_weight: NonNegativeFloat = 0.04  # taken off for each logit by which the reader is sure
    long_claim_gate: float = 0.2  # added to both gates for each factor of e in a long claim's words
    dissent_weight: NonNegativeFloat = 0.8  # how far the strongest contradiction tells against Support
    lesser_relevance: float = 0.22  # below it a passage would hardly pass the gate, so only the closest is read
    shortlist: PositiveInt = 16
    passages: PositiveInt = 3
    ocr_passages: NonNegativeInt = 1
    ocr_gate: bool = True
    swapped_share: NonNegativeFloat = 0.5  # added rows, for each row of the table
    reduced_decoding: bool = True
    noisy_ocr_share: Annotated[float, Field(ge=0, le=1)] = 0.1


RECIPE_TYPES: dict[str, type[Recipe]] = {"default": DefaultRecipe, "paper": PaperRecipe, "baseline": BaselineRecipe}


def load_recipe(name: str | Path, changes: Mapping[str, object] | None = None) -> Recipe:
    """A built-in recipe by name or a YAML file by path, with `changes` on top."""
    path = locate(name, BUILT_IN, "recipe")
    settings = merge({"name": path.stem}, _inherited(path, ()))
    return parse_recipe(merge(settings, changes or {}), f"recipe {str(name)!r}")


def parse_recipe(settings: Mapping[str, object], origin: str) -> Recipe:
    architecture = settings.get("architecture")
    if architecture is None:
        raise MultiCheckError(f"In {origin}: say which recipe it changes, with a line such as 'base: paper'.")
    if str(architecture) not in RECIPE_TYPES:
        hint = suggest(str(architecture), RECIPE_TYPES)
        raise MultiCheckError(f"In {origin}: there is no architecture {architecture!r}. {hint}")
    return validate(RECIPE_TYPES[str(architecture)], settings, origin)


def _inherited(path: Path, heirs: tuple[Path, ...]) -> Settings:
    """A file's settings on top of those of the recipe that its `base` names."""
    if path.resolve() in heirs:
        raise MultiCheckError(f"{path} is its own base.")
    settings = read_settings(path)
    base = settings.pop("base", None)
    if base is None:
        return settings
    beside = path.parent / str(base)
    parent = locate(beside if beside.is_file() else str(base), BUILT_IN, "recipe")
    inherited = _inherited(parent, (*heirs, path.resolve()))
    inherited.pop("name", None)
    return merge(inherited, settings)
