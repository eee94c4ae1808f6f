"""The file formats of a table, each read as a header and a stream of numbered records.

Nothing here knows what a column means. A file's first bytes decide its format, since Factify's own names mislead.
"""

import csv
import io
import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import BinaryIO, TextIO

import chardet
import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from multicheck import limits
from multicheck.errors import MultiCheckError

_SEPARATORS = {",": "comma", "\t": "tab", ";": "semicolon", "|": "pipe"}
_EXCEL_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp932", "gb18030", "cp949", *(f"cp{n}" for n in range(1250, 1257))]
_TITLE_ROWS = 50  # how far down a header may be
_BLOCK = 1 << 20

# Above the limit on text, so that a document which is too long fails its own row and not the whole table.
csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.TEXT_CHARACTERS))

HeaderScore = Callable[[Sequence[str]], int]
"""How many of these cells are names of columns that the caller knows."""


@dataclass(frozen=True, slots=True)
class Record:
    """A row that is not empty, with one cell for each name in the header."""

    number: int
    cells: Sequence[object]
    doubtful: bool = False  # well formed, but one of its cells looks like rows that lie between two stray quotes


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong with a row. `kind` is the same words for every row with the same fault."""

    row: int
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"row {self.row}: {self.kind}: {self.detail}"


@dataclass(frozen=True)
class Grid:
    """An opened table. Each call of `records` reads it again from the top."""

    format: str
    header: Sequence[str]
    records: Callable[[], Iterator[Record | Problem]]
    encoding: str | None = None


def open_grid(location: str, score: HeaderScore) -> Grid:
    with _open(location) as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _parquet(location)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _workbook(location, score)
    encoding = _encoding(location)
    with _open_text(location, encoding) as text:
        head = text.read(_BLOCK // 16)
    if not head.strip():
        raise MultiCheckError(f"{location} is empty.")
    if "".join(head.split(maxsplit=1))[:2] == "[{":
        raise MultiCheckError(f"{location} is one JSON array. Write it as JSON Lines: one object on each line.")
    if head.lstrip().startswith("{") or location.lower().endswith(".jsonl"):
        return _json_lines(location, encoding)
    return _delimited(location, encoding, head, score)


def is_blank(cell: object) -> bool:
    return not cell or cell.isspace() if isinstance(cell, str) else cell is None


@contextmanager
def _open(location: str) -> Iterator[BinaryIO]:
    try:
        storage, path = fsspec.url_to_fs(location) if "://" in location else (fsspec.filesystem("file"), location)
        file = storage.open(path, "rb", compression="infer")
    except FileNotFoundError as error:
        raise MultiCheckError(f"There is no file {location}.") from error
    except (OSError, ImportError, ValueError) as error:  # the last two: storage that fsspec has no driver for
        hint = "It is a folder: name a table in it." if Path(location).is_dir() else error
        raise MultiCheckError(f"Cannot open {location}. {hint}") from error
    with file:
        try:
            yield file
        except (EOFError, zlib.error, CalamineError, pa.ArrowException) as error:
            raise MultiCheckError(f"{location} is damaged, cut short or not a table: {error}") from error


def _encoding(location: str) -> str:
    with _open(location) as file:  # plain ASCII says nothing about the rest of the file
        sample = next(filterfalse(bytes.isascii, iter(partial(file.read, _BLOCK), b"")), b"")
    encoding = chardet.detect(sample, max_bytes=_BLOCK, include_encodings=_EXCEL_ENCODINGS)["encoding"]
    if encoding is None:
        raise MultiCheckError(f"{location} is not a table. Give CSV, TSV, JSON Lines, Parquet or xlsx.")
    return encoding.lower()


@contextmanager
def _open_text(location: str, encoding: str) -> Iterator[TextIO]:
    with _open(location) as file:
        try:
            yield io.TextIOWrapper(file, encoding, newline="")
        except UnicodeError as error:
            raise MultiCheckError(f"{location} is not {encoding} text throughout. Save it as UTF-8.") from error


def _find_header(rows: Iterable[Sequence[object]], score: HeaderScore) -> tuple[int, list[str]]:
    """The number and cells of the first row that looks most like a header. What is above it is a title."""
    top = [[str(cell) for cell in row] for row in islice(rows, _TITLE_ROWS)]
    return max(enumerate(top, 1), key=lambda row: _likeness(row[1], score), default=(0, []))


def _likeness(names: Sequence[str], score: HeaderScore) -> tuple[int, bool]:
    # The second part picks the row to quote back to a user whose names are all unknown.
    return score(names), sum(map(bool, names)) > 1


def _delimited(location: str, encoding: str, head: str, score: HeaderScore) -> Grid:
    headers = {
        separator: _find_header(csv.reader(io.StringIO(head, newline=""), delimiter=separator), score)
        for separator in _SEPARATORS
    }
    separator = max(headers, key=lambda separator: _likeness(headers[separator][1], score))
    header_row, header = headers[separator]
    # Spaces before a cell are padding only in a file whose header has them too. Elsewhere they count in offsets.
    padded = any(name.startswith(" ") for name in header[1:])
    if padded:
        header = [name.strip().strip('"') for name in header]

    def records() -> Iterator[Record | Problem]:
        with _open_text(location, encoding) as text:
            titles = csv.reader(text, delimiter=separator)
            skipped = len(list(islice(titles, header_row)))
            for number, (offset, cells) in enumerate(_split(text, separator, padded=padded), skipped + 1):
                line = titles.line_num + offset
                if isinstance(cells, csv.Error):
                    advice = 'Put a cell that has a quote in quotes, and double the quotes inside it: "a ""b"" c".'
                    yield Problem(number, "unclosed or stray quote", f"from line {line} on ({cells}). {advice}")
                elif all(map(is_blank, cells)) or cells == header:  # files joined end to end repeat the header
                    continue
                elif len(cells) != len(header):
                    found = f"line {line} has {len(cells)} and the header has {len(header)}"
                    advice = f"Put text that holds a {_SEPARATORS[separator]} or a line break in quotes."
                    yield Problem(number, "wrong number of cells", f"{found}. {advice}")
                else:
                    yield Record(number, cells, any(_holds_rows(cell, separator, len(header)) for cell in cells))

    return Grid(f"{_SEPARATORS[separator]}-separated text", header, records, encoding)


def _split(text: TextIO, separator: str, *, padded: bool) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """The line that each row starts on, and its cells or why it has none."""
    line = ""
    reader = csv.reader((line := each for each in text), delimiter=separator, skipinitialspace=padded, strict=True)
    while True:
        start = reader.line_num + 1
        try:
            yield start, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            # Plain TSV quotes nothing, so a cell of it may well start with a quotation: "It is over," she said.
            cells = line.rstrip("\r\n").split(separator)
            closed = all(cell.count('"') % 2 == 0 for cell in cells if cell.startswith('"'))
            yield start, cells if separator == "\t" and reader.line_num == start and closed else error


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell has a whole row's separators for each line break, apart from those spaced as in prose."""
    return "\n" in cell and cell.count(separator) - cell.count(f"{separator} ") == cell.count("\n") * (width - 1)


