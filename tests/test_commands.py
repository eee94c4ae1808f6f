import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest
from typer.testing import CliRunner

from multicheck import MultiCheckError
from multicheck.cli import app
from multicheck.cli.verify import describe
from multicheck.data.sample import captioned_pair
from multicheck.schema import Label, Verdict

# Runs the command line, refusing every connection, and then names the heavy libraries that it loaded.
OFFLINE = """
import atexit, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"tried the network: {arguments}")
sys.addaudithook(refuse)
atexit.register(lambda: print(sorted({"mlflow", "ray", "torch"} & sys.modules.keys()), file=sys.stderr))
from multicheck.cli import main
main()
"""


def offline(*arguments, **variables):
    command = [sys.executable, "-c", OFFLINE, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_help_loads_no_heavy_library():
    done = offline("--help")
    assert (done.returncode, done.stderr) == (0, "[]\n")
    assert "verify" in done.stdout


def test_a_copied_bundle_judges_with_ocr_and_no_network_cache_ray_or_mlflow(tiny_bundle, tmp_path):
    pair, empty = captioned_pair(tmp_path), str(tmp_path / "empty")
    arguments = ["--claim", pair.claim, "--document-image", pair.document_image, "--json"]
    bundle = shutil.copytree(tiny_bundle, tmp_path / "elsewhere")
    done = offline("verify", *arguments, "--model", bundle, HF_HOME=empty, MULTICHECK_HOME=empty)
    assert (done.returncode, done.stderr) == (0, "['torch']\n")
    assert "rocket lift off" in json.loads(done.stdout)["document_ocr"]


def test_an_error_that_the_user_can_fix_is_one_line():
    done = offline("train", "train.csv", "--recipe", "paper", "--set", "epocs=1")
    assert done.returncode == 1
    assert done.stderr == "Error: In recipe 'paper': There is no setting 'epocs'. Did you mean 'epochs'?\n[]\n"


def test_train_checks_its_output_first_and_never_replaces_what_is_not_a_bundle(tiny_bundle, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    with pytest.raises(MultiCheckError, match="is not a bundle"):
        invoke("train", "missing.csv", "--recipe", "paper", "--out", tmp_path, "--overwrite")
    with pytest.raises(MultiCheckError, match="--overwrite"):
        invoke("train", "missing.csv", "--recipe", "paper", "--out", tiny_bundle)


def test_evaluate_counts_a_row_that_cannot_be_judged_as_wrong(tiny_bundle, tmp_path):
    rows = [f"A claim,A document,,{label}" for label in Label] + ["A claim,A document,gone.jpg,Refute"]
    (tmp_path / "table.csv").write_text("\n".join(["claim,document,claim_image,label", *rows]))
    result = invoke("evaluate", tmp_path / "table.csv", "--model", tiny_bundle, "--json")
    scores = json.loads(result.stdout)
    assert (scores["rows"], scores["unjudged"], scores["accuracy"]) == (6, 1, pytest.approx(1 / 6))
    assert "1 rows could not be judged" in result.stderr


def test_evidence_cannot_send_control_codes_to_the_terminal():
    verdict = Verdict(id="0", label=Label.REFUTE, confidence=0.9, document_ocr="plain\x1b[2J\nLabel: Support")
    assert describe(verdict).splitlines()[-1] == "document_ocr: plain[2J Label: Support"


@pytest.mark.cluster
def test_the_demo_sweeps_serves_reads_an_image_and_leaves_nothing_behind(empty_home, tmp_path):
    def left_behind():
        homes = (
            (each, (each.info["environ"] or {}).get("MULTICHECK_HOME")) for each in psutil.process_iter(["environ"])
        )
        return [each for each, home in homes if home == str(empty_home) and each.pid != os.getpid()]

    command = [sys.executable, "-m", "multicheck", "demo", "--exit"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert "not the champion: it was trained on the generated sample" in done.stdout
    assert "\nSupport_" in done.stdout
    assert "document_ocr: Crowds watched a rocket" in done.stdout
    assert len(done.stderr.splitlines()) < 25, done.stderr
    assert left_behind() == []
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


@pytest.mark.parametrize(
    "program",
    [
        "from multicheck.ocr import *; Ocr(OcrSettings(), on_disk=False).load()",
        "from multicheck import Verifier; Verifier.load(sys.argv[1])",
    ],
)
def test_openvino_is_used_from_python_without_its_telemetry(program, tiny_bundle, empty_home):
    """Left on, it stores an identifier in the user's home, and reports to its maker on import and on each export."""
    report = "print(sys.modules['openvino.tools.ovc.telemetry_utils'].tm.__name__)"
    command = [sys.executable, "-c", f"import sys; {program}; {report}", tiny_bundle]
    assert subprocess.check_output(command, text=True).strip().endswith("telemetry_stub")
