import json

import pytest
from typer.testing import CliRunner

from multicheck.analysis.predictions import write_predictions
from multicheck.cli import app
from multicheck.data.tables import read_labelled
from multicheck.errors import MultiCheckError
from multicheck.registry import mlflow_client
from multicheck.schema import Label, Verdict

TRUTHS = [Label.REFUTE] * 10 + [Label.SUPPORT_TEXT] * 2
FIRST = [Label.SUPPORT_TEXT] * 12
SECOND = [Label.REFUTE] * 9 + [Label.SUPPORT_TEXT, Label.REFUTE, Label.SUPPORT_TEXT]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = "claim,document,label\n" + "".join(f"claim {n},text,{truth}\n" for n, truth in enumerate(TRUTHS))
    (tmp_path / "table.csv").write_text(table)
    (tmp_path / "a.csv").write_text("id,label\n" + "".join(f"{n},{label}\n" for n, label in enumerate(FIRST)))
    lines = [json.dumps({"id": n, "label": label}) for n, label in enumerate(SECOND)]
    (tmp_path / "b.jsonl").write_text("\n".join(reversed(lines)))


def compare(*arguments):
    result = CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def as_json(*arguments):
    return json.loads(compare(*arguments, "--json"), parse_constant=pytest.fail)


def test_other_peoples_files_are_compared_against_a_table():
    found = as_json("a.csv", "b.jsonl", "--truth", "table.csv")
    assert [found["mcnemar"][key] for key in ("b", "c", "statistic", "p")] == pytest.approx([1, 9, 1, 22 / 1024])
    assert found["bowker"] == pytest.approx({"statistic": 10, "df": 1, "p": 0.0015654}, rel=1e-4)
    assert (found["rows"], found["better"], found["scores"]["second"]["accuracy"]) == (12, "b.jsonl", 10 / 12)


def test_the_summary_says_which_is_better():
    assert "A is right significantly more often than B" in compare("b.jsonl", "a.csv", "--truth", "table.csv")


def test_without_truths_bowker_is_given_and_mcnemar_is_explained():
    found = as_json("a.csv", "b.jsonl")
    assert (found["mcnemar"], found["better"], found["bowker"]["statistic"]) == (None, None, 10)
    assert "no McNemar" in found["notes"][0]


def test_a_file_does_not_differ_from_itself(tmp_path):
    found = as_json("a.csv", "a.csv", "--truth", "table.csv", "--out", "report")
    assert (found["mcnemar"]["p"], found["bowker"]["p"], found["f1_difference"]["high"]) == (1, 1, 0)
    assert "the same answer on every row" in (tmp_path / "report" / "report.html").read_text(encoding="utf-8")


def test_a_report_is_replaced_only_when_asked_and_other_files_never(tmp_path):
    compare("a.csv", "b.jsonl", "--out", "report")
    with pytest.raises(MultiCheckError, match="--overwrite"):
        compare("a.csv", "b.jsonl", "--out", "report")
    compare("b.jsonl", "a.csv", "--out", "report", "--overwrite")
    for precious in (".", "table.csv"):
        with pytest.raises(MultiCheckError, match="something other than a report"):
            compare("a.csv", "b.jsonl", "--out", precious, "--overwrite")
    assert (tmp_path / "table.csv").is_file()


def test_runs_are_compared_on_the_truths_that_they_recorded(tmp_path):
    rows, runs = read_labelled("table.csv"), []
    with mlflow_client() as client:
        experiment = client.create_experiment("compared", (tmp_path / "artifacts").as_uri())
        for labels in (FIRST, SECOND):
            verdicts = [Verdict(id=row.pair.id, label=label) for row, label in zip(rows, labels, strict=True)]
            write_predictions(tmp_path / "test.jsonl", rows, verdicts)
            runs.append(client.create_run(experiment).info.run_id)
            client.log_artifact(runs[-1], tmp_path / "test.jsonl", "predictions")
    for other in (f"runs:/{runs[1]}", f"runs:/{runs[1]}/bundle", f"runs:/{runs[1]}/predictions/test.jsonl", "b.jsonl"):
        assert as_json(runs[0], other)["mcnemar"]["c"] == 9
    with pytest.raises(MultiCheckError, match=r"has no predictions/val\.jsonl"):
        compare(*runs, "--split", "val")
