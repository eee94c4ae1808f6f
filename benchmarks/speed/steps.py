"""Print the pairs per second of a few training steps, with decoding and tokenizing. A GPU trains roberta-large.

python -m benchmarks.speed.steps ours|plain TABLE
"""

import sys
import time
from collections.abc import Callable
from itertools import islice

import torch
from torch.utils.data import DataLoader

from benchmarks import plain
from benchmarks.speed.bench import PLAIN_BACKBONES
from multicheck.data.tables import read_labelled
from multicheck.loading import Loader
from multicheck.model.bundle import build
from multicheck.model.hardware import best_device
from multicheck.model.recipe import load_recipe
from multicheck.schema import Example
from multicheck.training.loop import Loop

BATCH = 32
STEPS = 20 if torch.cuda.is_available() else 4  # the first is not timed
RECIPE = load_recipe(
    "paper", ({} if torch.cuda.is_available() else PLAIN_BACKBONES) | {"epochs": 1, "batch_size": BATCH}
)


def ours(table: str, stepped: Callable[[], None]) -> None:
    loader, rows = Loader(RECIPE.ocr), read_labelled(table)
    examples = [Example(loader.load(row.pair), row.truth) for row in rows[: min(STEPS, len(rows) // BATCH) * BATCH]]
    next(Loop(build(RECIPE), examples, examples[:1], best_device()).epochs(lambda *_: stepped()))


def theirs(table: str, stepped: Callable[[], None]) -> None:
    model = plain.Model(RECIPE.text_encoder, RECIPE.image_encoder).to(plain.DEVICE).train()
    optimizer = torch.optim.Adam(model.parameters(), RECIPE.learning_rate)
    for batch in islice(
        DataLoader(plain.Pairs(table, model.transform), BATCH, num_workers=plain.WORKERS, drop_last=True), STEPS
    ):
        plain.step(model, optimizer, batch)
        stepped()


def main(who: str, table: str) -> None:
    ends: list[float] = []

    def stepped() -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        ends.append(time.perf_counter())
        if len(ends) > 1:
            print(BATCH / (ends[-1] - ends[-2]))

    {"ours": ours, "plain": theirs}[who](table, stepped)


if __name__ == "__main__":
    main(*sys.argv[1:])
