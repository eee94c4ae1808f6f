"""What the columns and cells of a table mean."""

import json
import tracemalloc

import fsspec
import pytest

from multicheck import Label, MultiCheckError, Pair
from multicheck.data.tables import Mapping, Table, parse_truth, read_labelled, read_rows
from multicheck.schema import Stance

URL = "https://example.org/a.jpg"


def pairs(*arguments):
    return [row.pair for row in read_rows(*arguments)]


@pytest.mark.parametrize("index", ["", "Unnamed: 0"])
def test_factify_2_is_read_as_it_is_shipped(index, save):
    document = "मुंबई &amp;\tmore\n" + "x" * 1_641_275
    path = save(
        f"{index}\tclaim\tclaim_image\tdocument\tdocument_image\tCategory\tClaim OCR\tDocument OCR\n"
        f'7\tA claim\t{URL}\t"{document}"\t{URL}\tSupport_Text\tBREAKING\t \n'
        f"9\tAnother\t{URL}\tShort\t\tRefute\t\tANI\n"
    )
    first, second = read_labelled(path)
    images = {"claim_image": URL, "document_image": URL}
    assert first.pair == Pair(
        id="7", claim="A claim", document=document, claim_ocr="BREAKING", document_ocr=" ", **images
    )
    assert second.pair == Pair(
        id="9", claim="Another", document="Short", claim_image=URL, claim_ocr="", document_ocr="ANI"
    )
    assert (first.truth, second.truth) == (Label.SUPPORT_TEXT, Label.REFUTE)


def test_factify_1_is_read_as_it_is_shipped(save):
    header = "Id,claim_image,claim,claim_ocr,document_image,document,document_ocr,Category"
    [row] = read_rows(save(f"{header}\n1,{URL},C,c,{URL}?d,D,d,Insufficient_Multimodal\n"))
    assert row.pair == Pair(
        id="1", claim="C", document="D", claim_image=URL, document_image=f"{URL}?d", claim_ocr="c", document_ocr="d"
    )
    assert row.truth is Label.INSUFFICIENT_MULTIMODAL


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("claim,document\na,b\n", "has no labels"),
        ("claim,document,Category\na,b,\n", "has no labels"),
        ("claim,document,Category\na,b,Refute\nc,d,\n", "row 3 has no label"),
    ],
)
def test_a_row_without_a_label_can_be_judged_but_not_learned_from(content, cause, save):
    assert list(read_rows(save(content)))[-1].truth is None
    with pytest.raises(MultiCheckError, match=cause):
        read_labelled(save(content))


@pytest.mark.parametrize("text", ["NA", "null", "None", "nan", "007", "1e5", "TRUE", "=1+1", " spaced "])
def test_text_stays_text(text, save):
    [pair] = pairs(save(f"id,claim,document\n{text},{text},{text}\n"))
    assert (pair.id, pair.claim, pair.document) == (text.strip(), text, text)


def test_headers_may_have_any_case_and_spacing(save):
    [row] = read_rows(save("STATEMENT ,Evidence Text,claimImage,Document-OCR,Gold Label,notes\na,b,/c,d,NEI,e\n"))
    assert row.pair == Pair(id="0", claim="a", document="b", claim_image="/c", document_ocr="d")


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("support multimodal", Label.SUPPORT_MULTIMODAL),
        ("INSUFFICIENT-TEXT", Label.INSUFFICIENT_TEXT),
        ("refuted.", Label.REFUTE),
        (" ＳＵＰＰＯＲＴＳ ", Stance.SUPPORT),
        ("NOT ENOUGH INFO", Stance.INSUFFICIENT),
    ],
)
def test_labels_may_have_their_usual_spellings(text, truth):
    assert parse_truth(text) is truth


def test_an_unknown_label_names_its_row_and_the_labels_allowed(save):
    path = save("claim,document,label\na,b,Refute\nc,d,mostly true\n")
    with pytest.raises(MultiCheckError, match=r"row 3: unknown label: 'mostly true' .*Support_Multimodal.*--label"):
        read_rows(path)
    assert Table.open(path, labels=False).size == 2


def test_a_mapping_names_other_columns_and_labels(save):
    path = save("Tweet Text,Body,evidence,y\na,b,unread,1\nc,d,unread,-1\ne,f,unread,1.0\n")
    mapping = Mapping.parse(["tweet_text=claim", "Body = document", "y=label"], ["1=supports", "-1=Refute"])
    rows = [(row.pair.claim, row.pair.document, row.truth) for row in read_rows(path, mapping)]
    assert rows == [("a", "b", "Support"), ("c", "d", "Refute"), ("e", "f", "Support")]


@pytest.mark.parametrize(
    ("columns", "labels", "cause"),
    [
        (["body"], None, "THEIRS=OURS"),
        (["body=documnt"], None, "Did you mean 'document'"),
        (["body=claim", "body=document"], None, "two meanings"),
        (None, ["0=maybe"], "no label 'maybe'"),
    ],
)
def test_a_mistaken_mapping_is_refused(columns, labels, cause):
    with pytest.raises(MultiCheckError, match=cause):
        Mapping.parse(columns, labels)


def test_two_columns_that_mean_the_same_wait_for_the_user_to_choose(save):
    path = save("claim,Document,document\na,b,c\n")
    with pytest.raises(MultiCheckError, match="'Document' and 'document' each mean document"):
        read_rows(path)
    assert pairs(path, Mapping({"Document": "document"}))[0].document == "b"
    assert pairs(path, Mapping({"Document": "ignore"}))[0].document == "c"


