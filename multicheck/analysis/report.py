"""A report folder: one HTML page that needs nothing else, and its tables and figures as files for a paper."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from multicheck.analysis import figures, results, significance
from multicheck.analysis.audit import Audit
from multicheck.analysis.disagreements import Disagreement, Disagreements
from multicheck.analysis.findings import Comparison, Findings, System, SystemScores, analyse, match_systems
from multicheck.analysis.matching import Matched
from multicheck.analysis.table import Table
from multicheck.data.tables import Row
from multicheck.errors import MultiCheckError
from multicheck.files import staged

PAGE = "report.html"
_FINDINGS = "findings.json"
_CONTENTS = {PAGE, _FINDINGS, "tables", "figures", "disagreements", ".DS_Store"}


@dataclass(frozen=True, slots=True)
class _ComparisonPart:
    comparison: Comparison
    figure: bytes | None
    table: Table
    examples: list[Disagreement]


@dataclass(frozen=True, slots=True)
class _SystemPart:
    system: SystemScores
    figure: bytes
    table: Table


def write_report(
    folder: Path,
    systems: Sequence[System],
    comparisons: Sequence[tuple[str, str]],
    *,
    rows: Sequence[Row] = (),
    audit: Audit | None = None,
    title: str = "MultiCheck report",
) -> Findings:
    """Analyse the systems and write `folder`, in place of any report that is there.

    Each comparison is two systems' titles, the reference first. `rows` is the table that was predicted: it gives the
    truths, and the images of the examples.
    """
    check_replaceable(folder)
    matched = match_systems(systems, rows)
    findings = analyse(systems, comparisons, matched)
    disagreements = Disagreements(systems, matched, rows)
    with staged(folder.resolve()) as draft:
        for name in ("tables", "figures", "disagreements"):
            (draft / name).mkdir(parents=True)
        scored = findings.systems if matched.graded else []
        summary = {
            "scores": [results.overall(scored), *results.f1_by_group(scored)] if scored else [],
            "tests": results.tests_by_group(findings),
            "differences": [results.differences(findings.comparisons)] if scored and comparisons else [],
            "audit": results.audit_tables(audit) if audit else [],
        }
        compared = [_comparison_part(draft, each, disagreements) for each in findings.comparisons]
        described = [_system_part(draft, *each, matched) for each in zip(systems, scored, strict=False)]
        tables = [table for section in summary.values() for table in section]
        for table in tables + [part.table for part in compared] + [part.table for part in described]:
            table.write_csv(draft / "tables" / f"{table.key}.csv")
            (draft / "tables" / f"{table.key}.tex").write_text(table.latex(), encoding="utf-8")
        page = _template().render(
            title=title,
            findings=findings,
            summary=summary,
            compared=compared,
            described=described,
            audit=audit,
            has_table=bool(rows),
            significance=significance,
        )
        (draft / PAGE).write_text(page, encoding="utf-8")
        (draft / _FINDINGS).write_text(findings.model_dump_json(indent=2), encoding="utf-8")
    return findings


def check_replaceable(folder: Path) -> None:
    """A report replaces its whole folder, which therefore may hold nothing else."""
    if not folder.exists():
        return
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else None
    if names is None or (names and not {PAGE, _FINDINGS} <= names <= _CONTENTS):
        raise MultiCheckError(f"{folder} holds something other than a report, and is left as it is. Name a new folder.")


def _comparison_part(folder: Path, comparison: Comparison, disagreements: Disagreements) -> _ComparisonPart:
    disagreements.table(comparison).write_csv(folder / "disagreements" / f"{comparison.key}.csv")
    figure = None
    if tests := [seed.mcnemar for seed in comparison.seeds if seed.mcnemar]:
        drawn = figures.discordance([seed.seed for seed in comparison.seeds], tests)
        figure = figures.save(drawn, folder / "figures" / f"mcnemar-{comparison.key}.pdf")
    return _ComparisonPart(comparison, figure, results.tests_by_seed(comparison), disagreements.examples(comparison))


def _system_part(folder: Path, system: System, scores: SystemScores, matched: Matched) -> _SystemPart:
    reliability = [matched.graded[file].reliability() for file in system.seeds.values()]
    drawn = figures.diagnosis(list(scores.seeds.values()), reliability)
    figure = figures.save(drawn, folder / "figures" / f"confusion-{scores.key}.pdf")
    return _SystemPart(scores, figure, results.by_class(scores))


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("multicheck.analysis", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda data: b64encode(data).decode(), "spaced": results.spaced}
    return environment.get_template(PAGE)
