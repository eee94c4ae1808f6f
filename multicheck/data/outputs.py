"""Writing verdicts as JSON Lines, CSV or Parquet, as they arrive. The file appears whole or not at all."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from multicheck.errors import MultiCheckError
from multicheck.files import staged
from multicheck.schema import Label, Verdict

_PASSAGE = pa.struct(
    {"source": pa.string(), "start": pa.int64(), "end": pa.int64(), "text": pa.string(), "score": pa.float64()}
)
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "label": pa.string(),
        "confidence": pa.float64(),
        "needs_review": pa.bool_(),
        "probabilities": pa.struct({label.value: pa.float64() for label in Label}),
        "passages": pa.list_(_PASSAGE),
        "image_similarity": pa.float64(),
        "claim_ocr": pa.string(),
        "document_ocr": pa.string(),
        "warnings": pa.list_(pa.string()),
        "model": pa.string(),
        "error": pa.string(),
    }
)
_CSV_COLUMNS = [
    column
    for name in _SCHEMA.names
    for column in ([f"p_{label}" for label in Label] if name == "probabilities" else [name])
]
_ROW_GROUP = 1024
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise MultiCheckError(f"Cannot tell the format of {path}. End its name in {', '.join(_WRITERS)}.")


def write_verdicts(verdicts: Iterable[Verdict], path: Path) -> None:
    check_format(path)
    with staged(path) as draft:
        _WRITERS[path.suffix.lower()](iter(verdicts), draft)


def defuse(text: str) -> str:
    """A CSV cell that a spreadsheet shows as text, where it would have run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _write_json_lines(verdicts: Iterator[Verdict], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        # Escaped to ASCII: some readers take U+2028 in a passage for the end of a line.
        file.writelines(json.dumps(verdict.model_dump(mode="json")) + "\n" for verdict in verdicts)


def _write_csv(verdicts: Iterator[Verdict], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        # All text is quoted, so that a spreadsheet which splits at semicolons finds no formula inside a cell.
        writer = csv.DictWriter(file, _CSV_COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for verdict in verdicts:
            fields = verdict.model_dump(mode="json")
            fields |= {f"p_{label}": share for label, share in fields.pop("probabilities", {}).items()}
            writer.writerow({name: _cell(value) for name, value in fields.items()})


def _cell(value: object) -> object:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return defuse(value) if isinstance(value, str) else value


def _write_parquet(verdicts: Iterator[Verdict], path: Path) -> None:
    with path.open("wb") as file, pq.ParquetWriter(file, _SCHEMA) as writer:
        while group := [verdict.model_dump(mode="json") for verdict in islice(verdicts, _ROW_GROUP)]:
            writer.write_table(pa.Table.from_pylist(group, _SCHEMA))


_WRITERS: dict[str, Callable[[Iterator[Verdict], Path], None]] = {
    ".jsonl": _write_json_lines,
    ".csv": _write_csv,
    ".parquet": _write_parquet,
}
