"""Frozen encoders give torch's results through OpenVINO, and do without it where they must."""

import io
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image

from multicheck import MultiCheckError, Verifier
from multicheck.model.bundle import build, save_bundle
from multicheck.model.checkpoint import Checkpoint, files_in
from multicheck.model.hardware import Runtime, best_runtime
from multicheck.model.text import TextEncoder
from multicheck.model.tokenizer import load_tokenizer
from multicheck.model.vision import Framing
from tests import backbones


@pytest.fixture(scope="module")
def pairs(examples):
    return [example.pair for example in examples[:12]]


def probabilities(verdicts):
    return np.array([list(verdict.probabilities.values()) for verdict in verdicts])


@pytest.mark.parametrize(
    ("native", "precision", "asked", "runtime"),
    [
        (True, "auto", "", Runtime.BFLOAT16),
        (True, "float32", "", Runtime.FLOAT32),
        (True, "auto", " Float32", Runtime.FLOAT32),
        (True, "auto", "torch", Runtime.TORCH),
        (False, "auto", "", Runtime.FLOAT32),
        (False, "bfloat16", "auto", Runtime.FLOAT32),
    ],
)
def test_bfloat16_is_chosen_only_where_it_is_native(native, precision, asked, runtime, tiny_recipe, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    monkeypatch.setenv("MULTICHECK_RUNTIME", asked)
    assert best_runtime(tiny_recipe.changed({"precision": precision})) is runtime


def test_an_unknown_runtime_is_refused(tiny_bundle, monkeypatch):
    monkeypatch.setenv("MULTICHECK_RUNTIME", "onnx")
    with pytest.raises(MultiCheckError, match="Choose auto, float32 or torch"):
        Verifier.load(tiny_bundle)


def test_a_network_whose_trace_is_wrong_at_other_sizes_runs_in_torch(tiny_recipe, empty_home, capfd):
    class Branching(TextEncoder):
        def compute(self, network, inputs):
            states = super().compute(network, inputs)
            return states if len(states) == 2 else -states

    plain = build(tiny_recipe).backbones.text.eval()
    branching = Branching(plain.checkpoint, Runtime.FLOAT32, plain.max_tokens)
    tokens = plain.collate(["The ferry sank."])
    torch.testing.assert_close(branching(tokens), -plain(tokens))
    assert "cannot be exported" in capfd.readouterr().err


def test_bfloat16_stays_close_to_torch_and_a_network_that_it_would_ruin_gets_float32(tiny_recipe, empty_home):
    class Cancelling(TextEncoder):
        def compute(self, network, inputs):
            return (super().compute(network, inputs) + 1000) @ torch.eye(32) - 1000

    plain = build(tiny_recipe).backbones.text.eval()
    tokens = plain.collate(["The ferry sank.", "The bridge has reopened to traffic."])
    for kind, tolerance in ((TextEncoder, 0.1), (Cancelling, 1e-3)):
        fast = kind(plain.checkpoint, Runtime.BFLOAT16, plain.max_tokens)
        torch.testing.assert_close(fast(tokens), plain(tokens), atol=tolerance, rtol=0)


def test_an_export_that_passed_a_loose_tolerance_does_not_serve_a_strict_one(tiny_recipe, empty_home):
    class Strict(TextEncoder):
        bfloat16_tolerance = 1e-5

    plain = build(tiny_recipe).backbones.text.eval()
    tokens = plain.collate(["The ferry sank."])
    _, strict = (kind(plain.checkpoint, Runtime.BFLOAT16, plain.max_tokens)(tokens) for kind in (TextEncoder, Strict))
    torch.testing.assert_close(strict, plain(tokens), atol=1e-4, rtol=0)


def test_a_model_outlives_its_bundle_and_every_cache(tiny_recipe, pairs, empty_home, tmp_path):
    model = build(tiny_recipe.changed({"freeze_encoders": True}))
    shutil.rmtree(empty_home)
    save_bundle(model, tmp_path / "bundle")
    verifier = Verifier.load(tmp_path / "bundle")
    for folder in (empty_home, tmp_path / "bundle"):
        shutil.rmtree(folder)
    assert probabilities(verifier.judge(pairs)) == pytest.approx(probabilities(model.judge(pairs)))


def test_a_model_loads_where_nothing_can_be_cached(tiny_bundle, pairs, tmp_path, monkeypatch):
    expected = probabilities(Verifier.load(tiny_bundle).judge(pairs))
    (tmp_path / "file").touch()
    monkeypatch.setenv("MULTICHECK_HOME", str(tmp_path / "file" / "home"))
    assert probabilities(Verifier.load(tiny_bundle).judge(pairs)) == pytest.approx(expected)


def test_a_damaged_export_is_made_again(tiny_recipe, pairs, empty_home):
    recipe = tiny_recipe.changed({"freeze_encoders": True})
    expected = probabilities(build(recipe).judge(pairs))
    entries = list(empty_home.rglob("*.val"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:1000])
    assert entries
    assert probabilities(build(recipe).judge(pairs)) == pytest.approx(expected)


def test_threads_share_a_verifier(tiny_bundle, pairs):
    verifier = Verifier.load(tiny_bundle)
    with ThreadPoolExecutor(4) as pool:
        apart = [verdict for [verdict] in pool.map(lambda pair: verifier.judge([pair]), pairs * 4)]
    assert probabilities(apart) == pytest.approx(probabilities(verifier.judge(pairs * 4)), abs=1e-5)


def test_an_exported_model_loads_without_building_a_network(tiny_bundle, empty_home):
    program = "import sys, multicheck; multicheck.Verifier.load(sys.argv[1]); print('timm' in sys.modules)"
    imported = [subprocess.check_output([sys.executable, "-c", program, tiny_bundle], text=True) for _ in range(2)]
    assert imported == ["True\n", "False\n"]


@pytest.mark.parametrize("size", [(301, 200), (97, 333), (40, 40)])
@pytest.mark.parametrize("input_size", [(3, 64, 64), (3, 48, 80)])
@pytest.mark.parametrize(("crop_mode", "crop_pct"), [("center", 0.875), ("center", 1), ("squash", 0.9), ("border", 1)])
def test_pictures_are_framed_as_timm_frames_them(size, input_size, crop_mode, crop_pct):
    config = {"input_size": input_size, "interpolation": "bicubic", "crop_pct": crop_pct, "crop_mode": crop_mode}
    config |= {"mean": (0.4, 0.5, 0.6), "std": (1, 1, 1)}
    picture, file = Image.fromarray(np.random.default_rng(0).integers(256, size=(*size, 3), dtype="u1")), io.BytesIO()
    picture.save(file, "PNG")
    expected = timm.data.create_transform(**config, normalize=False)(picture).permute(1, 2, 0)
    assert np.array_equal(Framing(**config).frame(file.getvalue()), expected)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("cross-encoder/nli-deberta-v3-xsmall", marks=pytest.mark.pretrained),
        pytest.param("sentence-transformers/all-MiniLM-L6-v2", marks=pytest.mark.pretrained),
        "byte pairs",
        "written in Python",
    ],
)
def test_a_cached_tokenizer_gives_the_tokens_of_transformers(name, tmp_path):
    made = {"byte pairs": backbones.tokenizer, "written in Python": transformers.ByT5Tokenizer}
    original = made[name]() if name in made else transformers.AutoTokenizer.from_pretrained(name)
    original.save_pretrained(tmp_path)
    texts = ["Café 🙂 naïve\tÜBER 中文", "", "The ferry sank. " * 30, "[SEP] <s> x"]
    for _ in ("made", "cached"):
        tokenizer = load_tokenizer(Checkpoint.of(files_in(tmp_path), {}), max_tokens=24)
        for inputs in (texts, list(zip(texts, reversed(texts), strict=True))):
            assert dict(tokenizer.encode(inputs)) == dict(original(inputs, truncation=True, max_length=24))
        assert tokenizer.padding["input_ids"] == original.pad_token_id
