"""A bundle is one folder with all of a model. It loads with no network and no pickle."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from multicheck.cache import digest
from multicheck.errors import MultiCheckError
from multicheck.files import staged
from multicheck.model.architecture import AnyArchitecture
from multicheck.model.baseline import Baseline
from multicheck.model.checkpoint import Checkpoint, files_in, weights_digest, weights_of
from multicheck.model.default import Default
from multicheck.model.encoder import Encoder
from multicheck.model.manifest import MANIFEST, TRAINED_ON, Manifest, read_manifest
from multicheck.model.paper import Paper
from multicheck.model.pretrained import pretrained
from multicheck.model.recipe import Recipe
from multicheck.model.revisions import Revisions, Role, look_up, pretrained_names

WEIGHTS = "weights.safetensors"
CALIBRATION = "calibration.json"

ARCHITECTURES: dict[str, Callable[..., AnyArchitecture]] = {"default": Default, "paper": Paper, "baseline": Baseline}

# Where each encoder is in a model. The last part also names the folder of its files.
_PLACES: dict[Role, str] = {
    "text_encoder": "backbones.text",
    "image_encoder": "backbones.image",
    "reader": "reader",
    "selector": "selector",
}


def build(recipe: Recipe, revisions: Revisions | None = None) -> AnyArchitecture:
    """The untrained model of a recipe, on pretrained encoders: the same on every worker, and on every try."""
    revisions = revisions or look_up(recipe)
    checkpoints = {role: pretrained(role, name, revisions[role]) for role, name in pretrained_names(recipe).items()}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        model = ARCHITECTURES[recipe.architecture](recipe, checkpoints)
    if not recipe.freeze_encoders:
        for role in checkpoints.keys() - {"selector"}:
            _encoder(model, role).thaw()
    return model


def save_bundle(model: AnyArchitecture, folder: Path, trained_on: Iterable[str] = ()) -> None:
    """The model's encoders are frozen from then on."""
    model.freeze()
    checkpoints = {role: _encoder(model, role).checkpoint for role in pretrained_names(model.recipe)}
    weights, calibration = weights_of(model), model.calibration.model_dump_json(indent=2)
    parts = weights_digest(weights), *(checkpoint.digest for checkpoint in checkpoints.values())
    fingerprint = digest(model.recipe.model_dump_json(), calibration, *parts)
    with staged(folder) as draft:
        draft.mkdir()
        for role, checkpoint in checkpoints.items():
            checkpoint.write_files(_files(draft, role))
            weights |= {_prefix(role) + name: tensor for name, tensor in checkpoint.weights.items()}
        (draft / CALIBRATION).write_text(calibration)
        try:
            safetensors.torch.save_file(weights, draft / WEIGHTS)
        except safetensors.SafetensorError as error:  # its name for a full disk
            raise OSError(f"Cannot write {folder}: {error}") from error
        shutil.copymode(draft / CALIBRATION, draft / WEIGHTS)  # safetensors lets no one else read its files
        (draft / TRAINED_ON).write_text("\n".join(sorted(set(trained_on))))
        manifest = Manifest(fingerprint=fingerprint, recipe=model.recipe)
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")


def load_bundle(folder: Path) -> AnyArchitecture:
    """A model that is ready to judge: its encoders are frozen and started."""
    manifest = read_manifest(folder)
    recipe = manifest.recipe
    try:
        # Hashed through a mapping of their own, which then goes: an exported encoder has no use for them in memory.
        digests = {role: weights_digest(part) for role, part in _read_weights(folder, recipe)[1].items()}
        weights, parts = _read_weights(folder, recipe)
        checkpoints = {role: Checkpoint(files_in(_files(folder, role)), parts[role], digests[role]) for role in parts}
        model = ARCHITECTURES[recipe.architecture](recipe, checkpoints)
        model.load_state_dict(weights)
        model.calibration = model.calibration.model_validate_json((folder / CALIBRATION).read_bytes())
        if read_manifest(folder) != manifest:  # or one model's export could be cached as the other's
            raise MultiCheckError(f"The bundle at {folder} was replaced while it was being loaded. Try again.")
        for role in checkpoints:
            _encoder(model, role).start()
    except (OSError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise MultiCheckError(f"The bundle at {folder} is damaged: {str(error).splitlines()[0]}") from error
    return model.eval()


def _read_weights(folder: Path, recipe: Recipe) -> tuple[dict[str, Tensor], dict[Role, dict[str, Tensor]]]:
    """The model's own, and each encoder's."""
    weights, parts = safetensors.torch.load_file(folder / WEIGHTS), {}
    for role in pretrained_names(recipe):
        names = [name for name in weights if name.startswith(_prefix(role))]
        parts[role] = {name.removeprefix(_prefix(role)): weights.pop(name) for name in names}
    return weights, parts


def _encoder(model: AnyArchitecture, role: Role) -> Encoder:
    encoder = model.get_submodule(_PLACES[role])
    assert isinstance(encoder, Encoder)
    return encoder


def _files(bundle: Path, role: Role) -> Path:
    return bundle / _PLACES[role].rpartition(".")[2]


def _prefix(role: Role) -> str:
    return f"{_PLACES[role]}.network."
