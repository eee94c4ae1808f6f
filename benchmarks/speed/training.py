"""Training: single steps, a whole run, and the trials of a sweep."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.speed.bench import MULTICHECK, PLAIN, SMALL_BACKBONES, Bench
from benchmarks.speed.results import Result

TRIALS = 8


def steps(bench: Bench) -> Iterator[Result]:
    for table in sorted(bench.data.glob("*train.csv"), reverse=True):
        ours = _rates(bench, "ours", table, OMP_WAIT_POLICY="PASSIVE")  # as a Ray worker has it
        theirs = [] if bench.alone else _rates(bench, "plain", table)
        yield Result(f"training steps, `paper` recipe, `{table.name}`", "pairs/s", ours, theirs)


def train(bench: Bench) -> Iterator[Result]:
    """From an empty home, so that the exports and the encoders' one pass count."""
    ours = bench.run([*MULTICHECK, "train", bench.data], MULTICHECK_HOME=str(bench.scratch / "empty"))
    scores, seconds = re.findall(r"test +trained +(\S+)", ours.output), []
    if not bench.alone:
        text, image = SMALL_BACKBONES.values()
        theirs = bench.run(
            [*PLAIN, "fit", *bench.tables, "--text", text, "--image", image, "--epochs", 4, "--lr", "1e-4"]
        )
        scores, seconds = scores + re.findall(r"test weighted F1 (\S+)", theirs.output), [theirs.seconds]
    yield Result(f"`multicheck train`, test F1 {' against '.join(scores)}", "s", [ours.seconds], seconds)


def sweep(bench: Bench) -> Iterator[Result]:
    """The first trial caches the features. Where trials run side by side, each further one costs that much less."""
    fixed = [part for setting in SMALL_BACKBONES.items() for part in ("--set", "=".join(setting))]
    command = [sys.executable, "tune/sweep.py", "--data", bench.data, "--space", "cpu", "--trials", TRIALS, *fixed]
    with bench.started(command, subprocess.PIPE) as process:
        ends = [time.perf_counter() for line in process.stderr or () if re.match(r"\[\d+/\d+] .* F1", line)]
    if len(ends) != TRIALS:
        sys.exit(f"Only {len(ends)} trials of the sweep finished.")
    yield Result("each further trial of a sweep", "s", [(ends[-1] - ends[0]) / (TRIALS - 1)])


def _rates(bench: Bench, who: str, table: object, **variables: str) -> list[float]:
    ran = bench.run([sys.executable, "-m", "benchmarks.speed.steps", who, str(table)], **variables)
    return list(map(float, ran.output.split()))
