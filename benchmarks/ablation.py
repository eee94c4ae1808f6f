"""What each part of the default model is worth on validation rows, as docs/default-model.md reports it.

python -m benchmarks.ablation PHOTO_CLAIMS CLIMATE_CLAIMS
"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from benchmarks.accuracy import checks, fit, load, stance
from multicheck.analysis.metrics import score
from multicheck.model import head
from multicheck.model.architecture import AnyArchitecture
from multicheck.model.bundle import build
from multicheck.model.frozen import feature_cache
from multicheck.model.recipe import load_recipe
from multicheck.schema import Example, Stance

Changes = Mapping[str, object]  # of the recipe's settings, and in capitals of the head's constants

UNTRAINED: dict[str, Changes] = {
    "**untrained**": {},
    "no gate (a cosine under 0.08 is still not read)": {"refute_gate": -1, "SUPPORT_GATE": -1},
    "no certainty in the gate": {"certainty_weight": 0, "refute_gate": 0.27, "refute_gate_per_rival": 0.0325},
    "no word overlap in the gate": {"OVERLAP_WEIGHT": 0},
    "the same gate for any length of document": {"refute_gate_per_rival": 0, "SUPPORT_GATE_PER_RIVAL": 0},
    "no allowance for long claims": {"LONG_CLAIM": (0, 0), "dissent_weight": 0},
    "the same gate for any length of claim": {"long_claim_gate": 0},
    "no dissent": {"dissent_weight": 0},
    "no discount on less relevant contradictions": {"LESSER_PASSAGE": (0, 0)},
    "no search for copies": {"copy_bonus": 0, "image_threshold": 0.75},
    "one passage": {"passages": 1},
    "no OCR passage": {"ocr_passages": 0},
    "no OCR gate": {"ocr_gate": False},
}
TRAINED: dict[str, Changes] = {
    "**trained**": {},
    "no swapped rows": {"swapped_share": 0},
    "no noisy-OCR rows": {"noisy_ocr_share": 0},
    "no reader state": {"STATE_GAIN": 0},
    "no fusion": {"FUSION_GAIN": 0},
    "no contrastive loss": {"contrastive_weight": 0},
}
UNRELATED = {
    "photo, another row's document": "photo",
    "climate, another row's document": "climate",
    "unrelated news": "photo",
}


def f1(model: AnyArchitecture, rows: Sequence[Example]) -> float:
    return score([row.truth for row in rows], model.judge([row.pair for row in rows], feature_cache())).weighted_f1


def insufficient(model: AnyArchitecture, rows: Sequence[Example]) -> float:
    verdicts = model.judge([row.pair for row in rows], feature_cache())
    return mean(stance(verdict) is Stance.INSUFFICIENT for verdict in verdicts)


def main(photos: Path, climate: Path) -> None:
    val = {name: rows for name, (rows, _) in checks(photos, climate, "val").items()}
    train = {"photo": photos / "train.csv", "long": photos / "long-train.csv", "climate": climate / "train.csv"}
    print(f"| | photo | long | climate | swapped | swapped, climate | news |\n{'|---' * 7}|")
    for name, changes in (UNTRAINED | TRAINED).items():
        recipe = load_recipe("default", {key: value for key, value in changes.items() if key.islower()})
        with patch.dict(vars(head), {key: value for key, value in changes.items() if key.isupper()}):
            models = {
                kind: fit(recipe, load(table), val[kind]) if name in TRAINED else build(recipe)
                for kind, table in train.items()
            }
            figures = [f1(model, val[kind]) for kind, model in models.items()]
            figures += [insufficient(models[kind], val[check]) for check, kind in UNRELATED.items()]
        print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
