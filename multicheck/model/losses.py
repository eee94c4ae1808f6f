"""The losses. Each is taken over the rows of all workers, so the number of workers does not change what is learnt."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch import distributed as dist
from torch.autograd.function import FunctionCtx
from torch.nn import functional as F

from multicheck.schema import Truth, covers


def truth_mask(truths: Sequence[Truth]) -> Tensor:
    """[B, 5]: the labels that each truth allows. A full label allows one, and a partial label may allow two."""
    return torch.tensor([covers(truth) for truth in truths])


def balanced_weights(truths: Tensor) -> Tensor:
    """[N, 5] -> [N]: a weight for each row, with a mean of 1, under which every class counts the same."""
    _, kind, counts = truths.unique(dim=0, return_inverse=True, return_counts=True)
    weights: Tensor = len(truths) / (len(counts) * counts[kind])
    return weights


def negative_log_likelihood(logits: Tensor, truths: Tensor) -> Tensor:
    """Cross-entropy for each row, with a partial label's probability summed over the image half: [B, 5] -> [B]."""
    return -logits.float().log_softmax(-1).masked_fill(~truths, -torch.inf).logsumexp(-1)


def classification_loss(logits: Tensor, truths: Tensor, weights: Tensor) -> Tensor:
    return gather(weights * negative_log_likelihood(logits, truths)).mean()


def info_nce(claims: Tensor, documents: Tensor, temperature: float, keys: Tensor | None = None) -> Tensor:
    """Each claim must pick out its document among those of the batch, and each document its claim.

    Rows that agree in a column of `keys` ([B, any]) are not one another's negatives.
    """
    similarity = cosines(gather(claims), gather(documents)) / temperature  # [B, B]
    if not len(similarity):
        return similarity.sum()
    matches = torch.arange(len(similarity), device=similarity.device)
    if keys is not None:
        keys = gather(keys)
        similarity = similarity.masked_fill((keys[:, None] == keys).any(-1).fill_diagonal_(False), -torch.inf)
    return (F.cross_entropy(similarity, matches) + F.cross_entropy(similarity.T, matches)) / 2


def supervised_contrastive(embeddings: Tensor, truths: Tensor, temperature: float) -> Tensor:
    """Each row must pick out the others of its class (Khosla and others, 2020). A row with none has no loss."""
    embeddings, truths = gather(embeddings), gather(truths.float())
    itself = torch.eye(len(truths), dtype=torch.bool, device=truths.device)
    positive = (truths[:, None] == truths[None]).all(-1) & ~itself  # [B, B]
    log_odds = (cosines(embeddings, embeddings) / temperature).masked_fill(itself, -1e9).log_softmax(-1)
    per_row = -log_odds.masked_fill(~positive, 0).sum(-1) / positive.sum(-1).clamp(min=1)
    return per_row.sum() / positive.any(-1).sum().clamp(min=1)


def cosines(left: Tensor, right: Tensor) -> Tensor:
    """[M, h] and [N, h] -> [M, N], in float32: a small temperature would magnify the rounding of bfloat16."""
    with torch.autocast(left.device.type, enabled=False):
        return F.normalize(left.float()) @ F.normalize(right.float()).T


def gather(rows: Tensor) -> Tensor:
    """The rows of every worker, in rank order, with gradients. Workers may hold different numbers of rows."""
    if not dist.is_initialized() or dist.get_world_size() == 1:
        return rows
    gathered: Tensor = _Gather.apply(rows.float() if rows.is_floating_point() else rows)
    return gathered


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: FunctionCtx, rows: Tensor) -> Tensor:
        rank = dist.get_rank()
        counts = torch.zeros(dist.get_world_size(), dtype=torch.long, device=rows.device)
        counts[rank] = len(rows)
        dist.all_reduce(counts)
        start = int(counts[:rank].sum())
        ctx.own = own = slice(start, start + len(rows))  # type: ignore[attr-defined]
        gathered = rows.new_zeros(int(counts.sum()), *rows.shape[1:])
        gathered[own] = rows
        dist.all_reduce(gathered)
        return gathered

    @staticmethod
    def backward(ctx: FunctionCtx, gradient: Tensor) -> Tensor:
        # Every worker computes the same loss and passes back the part of its own rows. Those parts must be summed,
        # and DistributedDataParallel averages.
        return gradient[ctx.own] * dist.get_world_size()  # type: ignore[attr-defined]
