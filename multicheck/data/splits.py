"""Which rows train, which validate and which test."""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

import fsspec
from scipy.cluster.hierarchy import DisjointSet

from multicheck.cache import digest
from multicheck.data.fetch import Fetcher, is_path, is_url
from multicheck.data.sample import MARKER
from multicheck.data.tables import Mapping, Row, read_labelled, read_rows
from multicheck.errors import MultiCheckError

SEED = 0  # not the recipe's: runs with different seeds must be scored on the same rows
PAPER_SHARE = 7_500 / 35_000
HELD_OUT_SHARE = 0.2

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")


@dataclass(frozen=True)
class Splits:
    """`roles` says in words what became of each file. `unlabelled` rows get predictions and no score."""

    train: list[Row]
    val: list[Row]
    test: list[Row] = field(default_factory=list)
    unlabelled: list[Row] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    generated: bool = False


def from_folder(folder: str, protocol: Literal["paper", "given"] | None, mapping: Mapping) -> Splits:
    """A folder with train, val and test tables. With no protocol it is `given` if test has labels, else `paper`."""
    train, val, test = (_find(folder, name) for name in ("train", "val", "test"))
    if not train or not val:
        raise MultiCheckError(f"{folder} needs a train.csv and a val.csv, and may have a test.csv.")
    test_rows = _read_test(test, mapping) if test else []
    labelled = bool(test_rows) and test_rows[0].truth is not None
    if protocol == "given" or (protocol is None and labelled):
        return _assemble(train, *_given(train, val, mapping), test, test_rows)

    rows, held_back = read_labelled(train, mapping), read_labelled(val, mapping)
    held = set(random.Random(SEED).sample(range(len(rows)), round(len(rows) * PAPER_SHARE)))
    kept, validation = _divide(rows, held, train)
    roles = [
        f"{train}: {len(kept):,} rows train, and a random {len(validation):,} validate, as in the paper.",
        f"{val}: {len(held_back):,} rows test.",
    ]
    if test:
        roles.append(f"{test}: not used by the paper's split." if labelled else _unlabelled_role(test, test_rows))
    return Splits(kept, validation, held_back, [] if labelled else test_rows, roles, _is_generated(train))


def from_tables(train: str, val: str | None, test: str | None, mapping: Mapping) -> Splits:
    """With no `val`, a fifth of `train` validates, and shares no claim, document or image with the rest."""
    test_rows = _read_test(test, mapping) if test else []
    if val:
        return _assemble(train, *_given(train, val, mapping), test, test_rows)
    rows = read_labelled(train, mapping)
    kept, validation = _divide(rows, _hold_out_groups(rows), train)
    role = f"{train}: {len(kept):,} rows train, and {len(validation):,} that share nothing with them validate."
    return _assemble(train, kept, validation, [role], test, test_rows)


def _given(train: str, val: str, mapping: Mapping) -> tuple[list[Row], list[Row], list[str]]:
    rows, validation = read_labelled(train, mapping), read_labelled(val, mapping)
    return rows, validation, [f"{train}: {len(rows):,} rows train.", f"{val}: {len(validation):,} rows validate."]


def _assemble(
    table: str, train: list[Row], val: list[Row], roles: list[str], test: str | None, test_rows: list[Row]
) -> Splits:
    generated = _is_generated(table)
    if not test:
        return Splits(train, val, roles=roles, generated=generated)
    if test_rows[0].truth is None:
        return Splits(train, val, [], test_rows, [*roles, _unlabelled_role(test, test_rows)], generated)
    return Splits(train, val, test_rows, [], [*roles, f"{test}: {len(test_rows):,} rows test."], generated)


def _read_test(table: str, mapping: Mapping) -> list[Row]:
    """Rows that all have labels, or that all have none."""
    rows = list(read_rows(table, mapping))
    return rows if len({row.truth is None for row in rows}) == 1 else read_labelled(table, mapping)


def _unlabelled_role(table: str, rows: Sequence[Row]) -> str:
    return f"{table}: {len(rows):,} rows have no labels, and get predictions."


def _divide(rows: list[Row], held: set[int], table: str) -> tuple[list[Row], list[Row]]:
    if not 0 < len(held) < len(rows):
        raise MultiCheckError(
            f"No validation rows can be held out of {table}: it has too few, or all are linked by a shared claim, "
            "document or image. Give a validation table of its own."
        )
    return [row for i, row in enumerate(rows) if i not in held], [rows[i] for i in sorted(held)]


def linked_groups(keys_by_row: Iterable[Iterable[Hashable]]) -> list[list[int]]:
    """The positions of rows that are joined by a shared key, however indirectly."""
    linked = DisjointSet()
    first_with: dict[Hashable, int] = {}
    for position, keys in enumerate(keys_by_row):
        linked.add(position)
        for key in keys:
            linked.merge(position, first_with.setdefault(key, position))
    by_root = defaultdict(list)
    for position in linked:
        by_root[linked[position]].append(position)
    return list(by_root.values())


def _hold_out_groups(rows: Sequence[Row]) -> set[int]:
    fetcher = Fetcher()
    groups = linked_groups(_shared_keys(row, fetcher) for row in rows)
    random.Random(SEED).shuffle(groups)
    held: set[int] = set()
    target = len(rows) * HELD_OUT_SHARE
    for group in groups:
        if len(held) < target and len(held) + len(group) <= 2 * target:
            held.update(group)
    return held


def _shared_keys(row: Row, fetcher: Fetcher) -> Iterator[str]:
    pair = row.pair
    for text in (pair.claim, pair.document):
        if words := text.casefold().split():
            yield digest("text", " ".join(words))
    for content in filter(None, (pair.claim_image, pair.document_image, pair.source)):
        if isinstance(content, str) and is_path(content):
            with suppress(MultiCheckError):  # its name will do, and loading will report it
                content = fetcher.get(content)
        yield digest("file", content)


def _find(folder: str, name: str) -> str | None:
    storage, root = fsspec.url_to_fs(folder)
    if not storage.isdir(root):
        raise MultiCheckError(f"There is no folder {root}.")
    entries = [PurePosixPath(entry) for entry in storage.ls(root, detail=False)]
    found = sorted(entry.name for entry in entries if entry.stem.lower() == name and entry.suffix.lower() in _SUFFIXES)
    if len(found) > 1:
        raise MultiCheckError(f"{folder} has both {found[0]} and {found[1]}. Keep the one to use.")
    return f"{folder.rstrip('/')}/{found[0]}" if found else None


def _is_generated(table: str) -> bool:
    storage, path = fsspec.url_to_fs(table)
    return not is_url(table) and bool(storage.exists(str(PurePosixPath(path).with_name(MARKER))))
