import json
import shutil
import tarfile
from pathlib import Path

import pytest
import torch
from transformers import DebertaConfig, MPNetConfig, RobertaConfig

from multicheck import MultiCheckError, Pair, Verdict, Verifier
from multicheck.model.bundle import build, load_bundle, save_bundle
from multicheck.model.manifest import read_manifest
from multicheck.model.recipe import load_recipe
from multicheck.training.loop import Loop
from tests import backbones


def swin(folder):
    sizes = {"img_size": 64, "window_size": 4, "embed_dim": 16, "depths": (1, 1), "num_heads": (1, 2)}
    return backbones.vision(folder, "swinv2_base_window8_256", **sizes)


@pytest.mark.parametrize(
    ("name", "text_config", "image_backbone"),
    [
        ("paper", RobertaConfig, backbones.vit),
        ("paper", DebertaConfig, backbones.resnet),
        ("paper", MPNetConfig, backbones.resnet),
        ("baseline", DebertaConfig, swin),
    ],
)
def test_each_architecture_of_the_study_learns_in_bfloat16_and_its_bundle_stands_alone(
    name, text_config, image_backbone, examples, tmp_path, monkeypatch, capfd
):
    text = backbones.transformer(
        tmp_path / "pretrained" / "text", text_config, relative_attention=True, pos_att_type=["c2p", "p2c"]
    )
    settings = {"text_encoder": text, "image_encoder": image_backbone(tmp_path / "pretrained" / "image")}
    model = build(load_recipe(name, settings | {"learning_rate": 1e-4, "dropout": 0, "precision": "bfloat16"}))
    loop = Loop(model, examples[:10], examples[:1], torch.device("cpu"))
    losses = [loop.step(model.collate(loop.items), loop.truths, loop.weights) for _ in range(5)]
    assert losses[-1] < losses[0]

    in_torch = model.logits(loop.items)
    monkeypatch.setenv("MULTICHECK_RUNTIME", "float32")
    save_bundle(model, tmp_path / "bundle")
    shutil.rmtree(tmp_path / "pretrained")
    loaded = load_bundle((tmp_path / "bundle").rename(tmp_path / "moved"))
    torch.testing.assert_close(loaded.logits(loaded.prepare(loop.items)), in_torch, atol=1e-4, rtol=0)
    assert "cannot be exported" not in capfd.readouterr().err
    assert {path.suffix for path in (tmp_path / "moved").rglob("*.*")} == {".json", ".safetensors", ".txt"}


def test_the_baseline_has_the_values_of_section_5_2():
    recipe = load_recipe("baseline")
    assert (recipe.contrastive_weight, recipe.learning_rate, recipe.batch_size, recipe.epochs) == (0.3, 5e-5, 32, 20)
    assert (recipe.max_tokens, recipe.dropout, recipe.attention_heads, recipe.latent_size) == (128, 0.1, 12, 256)


@pytest.mark.parametrize("runtime", ["auto", "torch"])
@pytest.mark.parametrize("architecture", ["default", "paper", "baseline"])
def test_a_bundle_of_format_1_gives_the_verdicts_that_it_gave_when_saved(architecture, runtime, tmp_path, monkeypatch):
    """The archive holds tiny bundles that version 0.1.0 wrote, and its verdicts. Never write it again."""
    monkeypatch.setenv("MULTICHECK_RUNTIME", runtime)
    with tarfile.open(Path(__file__).with_name("released") / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    pairs = [Pair(**fields) for fields in json.loads((tmp_path / "pairs.json").read_text())]
    expected = map(Verdict.model_validate_json, (tmp_path / f"{architecture}.jsonl").read_text().splitlines())
    for now, then in zip(Verifier.load(tmp_path / architecture).verify(pairs), expected, strict=True):
        assert (now.label, now.needs_review, now.warnings) == (then.label, then.needs_review, then.warnings)
        assert now.probabilities == pytest.approx(then.probabilities, abs=1e-5)
        assert now.image_similarity == pytest.approx(then.image_similarity, abs=1e-5)
        assert [passage.text for passage in now.passages] == [passage.text for passage in then.passages]


def test_a_bundle_of_format_1_is_served_in_the_float32_that_it_was_calibrated_in(tiny_bundle, tmp_path):
    manifest = json.loads((tiny_bundle / "manifest.json").read_text())
    manifest["recipe"]["precision"] = "auto"
    for version, precision in ((1, "float32"), (2, "auto")):
        (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": version}))
        assert read_manifest(tmp_path).recipe.precision == precision


def newer(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "needs a newer MultiCheck"),
        (lambda folder: (folder / "manifest.json").unlink(), "is not a bundle"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "is damaged"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"\0" * 64), "is damaged"),
        (lambda folder: shutil.rmtree(folder / "text"), "is damaged"),
        (shutil.rmtree, "There is no model at"),
    ],
)
def test_a_broken_bundle_is_refused_with_its_cause(damage, message, tiny_bundle, tmp_path):
    copy = shutil.copytree(tiny_bundle, tmp_path / "copy")
    damage(copy)
    with pytest.raises(MultiCheckError, match=message):
        Verifier.load(copy)
