"""Prediction files: a model's verdicts on a table, with what a later comparison needs to know of each row.

Reading one takes nothing from it but text and numbers. No path or URL in it is ever opened.
"""

import hashlib
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass as validated

from multicheck.data.formats import Problem, is_blank, open_grid
from multicheck.data.outputs import defuse
from multicheck.data.tables import Mapping, Row
from multicheck.data.vocabulary import IGNORE, INDEX, bare
from multicheck.errors import MultiCheckError
from multicheck.files import staged
from multicheck.schema import Label, Pair, Text, Truth, Verdict

EXCERPT_CHARACTERS = 400
_ANSWER_COLUMNS = {bare(name) for name in ("prediction", "predicted", "predicted_label", "pred")}
_TRUTH_COLUMNS = {bare(name) for name in ("truth", "gold_label")}
_TEXTS = ("input_hash", "claim", "document", "claim_ocr", "document_ocr")
_USUAL_NAMES = Mapping()


def excerpt(text: str) -> str:
    return text if len(text) <= EXCERPT_CHARACTERS else text[: EXCERPT_CHARACTERS - 1] + "…"


# Interned, because a study holds dozens of files about the same rows.
_Excerpt = Annotated[Text, AfterValidator(lambda text: sys.intern(excerpt(text)))]


@validated(frozen=True, slots=True)
class Prediction:
    """One row of a prediction file. Without a `label` it was not judged. `passage` is the best that it rests on."""

    id: Text
    label: Truth | None
    truth: Truth | None = None
    probabilities: dict[Label, Annotated[float, Field(ge=0, le=1.001)]] = Field(default_factory=dict)
    needs_review: bool = False
    input_hash: _Excerpt = ""
    claim: _Excerpt = ""
    document: _Excerpt = ""
    claim_ocr: _Excerpt = ""
    document_ocr: _Excerpt = ""
    passage: _Excerpt = ""


_PREDICTION = TypeAdapter(Prediction)


@dataclass(frozen=True, eq=False)
class Predictions:
    """One file. `source` is what messages call it."""

    source: str
    by_id: dict[str, Prediction]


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


def read_predictions(path: str | Path, mapping: Mapping = _USUAL_NAMES, source: str | None = None) -> Predictions:
    """Read a file of ours, one that `predict` wrote, or any table with an id and a label."""
    source = source or os.fspath(path)
    grid = open_grid(os.fspath(path), mapping.count_known)
    names = _column_names(grid.header, mapping, source)
    by_id: dict[str, Prediction] = {}
    for record in grid.records():
        if isinstance(record, Problem):
            raise MultiCheckError(f"{source}: {record}")
        cells = {name: cell for name, cell in zip(names, record.cells, strict=True) if not is_blank(cell)}
        try:
            prediction = _parse(cells, mapping, defused=f"p_{Label.REFUTE}" in names)
        except MultiCheckError as error:
            raise MultiCheckError(f"{source}: row {record.number}: {error}") from error
        except ValidationError as error:
            fault = error.errors()[0]
            raise MultiCheckError(f"{source}: row {record.number}: {fault['loc'][0]}: {fault['msg']}.") from error
        if by_id.setdefault(prediction.id, prediction) is not prediction:
            raise MultiCheckError(f"{source}: row {record.number} repeats the id {prediction.id!r}.")
    if not by_id:
        raise MultiCheckError(f"{source} has no rows.")
    return Predictions(source, by_id)


def _column_names(header: Sequence[str], mapping: Mapping, source: str) -> list[str]:
    """Our name for each column. In a table of pairs `label` and `truth` are synonyms, but here they are two things."""
    meanings = mapping.meanings(header)
    clear: list[str | None] = []
    for name, meaning in zip(header, meanings, strict=True):
        given = mapping.given(name, header)
        called = bare(given or name)
        if called in _TRUTH_COLUMNS:
            clear.append("truth")
        elif called in _ANSWER_COLUMNS or (given and meaning == "label"):
            clear.append("label")
        elif meaning == "label":
            clear.append(None)  # `label`, `category` and the like may be either, and are whichever is still missing
        else:
            clear.append("id" if meaning == INDEX and "id" not in meanings else meaning or name)
    missing = next((name for name in ("label", "truth") if name not in clear), IGNORE)
    names = [missing if name is None else name for name in clear]
    for needed in ("id", "label"):
        # JSON Lines in which no row was judged have no label anywhere.
        if names.count(needed) > 1 or not (needed in names or (needed == "label" and "error" in names)):
            found = ", ".join(repr(name[:40]) for name in header[:20])
            raise MultiCheckError(
                f"{source} needs one {needed} column: name it with --column THEIRS={needed}. Its columns are {found}."
            )
    return names


def _parse(cells: dict[str, object], mapping: Mapping, *, defused: bool) -> Prediction:
    if "id" not in cells:
        raise MultiCheckError("there is no id.")
    id = _text(cells["id"])
    label, truth = (mapping.truth(_text(cells[name])) if name in cells else None for name in ("label", "truth"))
    fields = {name: cell for name in _TEXTS if isinstance(cell := cells.get(name), str)}
    match cells.get("passages"):
        case [{"text": str(text)}, *_]:
            fields["passage"] = text
    return _PREDICTION.validate_python(
        {
            "id": id[1:] if defused and id[:1] == "'" and defuse(id[1:]) == id else id,
            "label": label,
            "truth": truth,
            "probabilities": _probabilities(cells),
            "needs_review": cells.get("needs_review", False),
            **fields,
        }
    )


def _probabilities(cells: dict[str, object]) -> dict[Label, object]:
    """Those of all five labels, or none: another system's own layout is no reason to refuse its answers."""
    nested = cells.get("probabilities")
    found = {label: nested.get(label) if isinstance(nested, dict) else cells.get(f"p_{label}") for label in Label}
    return {} if None in found.values() else found


def _text(cell: object) -> str:
    """Spreadsheets and Parquet may hold 7 as 7.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
