import math

import pytest
import torch
from torch.nn import functional as F

from multicheck.model.losses import (
    balanced_weights,
    info_nce,
    negative_log_likelihood,
    supervised_contrastive,
    truth_mask,
)
from multicheck.schema import Label, Stance


def test_full_labels_give_cross_entropy():
    logits = torch.randn(5, 5, generator=torch.Generator().manual_seed(0))
    expected = F.cross_entropy(logits, torch.arange(5), reduction="none")
    torch.testing.assert_close(negative_log_likelihood(logits, truth_mask(list(Label))), expected)


def test_a_partial_label_sums_over_the_image_half():
    logits = torch.tensor([[0.1, 0.2, 0.3, 0.15, 0.25]]).log().expand(3, 5)
    losses = negative_log_likelihood(logits, truth_mask(list(Stance)))
    assert (-losses).exp().tolist() == pytest.approx([0.3, 0.45, 0.25])


def test_balanced_weights_give_each_class_the_same_total():
    weights = balanced_weights(truth_mask([Stance.SUPPORT] * 3 + [Stance.REFUTE]))
    assert weights.tolist() == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2])


def test_info_nce_of_orthogonal_matches():
    assert info_nce(torch.eye(3), 5 * torch.eye(3), 0.5).item() == pytest.approx(math.log(1 + 2 * math.exp(-2)))


def test_supervised_contrastive_loss_by_hand():
    # Rows 0 and 1 are each other's only positive, at cosine 1, against one negative at cosine 0. Row 2 has none.
    embeddings = torch.tensor([[1.0, 0], [2, 0], [0, 1]])
    truths = truth_mask([Label.REFUTE, Label.REFUTE, Label.SUPPORT_TEXT])
    assert supervised_contrastive(embeddings, truths, 0.5).item() == pytest.approx(math.log(1 + math.exp(-2)))
    assert supervised_contrastive(embeddings[1:], truths[1:], 0.5).item() == 0
    assert supervised_contrastive(embeddings[:1], truths[:1], 0.5).item() == 0
