"""A user's table as rows of pairs.

A table is read twice, in constant memory. The first pass finds every broken row before any work is spent, and settles
what only a whole column can tell: whether it is blank throughout, and whether its ids are distinct.
"""

import math
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import urljoin
from uuid import UUID

from multicheck.console import say
from multicheck.data.fetch import is_path, is_url
from multicheck.data.formats import Problem, Record, is_blank, open_grid
from multicheck.data.ids import Ids
from multicheck.data.vocabulary import IGNORE, INDEX, Mapping, parse_truth
from multicheck.errors import MultiCheckError
from multicheck.schema import Pair, Truth

__all__ = ["Mapping", "Problem", "Row", "Table", "parse_truth", "read_labelled", "read_rows"]

_USUAL_NAMES = Mapping()
_FILES = ("claim_image", "document_image", "source")
_ARTICLE = re.compile(r"\.(pdf|x?html?)$", re.IGNORECASE)
_SITE = re.compile(r"https?://[^/?#]+/?", re.IGNORECASE)
_STARTS_WITH_HOST = re.compile(r"([\w-]+\.)+[a-z]{2,}/", re.IGNORECASE)
_SOURCE_NOTES = {
    "credit": "the source beside a document is taken to name its publisher, and is not read.",
    "added": "the source's text is added to the document. To judge by the document alone, give --column source=ignore.",
}
_PROBLEMS_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Row:
    """`number` is the row as a spreadsheet counts it, the header and empty rows included, or the line of JSON Lines."""

    number: int
    pair: Pair
    truth: Truth | None


def read_rows(location: str | Path, mapping: Mapping = _USUAL_NAMES) -> Iterator[Row]:
    """Stream a table's rows. One with a broken row is refused before the first."""
    return Table.open(location, mapping).rows()


def read_labelled(location: str | Path, mapping: Mapping = _USUAL_NAMES) -> list[Row]:
    """All the rows of a table in which each has a label."""
    rows = list(read_rows(location, mapping))
    unlabelled = [row.number for row in rows if row.truth is None]
    if len(unlabelled) == len(rows):
        raise MultiCheckError(f"{location} has no labels. If they are in a column, name it with --column THEIRS=label.")
    if unlabelled:
        others = f", nor have {len(unlabelled) - 1:,} more" if unlabelled[1:] else ""
        raise MultiCheckError(f"{location}: row {unlabelled[0]} has no label{others}.")
    return rows


