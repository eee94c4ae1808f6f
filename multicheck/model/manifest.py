"""The part of a bundle that says what it is. Reading it needs no torch."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, SerializeAsAny

from multicheck.errors import MultiCheckError
from multicheck.model.recipe import Recipe, parse_recipe
from multicheck.settings import validate

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
TRAINED_ON = "trained-on.txt"

# A default model of format 1 has none of these settings. Its head was trained and calibrated as if they were so.
_FORMAT_1_DEFAULT = {
    "copy_bonus": 0,
    "refute_gate": 0.25,
    "refute_gate_per_rival": 0.045,
    "certainty_weight": 0,
    "long_claim_gate": 0,
    "dissent_weight": 0,
    "lesser_relevance": 0,
    "reduced_decoding": False,
    "shortlist": 32,
}


class Manifest(BaseModel):
    """`fingerprint` is a hash of all that decides a verdict: the recipe, the weights and the calibration."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    fingerprint: str
    recipe: SerializeAsAny[Recipe]


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise MultiCheckError(f"{folder} is not a bundle: it has no {MANIFEST}.")
    try:
        fields = json.loads(path.read_bytes())
        version, recipe = int(fields["format_version"]), dict(fields["recipe"])
    except (ValueError, KeyError, TypeError) as error:
        raise MultiCheckError(f"{path} is damaged, or is not a bundle's manifest.") from error
    if version > FORMAT_VERSION:
        raise MultiCheckError(f"{folder} is a bundle of format {version}, which needs a newer MultiCheck.")
    if version == 1:  # its calibration was fitted in float32, however it was trained
        recipe |= {"precision": "float32"} | (_FORMAT_1_DEFAULT if recipe.get("architecture") == "default" else {})
    return validate(Manifest, fields | {"recipe": parse_recipe(recipe, str(path))}, str(path))


def read_trained_on(folder: Path) -> set[str]:
    """The keys of the pairs that the model learnt from, so that it is never scored on them."""
    return set((folder / TRAINED_ON).read_text().split())
