"""Fixtures for every area: a temporary home, the generated sample, and tiny random backbones."""

import os

import pytest

from multicheck import environment

environment.configure()


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """No test sees the user's store, cluster or settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("MULTICHECK_") or name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
                patch.delenv(name)
        folder = tmp_path_factory.mktemp("home")
        patch.setenv("MULTICHECK_HOME", str(folder))
        yield folder


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """A home for one test alone, with no store and no caches."""
    monkeypatch.setenv("MULTICHECK_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def sample(session_home):
    from multicheck.data.sample import sample_folder

    return sample_folder()


@pytest.fixture(scope="session")
def examples(sample):
    """The sample's training rows, loaded."""
    from multicheck.data.tables import read_labelled
    from multicheck.loading import Loader
    from multicheck.ocr import OcrSettings
    from multicheck.schema import Example

    loader = Loader(OcrSettings())
    return [Example(loader.load(row.pair), row.truth) for row in read_labelled(sample / "train.csv")]


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    from multicheck.model.recipe import load_recipe
    from tests import backbones

    folder = tmp_path_factory.mktemp("backbones")
    encoders = {"text_encoder": backbones.roberta(folder / "text"), "image_encoder": backbones.resnet(folder / "image")}
    return load_recipe("paper-small", encoders | {"latent_size": 32, "learning_rate": 3e-3, "precision": "float32"})


@pytest.fixture(scope="session")
def tiny_bundle(tiny_recipe, tmp_path_factory):
    from multicheck.model.bundle import build, save_bundle

    folder = tmp_path_factory.mktemp("bundles") / "tiny"
    save_bundle(build(tiny_recipe), folder)
    return folder
