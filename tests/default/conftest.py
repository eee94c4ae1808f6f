import pytest
from transformers import AutoModelForSequenceClassification, RobertaConfig

from multicheck import Verifier
from multicheck.model.recipe import load_recipe
from tests import backbones


@pytest.fixture(scope="session")
def tiny_default(tiny_recipe, tmp_path_factory):
    labels = dict(enumerate(["contradiction", "entailment", "neutral"]))
    folder = tmp_path_factory.mktemp("reader")
    reader = backbones.transformer(folder, RobertaConfig, AutoModelForSequenceClassification, id2label=labels)
    text, image = tiny_recipe.text_encoder, tiny_recipe.image_encoder
    encoders = {"reader": reader, "selector": text, "text_encoder": text, "image_encoder": image}
    return load_recipe("default", encoders | {"epochs": 2, "latent_size": 16, "precision": "float32"})


@pytest.fixture(scope="session")
def ready_made():
    return Verifier.load("default")
