"""The commands that judge: how soon they answer, how fast they get through a table, and what the speed costs."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mean

from benchmarks.speed.bench import MULTICHECK, SMALL_BACKBONES, Bench
from benchmarks.speed.results import Result
from multicheck.analysis.metrics import score
from multicheck.data.tables import read_labelled, read_rows
from multicheck.schema import Verdict

RUNS = 5
TABLE_RUNS = 3


def start(bench: Bench) -> Iterator[Result]:
    yield Result("`multicheck --help`", "s", [bench.run([*MULTICHECK, "--help"]).seconds for _ in range(RUNS)])
    pairs = [row.pair for row in islice(read_rows(bench.requests), RUNS + 1)]
    kinds = {"text alone": ["claim", "document"], "with OCR": ["claim", "document", "claim_image", "document_image"]}
    for kind, fields in kinds.items():
        options = [[f"--{field.replace('_', '-')}={getattr(pair, field)}" for field in fields] for pair in pairs]
        seconds = [bench.run([*MULTICHECK, "verify", *given]).seconds for given in options]
        yield Result(f"`multicheck verify`, {kind}", "s", seconds[1:])  # the first sets the model up


def predict(bench: Bench) -> Iterator[Result]:
    """Whole commands, from a saved model to a written file."""
    train, val, test = bench.tables
    rows, out, model = len(read_labelled(test)), bench.scratch / "verdicts.jsonl", _trained(bench)
    command = [*MULTICHECK, "predict", test, "--model", model, "--out", out, "--overwrite"]
    ours, theirs = [rows / bench.run(command).seconds for _ in range(TABLE_RUNS)], []
    scores = [_f1(test, _verdicts(out))]
    if bench.autogluon and not bench.alone:
        rival, saved = [bench.autogluon, Path(__file__).with_name("rival.py")], bench.scratch / "autogluon"
        bench.run([*rival, "fit", saved, train, val, *SMALL_BACKBONES.values()])
        theirs = [rows / bench.run([*rival, "predict", saved, test, out]).seconds for _ in range(TABLE_RUNS)]
        scores.append(_f1(test, [Verdict(id="", label=label) for label in json.loads(out.read_text())]))
    f1 = " against ".join(f"{value:.3f}" for value in scores)
    yield Result(f"`multicheck predict` beside AutoGluon, test F1 {f1}", "pairs/s", ours, theirs)


def agreement(bench: Bench) -> Iterator[Result]:
    """The fast path beside the same trained model in float32 torch, with float32 OCR."""
    model, out = _trained(bench), bench.scratch / "verdicts.jsonl"

    def judged(table: Path, runtime: str) -> list[Verdict]:
        bench.run(
            [*MULTICHECK, "predict", table, "--model", model, "-o", out, "--overwrite"], MULTICHECK_RUNTIME=runtime
        )
        return _verdicts(out)

    for table in sorted(bench.data.glob("*test.csv"), reverse=True):
        fast, exact = judged(table, "auto"), judged(table, "torch")
        f1 = f"F1 {_f1(table, fast):.3f} against {_f1(table, exact):.3f}"
        for field in ("label", "needs_review"):
            kept = mean(getattr(one, field) == getattr(other, field) for one, other in zip(fast, exact, strict=True))
            yield Result(f"`{field}` as in float32 torch, `{table.name}`, {f1}", "%", [100 * kept])


def _trained(bench: Bench) -> Path:
    if not (bundle := bench.scratch / "trained").exists():
        bench.run([*MULTICHECK, "train", bench.tables[0], "--val", bench.tables[1], "--out", bundle])
    return bundle


def _verdicts(path: Path) -> list[Verdict]:
    return list(map(Verdict.model_validate_json, path.read_bytes().splitlines()))


def _f1(table: Path, verdicts: list[Verdict]) -> float:
    return score([row.truth for row in read_labelled(table)], verdicts).weighted_f1
