import csv
import shutil

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from multicheck.data.splits import from_folder, from_tables
from multicheck.data.tables import Mapping
from multicheck.errors import MultiCheckError


def write(path, rows, header=("claim", "document", "label")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return str(path)


def numbered(prefix, count):
    return [(f"{prefix} claim {i}", f"{prefix} document {i}", "Refute") for i in range(count)]


def claims(rows):
    return {row.pair.claim for row in rows}


@pytest.fixture
def folder(tmp_path):
    for name, count in {"train": 70, "val": 15, "test": 9}.items():
        write(tmp_path / f"{name}.csv", numbered(name, count))
    return tmp_path


def test_three_labelled_files_are_taken_at_their_word(folder):
    splits = from_folder(str(folder), None, Mapping())
    assert [len(splits.train), len(splits.val), len(splits.test)] == [70, 15, 9]
    assert [role.partition(": ")[2] for role in splits.roles] == ["70 rows train.", "15 rows validate.", "9 rows test."]


@pytest.mark.parametrize("test", ["missing", "unlabelled", "labelled"])
def test_the_papers_split_tests_on_val_and_holds_its_share_out_of_train(test, folder):
    if test == "missing":
        (folder / "test.csv").unlink()
    elif test == "unlabelled":
        write(folder / "test.csv", [row[:2] for row in numbered("test", 9)], ("claim", "document"))
    splits = from_folder(str(folder), "paper" if test == "labelled" else None, Mapping())
    assert (len(splits.train), len(splits.val)) == (55, 15)  # as 27,500 to 7,500
    assert len(claims(splits.train) | claims(splits.val)) == 70
    assert claims(splits.test) == {row[0] for row in numbered("val", 15)}
    assert len(splits.unlabelled) == (9 if test == "unlabelled" else 0)
    assert splits == from_folder(str(folder), "paper", Mapping())


@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(*[st.integers(0, 150)] * 3), min_size=20, max_size=40))
def test_an_automatic_split_keeps_rows_that_share_anything_together(tmp_path, rows):
    cells = [(f"claim {a}", f"document {b}", f"https://example.org/{c}.jpg", "Support") for a, b, c in rows]
    table = write(tmp_path / "train.csv", cells, ("claim", "document", "claim_image", "label"))
    assume(len(set(rows)) > 15)
    splits = from_tables(table, None, None, Mapping())
    train, val = (
        {v for row in part for v in (row.pair.claim, row.pair.document, row.pair.claim_image)}
        for part in (splits.train, splits.val)
    )
    assert val
    assert not train & val
    assert len(splits.train) + len(splits.val) == len(rows)


def test_the_same_image_under_two_names_is_shared(tmp_path):
    for number in range(20):
        (tmp_path / f"{number}.jpg").write_bytes(bytes([number // 2]))
    cells = [(f"claim {i}", f"document {i}", f"{i}.jpg", "Support") for i in range(20)]
    splits = from_tables(
        write(tmp_path / "t.csv", cells, ("claim", "document", "claim_image", "label")), None, None, Mapping()
    )
    held = {int(row.pair.id) for row in splits.val}
    assert held == {number ^ 1 for number in held}


def test_an_image_that_cannot_be_opened_does_not_stop_the_split(tmp_path):
    cells = [(*row, "too long to be a name " * 20 if i == 3 else "") for i, row in enumerate(numbered("train", 20))]
    table = write(tmp_path / "train.csv", cells, ("claim", "document", "label", "claim_image"))
    assert len(from_tables(table, None, None, Mapping()).val) == 4


def test_rows_that_are_all_linked_need_a_validation_table(tmp_path):
    table = write(tmp_path / "train.csv", [(f"claim {i}", "one document", "Support") for i in range(20)])
    with pytest.raises(MultiCheckError, match="validation table of its own"):
        from_tables(table, None, None, Mapping())


def test_the_sample_is_known_as_generated_even_when_copied(sample, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert from_folder(shutil.copytree(sample, "http-demo"), None, Mapping()).generated
    assert not from_folder(str(folder), None, Mapping()).generated
