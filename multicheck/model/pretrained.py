"""From the name of a pretrained model to its checkpoint. transformers and timm are asked once for each revision."""

import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import torch
from torch import nn

from multicheck.cache import digest
from multicheck.errors import MultiCheckError
from multicheck.model.checkpoint import CONFIG, Checkpoint, files_in, weights_of
from multicheck.model.revisions import Role


def pretrained(role: Role, name: str, revision: str) -> Checkpoint:
    load = _LOADERS[role]

    def make() -> Checkpoint:
        with tempfile.TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # a part that the hub's file lacks, such as RoBERTa's pooler, starts at random
            try:
                network = load(name, Path(folder))
            except (OSError, RuntimeError, ValueError) as error:
                raise MultiCheckError(f"Cannot load the {role} {name!r}: {str(error).splitlines()[0]}") from error
            return Checkpoint.of(files_in(Path(folder)), weights_of(network))

    library = version("timm" if load is _vision else "transformers")  # a release may rename weights
    return Checkpoint.cached("pretrained", digest(load.__name__, library, name, revision), make)


def _transformer(name: str, folder: Path, auto_class: str = "AutoModel") -> nn.Module:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    network: transformers.PreTrainedModel = getattr(transformers, auto_class).from_pretrained(name, dtype=torch.float32)
    network.config.save_pretrained(folder)
    return network


def _classifier(name: str, folder: Path) -> nn.Module:
    return _transformer(name, folder, "AutoModelForSequenceClassification")


def _vision(name: str, folder: Path) -> nn.Module:
    import timm
    from timm.models._hub import save_config_for_hf

    network = timm.create_model(name, pretrained=True, num_classes=0)
    save_config_for_hf(network, str(folder / CONFIG))
    return network


_LOADERS: dict[Role, Callable[[str, Path], nn.Module]] = {
    "text_encoder": _transformer,
    "selector": _transformer,
    "reader": _classifier,
    "image_encoder": _vision,
}
