"""Findings laid out as tables, in the shapes of the paper's tables 3 to 7."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from multicheck.analysis.audit import Audit, remark
from multicheck.analysis.findings import Comparison, Findings, SystemScores, keys
from multicheck.analysis.significance import ALPHA, Bowker, McNemar
from multicheck.analysis.table import BLANK, Cell, Table, count, number, over_seeds, p_value, words

_MCNEMAR = ["b", "c", "McNemar χ²", "McNemar p"]
_BOWKER = ["Bowker χ²", "df", "Bowker p"]


def spaced(name: str) -> str:
    return name.replace("_", " ")


def overall(systems: Sequence[SystemScores]) -> Table:
    measures = {
        "Weighted F1": "weighted_f1",
        "Macro F1": "macro_f1",
        "Accuracy": "accuracy",
        "ECE": "ece",
        "Flagged for review": "review_rate",
        "Accuracy unflagged": "unflagged_accuracy",
    }
    rows = [
        [
            words(system.title),
            count(len(system.seeds)),
            *(over_seeds([getattr(seed, name) for seed in system.seeds.values()]) for name in measures.values()),
            count(statistics.fmean(seed.unjudged for seed in system.seeds.values())),
        ]
        for system in systems
    ]
    caption = f"Overall scores{_averaged(systems)}. ECE is the expected calibration error: lower is better."
    return Table("scores", caption, ["Model", "Seeds", *measures, "Not judged"], _best_in_bold(rows, [2, 3, 4]))


def by_class(system: SystemScores) -> Table:
    """Table 3: one system's precision, recall and F1. A class that never occurs has no scores."""
    seeds = list(system.seeds.values())
    rows = [
        [
            words(spaced(name)),
            count(first.support),
            *(_class_cell(system, name, measure) for measure in ("precision", "recall", "f1")),
        ]
        for name, first in seeds[0].per_class.items()
    ]
    rows.append([words("Weighted"), count(seeds[0].rows), BLANK, BLANK, over_seeds([s.weighted_f1 for s in seeds])])
    caption = f"{system.title}: scores by class{_averaged([system])}."
    return Table(f"classes-{system.key}", caption, ["Class", "Rows", "Precision", "Recall", "F1"], rows)


def f1_by_group(systems: Sequence[SystemScores]) -> list[Table]:
    """Tables 4 and 5. Systems in no group, such as the baseline, close every group's table."""
    classes = list(next(iter(systems[0].seeds.values())).per_class)
    header = ["Model", *map(spaced, classes), "Weighted F1"]
    loose = [system for system in systems if not system.group]
    tables = []
    for group, key in (keys(system.group for system in systems if system.group) or {"": ""}).items():
        members = [system for system in systems if group and system.group == group] + loose
        rows = [
            [
                words(system.name),
                *(_class_cell(system, name, "f1") for name in classes),
                over_seeds([seed.weighted_f1 for seed in system.seeds.values()]),
            ]
            for system in members
        ]
        caption = f"F1 by class{_of(group)}{_averaged(members)}."
        tables.append(Table(_key("f1", group, key), caption, header, _best_in_bold(rows, range(1, len(header)))))
    return tables


def tests_by_group(findings: Findings) -> list[Table]:
    """Tables 6 and 7: one for each group that a second system belongs to."""
    systems = {system.title: system for system in findings.systems}
    header = ["A", "B", *_MCNEMAR, "McNemar p, Holm", "Better", *_BOWKER, "Bowker p, Holm", "Reject symmetry"]
    tables = []
    for group, key in keys(systems[each.second].group for each in findings.comparisons).items():
        members = [each for each in findings.comparisons if systems[each.second].group == group]
        rows = [
            [
                words(each.first),
                words(systems[each.second].name),
                *_mcnemar(each.mcnemar),
                BLANK if each.mcnemar_holm_p is None else p_value(each.mcnemar_holm_p),
                _better(each),
                *_bowker(each.bowker),
                p_value(each.bowker_holm_p),
                words("yes" if each.bowker_holm_p < ALPHA else "no"),
            ]
            for each in members
        ]
        caption = f"Tests at the {ALPHA} level{f' (B: {group})' if group else ''}."
        if any(len(each.seeds) > 1 for each in members):
            caption += " Each is from the seed with its largest p."
        tables.append(Table(_key("tests", group, key), caption, header, rows))
    return tables


