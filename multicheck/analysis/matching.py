"""Lining prediction files up by id, and refusing those that are not about the same rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from multicheck.analysis.metrics import Graded, answer_of, grade, is_partial
from multicheck.analysis.predictions import Predictions, input_hash
from multicheck.data.tables import Row
from multicheck.errors import MultiCheckError
from multicheck.schema import Truth, stance_of

T = TypeVar("T")

_TABLE = "the truth table"


@dataclass(frozen=True, slots=True)
class Matched:
    """Every file's answers in the order of `ids`. `graded` is empty when there are no truths."""

    ids: list[str]
    answers: Mapping[Predictions, NDArray[np.str_]]
    graded: Mapping[Predictions, Graded]
    notes: list[str]


def match(files: Sequence[Predictions], rows: Sequence[Row] = ()) -> Matched:
    """Truths come from `rows`, the table that was predicted, or else from the files themselves."""
    ids = list(files[0].by_id)
    for other in files[1:]:
        _check_ids(files[0].source, ids, other.source, other.by_id)
    hashes = [(file.source, {id: row.input_hash for id, row in file.by_id.items() if row.input_hash}) for file in files]
    recorded = [(file.source, {id: row.truth for id, row in file.by_id.items() if row.truth}) for file in files]
    table = _by_id(rows)
    if table:
        # A table may hold more rows, as when some were held out, but then only hashes show that it is the right one.
        verifiable = all(found for _, found in hashes)
        _check_ids(files[0].source, ids, _TABLE, table.keys() & ids if verifiable else table)
        hashes.append((_TABLE, {id: input_hash(table[id].pair) for id in ids}))
    _merge(
        hashes, "a different claim, document or image. Ids often count from 0 in every table: are these the same one?"
    )

    notes = []
    truths = {id: truth for id in ids if id in table and (truth := table[id].truth)}
    if not truths:
        truths = _merge(recorded, "a different truth. Name the right ones with --truth.")
    elif changed := {id for _, found in recorded for id, truth in found.items() if truths.get(id, truth) != truth}:
        notes.append(f"The table's truths were used. The predictions record another for {_some(sorted(changed))}.")
    if truths and len(truths) < len(ids):
        raise MultiCheckError(f"There is no truth for {_some([id for id in ids if id not in truths])}.")

    by_stance = any(is_partial(row.label) for file in files for row in file.by_id.values())
    if by_stance:
        notes.append("Some answers are partial labels, so only Support, Insufficient and Refute are told apart.")
    return _line_up(files, ids, [truths[id] for id in ids] if truths else [], by_stance, notes)


def _line_up(
    files: Sequence[Predictions], ids: list[str], truths: Sequence[Truth], by_stance: bool, notes: list[str]
) -> Matched:
    ordered = {file: [file.by_id[id] for id in ids] for file in files}
    if not truths:
        answers = {
            file: np.array([str(answer_of(row, by_stance=by_stance)[0]) for row in rows])
            for file, rows in ordered.items()
        }
        return Matched(ids, answers, {}, notes)
    truths = [stance_of(truth) for truth in truths] if by_stance else truths
    graded = {file: grade(truths, rows) for file, rows in ordered.items()}
    return Matched(ids, {file: graded[file].answers for file in files}, graded, notes)


def _by_id(rows: Sequence[Row]) -> dict[str, Row]:
    table: dict[str, Row] = {}
    for row in rows:
        first = table.setdefault(str(row.pair.id), row)
        if first is not row:
            raise MultiCheckError(f"Rows {first.number} and {row.number} of {_TABLE} both have the id {row.pair.id!r}.")
    return table


def _check_ids(name: str, ids: Collection[str], other_name: str, other_ids: Collection[str]) -> None:
    ours, theirs = set(ids), set(other_ids)
    if ours != theirs:
        extras = [(name, sorted(ours - theirs)), (other_name, sorted(theirs - ours))]
        detail = "; ".join(f"only {owner} has {_some(extra)}" for owner, extra in extras if extra)
        raise MultiCheckError(f"{name} and {other_name} cover different rows: {detail}.")


def _merge(sources: Sequence[tuple[str, Mapping[str, T]]], conflict: str) -> dict[str, T]:
    """What any source says of each id, provided that none contradicts another."""
    merged: dict[str, tuple[str, T]] = {}
    for name, values in sources:
        for id, value in values.items():
            first_name, first_value = merged.setdefault(id, (name, value))
            if value != first_value:
                raise MultiCheckError(f"For id {id!r}, {first_name} and {name} have {conflict}")
    return {id: value for id, (_, value) in merged.items()}


def _some(ids: Sequence[str]) -> str:
    shown = ", ".join(repr(id) for id in ids[:3])
    return f"id {shown}" if len(ids) == 1 else f"{len(ids):,} ids ({shown}{', …' if len(ids) > 3 else ''})"
