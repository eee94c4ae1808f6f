"""A bundle is one folder with all of a model. It loads with no network and no pickle."""

from collections.abc import Callable, Iterable
from pathlib import Path

import safetensors.torch
import torch

from multicheck.cache import digest
from multicheck.errors import MultiCheckError
from multicheck.files import staged
from multicheck.model.architecture import AnyArchitecture
from multicheck.model.baseline import Baseline
from multicheck.model.default import Default
from multicheck.model.frozen import weights_digest
from multicheck.model.manifest import MANIFEST, TRAINED_ON, Manifest, read_manifest
from multicheck.model.paper import Paper
from multicheck.model.recipe import Recipe

WEIGHTS = "weights.safetensors"
CALIBRATION = "calibration.json"

ARCHITECTURES: dict[str, Callable[..., AnyArchitecture]] = {"default": Default, "paper": Paper, "baseline": Baseline}


def build(recipe: Recipe) -> AnyArchitecture:
    """The untrained model of a recipe, on pretrained encoders: the same on every worker, and on every try."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        return ARCHITECTURES[recipe.architecture](recipe)


def save_bundle(model: AnyArchitecture, folder: Path, trained_on: Iterable[str] = ()) -> None:
    calibration = model.calibration.model_dump_json(indent=2)
    fingerprint = digest(model.recipe.model_dump_json(), weights_digest(model), calibration)
    # Copies, because safetensors takes neither channels-last tensors nor tied ones.
    weights = {name: tensor.cpu().contiguous().clone() for name, tensor in model.state_dict().items()}
    with staged(folder) as draft:
        draft.mkdir()
        model.save_assets(draft)
        (draft / WEIGHTS).write_bytes(safetensors.torch.save(weights))
        (draft / CALIBRATION).write_text(calibration)
        (draft / TRAINED_ON).write_text("\n".join(sorted(set(trained_on))))
        manifest = Manifest(fingerprint=fingerprint, recipe=model.recipe)
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")


def load_bundle(folder: Path) -> AnyArchitecture:
    recipe = read_manifest(folder).recipe
    try:
        model = ARCHITECTURES[recipe.architecture](recipe, folder)
        model.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
        model.calibration = model.calibration.model_validate_json((folder / CALIBRATION).read_bytes())
    except (OSError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise MultiCheckError(f"The bundle at {folder} is damaged: {str(error).splitlines()[0]}") from error
    return model.eval()
