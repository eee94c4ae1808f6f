"""The same two rows, saved in the ways that people save them."""

import csv
import gzip
import io
import json
from uuid import uuid4

import fsspec
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multicheck import MultiCheckError
from multicheck.data.tables import read_rows

HEADER = ["claim", "evidence", "label"]
ROWS = [
    ["Señor Müller’s café closed", 'He said: "it is open";\nit\tis, too | still.', "Refute"],
    ["The bridge is open", "Traffic crossed at noon.", "Support"],
]


def delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def json_lines():
    return "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS)


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns or dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))), file)
    return file.getvalue()


def workbook(edit=lambda book: None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(file)
    return file.getvalue()


def cells(rows):
    return [[row.pair.claim, row.pair.document, row.truth] for row in rows]


SAVED = {
    "commas.csv": delimited(),
    "tabs.csv": delimited(delimiter="\t"),
    "semicolons.csv": delimited(delimiter=";"),
    "pipes.txt": delimited(delimiter="|"),
    "all-quoted.CSV": delimited(quoting=csv.QUOTE_ALL),
    "crlf.csv": delimited(lineterminator="\r\n"),
    "cr.csv": delimited(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "padded.csv": delimited(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "bom.csv": delimited().encode("utf-8-sig"),
    "excel-unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "excel-windows.csv": delimited(delimiter=";").encode("cp1252"),
    "sep-line.csv": "sep=;\n" + delimited(delimiter=";"),
    "title.csv": '"Claims" of May, by desk\nSource,Export\n\n' + delimited(delimiter="\t"),
    "empty-rows.csv": delimited([HEADER, [], ROWS[0], ["  "], ROWS[1], ["", "", ""], []]),
    "joined.csv": delimited([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "trailing-separator.csv": delimited([[*row, ""] for row in (HEADER, *ROWS)]),
    "reversed.csv": delimited([row[::-1] for row in (HEADER, *ROWS)]),
    "pairs [copy].csv.gz": gzip.compress(delimited().encode()),
    "pairs.jsonl": json_lines(),
    "windows.json": ("\n" + json_lines()).replace("\n", "\r\n").encode("utf-8-sig"),
    "pairs.parquet": parquet(),
    "pairs.xlsx": workbook(Pairs=[HEADER, *ROWS]),
    "misnamed.csv": workbook(Pairs=[HEADER, *ROWS]),
    "cover.xlsx": workbook(Cover=[["Read me", "first"]], Pairs=[["May"], [], *([None, *r] for r in (HEADER, *ROWS))]),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(name, save):
    assert cells(read_rows(save(SAVED[name], name))) == ROWS


@pytest.mark.parametrize("name", ["tabs.csv", "pairs.jsonl", "pairs.parquet", "pairs.xlsx"])
def test_a_table_may_be_on_object_storage(name, save):
    location = f"memory://{uuid4()}/{name}"
    fsspec.filesystem("memory").pipe(location, save(SAVED[name]).read_bytes())
    assert cells(read_rows(location)) == ROWS


@pytest.mark.parametrize(
    ("encoding", "claim"),
    [("cp1251", "Мост через реку закрыли на ремонт до конца года"), ("cp932", "東京の橋は年末まで閉鎖されています")],
)
def test_a_code_page_is_read_and_the_guess_is_announced(encoding, claim, save, capsys):
    [row] = read_rows(save(f"claim,document\n{claim},{claim}\n".encode(encoding)))
    assert row.pair.claim == claim
    assert "Read as" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_after_megabytes_of_ascii(encoding, save):
    path = save(delimited([HEADER, ["Long", "plain words " * 200_000, "Refute"], ROWS[0]]).encode(encoding))
    assert cells(read_rows(path))[1] == ROWS[0]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text('a é€😀,;|\t"\r\n\0\u2028'), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_text_survives_any_separator(texts, separator):
    rows = [[f"{text}.", f".{text}", "Refute"] for text in texts]
    content = delimited([HEADER, *rows], delimiter=separator, lineterminator="\r\n")
    fsspec.filesystem("memory").pipe("/any-text.csv", content.encode())
    assert cells(read_rows("memory://any-text.csv")) == rows


def test_rows_are_numbered_as_a_spreadsheet_shows_them(save):
    layout = [["Title"], [], HEADER, ROWS[0], [], ROWS[1]]
    for content in delimited(layout), workbook(Pairs=layout):
        assert [(row.number, row.pair.id) for row in read_rows(save(content))] == [(4, "0"), (6, "1")]


def test_a_cell_merged_down_belongs_to_each_of_its_rows(save):
    rows = [HEADER, ["One", "Shared"], ["Two"]]
    path = save(workbook(lambda book: book["Pairs"].merge_cells("B2:B3"), Pairs=rows))
    assert [row.pair.document for row in read_rows(path)] == ["Shared", "Shared"]


def test_typed_cells_read_as_their_author_saw_them(save):
    [row] = read_rows(save(workbook(Pairs=[["id", "claim", "document"], [17, 2024, 0.5]])))
    assert (row.pair.id, row.pair.claim, row.pair.document) == ("17", "2024", "0.5")
    [row] = read_rows(save('{"id": 12345678901234567890123, "claim": 1.10, "document": NaN}'))
    assert (row.pair.id, row.pair.claim, row.pair.document) == ("12345678901234567890123", "1.10", "")


def test_parquet_may_hold_images_and_lists_of_sentences(save):
    content = parquet(claim=["A"], evidence=[["One.", "Two."]], claim_image=[{"bytes": b"PNG", "path": "a.png"}])
    [row] = read_rows(save(content))
    assert (row.pair.document, row.pair.claim_image) == ("One.\nTwo.", b"PNG")


REFUSED = {
    "empty": (b"", "is empty"),
    "header alone": ("claim,document\n", "no rows"),
    "unquoted comma": ("claim,document\na,b\nYes, it is,b\n", "row 3: wrong number of cells: line 3 has 3"),
    "unquoted line break": ('claim,document\n"a\na",b\nc,d\ne\n', "row 4: wrong number of cells: line 5 has 1"),
    "quote open to the end": ('claim,document\na,"b\nc,d\n', "row 2: unclosed or stray quote"),
    "quote open to the next": ('claim,document\na,"b\nc,"d"\n', "row 2: unclosed or stray quote"),
    "TSV cut inside a quote": ('claim\tdocument\na\t"b and', "row 2: unclosed or stray quote"),
    "broken line": ('{"claim": "a", "document": "b"}\n{"claim": "a", "doc', "row 2: not valid JSON"),
    "repeated key": ('{"claim": "a", "document": "b"}\n{"claim": "a", "claim": "b"}', "row 2: .* same key twice"),
    "nested value": ('{"claim": {"text": "a"}, "document": "b"}', "row 1: not text: 'claim'"),
    "array": ('[\n  {"claim": "a", "document": "b"}\n]', "JSON array"),
    "rounded id": (workbook(Pairs=[["id", *HEADER], [1.234567890123456e18, *ROWS[0]]]), "Store ids as text"),
    "two sheets": (workbook(May=[HEADER, *ROWS], June=[HEADER, *ROWS]), "'May' and 'June'"),
    "cut workbook": (workbook(Pairs=[HEADER, *ROWS])[:900], "cut short"),
    "cut parquet": (parquet()[:200], "cut short"),
    "picture": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
    "two encodings": (delimited([HEADER, ROWS[0], ["a", "b" * 2**21, ""]]).encode() + b"caf\xe9,b,\n", "as UTF-8"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_broken_file_is_refused_before_its_first_row_with_the_cause(case, save):
    content, cause = REFUSED[case]
    with pytest.raises(MultiCheckError, match=cause):
        read_rows(save(content))


def test_a_cell_of_plain_tsv_may_start_with_a_quotation(save):
    [row] = read_rows(save('claim\tdocument\r\n"It is over," she said\tA 5" nail\r\n'))
    assert (row.pair.claim, row.pair.document) == ('"It is over," she said', 'A 5" nail')


def test_rows_swallowed_between_two_stray_quotes_are_pointed_out(save, capsys):
    read_rows(save('claim\tdocument\n"It is huge\tOne\nSecond\tTwo\nThe nail is 5"\tThree\n'))
    assert "row 2 seems to hold other rows" in capsys.readouterr().err
    read_rows(save(delimited()))
    assert not capsys.readouterr().err


def test_a_comma_in_prose_does_not_hide_swallowed_rows(save, capsys):
    read_rows(save('claim,document,label\nc1,"We will win, he said.,Refute\nc2,It is 5 ft 6",Support\nc3,d3,NEI\n'))
    assert "row 2 seems to hold other rows" in capsys.readouterr().err
    read_rows(save('claim,document,label\nc1,"We will win, he said.\nThen, he left.",Support\n'))
    assert not capsys.readouterr().err


def test_a_location_that_is_no_file_says_so(tmp_path):
    for location, cause in (tmp_path / "a.csv", "no file"), (tmp_path, "is a folder"), ("nope://a/b", "Cannot open"):
        with pytest.raises(MultiCheckError, match=cause):
            read_rows(location)
