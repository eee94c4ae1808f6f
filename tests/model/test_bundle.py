import json
import shutil

import pytest
import torch
from transformers import DebertaConfig, MPNetConfig, RobertaConfig

from multicheck import MultiCheckError, Verifier
from multicheck.model.bundle import build, load_bundle, save_bundle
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
    name, text_config, image_backbone, examples, tmp_path
):
    text = backbones.transformer(
        tmp_path / "pretrained" / "text", text_config, relative_attention=True, pos_att_type=["c2p", "p2c"]
    )
    settings = {"text_encoder": text, "image_encoder": image_backbone(tmp_path / "pretrained" / "image")}
    model = build(load_recipe(name, settings | {"learning_rate": 1e-4, "dropout": 0, "precision": "bfloat16"}))
    loop = Loop(model, examples[:10], examples[:1], torch.device("cpu"))
    losses = [loop.step(model.collate(loop.items), loop.truths, loop.weights) for _ in range(5)]
    assert losses[-1] < losses[0]

    save_bundle(model, tmp_path / "bundle")
    shutil.rmtree(tmp_path / "pretrained")
    loaded = load_bundle((tmp_path / "bundle").rename(tmp_path / "moved"))
    torch.testing.assert_close(loaded.logits(loop.items), model.logits(loop.items))
    assert {path.suffix for path in (tmp_path / "moved").rglob("*.*")} == {".json", ".safetensors", ".txt"}


def test_the_baseline_has_the_values_of_section_5_2():
    recipe = load_recipe("baseline")
    assert (recipe.contrastive_weight, recipe.learning_rate, recipe.batch_size, recipe.epochs) == (0.3, 5e-5, 32, 20)
    assert (recipe.max_tokens, recipe.dropout, recipe.attention_heads, recipe.latent_size) == (128, 0.1, 12, 256)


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
