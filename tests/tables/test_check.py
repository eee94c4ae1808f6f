import json

from PIL import Image

from multicheck import limits

FAULTY = (
    "id,Statement,evidence,claim_image,label,notes\n"
    "1,Fine,Fine,good.png,SUPPORTS,\n"
    "2,Yes, it is,Ragged,,REFUTES,\n"
    "3,Odd label,Text,,maybe,\n"
    "1,Same id,Text,,REFUTES,\n"
    "5,,No claim,,REFUTES,\n"
    "6,Missing,Text,gone.png,REFUTES,\n"
    "7,Error page,Text,page.jpg,REFUTES,\n"
    "8,Fine,Fine,good.png,REFUTES,\n"
    "9,No evidence,,,,\n"
    "10,Another odd label,Text,,perhaps,\n"
    '11,"Unclosed,Text,,REFUTES,\n'
)


def rows_by_kind(findings):
    return {finding["kind"]: finding["rows"] for finding in findings}


def test_every_problem_is_reported_with_its_row(multicheck, save, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "good.png")
    save("<html>Not found</html>", "page.jpg")
    finished = multicheck("data", "check", save(FAULTY), "--json")
    report = json.loads(finished.out)
    assert (finished.status, report["usable"]) == (1, False)
    assert rows_by_kind(report["errors"]) == {
        "wrong number of cells": [3],
        "unknown label": [4, 11],
        "repeated id": [5],
        "no claim": [6],
        "unreadable claim_image": [7, 8],
        "unclosed or stray quote": [12],
    }
    assert rows_by_kind(report["warnings"]) == {"same pair, another label": [9], "no evidence": [10], "no label": [10]}
    assert report["columns"]["claim"] == "Statement"
    assert report["unused_columns"] == ["notes"]

    text = multicheck("data", "check", save(FAULTY)).out
    for said in "Error: unknown label, in rows 4, 11", "row 11: 'perhaps'", "gone.png", "an HTML page":
        assert said in text


def test_a_sound_table_passes_and_is_audited(multicheck, sample):
    finished = multicheck("data", "check", sample / "train.csv", "--json")
    report = json.loads(finished.out)
    assert (finished.status, report["usable"], report["errors"]) == (0, True, [])
    assert sum(report["labels"].values()) == report["rows"] == report["files"]["claim_image"]["local"]
    assert report["audit"]


def test_links_are_counted_and_so_is_the_ocr_to_come(multicheck, save):
    path = save("post,document,claim_image\na,b,https://example.org/a.jpg\nc,d,\n")
    report = json.loads(multicheck("data", "check", path, "--column", "post=claim", "--json").out)
    assert (report["files"], report["images_for_ocr"], report["audit"]) == ({"claim_image": {"linked": 1}}, 1, None)


def test_a_source_that_predict_would_refuse_is_an_error(multicheck, save):
    save("<html><body><article><p>The bridge was closed on Monday.</p></article></body></html>", "good.html")
    save("%PDF-1.7 junk", "junk.pdf")
    save("Plain words.", "plain.txt")
    report = json.loads(
        multicheck("data", "check", save("claim,source\na,good.html\nb,junk.pdf\nc,plain.txt\n"), "--json").out
    )
    assert rows_by_kind(report["errors"]) == {"unreadable source": [3, 4]}


def test_text_past_the_limit_fails_its_own_row(multicheck, save):
    path = save(f"claim,document\na,{'x' * (limits.TEXT_CHARACTERS + 1)}\nb,c\n")
    report = json.loads(multicheck("data", "check", path, "--json").out)
    assert (report["rows"], rows_by_kind(report["errors"])) == (2, {"text too long": [2]})


def test_a_table_that_cannot_be_opened_or_has_no_rows_is_unusable(multicheck, save):
    for content, cause in ("foo,bar\n1,2\n", "'foo', 'bar'"), ("claim,document\n", "no rows"):
        finished = multicheck("data", "check", save(content), "--json")
        assert (finished.status, json.loads(finished.out)["usable"]) == (1, False)
        assert cause in finished.err
