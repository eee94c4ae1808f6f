"""Prediction files: a model's verdicts on a table, with what a later comparison needs to know of each row."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path, PurePath

from multicheck.data.tables import Row
from multicheck.files import staged
from multicheck.schema import Pair, Verdict

EXCERPT_CHARACTERS = 400


def write_predictions(path: Path, rows: Sequence[Row], verdicts: Sequence[Verdict]) -> None:
    """Write JSON Lines: each verdict with its row's truth, a hash of its input, and the start of its texts."""
    with staged(path) as draft, draft.open("w", encoding="utf-8") as file:
        for row, verdict in zip(rows, verdicts, strict=True):
            record = verdict.model_dump(mode="json") | {
                "truth": row.truth,
                "input_hash": input_hash(row.pair),
                "claim": excerpt(row.pair.claim),
                "document": excerpt(row.pair.document),
            }
            file.write(json.dumps(record) + "\n")


def input_hash(pair: Pair) -> str:
    """Tells rows of different tables apart. Files count by name alone, so a table can be moved or copied."""
    files = [
        hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else PurePath(content or "").name
        for content in (pair.claim_image, pair.document_image, pair.source)
    ]
    return hashlib.sha256(json.dumps([pair.claim, pair.document, *files]).encode()).hexdigest()[:16]


def excerpt(text: str) -> str:
    return text if len(text) <= EXCERPT_CHARACTERS else text[: EXCERPT_CHARACTERS - 1] + "…"
