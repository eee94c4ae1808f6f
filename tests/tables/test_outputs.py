import csv
import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from multicheck import Label, MultiCheckError, Verdict
from multicheck.data.outputs import write_verdicts
from multicheck.schema import Passage

JUDGED = Verdict(
    id="007",
    label=Label.REFUTE,
    confidence=0.6,
    needs_review=False,
    probabilities=dict.fromkeys(Label, 0.1) | {Label.REFUTE: 0.6},
    passages=[Passage(source="document", start=0, end=9, text='"né",\n\u2028 😀', score=0.5)],
    image_similarity=-0.25,
    model="multicheck/3",
)
FAILED = Verdict(id="-1", error="claim_image: There is no file.")
SUFFIXES = [".jsonl", ".csv", ".parquet"]


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_json_lines_hold_the_verdict_or_just_the_error(tmp_path):
    write_verdicts([JUDGED, FAILED], tmp_path / "out.jsonl")
    judged, failed = (tmp_path / "out.jsonl").read_text().splitlines()
    assert Verdict.model_validate_json(judged) == JUDGED
    assert json.loads(failed) == {"id": "-1", "error": FAILED.error}


def test_parquet_keeps_its_types_when_the_first_thousands_of_rows_are_errors(tmp_path):
    write_verdicts([*[FAILED] * 3000, JUDGED], tmp_path / "out.parquet")
    *failed, judged = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert Verdict.model_validate(judged) == JUDGED
    assert judged.keys() == Verdict.model_fields.keys()
    assert [(row["label"], row["error"]) for row in failed] == [(None, FAILED.error)] * 3000


def test_csv_has_a_column_for_each_probability_and_leaves_numbers_alone(tmp_path):
    write_verdicts([JUDGED, FAILED], tmp_path / "out.CSV")
    judged, failed = read_csv(tmp_path / "out.CSV")
    assert (judged["id"], judged["p_Refute"], judged["image_similarity"]) == ("007", "0.6", "-0.25")
    assert json.loads(judged["passages"]) == [JUDGED.passages[0].model_dump()]
    assert (failed["id"], failed["label"], failed["error"]) == ("-1", "", FAILED.error)


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"])
def test_no_csv_cell_runs_as_a_formula(text, tmp_path):
    write_verdicts([JUDGED.model_copy(update={"id": text, "claim_ocr": text})], tmp_path / "out.csv")
    [row] = read_csv(tmp_path / "out.csv")
    assert row["id"] == row["claim_ocr"] == f"'{text}"


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(MultiCheckError, match=r"\.jsonl, \.csv, \.parquet"):
        write_verdicts([JUDGED], tmp_path / "out.txt")


WRITER = """
import os, pathlib, resource, signal, sys
from multicheck import Verdict
from multicheck.data.outputs import write_verdicts

def verdicts():
    yield from (Verdict(id=str(n), error=os.urandom(50).hex()) for n in range(3000))
    os.kill(os.getpid(), signal.SIGKILL)

if sys.argv[2] == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
write_verdicts(verdicts(), pathlib.Path(sys.argv[1]))
"""


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("fault", "status"), [("full", 1), ("killed", -9)])
def test_a_write_that_is_cut_short_leaves_the_earlier_file_as_it_was(suffix, fault, status, save):
    path = save("earlier", f"out{suffix}")
    finished = subprocess.run([sys.executable, "-c", WRITER, path, fault], capture_output=True, text=True)
    assert finished.returncode == status
    assert ("File too large" in finished.stderr) == (fault == "full")
    assert path.read_text() == "earlier"
    assert [found for found in path.parent.iterdir() if found.is_file()] == [path]
