"""What was understood of a table, and everything that is wrong with it, before hours are spent on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, computed_field

from multicheck import limits
from multicheck.console import track
from multicheck.data import images
from multicheck.data.fetch import Fetcher, is_path, is_url
from multicheck.data.tables import Mapping, Problem, Row, Table
from multicheck.data.vocabulary import INDEX
from multicheck.data.web import Download
from multicheck.errors import MultiCheckError
from multicheck.schema import Pair, Truth

_EXAMPLES = 5
_ROWS_SHOWN = 10
_THREADS = 4
_CONTENT = [field for field in Pair.model_fields if field != "id"]


class Finding(BaseModel):
    """One kind of fault: every row that has it, and the details of the first few that differ."""

    kind: str
    rows: list[int] = []
    examples: dict[str, int] = {}

    def lines(self, severity: str) -> Iterator[str]:
        shown = ", ".join(map(str, self.rows[:_ROWS_SHOWN]))
        more = f" and {len(self.rows) - _ROWS_SHOWN:,} more" if self.rows[_ROWS_SHOWN:] else ""
        yield f"{severity}: {self.kind}, in row{'s' if self.rows[1:] else ''} {shown}{more}"
        yield from (f"    row {row}: {detail}" for detail, row in self.examples.items())


class Checked(BaseModel):
    """`columns` gives the table's name for each of ours, and `files` counts each column's images or sources by kind."""

    table: str
    format: str
    encoding: str | None
    rows: int
    columns: dict[str, str]
    unused_columns: list[str]
    labels: dict[str, int]
    files: dict[str, dict[str, int]]
    images_for_ocr: int
    notes: list[str]
    warnings: list[Finding]
    errors: list[Finding]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def usable(self) -> bool:
        return self.rows > 0 and not self.errors

    def lines(self) -> Iterator[str]:
        encoding = f" in {self.encoding}" if self.encoding else ""
        yield f"{self.table}: {self.format}{encoding}, {self.rows:,} row{'' if self.rows == 1 else 's'}"
        facts = {
            "columns": ", ".join(
                f"{ours} ({theirs!r})" if ours != theirs else ours for ours, theirs in self.columns.items()
            ),
            "blank or not used": ", ".join(map(repr, self.unused_columns)),
            "labels": _counted(self.labels) or "none",
            **{field: _counted(kinds) for field, kinds in self.files.items()},
            "images for OCR": f"{self.images_for_ocr:,}" if self.files else "",
        }
        yield from (f"  {name:<18} {value}" for name, value in facts.items() if value)
        yield from (f"Note: {note}" for note in self.notes)
        for severity, findings in ("Warning", self.warnings), ("Error", self.errors):
            for finding in findings:
                yield from finding.lines(severity)


def check(location: str | Path, mapping: Mapping) -> tuple[Table, Checked]:
    """Errors are rows that cannot be read or judged. Files on this machine are opened; no link is followed."""
    errors, warnings = _Findings(), _Findings()
    table = Table(location, mapping, errors.add)
    labels: Counter[str] = Counter()
    files, repeats = _Files(), _Repeats()
    for row in track(table.rows(), "Checking rows", table.size):
        files.add(row)
        for problem in _faults(row):
            errors.add(problem)
        for problem in (*_doubts(row, labelled="label" in table.columns), *repeats.of(row)):
            warnings.add(problem)
        if row.truth is not None:
            labels[row.truth] += 1
    for problem in files.problems():
        errors.add(problem)
    used = table.columns.values()
    return table, Checked(
        table=table.location,
        format=table.format,
        encoding=table.encoding,
        rows=table.size,
        columns={"id" if ours == INDEX else ours: table.header[position] for ours, position in table.columns.items()},
        unused_columns=[name for position, name in enumerate(table.header) if position not in used],
        labels=dict(labels.most_common()),
        files={field: dict(kinds) for field, kinds in files.counts.items()},
        images_for_ocr=files.for_ocr,
        notes=table.notes,
        warnings=warnings.in_order(),
        errors=errors.in_order(),
    )


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _faults(row: Row) -> Iterator[Problem]:
    pair = row.pair
    if not pair.has_claim:
        yield Problem(row.number, "no claim", "it has neither text nor an image.")
    for field in "claim", "document", "claim_ocr", "document_ocr":
        if (length := len(getattr(pair, field) or "")) > limits.TEXT_CHARACTERS:
            detail = f"{field} has {length:,} characters. The limit is {limits.TEXT_CHARACTERS:,}."
            yield Problem(row.number, "text too long", detail)


def _doubts(row: Row, *, labelled: bool) -> Iterator[Problem]:
    pair = row.pair
    if not (pair.document.strip() or pair.document_image or pair.source or (pair.document_ocr or "").strip()):
        yield Problem(row.number, "no evidence", "it has no document, image or source to judge the claim by.")
    if labelled and row.truth is None:
        yield Problem(row.number, "no label", "`predict` takes such a row; `train` and `evaluate` do not.")


class _Findings:
    def __init__(self) -> None:
        self._by_kind: dict[str, Finding] = {}

    def add(self, problem: Problem) -> None:
        if problem.kind not in self._by_kind:
            self._by_kind[problem.kind] = Finding(kind=problem.kind)
        finding = self._by_kind[problem.kind]
        finding.rows.append(problem.row)
        if len(finding.examples) < _EXAMPLES:
            finding.examples.setdefault(problem.detail, problem.row)

    def in_order(self) -> list[Finding]:
        findings = (found.model_copy(update={"rows": sorted(set(found.rows))}) for found in self._by_kind.values())
        return sorted(findings, key=lambda finding: finding.rows[0])


class _Repeats:
    def __init__(self) -> None:
        self._first: dict[int, tuple[int, Truth | None]] = {}

    def of(self, row: Row) -> Iterator[Problem]:
        content = hash(tuple(getattr(row.pair, field) for field in _CONTENT))
        number, truth = self._first.setdefault(content, (row.number, row.truth))
        if truth and row.truth and truth != row.truth:
            yield Problem(row.number, "same pair, another label", f"{row.truth} here, and {truth} in row {number}.")
        elif number != row.number:
            yield Problem(row.number, "repeated pair", f"the same as row {number}.")


class _Files:
    """The images and sources of a table. A path that many rows name is opened once."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.for_ocr = 0
        self._fetcher = Fetcher()
        self._rows_by_path: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._embedded_problems: list[Problem] = []

    def add(self, row: Row) -> None:
        pair = row.pair
        self.for_ocr += bool(pair.claim_image and pair.claim_ocr is None)
        self.for_ocr += bool(pair.document_image and pair.document_ocr is None)
        for field in "claim_image", "document_image", "source":
            content: str | bytes | None = getattr(pair, field)
            if content is None:
                continue
            if isinstance(content, bytes) or content.startswith("data:"):
                self.counts[field]["embedded"] += 1
                if fault := self._fault(field, content):
                    self._embedded_problems.append(Problem(row.number, f"unreadable {field}", fault))
            elif is_path(content):
                self.counts[field]["local"] += 1
                self._rows_by_path[field, content].append(row.number)
            else:
                self.counts[field]["linked" if is_url(content) else "on storage"] += 1

    def problems(self) -> Iterator[Problem]:
        yield from self._embedded_problems
        paths = track(self._rows_by_path, "Opening files", len(self._rows_by_path))
        with ThreadPoolExecutor(_THREADS) as pool:
            while batch := list(islice(paths, 16 * _THREADS)):
                faults = pool.map(self._fault, *zip(*batch, strict=True))
                for (field, path), fault in zip(batch, faults, strict=True):
                    if fault:
                        detail = fault if repr(path[:300]) in fault else f"{path!r}: {fault}"
                        yield from (
                            Problem(row, f"unreadable {field}", detail) for row in self._rows_by_path[field, path]
                        )

    def _fault(self, field: str, content: str | bytes) -> str | None:
        try:
            if field == "source":
                self._extract(content)
            else:
                images.check(self._fetcher.get(content) if isinstance(content, str) else content)
        except MultiCheckError as error:
            return error.message
        return None

    def _extract(self, source: str | bytes) -> None:
        from multicheck.data import sources  # trafilatura is slow to import, and most tables have no source

        content = self._fetcher.open(source, limits.SOURCE_BYTES) if isinstance(source, str) else Download(source)
        sources.extract(content)
