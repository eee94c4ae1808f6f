"""The accuracy of the default model, untrained and trained, as docs/default-model.md reports it.

    python benchmarks/accuracy.py PHOTO_CLAIMS CLIMATE_CLAIMS [--split val] [--set KEY=VALUE]...

Each model is trained by the product's loop, saved as a bundle, and scored through the Verifier.
"""

import argparse
import random
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import yaml

from multicheck.analysis.metrics import score
from multicheck.console import say
from multicheck.data.tables import read_labelled
from multicheck.loading import Loader
from multicheck.model.architecture import AnyArchitecture
from multicheck.model.bundle import build, save_bundle
from multicheck.model.frozen import feature_cache
from multicheck.model.hardware import best_device
from multicheck.model.recipe import Recipe, load_recipe
from multicheck.ocr import OcrSettings
from multicheck.registry import Resolved
from multicheck.schema import Example, Side, Stance, Verdict, stance_of
from multicheck.training import loop
from multicheck.training.history import best_epoch
from multicheck.verifier import Verifier

WORDINGS = Path(__file__).with_name("wordings.yaml")
ROWS_PER_WORDING = 5


@cache
def load(table: Path) -> list[Example]:
    loader = Loader(OcrSettings())
    return [Example(loader.load(row.pair), row.truth) for row in read_labelled(table)]


def with_document(example: Example, document: Side, truth: Stance) -> Example:
    return Example(replace(example.pair, document=document), truth)


def swapped(examples: Sequence[Example]) -> list[Example]:
    """Each claim with the text of a different row's document. Its own image stays, which is the harder case."""
    chance, rows = random.Random(1), []
    for example in examples:
        own = example.pair.document
        other = chance.choice([row for row in examples if row.pair.document.text != own.text]).pair.document
        rows.append(with_document(example, replace(other, image=own.image), Stance.INSUFFICIENT))
    return rows


def news(short: Sequence[Example], long: Sequence[Example]) -> list[Side]:
    """The long documents without their deciding sentences, which are the documents of the short table."""
    sides = zip((row.pair.document for row in short), (row.pair.document for row in long), strict=True)
    return [Side(padded.text.replace(deciding.text, ""), padded.image) for deciding, padded in sides]


def worded(
    examples: Sequence[Example], fillers: Sequence[Side], wordings: Sequence[str], truth: Stance
) -> list[Example]:
    """Each wording around a few claims, word for word."""
    chance, rows = random.Random(2), []
    for wording in wordings:
        for example in chance.sample(examples, ROWS_PER_WORDING):
            claim = example.pair.claim.text.strip().rstrip(".")
            upper, lower = claim[0].upper() + claim[1:], claim[0].lower() + claim[1:]
            text = wording.format(CLAIM=claim.upper(), Claim=upper, claim=lower, news=chance.choice(fillers).text)
            rows.append(with_document(example, Side(text, example.pair.document.image), truth))
    return rows


def fit(recipe: Recipe, train: Sequence[Example], val: Sequence[Example]) -> AnyArchitecture:
    model = build(recipe)
    run = loop.Loop(model, train, val, best_device())
    with tempfile.TemporaryDirectory() as best:
        for epoch in run.epochs():
            if epoch is best_epoch(run.history, recipe):
                run.save(Path(best))
        loop.load_weights(model, Path(best))
    loop.calibrate(model, val)
    return model


def judge_with(model: AnyArchitecture) -> Callable[[Sequence[Example]], list[Verdict]]:
    with tempfile.TemporaryDirectory() as folder:
        save_bundle(model, Path(folder, "bundle"))
        verifier = Verifier(Resolved(Path(folder, "bundle"), model.recipe.name), feature_cache())
    return lambda examples: verifier.judge([example.pair for example in examples])


def stance(verdict: Verdict) -> Stance | None:
    return verdict.label and stance_of(verdict.label)


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags) / len(flags):.3f} of {len(flags)}" if flags else "none"


def insufficient(examples: Sequence[Example], verdicts: Sequence[Verdict]) -> str:
    return f"Insufficient {share([stance(verdict) is Stance.INSUFFICIENT for verdict in verdicts])}"


def supported(examples: Sequence[Example], verdicts: Sequence[Verdict]) -> str:
    support = [stance(verdict) is Stance.SUPPORT for verdict in verdicts]
    unflagged = [is_support and not verdict.needs_review for is_support, verdict in zip(support, verdicts, strict=True)]
    refute = [stance(verdict) is Stance.REFUTE for verdict in verdicts]
    return f"unflagged Support {share(unflagged)}; Support {share(support)}; Refute {share(refute)}"


def scored(examples: Sequence[Example], verdicts: Sequence[Verdict]) -> str:
    scores = score([example.truth for example in examples], verdicts)
    unflagged = [(stance(v), stance_of(e.truth)) for e, v in zip(examples, verdicts, strict=True) if not v.needs_review]
    support, refute = (
        [said is truth for said, truth in unflagged if said is kind] for kind in (Stance.SUPPORT, Stance.REFUTE)
    )
    return (
        f"F1 {scores.weighted_f1:.3f}; ECE {scores.ece:.3f}; flagged {scores.review_rate:.3f}; "
        f"unflagged and right: Support {share(support)}, Refute {share(refute)}, both {share(support + refute)}"
    )


def checks(photos: Path, climate: Path, split: str) -> dict[str, tuple[list[Example], Callable[..., str]]]:
    short, long, real = (
        load(photos / f"{split}.csv"),
        load(photos / f"long-{split}.csv"),
        load(climate / f"{split}.csv"),
    )
    fillers, wordings = news(short, long), yaml.safe_load(WORDINGS.read_text(encoding="utf-8"))
    among_news = [with_document(*row, Stance.INSUFFICIENT) for row in zip(short, fillers, strict=True)]
    cards = {"cards": (load(photos / "cards-test.csv"), scored)} if split == "test" else {}
    return {
        "photo": (short, scored),
        "long": (long, scored),
        **cards,
        "climate": (real, scored),
        "photo, another row's document": (swapped(short), insufficient),
        "climate, another row's document": (swapped(real), insufficient),
        "unrelated news": (among_news, insufficient),
        "debunks": (worded(short, fillers, wordings["debunks"], Stance.REFUTE), supported),
        "ordinary reports": (worded(short, fillers, wordings["reports"], Stance.SUPPORT), supported),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("climate", type=Path)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe")
    arguments = parser.parse_args()
    changes = {key: yaml.safe_load(value) for key, value in (setting.split("=", 1) for setting in arguments.set)}
    recipe = load_recipe("default", changes)
    tables = checks(arguments.photos, arguments.climate, arguments.split)

    def report(name: str, model: AnyArchitecture) -> None:
        judge = judge_with(model)
        for check, (examples, measure) in tables.items():
            print(f"| {name} | {check} | {measure(examples, judge(examples))} |", flush=True)

    report("untrained", build(recipe))
    trainings = {
        "photo": (arguments.photos, ""),
        "long": (arguments.photos, "long-"),
        "climate": (arguments.climate, ""),
    }
    for name, (folder, prefix) in trainings.items():
        say(f"Training on {name}")
        train, val = (load(folder / f"{prefix}{part}.csv") for part in ("train", "val"))
        report(f"trained on {name}", fit(recipe, train, val))


if __name__ == "__main__":
    main()
