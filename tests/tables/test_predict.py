import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from multicheck import Pair, Verdict, Verifier
from multicheck.batch.journal import open_journal
from multicheck.batch.shards import SHARD_BYTES, SHARD_PAIRS, cut, pack
from multicheck.cluster import ray_cluster
from multicheck.data.fetch import Fetcher
from multicheck.data.tables import read_rows
from multicheck.model.manifest import MANIFEST

HEADER = "id,claim,document,claim_image,claim_ocr,category\n"


@pytest.fixture
def table(save, tmp_path):
    """Make a table whose ids run backwards, with these images in its first rows."""
    Image.new("RGB", (32, 32), "red").save(tmp_path / "red.png")

    def table(rows, *images):
        names = [*images, *[""] * rows]
        lines = (
            f"r{rows - n},Claim {n},The bridge {'is open ' * (n % 9)},{names[n]},ANI,politics\n" for n in range(rows)
        )
        return save(HEADER + "".join(lines))

    return table


@pytest.fixture
def out(tmp_path):
    return tmp_path / "verdicts.jsonl"


@pytest.fixture
def predict(multicheck, tiny_bundle, out, empty_home):
    return lambda table, *options: multicheck("predict", table, "--out", out, "--model", tiny_bundle, *options)


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_same(verdicts, expected):
    assert [(got["id"], got.get("error")) for got in verdicts] == [(got["id"], got.get("error")) for got in expected]
    for got, wanted in zip(verdicts, expected, strict=True):
        assert got.get("probabilities", {}) == pytest.approx(wanted.get("probabilities", {}), abs=1e-4)


def test_each_row_gets_the_verifiers_verdict_with_its_id_in_its_place(predict, sample, tiny_bundle, out, empty_home):
    assert predict(sample / "val.csv").status == 0
    expected = Verifier.load(tiny_bundle).verify(row.pair for row in read_rows(sample / "val.csv"))
    assert_same(read(out), [verdict.model_dump(mode="json") for verdict in expected])
    assert not list((empty_home / "jobs").iterdir())


def test_rows_that_fail_are_counted_and_alone_are_tried_again(predict, table, save, out, tmp_path):
    save("<html>Not found</html>", "page.jpg")
    path = table(5, "red.png", "late.png", "page.jpg")
    finished = predict(path)
    assert finished.status == 1
    assert "2 of 5 rows could not be judged" in finished.err
    assert ["label" in verdict for verdict in read(out)] == [True, False, False, True, True]

    for name in "late.png", "page.jpg":
        shutil.copy(tmp_path / "red.png", tmp_path / name)
    finished = predict(path, "--overwrite")
    assert finished.status == 0
    assert "Judged 5 of 5 rows (3 from an earlier run)" in finished.err


def test_an_earlier_verdict_is_used_only_while_all_that_it_depends_on_is_the_same(
    predict, table, tmp_path, tiny_bundle, monkeypatch
):
    path = table(5, "missing.png", "red.png")  # the failure keeps the job open
    predict(path)
    assert "(4 from" in predict(path, "--overwrite").err
    Image.new("RGB", (32, 32), "blue").save(tmp_path / "red.png")
    path.write_text(path.read_text().replace("Claim 4", "Claim four"))
    assert "(2 from" in predict(path, "--overwrite").err

    retrained = shutil.copytree(tiny_bundle, tmp_path / tiny_bundle.name)
    manifest = retrained / MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"fingerprint": "other"}))
    assert "Judged 4 of 5 rows, and" in predict(path, "--overwrite", "--model", retrained).err
    monkeypatch.setenv("MULTICHECK_OCR_LANGUAGES", "en,fr")
    assert "Judged 4 of 5 rows, and" in predict(path, "--overwrite").err
    monkeypatch.setattr("multicheck.ocr.cached.REVISION", "later")
    assert "Judged 4 of 5 rows, and" in predict(path, "--overwrite").err


