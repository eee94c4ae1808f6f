"""`multicheck compare`: are two models really different on the same rows?"""

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multicheck.cli.options import Columns, Json, Labels, Overwrite
from multicheck.console import say
from multicheck.files import check_output

if TYPE_CHECKING:
    from multicheck.analysis.findings import Findings

_RUN = re.compile(r"(?:runs:/+(?=[^/]+)|(?=[0-9a-f]{32}$))(?P<id>[^/]+)/*(?P<path>.*)")
_SIDE = "An MLflow run (its id or runs:/ID), or a file with id and label."


class Split(StrEnum):
    TEST = "test"
    VAL = "val"


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=_SIDE, show_default=False)],
    second: Annotated[str, typer.Argument(metavar="B", help="The same, for the other model.", show_default=False)],
    truth: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help="The labelled table that both predicted: its truths, and its images."),
    ] = None,
    split: Annotated[Split, typer.Option(help="Which of a run's predictions to take.")] = Split.TEST,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write an HTML report and its tables.")] = None,
    overwrite: Overwrite = False,
    column: Columns = None,
    label: Labels = None,
    as_json: Json = False,
) -> None:
    """Test whether two runs or prediction files differ: McNemar, Bowker and an interval for the difference in F1."""
    if out:
        check_output(out, overwrite=overwrite)
    from multicheck.analysis.findings import System, analyse, match_systems
    from multicheck.analysis.predictions import read_predictions
    from multicheck.data.tables import Mapping, read_labelled

    mapping = Mapping.parse(column, label)
    names = _names(first, second)
    systems = [
        System(name, {"": read_predictions(_locate(side, split), mapping, source=side)})
        for name, side in zip(names, (first, second), strict=True)
    ]
    rows = read_labelled(truth, mapping) if truth else []
    if out:
        from multicheck.analysis.report import PAGE, write_report

        findings = write_report(out, systems, [names], rows=rows, title="Two models compared")
        say(f"The report is {out / PAGE}.")
    else:
        findings = analyse(systems, [names], match_systems(systems, rows))
    for note in findings.notes:
        say(note)
    typer.echo(_as_json(findings) if as_json else _as_text(findings))


def _locate(side: str, split: Split) -> str | Path:
    run = _RUN.fullmatch(side)
    if run is None or Path(side).exists():
        return side
    from multicheck.registry import run_artifact

    # runs:/ID/bundle is how a model is named, and what people will paste.
    path = run["path"] if Path(run["path"]).suffix else f"predictions/{split}.jsonl"
    return run_artifact(run["id"], path)


def _names(first: str, second: str) -> tuple[str, str]:
    """File names alone: a report is passed around, and a folder or the query of a signed URL is private."""
    a, b = (side if _RUN.fullmatch(side) else Path(side.partition("?")[0]).name for side in (first, second))
    return (a, b) if a != b else (f"{a} (A)", f"{b} (B)")


def _as_json(findings: "Findings") -> str:
    (comparison,) = findings.comparisons
    scores = {
        side: system.seeds[""].model_dump() if system.seeds else None
        for side, system in zip(("first", "second"), findings.systems, strict=True)
    }
    tests = comparison.model_dump(exclude={"key", "seeds", "mcnemar_holm_p", "bowker_holm_p"})
    return json.dumps({"rows": findings.rows, **tests, "scores": scores, "notes": findings.notes}, indent=2)


def _as_text(findings: "Findings") -> str:
    from multicheck.analysis.table import p_value

    (comparison,) = findings.comparisons
    lines = []
    for letter, system in zip("AB", findings.systems, strict=True):
        scores = system.seeds.get("")
        scored = f": weighted F1 {scores.weighted_f1:.3f}, accuracy {scores.accuracy:.3f}" if scores else ""
        lines.append(f"{letter:<12}{system.title}{scored}")
    lines.append(f"{'Rows':<12}{findings.rows:,}, with the same answer on {comparison.agreement:.1%}")
    if gap := comparison.f1_difference:
        lines.append(f"{'F1, B - A':<12}{gap.estimate:+.3f} (95% interval {gap.low:+.3f} to {gap.high:+.3f})")
    if test := comparison.mcnemar:
        lines.append(
            f"{'McNemar':<12}only A right (b) {test.b:,}, only B right (c) {test.c:,}, "
            f"{'exact' if test.exact else f'χ² {test.statistic:.2f}'}, p {p_value(test.p).text}"
        )
    bowker = comparison.bowker
    lines.append(
        f"{'Bowker':<12}χ² {bowker.statistic:.2f}, df {bowker.df}, p {p_value(bowker.p).text} "
        "(tests for a shift between classes, and gives no direction)"
    )
    return "\n".join([*lines, "", comparison.conclusion()])
