from dataclasses import replace

import pytest

from multicheck.analysis.matching import match
from multicheck.analysis.predictions import read_predictions, write_predictions
from multicheck.data.outputs import write_verdicts
from multicheck.data.tables import Mapping, Row
from multicheck.errors import MultiCheckError
from multicheck.schema import Label, Pair, Verdict

SHARES = dict(zip(Label, [0.1, 0.1, 0.1, 0.2, 0.5], strict=True))


@pytest.fixture
def theirs(tmp_path):
    def read(text, **options):
        (tmp_path / "theirs.csv").write_text(text, encoding="utf-8")
        return read_predictions(tmp_path / "theirs.csv", source="theirs", **options)

    return read


@pytest.fixture
def ours(tmp_path):
    def read(rows):
        verdicts = [Verdict(id=row.pair.id, label=Label.REFUTE, probabilities=SHARES) for row in rows]
        write_predictions(tmp_path / "ours.jsonl", rows, verdicts)
        return read_predictions(tmp_path / "ours.jsonl", source="ours")

    return read


def table(*claims, folder="/here"):
    pairs = [Pair(id=str(id), claim=claim, claim_image=f"{folder}/{id}.jpg") for id, claim in enumerate(claims)]
    return [Row(number, pair, Label.REFUTE) for number, pair in enumerate(pairs, 2)]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet"])
def test_what_predict_writes_is_read_back(tmp_path, suffix):
    verdicts = [
        Verdict(id="=007", label=Label.REFUTE, probabilities=SHARES, needs_review=True),
        Verdict(id="007", error="x"),
    ]
    write_verdicts(verdicts, tmp_path / f"out{suffix}")
    rows = read_predictions(tmp_path / f"out{suffix}").by_id
    assert (rows["=007"].label, rows["=007"].probabilities, rows["=007"].needs_review) == (Label.REFUTE, SHARES, True)
    assert rows["007"].label is None


def test_our_files_hold_the_truth_but_no_path_and_no_whole_document(ours, tmp_path):
    row = ours(table("long " * 1000)).by_id["0"]
    assert row.truth == Label.REFUTE
    text = (tmp_path / "ours.jsonl").read_text()
    assert "/here" not in text
    assert len(text) < 1500


@pytest.mark.parametrize(
    ("truth", "answer", "columns"),
    [
        ("label", "prediction", {}),
        ("label", "Predicted Label", {}),
        ("Gold Label", "Predicted Label", {}),
        ("gold-label", "label", {}),
        ("gold", "label", {"gold": "truth"}),
        ("gold", "prediction", {"gold": "truth"}),
        ("label", "y_pred", {"y_pred": "label", "label": "truth"}),
    ],
)
def test_the_truth_is_never_taken_for_the_answer(theirs, truth, answer, columns):
    row = theirs(f"id,{truth},{answer}\n1,REFUTES,NEI\n", mapping=Mapping(columns)).by_id["1"]
    assert (row.truth, row.label) == ("Refute", "Insufficient")


def test_a_name_meant_for_the_truth_table_does_not_displace_the_answers(theirs):
    with pytest.raises(MultiCheckError, match="needs one label column"):
        theirs("id,label,rating\n1,NEI,REFUTES\n", mapping=Mapping({"rating": "label"}))


def test_a_column_called_truth_wins_over_one_that_might_be(theirs):
    assert theirs("id,prediction,truth,category\n1,NEI,REFUTES,politics\n").by_id["1"].truth == "Refute"


def test_other_names_can_be_mapped(theirs):
    mapping = Mapping({"key": "id", "guess": "label"}, {"2": "Refute"})
    assert theirs("key,guess\na,2\n", mapping=mapping).by_id["a"].label == Label.REFUTE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n1,Refute\n1,Refute\n", "row 3 repeats the id '1'"),
        ("id,label\n,Refute\n", "row 2: there is no id"),
        ("id,label\n1,Maybe\n", "row 2: 'Maybe' is not one of"),
        ("id,label\n", "has no rows"),
        ("name,label\n1,Refute\n", "needs one id column"),
        ("id,guess\n1,Refute\n", "needs one label column"),
        ("id,label," + ",".join(f"p_{label}" for label in Label) + "\n1,Refute,0,0,0,0,nan\n", "row 2: probabilities"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place(theirs, text, message):
    with pytest.raises(MultiCheckError, match=message):
        theirs(text)


def test_rows_are_matched_by_id_and_not_by_position(theirs):
    files = theirs("id,label\n0,Refute\n1,Support_Text\n"), theirs("id,label\n1,Support_Text\n0,Refute\n")
    first, second = match(files).answers.values()
    assert first.tolist() == second.tolist() == ["Refute", "Support_Text"]


def test_files_that_cover_different_rows_are_refused(ours, theirs):
    with pytest.raises(MultiCheckError, match="only ours has id '1'; only theirs has id '2'"):
        match([ours(table("a", "b")), theirs("id,label\n0,Refute\n2,Refute\n")])


def test_the_same_ids_from_another_table_are_refused(ours):
    with pytest.raises(MultiCheckError, match=r"For id '1'.*a different claim"):
        match([ours(table("a", "b")), ours(table("a", "c"))])
    with pytest.raises(MultiCheckError, match="the truth table have a different claim"):
        match([ours(table("a", "b"))], table("a", "c"))


def test_a_table_that_was_moved_is_still_the_same(ours):
    assert match([ours(table("a")), ours(table("a", folder="/there"))]).ids == ["0"]


def test_a_larger_truth_table_serves_only_if_hashes_vouch_for_it(ours, theirs):
    assert match([ours(table("a"))], table("a", "b")).ids == ["0"]
    with pytest.raises(MultiCheckError, match="only the truth table has id '1'"):
        match([theirs("id,label\n0,Refute\n")], table("a", "b"))
    with pytest.raises(MultiCheckError, match="only ours has id '1'"):
        match([ours(table("a", "b"))], table("a"))


def test_truths_that_conflict_need_a_table_to_settle_them(ours):
    relabelled = [replace(row, truth=Label.SUPPORT_TEXT) for row in table("a")]
    files = [ours(table("a")), ours(relabelled)]
    with pytest.raises(MultiCheckError, match="a different truth"):
        match(files)
    matched = match(files, relabelled)
    assert not matched.graded[files[0]].right.any()
    assert "record another for id '0'" in matched.notes[0]


def test_a_three_class_model_is_met_on_three_classes(theirs):
    files = theirs("id,label,truth\n0,Support_Text,Support_Multimodal\n"), theirs("id,label\n0,SUPPORTS\n")
    matched = match(files)
    assert all(graded.right.all() for graded in matched.graded.values())
    assert "partial labels" in matched.notes[0]
