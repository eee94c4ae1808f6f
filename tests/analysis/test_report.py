import base64
import csv
import io
import re
from html.parser import HTMLParser

import pytest
from PIL import Image

from multicheck.analysis.audit import audit
from multicheck.analysis.findings import System
from multicheck.analysis.predictions import read_predictions
from multicheck.analysis.report import write_report
from multicheck.analysis.table import Table, over_seeds, p_value, words
from multicheck.data.tables import Row
from multicheck.errors import MultiCheckError
from multicheck.schema import Label, Pair

MARKUP = '<script>alert("x")</script>'


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    @property
    def photos(self):
        return [base64.b64decode(url.partition(",")[2]) for url in self.addresses if url.startswith("data:image/jpeg")]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def rivals(answers):
    return [System("a", {"": answers("10")}), System("b", {"": answers("01")})]


def test_a_study_gives_the_papers_tables_and_figures(answers, tmp_path):
    def system(name, group, *counts):
        seeds = {seed: answers("1" * n + "0" * (60 - n)) for seed, n in zip(("42", "57"), counts, strict=True)}
        return System(name, seeds, group)

    systems = [system("RoBERTa", "with head", 54, 48), system("RoBERTa", "no head", 42, 42), system("Base", "", 6, 6)]
    rows = [Row(n, Pair(claim=f"claim {n}"), list(Label)[n % 2]) for n in range(60)]
    comparisons = [("Base", each.title) for each in systems[:2]]
    write_report(tmp_path, systems, comparisons, audit=audit({"train": rows, "test": rows}))

    tables = tmp_path / "tables"
    ours, baseline = read_csv(tables / "f1-with-head.csv")
    assert (ours["Model"], baseline["Model"], ours["Support"]) == ("RoBERTa", "Base", "")
    assert float(ours["Weighted F1"]) == pytest.approx((1.8 / 1.9 + 1.6 / 1.8) / 2)
    assert float(baseline["Weighted F1 std"]) == 0
    (tests,) = read_csv(tables / "tests-with-head.csv")
    assert (tests["b"], tests["c"], tests["Better"]) == ("0", "42", "B")
    assert float(read_csv(tables / "classes-base.csv")[2]["Recall"]) == pytest.approx(0.1)
    assert read_csv(tables / "duplicates.csv")[0]["Same claim"] == "60"
    assert {path.stem for path in tables.glob("*.csv")} == {path.stem for path in tables.glob("*.tex")}
    assert len(read_csv(tmp_path / "disagreements" / "roberta-no-head_vs_base.csv")) == 2 * 36

    page = Page(tmp_path)
    assert len(page.addresses) == len(list(tmp_path.glob("figures/*.pdf"))) == 2 + 3
    assert all(phrase in page.text for phrase in ("never pooled", "gives no direction", "the claim alone"))
    assert not re.search(r"\b(nan|None)\b", page.text)


def test_users_text_stays_text_and_the_page_needs_nothing_else(answers, tmp_path):
    systems = [System(MARKUP, {"$\\x$": answers("1")}, group=MARKUP), System("=1+1", {"": answers("0")})]
    rows = [Row(2, Pair(id="0", claim=f"claim {MARKUP}", document_ocr=f"ocr {MARKUP}"), Label.REFUTE)]
    write_report(tmp_path, systems, [(systems[0].title, "=1+1")], rows=rows, title=MARKUP)
    page = Page(tmp_path)
    assert "script" not in page.tags
    assert f"claim {MARKUP}" in page.text
    assert f"ocr {MARKUP}" in page.text
    assert all(address.startswith("data:image/") for address in page.addresses)
    assert read_csv(tmp_path / "tables" / "scores.csv")[1]["Model"] == "'=1+1"


def test_only_the_pixels_of_real_images_are_embedded(rivals, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "private camera"
    Image.new("RGB", (1600, 800), "red").save(tmp_path / "photo.jpg", exif=exif, comment="private note")
    (tmp_path / "notes.jpg").write_text("private text")
    pair = Pair(id="0", claim_image=tmp_path / "photo.jpg", document_image=tmp_path / "notes.jpg")
    rows = [Row(2, pair, Label.REFUTE), Row(3, Pair(id="1"), Label.REFUTE)]
    write_report(tmp_path / "report", rivals, [("a", "b")], rows=rows)
    page = Page(tmp_path / "report")
    (photo,) = page.photos
    assert Image.open(io.BytesIO(photo)).size == (320, 160)
    assert b"private" not in photo
    assert "could not be read" in page.text


def test_an_image_named_in_a_prediction_file_is_not_opened(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "photo.jpg")
    systems = []
    for label in ("Refute", "Support_Text"):
        (tmp_path / label).write_text(f"id,label,claim,claim_image\n0,{label},a cat,{tmp_path / 'photo.jpg'}\n")
        systems.append(System(label, {"": read_predictions(tmp_path / label)}))
    write_report(tmp_path / "report", systems, [("Refute", "Support_Text")])
    page = Page(tmp_path / "report")
    assert "a cat" in page.text
    assert page.addresses == []


def test_a_report_replaces_a_report_and_nothing_else(rivals, tmp_path):
    write_report(tmp_path, rivals, [])
    write_report(tmp_path, rivals[:1], [])
    assert not (tmp_path / "tables" / "classes-b.csv").exists()
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(MultiCheckError, match="something other than a report"):
        write_report(tmp_path, rivals, [])
    assert (tmp_path / "thesis.tex").read_text() == "mine"


def test_latex_is_escaped():
    latex = Table("t", "100%", ["χ²"], [[words("[a_b] & \\input{x}\n\n$")], [over_seeds([0.5, 0.7])]]).latex()
    assert r"{[}a\_b] \& \textbackslash{}input\{x\} \$ \\" in latex
    assert r"0.600 $\pm$ 0.141 \\" in latex
    assert r"\caption{100\%}" in latex
    assert latex.isascii()


def test_a_p_value_is_never_shown_as_zero():
    assert [p_value(p).text for p in (0.0, 2.33e-15, 0.04)] == ["< 1e-300", "2.33e-15", "0.040"]
