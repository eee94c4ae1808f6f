"""The training loop. It knows nothing of Ray or MLflow, and runs alone or as one worker of a process group."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torch.utils.data import DataLoader

from multicheck.analysis.metrics import score
from multicheck.errors import MultiCheckError
from multicheck.model.architecture import AnyArchitecture
from multicheck.model.frozen import feature_cache
from multicheck.model.hardware import training_precision
from multicheck.model.losses import balanced_weights, classification_loss, truth_mask
from multicheck.schema import Example, Verdict, covers
from multicheck.training.examples import pairs_of
from multicheck.training.history import Epoch, best_epoch, merit

WEIGHTS, STATE = "weights.pt", "state.pt"


@dataclass(frozen=True)
class Place:
    """Which of how many workers this one is."""

    rank: int = 0
    workers: int = 1


class Loop:
    """One training run. `epochs` trains; between two epochs, `save` holds all that `restore` needs to go on."""

    def __init__(
        self, model: AnyArchitecture, train: Sequence[Example], val: Sequence[Example], device: torch.device
    ) -> None:
        self.recipe = recipe = model.recipe
        self.device = device
        self.place = Place(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else Place()
        self.history: list[Epoch] = []

        self.model = model.to(device)
        self.parallel = _data_parallel(self.model, device) if self.place.workers > 1 else self.model
        self.optimizer = torch.optim.Adam(model.parameters(), recipe.learning_rate, fused=True)
        threshold_mode: Literal["rel", "abs"] = (
            "abs" if recipe.best_by == "loss" else "rel"
        )  # "rel" is for a positive merit
        self.scheduler = ReduceLROnPlateau(
            self.optimizer, "max", recipe.plateau_factor, recipe.plateau_patience, threshold_mode=threshold_mode
        )

        cache = feature_cache()
        train = model.augment(train)
        self.items = model.prepare(pairs_of(train), cache)
        self.truths = truth_mask([example.truth for example in train])
        model.adapt(self.items, self.truths)
        self.weights = balanced_weights(self.truths) if recipe.class_weights else torch.ones(len(train))
        self.val = val[self.place.rank :: self.place.workers]
        self.val_items = model.prepare(pairs_of(self.val), cache)

    def epochs(self, on_step: Callable[[int, int, int], None] = lambda epoch, step, steps: None) -> Iterator[Epoch]:
        while not self._finished():
            number, started = len(self.history) + 1, time.perf_counter()
            batches = self._batches(number)
            total = torch.zeros((), device=self.device)
            for step, (rows, batch) in enumerate(zip(batches, self._load(batches), strict=True), start=1):
                total += self.step(batch, self.truths[rows], self.weights[rows])
                on_step(number, step, len(batches))
            loss = float(total) / len(batches)
            if not math.isfinite(loss):
                raise MultiCheckError(f"The loss became {loss} in epoch {number}. Try a lower learning_rate.")
            metrics = {"train_loss": loss, "learning_rate": self.optimizer.param_groups[0]["lr"], **self._validate()}
            self.history.append(Epoch(number, metrics | {"seconds": time.perf_counter() - started}))
            self.scheduler.step(merit(self.history[-1], self.recipe))
            yield self.history[-1]

    def step(self, batch: object, truths: Tensor, weights: Tensor) -> Tensor:
        """One update on this worker's share of a batch. Returns the loss of the whole batch."""
        self.parallel.train()
        self.optimizer.zero_grad()
        truths, weights = truths.to(self.device), weights.to(self.device)
        with training_precision(self.recipe, self.device):
            logits, auxiliary_loss = self.parallel(batch, truths)
        loss: Tensor = classification_loss(logits, truths, weights) + auxiliary_loss
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def save(self, folder: Path) -> None:
        """Frozen encoders are no part of the state: `build` loads them again."""
        torch.save(self.model.state_dict(), folder / WEIGHTS)
        state = {"optimizer": self.optimizer.state_dict(), "scheduler": self.scheduler.state_dict()}
        torch.save(state | {"history": [asdict(epoch) for epoch in self.history]}, folder / STATE)

    def restore(self, folder: Path) -> None:
        load_weights(self.model, folder)
        state = torch.load(folder / STATE, map_location="cpu", weights_only=True)
        self.optimizer.load_state_dict(state["optimizer"])
        self.scheduler.load_state_dict(state["scheduler"])
        self.history = [Epoch(**epoch) for epoch in state["history"]]

    def _finished(self) -> bool:
        stale = len(self.history) - best_epoch(self.history, self.recipe).number if self.history else 0
        return len(self.history) >= self.recipe.epochs or stale >= self.recipe.stop_patience

    def _batches(self, epoch: int) -> list[list[int]]:
        """This worker's rows of each batch. Order and dropout follow from the epoch, so a resumed run repeats them."""
        rank, workers, size = self.place.rank, self.place.workers, self.recipe.batch_size
        random = np.random.default_rng([self.recipe.seed, epoch])
        order = random.permutation(len(self.items)).tolist()
        torch.manual_seed(int(random.integers(2**31)) + rank)
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        return [batch[rank::workers] for batch in batches if len(batch) >= workers]  # no worker may go empty

    def _load(self, batches: list[list[int]]) -> DataLoader[object]:
        # On a CPU, loader processes would only take cores from the model.
        gpu = self.device.type == "cuda" and not self.recipe.freeze_encoders
        workers = self.recipe.loader_workers if gpu else 0
        return DataLoader(
            self.items,  # type: ignore[arg-type]
            batch_sampler=batches,
            collate_fn=self.model.collate,
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
            pin_memory=gpu,
        )

    def _validate(self) -> dict[str, float]:
        if self.place.workers > 1:
            for buffer in self.model.buffers():  # score the batch-norm statistics that will be saved
                dist.broadcast(buffer, src=0)
        with training_precision(self.recipe, self.device):
            logits = self.model.logits(self.val_items)
        verdicts = self.model.verdicts(pairs_of(self.val), logits)
        judged = [(example.truth, verdict) for example, verdict in zip(self.val, verdicts, strict=True)]
        shares = [judged] * self.place.workers
        if self.place.workers > 1:
            dist.all_gather_object(shares, judged)
        rows = [row for share in shares for row in share]
        scores = score([truth for truth, _ in rows], [verdict for _, verdict in rows])
        chances = [np.dot(list(verdict.probabilities.values()), covers(truth)) for truth, verdict in rows]
        loss = -float(np.log(np.maximum(chances, 1e-6)).mean())  # a row that lost an image may have no chance
        return {"val_loss": loss} | {
            f"val_{name}": getattr(scores, name) for name in ("weighted_f1", "macro_f1", "accuracy")
        }


def load_weights(model: AnyArchitecture, checkpoint: Path) -> None:
    model.load_state_dict(torch.load(checkpoint / WEIGHTS, map_location="cpu", weights_only=True))


def calibrate(model: AnyArchitecture, val: Sequence[Example]) -> list[Verdict]:
    """End the training, fit the calibration on the runtime that will serve, and return the verdicts on those rows."""
    model.freeze()
    pairs = pairs_of(val)
    items = model.prepare(pairs, feature_cache())
    model.calibrate(items, truth_mask([example.truth for example in val]))
    return model.explained(pairs, items)


def _data_parallel(model: nn.Module, device: torch.device) -> nn.Module:
    if device.type == "cuda":  # torch synchronises batch norm on GPUs only
        from timm.layers import convert_sync_batchnorm

        convert_sync_batchnorm(model)  # timm's: torch's drops the activation that many timm norms include
    # Unused: a text encoder's pooler, and the image encoder in a batch with no images.
    return DistributedDataParallel(model, find_unused_parameters=True, gradient_as_bucket_view=True)
