"""A measurement as a row of a Markdown table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from multicheck.model.hardware import best_device, has_bfloat16

HEADER = "| what | MultiCheck | the alternative | times better |\n|---|---|---|---|"
RESAMPLES = 2000


@dataclass(frozen=True)
class Result:
    """A rate has a unit that ends in `/s`, and more of it is better. Of anything else, less is."""

    what: str
    unit: str
    ours: Sequence[float]
    theirs: Sequence[float] = ()

    def __str__(self) -> str:
        return f"| {self.what} | {self._median(self.ours)} | {self._median(self.theirs)} | {self._ratio()} |"

    def _median(self, samples: Sequence[float]) -> str:
        if not samples:
            return ""
        spread = f" ({min(samples):.3g} to {max(samples):.3g})" if len(samples) > 1 else ""
        return f"{np.median(samples):.{3 if max(samples) < 1000 else 5}g} {self.unit}{spread}"

    def _ratio(self) -> str:
        """Of the medians, with the middle 90% of a bootstrap."""
        if not self.theirs:
            return ""
        more, less = (self.ours, self.theirs) if self.unit.endswith("/s") else (self.theirs, self.ours)
        random = np.random.default_rng(0)
        above, below = (np.median(random.choice(side, (RESAMPLES, len(side))), axis=1) for side in (more, less))
        low, high = np.percentile(above / below, [5, 95])
        spread = f"{low:.1f} to {high:.1f}" if low < high else "one run"
        return f"{np.median(more) / np.median(less):.1f} ({spread})"


def processor() -> str:
    device = best_device()
    gpu = f", {torch.cuda.get_device_name()}" if device.type == "cuda" else ""
    precision = "with" if has_bfloat16(device) else "without"
    return f"{torch.cpu.get_capabilities()['cpu_name']}, {os.cpu_count()} cores{gpu}, {precision} native bfloat16"