class Table:
    """A table after the first pass. `report` is told of each problem, and `rows` leaves out rows it cannot read.

    Without `labels` the label column is not read, so that a job which has no use for it is not stopped by it.
    """

    def __init__(
        self, location: str | Path, mapping: Mapping, report: Callable[[Problem], None], *, labels: bool = True
    ) -> None:
        self.location = os.fspath(location)
        self._mapping = mapping
        self._folder = Path(location).expanduser().absolute().parent
        self._grid = open_grid(self.location, mapping.count_known)
        self.format, self.encoding, self.header = self._grid.format, self._grid.encoding, self._grid.header
        meanings = [IGNORE if ours == "label" and not labels else ours for ours in mapping.meanings(self.header)]
        self._unknown = [name for name, ours in zip(self.header, meanings, strict=True) if name.strip() and not ours]
        self._check_header(meanings)
        self.columns = {ours: position for position, ours in enumerate(meanings) if ours and ours != IGNORE}
        """Where in the header each of our columns is. One that is blank throughout counts as absent."""
        self.notes: list[str] = []
        """Readings that may be wrong, which a user should hear of."""
        if self.encoding and not self.encoding.startswith("utf"):
            self.notes.append(f"Read as {self.encoding}. If letters come out wrong, save it as UTF-8.")
        self.size = 0
        self._survey(report)

    @classmethod
    def open(cls, location: str | Path, mapping: Mapping = _USUAL_NAMES, *, labels: bool = True) -> "Table":
        """A table that has rows, none of them broken."""
        problems: list[Problem] = []

        def report(problem: Problem) -> None:
            problems.append(problem)
            if len(problems) > _PROBLEMS_SHOWN:
                raise _refusal(location, problems)

        table = cls(location, mapping, report, labels=labels)
        if problems:
            raise _refusal(location, problems)
        if not table.size:
            raise MultiCheckError(f"{location} has a header and no rows.")
        for note in table.notes:
            say(f"{location}: {note}")
        if table._unknown:
            say(f"{location}: Not reading {_listed(table._unknown)}. To use a column, give --column THEIRS=OURS.")
        return table

    def rows(self) -> Iterator[Row]:
        records = (record for record in self._grid.records() if isinstance(record, Record))
        for position, record in enumerate(records):
            values, truth, problems = self._parse(record)
            if problems:
                continue
            index = values.pop(INDEX, str(position))
            values["id"] = str(values.get("id", index)).strip()
            if _source_beside_document(values) == "credit":
                del values["source"]
            for name in _FILES:
                if isinstance(value := values.get(name), str):
                    values[name] = self._locate(value.strip())
            yield Row(record.number, Pair.model_validate(values), truth)

    def _check_header(self, meanings: Sequence[str | None]) -> None:
        named = list(zip(self.header, meanings, strict=True))
        faults = []
        for ours in dict.fromkeys(filter(None, meanings)):
            if ours != IGNORE and len(rivals := [name for name, meaning in named if meaning == ours]) > 1:
                fix = f"Choose with --column '{rivals[0]}={ours}'." if len(set(rivals)) > 1 else "Rename all but one."
                faults.append(f"Columns {' and '.join(map(repr, rivals))} each mean {ours}. {fix}")
        # Images alone make a pair, but not while a column that may well be its text goes unread.
        for side, texts in ("claim", {"claim"}), ("document", {"document", "source"}):
            pictured = {f"{side}_image", f"{side}_ocr"} & {*meanings}
            if not texts & {*meanings} and (self._unknown or not pictured):
                faults.append(f"There is no {side} column. Name it with --column THEIRS={side}.")
                if pictured:
                    faults.append("If there is none, set each unknown column aside with --column THEIRS=ignore.")
        if faults:
            raise MultiCheckError(
                f"{self.location}: {' '.join(faults)} The header was read as: {_listed(self.header)}."
            )

    def _survey(self, report: Callable[[Problem], None]) -> None:
        filled: set[str] = set()
        sources: Counter[str | None] = Counter()
        key = "id" if "id" in self.columns else INDEX
        with closing(Ids()) as ids:
            for record in self._grid.records():
                if isinstance(record, Problem):
                    report(record)
                    continue
                self.size += 1
                if record.doubtful and len(self.notes) < _PROBLEMS_SHOWN:
                    self.notes.append(f"A cell in row {record.number} seems to hold other rows. Is a quote unclosed?")
                values, _, problems = self._parse(record)
                sources[_source_beside_document(values)] += 1
                filled.update(name for name, position in self.columns.items() if not is_blank(record.cells[position]))
                if key in self.columns:
                    ids.add(str(values.get(key, "")).strip(), record.number)
                for problem in problems:
                    report(problem)
            if "id" in filled:
                for problem in ids.problems():
                    report(problem)
            if key == "id" or next(ids.problems(), None):
                filled.discard(INDEX)
        self.columns = {name: position for name, position in self.columns.items() if name in filled}
        for use, note in _SOURCE_NOTES.items():
            if sources[use]:
                self.notes.append(f"In {sources[use]:,} of {self.size:,} rows {note}")

    def _parse(self, record: Record) -> tuple[dict[str, str | bytes], Truth | None, list[Problem]]:
        """The cells that are not null, by our names; the label; and what is wrong with any of them."""
        values: dict[str, str | bytes] = {}
        problems = []
        for name, position in self.columns.items():
            try:
                if (value := _value(name, record.cells[position])) is not None:
                    values[name] = value
            except MultiCheckError as error:
                problems.append(Problem(record.number, "not text", f"{self.header[position]!r} holds {error}."))
        truth = None
        if label := str(values.pop("label", "")).strip():
            try:
                truth = self._mapping.truth(label)
            except MultiCheckError as error:
                problems.append(Problem(record.number, "unknown label", str(error)))
        return values, truth, problems

    def _locate(self, name: str) -> str:
        """A path in a table is relative to the table, wherever that is, and may have been written on Windows."""
        if not name or not is_path(name):
            return name
        name = name.replace("\\", "/")
        if is_url(self.location):
            return urljoin(self.location, name)
        if "://" in self.location and not name.startswith("/"):
            scheme, _, path = self.location.rpartition("://")
            return f"{scheme}://{posixpath.normpath(posixpath.join(posixpath.dirname(path), name))}"
        return os.fspath(self._folder / (Path(name).expanduser() if name.startswith("~/") else name))


def _source_beside_document(values: dict[str, str | bytes]) -> str | None:
    """What becomes of the source in a row that also has a document: a key of `_SOURCE_NOTES`."""
    source = values.get("source")
    if is_blank(source) or is_blank(values.get("document")):
        return None
    return "credit" if isinstance(source, str) and _is_credit(source.strip()) else "added"


def _is_credit(source: str) -> bool:
    """Many tables' `source` only says who published the document: "Reuters", "https://ap.org", "bbc.co.uk/a.html"."""
    if is_path(source):
        return bool(_STARTS_WITH_HOST.match(source)) or not _ARTICLE.search(source)
    return bool(_SITE.fullmatch(source))


def _value(column: str, cell: object) -> str | bytes | None:
    """A cell of a format that has types, as the text that its author saw."""
    match cell:
        case str() if column in _FILES:  # Pair repairs lone surrogates in text alone
            return cell.encode(errors="replace").decode()
        case str() | None:
            return cell
        case float() if not math.isfinite(cell):
            return None
        case float() if column == "id" and abs(cell) > 2**53:
            raise MultiCheckError("a number too long to keep its last digits. Store ids as text")
        case float():
            return str(cell).removesuffix(".0")
        case int() | Decimal() | date() | time() | timedelta() | UUID():
            return str(cell)
        case bytes() if column in _FILES:
            return cell
        case {"bytes": content, "path": path} if column in _FILES:  # an image in a Hugging Face data set
            return _value(column, content or path)
        case list() if column == "document" and all(isinstance(part, str) for part in cell):
            return "\n".join(cell)
    raise MultiCheckError(f"a value of type {type(cell).__name__}")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + (", ..." if names[20:] else "")


def _refusal(location: str | Path, problems: Sequence[Problem]) -> MultiCheckError:
    lines = [str(problem) for problem in problems[:_PROBLEMS_SHOWN]]
    if problems[_PROBLEMS_SHOWN:]:
        lines.append("There are more: `multicheck data check` lists them.")
    return MultiCheckError(f"{location}: " + "\n  ".join(lines))
