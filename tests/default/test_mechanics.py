"""The default architecture on tiny random backbones."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from multicheck import MultiCheckError, Verifier
from multicheck.model.bundle import build, save_bundle
from multicheck.model.calibration import fit_calibration
from multicheck.model.frozen import feature_cache
from multicheck.model.head import Head, Passages, prior
from multicheck.model.losses import info_nce, truth_mask
from multicheck.schema import Example, Label, LoadedPair, Side, Stance, stance_of
from multicheck.training.loop import Loop, calibrate

CPU = torch.device("cpu")


def trained(recipe, examples):
    model = build(recipe)
    list(Loop(model, examples, examples, CPU).epochs())
    return model


def without_images(pair):
    return replace(pair, claim=replace(pair.claim, image=None), document=replace(pair.document, image=None))


def count_rows(encoder):
    rows = []
    encoder.register_forward_hook(lambda module, inputs, output: rows.append(len(output)))
    return rows


@pytest.fixture(scope="module")
def pairs(examples):
    return [example.pair for example in examples[:24]]


@pytest.fixture(scope="module")
def model(tiny_default, examples):
    return trained(tiny_default, examples[:48])


def test_untrained_it_is_the_prior_whatever_the_seed(tiny_default, pairs, model):
    first, second = (build(tiny_default.changed({"seed": seed})) for seed in (1, 2))
    untrained = first.logits(first.prepare(pairs))
    assert torch.equal(untrained, second.logits(second.prepare(pairs)))
    assert not torch.allclose(untrained, model.logits(model.prepare(pairs)), atol=1e-3)


def test_a_bundle_gives_the_verdicts_of_the_model_it_was_saved_from(model, pairs, tmp_path):
    save_bundle(model, tmp_path / "bundle")
    loaded = Verifier.load(tmp_path / "bundle").judge(pairs)
    assert [verdict.model_copy(update={"model": ""}) for verdict in loaded] == model.judge(pairs)


@pytest.mark.parametrize("side", ["claim", "document"])
def test_without_both_images_no_verdict_is_multimodal(model, pairs, side):
    for verdict in model.judge([replace(pair, **{side: replace(getattr(pair, side), image=None)}) for pair in pairs]):
        assert verdict.probabilities[Label.SUPPORT_MULTIMODAL] == 0
        assert verdict.probabilities[Label.INSUFFICIENT_MULTIMODAL] == 0
        assert verdict.image_similarity is None


def test_a_row_that_lost_its_images_trains_on_its_partial_label(tiny_default, pairs):
    rows = [Example(without_images(pair), Label.SUPPORT_MULTIMODAL) for pair in pairs]
    model = build(tiny_default)
    assert model.augment(rows)[0].truth is Stance.SUPPORT
    assert all(epoch.metrics["train_loss"] < 20 for epoch in Loop(model, rows, rows, CPU).epochs())


@pytest.mark.parametrize("document", ["", " \n", "...", "\x00"])
def test_empty_evidence_is_insufficient_whatever_was_learnt(tiny_default, document):
    model = build(tiny_default)
    for weight in model.head.parameters():
        torch.nn.init.constant_(weight, 3.0)
    [verdict] = model.judge([LoadedPair("0", Side("The ferry sank."), Side(document))])
    assert (verdict.label, verdict.passages) == (Label.INSUFFICIENT_TEXT, [])


def test_no_training_opens_the_gate_to_a_passage_that_is_plainly_unrelated(tiny_default):
    head, one = Head(tiny_default.changed({"latent_size": 4}), state_width=4), torch.ones(1, 1)
    head.by_passage.weight.data[:, 7] = 9.0  # the weight of a constant
    passages = Passages(one.bool(), similarity=0.1 * one, overlap=0 * one, rivals=one, claim_words=one, denied=one < 0)
    contradiction = torch.tensor([[[0.0, 0, 9, 1, 2, 3, 4]]])
    logits = head(contradiction, passages, torch.zeros(1, 4), torch.zeros(1), torch.tensor([False]))
    assert list(Label)[logits.argmax()] is Label.INSUFFICIENT_TEXT


def test_a_loosely_related_contradiction_counts_only_if_the_reader_is_sure_of_it(tiny_default):
    one = torch.ones(2, 1)
    passages = Passages(one.bool(), similarity=0.25 * one, overlap=0 * one, rivals=one, claim_words=one, denied=one < 0)
    _, related = prior(torch.tensor([[[0.0, 0, 9]], [[0.0, 0, 3]]]), passages, tiny_default)
    assert (related[:, 0, 1] > 0).tolist() == [True, False]


def test_a_long_claim_gets_no_benefit_of_the_doubt_beside_a_contradiction(tiny_default):
    one = torch.ones(2, 2)
    passages = Passages(one.bool(), 0.7 * one, overlap=0 * one, rivals=one, claim_words=27 * one, denied=one < 0)
    nearly, beside_it, against = [-1.0, 0, -8], [-8.0, 0, -8], [-8.0, 0, 5]
    says, _ = prior(torch.tensor([[nearly, beside_it], [nearly, against]]), passages, tiny_default)
    assert (says[:, 0, 0] > 0).tolist() == [True, False]


def test_a_passage_that_merely_shares_a_long_claims_topic_is_unrelated(tiny_default):
    one, words = torch.ones(2, 1), torch.tensor([[6.0], [27.0]])
    passages = Passages(one.bool(), 0.35 * one, overlap=0 * one, rivals=one, claim_words=words, denied=one < 0)
    _, related = prior(torch.zeros(2, 1, 3), passages, tiny_default)
    assert (related[:, 0, 0] > 0).tolist() == [True, False]


def test_an_image_with_no_text_is_no_claim_to_support(model, pairs):
    [verdict] = model.judge([replace(pairs[0], claim=Side("", pairs[0].document.image))])
    assert stance_of(verdict.label) is Stance.INSUFFICIENT
    assert verdict.needs_review


def test_swapped_rows_never_repeat_a_pair_of_the_table(model, examples):
    def texts(example):
        claim, document = example.pair.claim, example.pair.document
        return claim.text or claim.ocr, document.text or document.ocr

    recipe = model.recipe.changed({"noisy_ocr_share": 0})
    added = list(build(recipe).augment(examples)[len(examples) :])
    assert len(added) > len(examples) / 3
    assert {example.truth for example in added} == {Stance.INSUFFICIENT}
    assert not set(map(texts, added)) & set(map(texts, examples))


def test_frozen_encoders_run_once_for_all_seeds(tiny_default, pairs, empty_home):
    build(tiny_default).prepare(pairs, feature_cache())
    again = build(tiny_default.changed({"seed": 7}))
    runs = [count_rows(part) for part in (again.reader, again.backbones.text, again.backbones.image)]
    again.prepare(pairs, feature_cache())
    assert runs == [[], [], []]


def test_the_models_see_no_more_of_a_huge_document_than_of_a_long_one(tiny_default):
    model = build(tiny_default)
    embedded, read = count_rows(model.selector), count_rows(model.reader)
    document = "".join(f"Stall {number} sold apples at the market. " for number in range(43_000))
    assert len(document) > 1_600_000
    model.prepare([LoadedPair("0", Side("The ferry sank."), Side(document))])
    assert sum(embedded) <= tiny_default.shortlist + 1
    assert sum(read) <= tiny_default.passages


def test_unfreezing_trains_the_reader_and_never_the_selector(tiny_default, examples):
    recipe = tiny_default.changed({"freeze_encoders": False, "epochs": 1})
    before, after = build(recipe), trained(recipe, examples[:16])
    after.freeze()
    assert before.reader.checkpoint.digest != after.reader.checkpoint.digest
    assert before.selector.checkpoint.digest == after.selector.checkpoint.digest


def test_the_image_threshold_moves_to_the_encoders_own_scale(tiny_default, examples):
    images = list(dict.fromkeys(example.pair.document.image for example in examples if example.pair.document.image))
    rows = [
        Example(LoadedPair("0", Side("A claim.", images[first]), Side("A claim.", images[second])), label)
        for first in range(6)
        for second, label in ((first, Label.SUPPORT_MULTIMODAL), (first + 1, Label.SUPPORT_TEXT))
    ]
    model = build(tiny_default.changed({"image_threshold": -1}))
    items = model.prepare([row.pair for row in rows])
    model.adapt(items, truth_mask([row.truth for row in rows]))
    logits = model.logits(items)
    assert (logits[:, 0] > logits[:, 1]).tolist() == [True, False] * 6


def test_a_correction_that_does_worse_on_validation_is_dropped(tiny_default, pairs):
    model = build(tiny_default)
    labels = [verdict.label for verdict in model.judge(pairs)]
    torch.nn.init.normal_(model.head.by_pair.weight, std=20)
    assert [verdict.label for verdict in model.judge(pairs)] != labels
    assert [verdict.label for verdict in calibrate(model, list(map(Example, pairs, labels)))] == labels


def test_too_few_validation_rows_leave_it_uncalibrated_and_it_says_so(tiny_default, examples):
    rows = (list(examples) * 10)[:120]
    for count, said in ((20, True), (120, False)):
        verdicts = calibrate(build(tiny_default), rows[:count])
        assert any("uncalibrated" in warning for warning in verdicts[0].warnings) is said


def test_the_error_rate_is_kept_within_each_stance():
    torch.manual_seed(0)
    logits = 2 * torch.randn(6000, 5)
    truths = torch.nn.functional.one_hot(torch.distributions.Categorical(logits=logits).sample(), 5).bool()
    calibration = fit_calibration(3 * logits, truths, error_rate=0.1)
    assert calibration.temperature == pytest.approx(3, rel=0.1)
    confidence, label = calibration.probabilities(3 * logits).max(-1)
    unflagged = (label == 4) & (confidence >= calibration.thresholds[Stance.REFUTE])
    assert float(truths[unflagged, 4].float().mean()) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("error_rate", [0.2, 0.05])
def test_a_model_that_is_sure_and_right_on_every_row_does_not_flag_the_slightly_less_sure(error_rate):
    truths = torch.eye(5).repeat(40, 1)
    calibration = fit_calibration(20 * truths, truths.bool(), error_rate)
    assert list(calibration.thresholds.values()) == pytest.approx([1 - error_rate] * 3)


def test_rows_that_share_a_document_are_not_negatives():
    same = torch.ones(2, 4)
    assert info_nce(same, same, 0.1) > 0.5
    assert info_nce(same, same, 0.1, torch.tensor([[1, 7], [2, 7]])) == 0


def test_a_reader_that_is_no_nli_model_is_refused(tiny_default):
    with pytest.raises(MultiCheckError, match="needs entailment"):
        build(tiny_default.changed({"reader": tiny_default.text_encoder}))


@pytest.mark.pretrained
def test_two_processes_at_once_build_the_ready_made_model_once(empty_home):
    command = [sys.executable, "-c", "from multicheck.registry import resolve; print(resolve('default').folder)"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in "ab"]
    folders, messages = zip(*(process.communicate() for process in processes), strict=True)
    assert [process.returncode for process in processes] == [0, 0]
    assert folders[0] == folders[1]
    assert "".join(messages).count("Setting up") == 1
