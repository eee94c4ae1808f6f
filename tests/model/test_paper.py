import dataclasses

import pytest
import torch
from torch.nn import functional as F
from torch.utils.data import default_collate

from benchmarks import plain
from multicheck.cache import Cache
from multicheck.model.bundle import build
from multicheck.model.losses import truth_mask
from multicheck.model.recipe import load_recipe
from multicheck.model.text import TextEncoder
from multicheck.model.vision import ImageEncoder
from multicheck.schema import LoadedPair, Side
from multicheck.training.loop import Loop
from tests import backbones

CPU = torch.device("cpu")


def test_the_paper_recipe_has_the_values_of_table_2():
    recipe = load_recipe("paper")
    assert (recipe.max_tokens, recipe.temperature, recipe.contrastive_weight) == (128, 0.1, 0.1)
    assert (recipe.learning_rate, recipe.batch_size, recipe.loader_workers) == (1e-5, 32, 4)
    assert (recipe.epochs, recipe.stop_patience, recipe.latent_size) == (20, 5, 512)
    assert (recipe.text_encoder, recipe.ocr.engine) == ("FacebookAI/roberta-large", "easyocr")
    assert not recipe.freeze_encoders


@pytest.mark.parametrize("image_backbone", [backbones.resnet, backbones.vit])
def test_ten_steps_give_the_losses_of_the_plain_implementation(
    image_backbone, tiny_recipe, sample, examples, tmp_path, monkeypatch
):
    monkeypatch.setattr(plain, "DEVICE", "cpu")
    recipe = tiny_recipe.changed({"image_encoder": image_backbone(tmp_path), "dropout": 0, "learning_rate": 1e-4})
    ours, theirs = build(recipe), plain.Model(recipe.text_encoder, recipe.image_encoder, recipe.latent_size).train()
    theirs.fuse[2].p = 0
    for their_part, our_part in [
        (theirs.text_out, ours.project.text),
        (theirs.image_out, ours.project.image),
        (theirs.fuse, ours.fuse.network),
        (theirs.classify, ours.classify),
        (theirs.project, ours.contrast.project),
    ]:
        their_part.load_state_dict(our_part.state_dict())

    # Long documents in every other batch: they are cut at 128 tokens, and take a pass apart from the claims.
    table, examples = plain.Pairs(sample / "train.csv", theirs.transform), list(examples)
    for row in (row for row in range(160) if row // 16 % 2):
        table.rows[row]["document"] = text = table.rows[row]["document"] * 40
        pair = examples[row].pair
        pair = dataclasses.replace(pair, document=dataclasses.replace(pair.document, text=text))
        examples[row] = dataclasses.replace(examples[row], pair=pair)

    their_losses = []
    backward = torch.Tensor.backward
    optimizer = torch.optim.Adam(theirs.parameters(), recipe.learning_rate)
    batches = [range(start, start + 16) for start in range(0, 160, 16)]
    with monkeypatch.context() as spy:  # plain.step returns nothing, so note the loss as it is differentiated
        spy.setattr(torch.Tensor, "backward", lambda loss: (their_losses.append(loss.item()), backward(loss)))
        for rows in batches:
            plain.step(theirs, optimizer, default_collate([table[row] for row in rows]))

    loop = Loop(ours, examples, examples[:1], CPU)
    collated = [ours.collate([loop.items[row] for row in rows]) for rows in batches]
    our_losses = [
        loop.step(batch, loop.truths[rows], loop.weights[rows]).item()
        for batch, rows in zip(collated, batches, strict=True)
    ]
    assert {len(batch.tokens.groups) for batch in collated} == {1, 2}
    assert len(their_losses) == 10
    assert our_losses == pytest.approx(their_losses, abs=1e-4)


def test_a_missing_image_is_a_zero_vector_and_leaves_its_neighbours_alone(tiny_recipe, examples):
    model = build(tiny_recipe).eval()
    whole = examples[0].pair
    bare = dataclasses.replace(whole, claim=Side(whole.claim.text, None, whole.claim.ocr))
    claim, document = model.project(model.backbones(model.collate([bare, whole])))
    h = tiny_recipe.latent_size
    assert claim[0, h:].eq(0).all()
    assert claim[1, h:].ne(0).all()
    torch.testing.assert_close(document[0], document[1])
    torch.testing.assert_close(model.logits([bare, whole])[1], model.logits([whole])[0])


@pytest.mark.parametrize("frozen", [False, True])
def test_a_batch_with_no_images_trains(frozen, tiny_recipe):
    model = build(tiny_recipe.changed({"freeze_encoders": frozen}))
    items = model.prepare([LoadedPair("0", Side("a"), Side("b")), LoadedPair("1", Side("c"), Side(""))])
    logits, auxiliary_loss = model.train()(model.collate(items), truth_mask(["Support", "Refute"]))
    (logits.sum() + auxiliary_loss).backward()
    assert model.project.text.weight.grad.abs().sum() > 0
    assert all(value.isfinite().all() for value in model.state_dict().values())


def test_frozen_encoders_give_the_same_logits_and_run_once(tiny_recipe, examples, empty_home, monkeypatch):
    pairs, cache = [example.pair for example in examples[:6]], Cache("features", 10**8)
    frozen = build(tiny_recipe.changed({"freeze_encoders": True}))
    expected = build(tiny_recipe).logits(pairs)
    torch.testing.assert_close(frozen.logits(frozen.prepare(pairs, cache)), expected)
    monkeypatch.delattr(TextEncoder, "collate")
    monkeypatch.delattr(ImageEncoder, "collate")
    torch.testing.assert_close(frozen.logits(frozen.prepare(pairs, cache)), expected)


def test_without_the_contrastive_head_the_loss_is_cross_entropy_alone(tiny_recipe, examples):
    model = build(tiny_recipe.changed({"contrastive_weight": 0, "dropout": 0}))
    loop = Loop(model, examples[:8], examples[:1], CPU)
    batch = model.collate(loop.items)
    expected = F.cross_entropy(model.train()(batch).logits, loop.truths.int().argmax(-1))
    assert model.contrast is None
    assert loop.step(batch, loop.truths, loop.weights).item() == pytest.approx(expected.item())
