import os

import pytest
import torch
from torch import distributed as dist
from torch import multiprocessing

from multicheck.cluster import LOOPBACK_INTERFACE
from multicheck.errors import MultiCheckError
from multicheck.model.bundle import build
from multicheck.model.recipe import load_recipe
from multicheck.training.history import WATCHED, Epoch, best_epoch
from multicheck.training.loop import Loop
from tests import backbones

CPU = torch.device("cpu")


def test_the_sample_is_learnable(tiny_recipe, examples):
    history = list(Loop(build(tiny_recipe), examples[:200], examples[200:], CPU).epochs())
    assert best_epoch(history, tiny_recipe).metrics[WATCHED] > 0.5  # chance is 0.2


def test_a_plateau_lowers_the_learning_rate_and_then_ends_the_run(tiny_recipe, examples):
    recipe = tiny_recipe.changed({"freeze_encoders": True, "learning_rate": 1e-7, "epochs": 20})
    history = list(Loop(build(recipe), examples[:10], examples[:10], CPU).epochs())
    assert best_epoch(history, tiny_recipe).number == 1
    assert [epoch.metrics["learning_rate"] for epoch in history] == pytest.approx([1e-7] * 4 + [1e-8] * 2)


def test_a_restored_run_ends_with_the_weights_of_an_undisturbed_one(tiny_recipe, examples, tmp_path):
    def new_loop():
        return Loop(build(tiny_recipe.changed({"epochs": 3, "batch_size": 8})), examples[:20], examples[:5], CPU)

    undisturbed = new_loop()
    for epoch in undisturbed.epochs():
        if epoch.number == 1:
            undisturbed.save(tmp_path)
    resumed = new_loop()
    resumed.restore(tmp_path)
    assert [epoch.number for epoch in resumed.epochs()] == [2, 3]
    torch.testing.assert_close(resumed.model.state_dict(), undisturbed.model.state_dict(), rtol=0, atol=0)


def test_a_run_that_diverges_says_so(tiny_recipe, examples):
    loop = Loop(build(tiny_recipe.changed({"learning_rate": 1e30})), examples[:96], examples[:5], CPU)
    with pytest.raises(MultiCheckError, match="lower learning_rate"):
        list(loop.epochs())


def gradients(recipe, examples):
    """Of the one batch that these examples make."""
    loop = Loop(build(recipe), examples, examples[:3], CPU)
    [epoch] = loop.epochs()
    found = {name: each.grad for name, each in loop.model.named_parameters() if each.grad is not None}
    return found, epoch.metrics["train_loss"]


def worker(rank, cases, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = LOOPBACK_INTERFACE
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    torch.save([gradients(*case) for case in cases], folder / f"{rank}.pt")
    dist.destroy_process_group()


def test_two_workers_at_batch_16_give_the_gradients_of_one_at_32(tiny_recipe, examples, tmp_path):
    settings = {"image_encoder": backbones.vit(tmp_path / "vit"), "dropout": 0, "epochs": 1, "contrastive_weight": 1}
    paper = tiny_recipe.changed(settings)
    baseline = load_recipe("baseline", settings | {"text_encoder": paper.text_encoder, "precision": "float32"})
    cases = [(paper, examples[:32]), (paper, examples[:7]), (baseline, examples[:32])]  # 7 rows do not divide evenly
    multiprocessing.spawn(worker, (cases, tmp_path), nprocs=2)
    for rank in (0, 1):
        for case, (found, loss) in zip(cases, torch.load(tmp_path / f"{rank}.pt"), strict=True):
            expected, expected_loss = gradients(*case)
            assert loss == pytest.approx(expected_loss, abs=1e-5)
            assert max(gradient.abs().max() for gradient in expected.values()) > 0.01
            torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-5)


def test_a_recipe_may_choose_its_best_epoch_by_the_validation_loss(tiny_recipe, examples):
    recipe = tiny_recipe.changed({"freeze_encoders": True, "best_by": "loss", "epochs": 1})
    loop = Loop(build(recipe), examples[:32], examples[:16], torch.device("cpu"))
    [epoch] = loop.epochs()
    expected = torch.nn.functional.cross_entropy(loop.model.logits(loop.val_items), loop.truths[:16].float())
    assert epoch.metrics["val_loss"] == pytest.approx(float(expected), abs=1e-4)

    history = [Epoch(1, {WATCHED: 0.7, "val_loss": 0.9}), Epoch(2, {WATCHED: 0.6, "val_loss": 0.8})]
    assert [best_epoch(history, one).number for one in (tiny_recipe, recipe)] == [1, 2]