def _json_lines(location: str, encoding: str) -> Grid:
    # Numbers stay as they were written, and NaN is how pandas spells a missing value.
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_distinct_keys
    )

    def objects() -> Iterator[tuple[int, dict[str, object]] | Problem]:
        with _open_text(location, encoding) as text:
            for number, line in enumerate(text, 1):
                if line.isspace():
                    continue
                try:
                    value = decoder.decode(line)
                except (ValueError, RecursionError) as error:
                    cause = str(error).replace("line 1 ", "")  # the decoder sees each line alone
                    yield Problem(number, "not valid JSON", f"{cause}. Each line must be one whole object.")
                    continue
                if isinstance(value, dict):
                    yield number, value
                else:
                    yield Problem(number, "not a JSON object", "each line must be one whole object.")

    header = list({key: None for item in objects() if not isinstance(item, Problem) for key in item[1]})
    if not header and isinstance(first := next(objects()), Problem):
        raise MultiCheckError(f"{location} is not JSON Lines: {first}")

    def records() -> Iterator[Record | Problem]:
        for item in objects():
            if isinstance(item, Problem):
                yield item
            elif not all(map(is_blank, item[1].values())):
                yield Record(item[0], [item[1].get(name) for name in header])

    return Grid("JSON Lines", header, records, encoding)


def _distinct_keys(items: list[tuple[str, object]]) -> dict[str, object]:
    if len(values := dict(items)) < len(items):
        raise ValueError("an object has the same key twice")
    return values


def _parquet(location: str) -> Grid:
    with _open(location) as file:
        header = pq.read_schema(file).names

    def records() -> Iterator[Record | Problem]:
        with _open(location) as file:
            # With a buffer, pages are read as they are needed. Without, a whole row group is.
            batches = pq.ParquetFile(file, buffer_size=_BLOCK, pre_buffer=False).iter_batches(64, use_threads=False)
            rows = (row for batch in batches for row in zip(*(c.to_pylist() for c in batch.columns), strict=True))
            yield from _numbered(rows, after=0)

    return Grid("Parquet", header, records)


def _workbook(location: str, score: HeaderScore) -> Grid:
    with _open(location) as file:
        book = CalamineWorkbook.from_filelike(file)
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=True)
            for sheet in book.sheets_metadata
            if (sheet.typ, sheet.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        ]
    contents = {sheet.name: _sheet_rows(sheet) for sheet in sheets if sheet.height}
    if not contents:
        raise MultiCheckError(f"{location} is empty.")
    headers = {name: _find_header(rows, score) for name, rows in contents.items()}
    if len(rivals := [repr(name) for name in headers if score(headers[name][1]) > 1]) > 1:
        raise MultiCheckError(f"{location} has pairs on sheets {' and '.join(rivals)}. Hide all but the one to read.")
    name = max(headers, key=lambda name: _likeness(headers[name][1], score))
    header_row, header = headers[name]
    return Grid(f"sheet {name!r} of a workbook", header, partial(_numbered, contents[name][header_row:], header_row))


def _sheet_rows(sheet: CalamineSheet) -> Sequence[Sequence[object]]:
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged down several rows, such as one document for three claims, is stored in the first alone.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _numbered(rows: Iterable[Sequence[object]], after: int) -> Iterator[Record]:
    return (Record(number, row) for number, row in enumerate(rows, after + 1) if not all(map(is_blank, row)))
