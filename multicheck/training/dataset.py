"""From rows to the files that workers read. Images are fetched, and OCR is run, here and once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from multicheck.cache import digest
from multicheck.console import say, track
from multicheck.data.splits import Splits
from multicheck.data.tables import Row
from multicheck.errors import MultiCheckError
from multicheck.loading import Loader
from multicheck.ocr import OcrSettings
from multicheck.schema import LoadedPair, Truth, Verdict
from multicheck.training.examples import PartName, part_file, write_examples


@dataclass(frozen=True)
class Part:
    """`errors` are the rows that could not be loaded, by position. The part's file holds all the others."""

    rows: Sequence[Row]
    errors: dict[int, str]
    fingerprint: str

    def complete(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """Given a verdict for each row of the file, one for each row of the table."""
        remaining = iter(verdicts)
        return [
            Verdict(id=str(row.pair.id), error=self.errors[position]) if position in self.errors else next(remaining)
            for position, row in enumerate(self.rows)
        ]


@dataclass(frozen=True)
class Dataset:
    parts: dict[PartName, Part]

    @property
    def fingerprint(self) -> str:
        return digest(*(f"{name} {part.fingerprint} {list(part.errors)}" for name, part in self.parts.items()))[:16]


def load_dataset(splits: Splits, ocr: OcrSettings, folder: Path) -> Dataset:
    folder.mkdir()
    loader = Loader(ocr)
    tables: dict[PartName, list[Row]] = {
        "train": splits.train,
        "val": splits.val,
        "test": splits.test,
        "unlabelled": splits.unlabelled,
    }
    return Dataset({name: _load_part(name, rows, loader, folder) for name, rows in tables.items() if rows})


def _load_part(name: PartName, rows: Sequence[Row], loader: Loader, folder: Path) -> Part:
    errors: dict[int, str] = {}
    losses: list[tuple[Row, str]] = []
    images: Counter[str] = Counter()

    def loaded() -> Iterator[tuple[LoadedPair, Truth | None]]:
        # Test rows are held to the rules of `evaluate`, so that both give the same score.
        outcomes = loader.load_all((row.pair for row in rows), lenient=name in ("train", "val"), save=True)
        for position, outcome in enumerate(track(outcomes, f"Loading {name}", len(rows))):
            if isinstance(outcome, MultiCheckError):
                errors[position] = str(outcome)
                continue
            losses.extend((rows[position], warning) for warning in outcome.warnings)
            images["read"] += (outcome.claim.image is not None) + (outcome.document.image is not None)
            yield outcome, rows[position].truth

    fingerprint = write_examples(loaded(), part_file(folder, name))
    if losses:
        first = f"Row {losses[0][0].number}, {losses[0][1]}"
        if name == "train" and not images["read"]:
            raise MultiCheckError(f"None of the {len(losses):,} training images can be read. {first}")
        say(f"Going on without {len(losses):,} {name} images that cannot be read. {first}")
    if errors:
        position, error = next(iter(errors.items()))
        first = f"Row {rows[position].number}, {error}"
        if len(errors) == len(rows):
            raise MultiCheckError(f"None of the {name} rows can be loaded. {first}")
        fate = {"train": "are left out", "unlabelled": "get no verdict"}.get(name, "count as wrong")
        say(f"{len(errors):,} {name} rows cannot be loaded, and {fate}. {first}")
    return Part(rows, errors, fingerprint)