def test_a_column_that_goes_unread_is_announced_unless_it_was_set_aside(save, capsys):
    read_rows(save("claim,document,picture,notes\na,b,c.jpg,d\n"), Mapping({"notes": "ignore"}))
    assert "Not reading 'picture'." in capsys.readouterr().err


def test_a_lone_surrogate_in_any_field_is_replaced(save):
    [pair] = pairs(save(json.dumps(dict.fromkeys(["id", "claim", "document", "claim_image"], "a\ud83d"))))
    assert (pair.id, pair.claim, pair.claim_image[-2:]) == ("a\ufffd", "a\ufffd", "a?")


def test_images_alone_make_a_pair_unless_an_unknown_column_may_be_its_text(save):
    assert pairs(save(f"claim_image,document_image\n{URL},{URL}\n"))[0].claim_image == URL
    path = save(f"claim,body,document_image\na,b,{URL}\n")
    with pytest.raises(MultiCheckError, match=r"no document column.*'body'"):
        read_rows(path)
    assert pairs(path, Mapping({"body": "ignore"}))[0].document == ""


@pytest.mark.parametrize(
    ("header", "ids", "expected"),
    [
        ("id", ["b", "a"], ["b", "a"]),
        ("id", ["", ""], ["0", "1"]),
        ("", ["5", "3"], ["5", "3"]),
        ("", ["0", "0"], ["0", "1"]),
        ("rank", ["5", "3"], ["0", "1"]),
    ],
)
def test_ids_come_from_the_id_column_or_a_distinct_index_or_the_position(header, ids, expected, save):
    path = save(f"{header},claim,document\n{ids[0]},a,b\n{ids[1]},c,d\n")
    assert [pair.id for pair in pairs(path)] == expected


@pytest.mark.parametrize(("last", "cause"), [(" x", "row 4: repeated id: row 2 also has 'x'"), ("", "row 4: no id")])
def test_an_id_that_does_not_identify_its_row_is_refused(last, cause, save):
    with pytest.raises(MultiCheckError, match=cause):
        read_rows(save(f"id,claim,document\nx,a,b\ny,a,b\n{last},a,b\n"))


def test_ocr_runs_only_for_a_column_that_is_blank_to_its_last_row(save):
    path = save("claim,document,claim_ocr,document_ocr\n" + "a,b, ,\n" * 5000 + "a,b,,ANI\n")
    first = pairs(path)[0]
    assert (first.claim_ocr, first.document_ocr) == (None, "")


def test_ocr_runs_for_a_field_that_is_null_or_absent(save):
    fields = ['"claim_ocr": "ANI"', '"claim_ocr": ""', '"claim_ocr": null', '"other": 1']
    path = save("".join(f'{{"claim": "a", "document": "b", {field}}}\n' for field in fields))
    assert [pair.claim_ocr for pair in pairs(path)] == ["ANI", "", None, None]


def test_paths_are_relative_to_the_table_wherever_it_is(save, tmp_path, monkeypatch):
    content = "claim,claim_image,document_image,source\na, images\\a.jpg ,s3://bucket/b.jpg,../c.pdf\n"
    monkeypatch.chdir(tmp_path)
    [pair] = pairs(save(content).name)
    assert (pair.claim_image, pair.document_image) == (str(tmp_path / "images/a.jpg"), "s3://bucket/b.jpg")
    fsspec.filesystem("memory").pipe("/bucket/may/paths.csv", content.encode())
    [pair] = pairs("memory://bucket/may/paths.csv")
    assert (pair.claim_image, pair.source) == ("memory://bucket/may/images/a.jpg", "memory://bucket/c.pdf")


def test_a_source_that_only_credits_the_document_is_not_opened(save, tmp_path):
    path = save(f"claim,document,source\na,b,Reuters\na,b,{URL}\na,b,more.PDF\na,,page\n")
    assert [pair.source for pair in pairs(path)] == [None, URL, str(tmp_path / "more.PDF"), str(tmp_path / "page")]


@pytest.mark.parametrize("credit", ["https://www.reuters.com", " HTTP://ap.org/ ", "bbc.co.uk/news/a.html", "a.txt"])
def test_a_site_or_what_is_no_article_is_a_credit_only_beside_a_document(credit, save, capsys):
    beside, alone = pairs(save(f"claim,document,source\na,b,{credit}\na,,{credit}\n"))
    assert beside.source is None
    assert alone.source
    assert "In 1 of 2 rows the source beside a document is taken to name its publisher" in capsys.readouterr().err


def test_a_source_that_is_added_to_a_document_is_announced(save, capsys):
    path = save("claim,document,source\na,b,https://ap.org/?p=1\na,b,./ap.org/a.html\na,b,\na,,c.pdf\n")
    assert [bool(pair.source) for pair in pairs(path)] == [True, True, False, True]
    assert "In 2 of 4 rows the source's text is added" in capsys.readouterr().err
    read_rows(path, Mapping({"source": "ignore"}))
    assert not capsys.readouterr().err


def test_context_is_the_evidence_only_if_the_user_says_so(save):
    path = save("statement,context\nTaxes rose.,a campaign rally\n")
    with pytest.raises(MultiCheckError, match="no document column"):
        read_rows(path)
    assert pairs(path, Mapping({"context": "document"}))[0].document == "a campaign rally"


def test_ten_times_the_rows_take_no_more_memory(save):
    def peak(rows):
        path = save("id,claim,document\n" + "".join(f"{n:040},é,{'word ' * 250}\n" for n in range(rows)))
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_rows(path)) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # libraries load their own tables on first use
    assert peak(10_000) < 1.1 * peak(1_000)