def differences(comparisons: Sequence[Comparison]) -> Table:
    rows = [
        [
            words(each.first),
            words(each.second),
            *(number(value, "+.3f") for value in (difference.estimate, difference.low, difference.high)),
            number(each.agreement),
        ]
        for each in comparisons
        if (difference := each.f1_difference)
    ]
    caption = "Weighted F1 of B less that of A, with a 95% paired bootstrap interval."
    return Table("differences", caption, ["A", "B", "Difference", "From", "To", "Same answer"], rows)


def tests_by_seed(comparison: Comparison) -> Table:
    rows = [[words(seed.seed), *_mcnemar(seed.mcnemar), *_bowker(seed.bowker)] for seed in comparison.seeds]
    caption = f"{comparison.second} (B) against {comparison.first} (A) on each seed, before Holm's correction."
    return Table(f"seeds-{comparison.key}", caption, ["Seed", *_MCNEMAR, *_BOWKER], rows)


def audit_tables(audit: Audit) -> list[Table]:
    tables = []
    if audit.chance is not None:
        classes = list(audit.probes[0].per_class)
        rows = [[words("no clue"), number(audit.chance), *[BLANK] * len(classes), words("")]]
        rows += [
            [
                words(probe.clue),
                number(probe.weighted_f1),
                *map(number, probe.per_class.values()),
                words(remark(probe) or "none"),
            ]
            for probe in audit.probes
        ]
        caption = f"F1 of guessing the label from one clue, cross-validated on {audit.sampled:,} rows of {audit.split}."
        tables.append(Table("shortcuts", caption, ["Clue", "Weighted F1", *map(spaced, classes), "Finding"], rows))
    if audit.overlaps:
        rows = [
            [
                words(shared.split),
                words(shared.earlier),
                *map(count, (shared.rows, shared.pairs, shared.claims, shared.documents, shared.images)),
            ]
            for shared in audit.overlaps
        ]
        header = ["Split", "Against", "Rows", "Same pair", "Same claim", "Same document", "Same image"]
        tables.append(Table("duplicates", "Rows of each split that repeat something in another.", header, rows))
    return tables


def _class_cell(system: SystemScores, name: str, measure: str) -> Cell:
    seeds = [seed.per_class[name] for seed in system.seeds.values()]
    return over_seeds([getattr(scores, measure) for scores in seeds if scores.support])


def _mcnemar(test: McNemar | None) -> list[Cell]:
    if test is None:
        return [BLANK] * len(_MCNEMAR)
    return [
        count(test.b),
        count(test.c),
        Cell("exact") if test.exact else number(test.statistic, ".2f"),
        p_value(test.p),
    ]


def _better(comparison: Comparison) -> Cell:
    if comparison.better is None:
        return words("unclear") if comparison.mcnemar else BLANK
    return words("A" if comparison.better == comparison.first else "B")


def _bowker(test: Bowker) -> list[Cell]:
    return [number(test.statistic, ".2f"), count(test.df), p_value(test.p)]


def _best_in_bold(rows: list[list[Cell]], columns: Sequence[int]) -> list[list[Cell]]:
    for column in columns:
        values = {value for row in rows if isinstance(value := row[column].value, float)}
        for row in rows:
            if len(values) > 1 and row[column].value == max(values):
                row[column] = replace(row[column], bold=True)
    return rows


def _averaged(systems: Sequence[SystemScores]) -> str:
    return ", as mean ± std over seeds" if any(len(system.seeds) > 1 for system in systems) else ""


def _of(group: str) -> str:
    return f" ({group})" if group else ""


def _key(kind: str, group: str, key: str) -> str:
    return f"{kind}-{key}" if group else kind
