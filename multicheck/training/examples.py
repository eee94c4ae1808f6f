"""Loaded pairs in one file, which every worker maps into memory and none has to fetch or read with OCR again."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

import pyarrow as pa

from multicheck.cache import digest
from multicheck.lazy import Lazy
from multicheck.schema import Example, Label, LoadedPair, Side, Stance, Truth

PartName = Literal["train", "val", "test", "unlabelled"]

_SIDE = pa.struct([("text", pa.large_string()), ("image", pa.large_binary()), ("ocr", pa.large_string())])
_SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("claim", _SIDE),
        ("document", _SIDE),
        ("warnings", pa.list_(pa.string())),
        ("truth", pa.string()),
    ]
)
_TRUTHS = {truth.value: truth for truth in (*Stance, *Label)}


def part_file(folder: Path, name: PartName) -> Path:
    return folder / f"{name}.arrow"


def pairs_of(examples: Sequence[Example]) -> Sequence[LoadedPair]:
    return Lazy(lambda position: examples[position].pair, range(len(examples)))


def pair_key(pair: LoadedPair) -> str:
    """The same for two rows that put the same claim to the same document, whatever pictures come with their texts."""
    sides = (" ".join(side.text.casefold().split()) or side.image or side.ocr for side in (pair.claim, pair.document))
    return digest(*sides)[:16]


def write_examples(rows: Iterable[tuple[LoadedPair, Truth | None]], path: Path) -> str:
    """Returns a fingerprint of all that a model will see of them: texts, image bytes, OCR text and truths."""
    fingerprints = []
    remaining = iter(rows)
    with pa.ipc.new_file(path, _SCHEMA) as file:
        while batch := list(islice(remaining, 64)):
            file.write(pa.RecordBatch.from_pylist([_to_record(*row) for row in batch], _SCHEMA))
            fingerprints += [_fingerprint(*row) for row in batch]
    return digest(*fingerprints)


def read_pairs(path: Path) -> Sequence[LoadedPair]:
    table = _mapped(path)

    def pair(position: int) -> LoadedPair:
        [record] = table.slice(position, 1).to_pylist()
        return LoadedPair(record["id"], Side(**record["claim"]), Side(**record["document"]), tuple(record["warnings"]))

    return Lazy(pair, range(table.num_rows))


def read_examples(path: Path) -> Sequence[Example]:
    """For a file in which every row has a truth."""
    pairs, truths = read_pairs(path), _mapped(path)["truth"].to_pylist()
    return Lazy(lambda position: Example(pairs[position], _TRUTHS[truths[position]]), range(len(pairs)))


def _mapped(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def _to_record(pair: LoadedPair, truth: Truth | None) -> dict[str, object]:
    claim, document = ((side.text, side.image, side.ocr) for side in (pair.claim, pair.document))
    return {"id": pair.id, "claim": claim, "document": document, "warnings": pair.warnings, "truth": truth}


def _fingerprint(pair: LoadedPair, truth: Truth | None) -> str:
    contents = (part for side in (pair.claim, pair.document) for part in (side.text, side.image or b"", side.ocr))
    return digest(pair.id, truth or "", *contents)