KILLED_IN_THIRD_SHARD = """
import itertools, os, signal, sys
from multicheck.batch import job
from multicheck.cli import main

def judge(*arguments, judge=job.judge, shards=itertools.count(1)):
    assert "ray" not in sys.modules
    if next(shards) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return judge(*arguments)

job.judge = judge
main()
"""


def test_a_job_killed_halfway_finishes_with_every_row_exactly_once(predict, table, out, tiny_bundle):
    rows = 4 * SHARD_PAIRS
    path = table(rows)
    command = [sys.executable, "-c", KILLED_IN_THIRD_SHARD, "predict", path, "--out", out, "--model", tiny_bundle]
    assert subprocess.run(command).returncode == -9
    assert not out.exists()
    assert f"({2 * SHARD_PAIRS} from an earlier run)" in predict(path).err
    resumed = read(out)
    assert [verdict["id"] for verdict in resumed] == [f"r{rows - n}" for n in range(rows)]
    assert "earlier run" not in predict(path, "--overwrite").err
    assert_same(resumed, read(out))


def test_the_output_is_checked_before_the_model_is_looked_for(multicheck, table, save, tmp_path):
    path, earlier = table(1), save("earlier", "earlier.jsonl")
    (tmp_path / "folder.csv").mkdir()
    for options, cause in [
        ([earlier], "--overwrite"),
        ([tmp_path / "out.txt"], ".parquet"),
        ([path, "--overwrite"], "the table itself"),
        ([tmp_path / "folder.csv", "--overwrite"], "is a folder"),
        ([earlier / "out.csv"], "Cannot write"),
    ]:
        finished = multicheck("predict", path, "--model", "no-such-model", "--out", *options)
        assert finished.status == 1
        assert cause in finished.err
    assert earlier.read_text() == "earlier"


def test_two_jobs_cannot_write_one_file(predict, table, out):
    with open_journal(out):
        assert "Another `predict` is writing" in predict(table(1)).err


def test_a_verdict_is_tried_again_if_it_lost_an_image_but_not_for_other_warnings(out):
    warnings = {"dead": "claim_image: HTTP 503. The image was left out.", "unsure": "Passages disagree: see both."}
    with open_journal(out) as journal:
        journal.record({key: Verdict(id=key, label="Refute", warnings=[text]) for key, text in warnings.items()})
        assert [journal.is_settled(key) for key in warnings] == [False, True]


def test_a_packed_pair_names_no_file_of_this_machine(save):
    image, page = save(b"image", "a.png"), save(b"page", "b.html")
    pair = Pair(claim_image=image, document_image="s3://bucket/b.png", source=page.as_uri())
    assert pack(pair, Fetcher()) == Pair(claim_image=b"image", document_image="s3://bucket/b.png", source=b"page")


def test_large_pairs_make_small_shards():
    assert [len(shard) for shard in cut((str(n), Pair(), SHARD_BYTES // 2) for n in range(5))] == [2, 2, 1]


@pytest.mark.ray
def test_a_cluster_gives_the_same_file(predict, table, save, out, tiny_bundle, tmp_path):
    save("<html>Not found</html>", "page.jpg")
    path, distributed = table(2 * SHARD_PAIRS + 5, "red.png", "missing.png", "page.jpg"), tmp_path / "ray.jsonl"
    predict(path)
    with ray_cluster(num_cpus=1):
        import ray

        address = ray.get_runtime_context().gcs_address
        command = [sys.executable, "-m", "multicheck", "predict", path, "--out", distributed, "--model", tiny_bundle]
        finished = subprocess.run(command, env=os.environ | {"RAY_ADDRESS": address}, capture_output=True, text=True)
        workers = [actor["ActorClassName"] for actor in ray._private.state.actors().values()]
    assert "2 of 133 rows could not be judged" in finished.stderr
    assert any("_Worker" in name for name in workers)
    assert_same(read(distributed), read(out))
