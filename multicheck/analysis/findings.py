"""The numbers of a report: each system's scores over its seeds, and the tests between systems."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from pydantic import BaseModel, ConfigDict

from multicheck.analysis import significance
from multicheck.analysis.matching import Matched, match
from multicheck.analysis.metrics import UNJUDGED, Scores
from multicheck.analysis.predictions import Predictions
from multicheck.analysis.significance import ALPHA, Bowker, Difference, McNemar
from multicheck.data.tables import Row
from multicheck.errors import MultiCheckError, suggest

NO_TRUTHS = (
    "There are no truths, so there are no scores and no McNemar's test, which counts the rows that only one model has "
    "right. Name a labelled table with --truth."
)


@dataclass(frozen=True, slots=True)
class System:
    """One way to train, and what it predicted under each seed. Systems of one `group` share a table."""

    name: str
    seeds: Mapping[str, Predictions]
    group: str = ""

    @property
    def title(self) -> str:
        return f"{self.name}, {self.group}" if self.group else self.name


class SystemScores(BaseModel):
    """`key` names the system in files and metrics. `seeds` is empty when there are no truths."""

    model_config = ConfigDict(frozen=True)

    title: str
    name: str
    group: str
    key: str
    seeds: dict[str, Scores]


class SeedTests(BaseModel):
    """The tests between one run of each system. `agreement` is the share of rows with the same answer."""

    model_config = ConfigDict(frozen=True)

    first_seed: str
    second_seed: str
    agreement: float
    mcnemar: McNemar | None
    bowker: Bowker

    @property
    def seed(self) -> str:
        return " / ".join(dict.fromkeys(seed for seed in (self.first_seed, self.second_seed) if seed))


class Comparison(BaseModel):
    """Two systems, by title. `mcnemar` and `bowker` are each from the seed with the largest p.

    `better` is the system that has more rows right on every seed, if Holm's p is below the level.
    """

    model_config = ConfigDict(frozen=True)

    first: str
    second: str
    key: str
    agreement: float
    mcnemar: McNemar | None
    mcnemar_holm_p: float | None
    better: str | None
    bowker: Bowker
    bowker_holm_p: float
    f1_difference: Difference | None
    seeds: list[SeedTests]

    def conclusion(self) -> str:
        """What McNemar's test allows one to say, in a sentence that calls the first system A and the second B."""
        if self.better is not None:
            better, worse = ("B", "A") if self.better == self.second else ("A", "B")
            seeds = f", on each of {len(self.seeds)} seeds" if len(self.seeds) > 1 else ""
            return f"{better} is right significantly more often than {worse}{seeds}."
        if self.agreement == 1:
            return "The two give the same answer on every row."
        if self.mcnemar_holm_p is None:
            return f"The two agree on {self.agreement:.1%} of rows. Without truths, neither can be called better."
        if self.mcnemar_holm_p < ALPHA:
            return "Which of the two is right more often depends on the seed."
        if len(self.seeds) == 1:
            return "Neither is shown to be right more often than the other."
        clear = sum(seed.mcnemar is not None and seed.mcnemar.p < ALPHA for seed in self.seeds)
        return f"Neither is shown to be better: before correction, p < {ALPHA} on {clear} of {len(self.seeds)} seeds."


class Findings(BaseModel):
    """`notes` are what a reader must know to read the numbers rightly."""

    model_config = ConfigDict(frozen=True)

    rows: int
    systems: list[SystemScores]
    comparisons: list[Comparison]
    notes: list[str]

    def flat(self) -> dict[str, float]:
        """Means, standard deviations and test statistics, under names that MLflow accepts."""
        metrics: dict[str, float] = {}
        for system in self.systems:
            seeds = [scores.flat() for scores in system.seeds.values()]
            for name in dict.fromkeys(name for seed in seeds for name in seed):
                mean, std = spread([seed[name] for seed in seeds if name in seed])
                metrics[f"{system.key}/{name}"] = mean
                if std is not None:
                    metrics[f"{system.key}/{name}_std"] = std
        for comparison in self.comparisons:
            fields = comparison.model_dump(exclude={"first", "second", "key", "better", "seeds"}, exclude_none=True)
            for name, value in fields.items():
                parts = {f"{name}_{part}": value[part] for part in value} if isinstance(value, dict) else {name: value}
                metrics |= {f"{comparison.key}/{part}": float(number) for part, number in parts.items()}
        return metrics


def spread(values: Sequence[float]) -> tuple[float, float | None]:
    """The mean and the sample standard deviation, which one value does not have."""
    return statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None


def keys(titles: Iterable[str]) -> dict[str, str]:
    """For each title, a name that is safe in paths and in MLflow, and unlike the others."""
    found: dict[str, str] = {}
    for title in dict.fromkeys(titles):
        key = re.sub(r"[^a-z0-9]+", "-", title.lower())[:80].strip("-") or "unnamed"
        found[title] = f"{key}_{len(found) + 1}" if key in found.values() else key
    return found


def match_systems(systems: Sequence[System], rows: Sequence[Row] = ()) -> Matched:
    if not systems or not all(system.seeds for system in systems):
        raise MultiCheckError("There is nothing to analyse: every system needs the predictions of at least one seed.")
    title, count = Counter(system.title for system in systems).most_common(1)[0]
    if count > 1:
        raise MultiCheckError(f"{count} systems are called {title!r}. Give each its own name or group.")
    return match([file for system in systems for file in system.seeds.values()], rows)


def analyse(systems: Sequence[System], comparisons: Sequence[tuple[str, str]], matched: Matched) -> Findings:
    """Score every system, and test each (first, second) pair of titles. Holm's correction spans the comparisons."""
    by_title = {system.title: system for system in systems}
    key = keys(by_title)
    for title in (title for pair in comparisons for title in pair if title not in by_title):
        raise MultiCheckError(f"No system is called {title!r}. {suggest(title, by_title)}")
    pairs = [(by_title[first], by_title[second]) for first, second in dict.fromkeys(comparisons)]
    tested = [_compare(first, second, f"{key[second.title]}_vs_{key[first.title]}", matched) for first, second in pairs]
    scores = [
        SystemScores(
            title=system.title,
            name=system.name,
            group=system.group,
            key=key[system.title],
            seeds={seed: matched.graded[file].scores() for seed, file in system.seeds.items() if matched.graded},
        )
        for system in systems
    ]
    notes = [*matched.notes, *_notes(systems, pairs, matched)]
    return Findings(rows=len(matched.ids), systems=scores, comparisons=_corrected(tested), notes=notes)


def _paired_seeds(first: System, second: System) -> list[tuple[str, str]]:
    if 1 in (len(first.seeds), len(second.seeds)):
        return [(ours, theirs) for ours in first.seeds for theirs in second.seeds]
    if shared := [(seed, seed) for seed in first.seeds if seed in second.seeds]:
        return shared
    raise MultiCheckError(f"{first.title} and {second.title} have no seed in common, so their runs cannot be paired.")


def _compare(first: System, second: System, key: str, matched: Matched) -> Comparison:
    """A comparison as if it were the only one: `_corrected` adjusts it for the others."""
    seeds, graded = [], []
    for first_seed, second_seed in _paired_seeds(first, second):
        a, b = first.seeds[first_seed], second.seeds[second_seed]
        mcnemar = None
        if matched.graded:
            graded.append((matched.graded[a], matched.graded[b]))
            mcnemar = significance.mcnemar(matched.graded[a].right, matched.graded[b].right)
        seeds.append(
            SeedTests(
                first_seed=first_seed,
                second_seed=second_seed,
                agreement=np.mean(matched.answers[a] == matched.answers[b]),
                mcnemar=mcnemar,
                bowker=significance.bowker(matched.answers[a], matched.answers[b]),
            )
        )
    # Seeds answer the same rows, so they are not more evidence about rows. The largest p tests "on every seed".
    mcnemars = [seed.mcnemar for seed in seeds if seed.mcnemar]
    weakest = max(mcnemars, key=lambda test: (test.p, -test.statistic), default=None)
    bowker = max((seed.bowker for seed in seeds), key=lambda test: (test.p, -test.statistic))
    leaders = {first.title if test.b > test.c else second.title for test in mcnemars}
    return Comparison(
        first=first.title,
        second=second.title,
        key=key,
        agreement=statistics.fmean(seed.agreement for seed in seeds),
        mcnemar=weakest,
        mcnemar_holm_p=weakest.p if weakest else None,
        better=leaders.pop() if weakest and weakest.p < ALPHA and len(leaders) == 1 else None,
        bowker=bowker,
        bowker_holm_p=bowker.p,
        f1_difference=significance.f1_difference(graded) if graded else None,
        seeds=seeds,
    )


def _corrected(comparisons: Sequence[Comparison]) -> list[Comparison]:
    mcnemar = significance.holm([each.mcnemar.p for each in comparisons if each.mcnemar])
    bowker = significance.holm([each.bowker.p for each in comparisons])
    return [
        each.model_copy(
            update={
                "mcnemar_holm_p": mcnemar_p,
                "bowker_holm_p": bowker_p,
                "better": each.better if mcnemar_p is not None and mcnemar_p < ALPHA else None,
            }
        )
        for each, mcnemar_p, bowker_p in zip_longest(comparisons, mcnemar, bowker)
    ]


def _notes(systems: Sequence[System], pairs: Sequence[tuple[System, System]], matched: Matched) -> Iterator[str]:
    if not matched.graded:
        yield NO_TRUTHS
    for system in systems:
        unjudged = [int(np.sum(matched.answers[file] == UNJUDGED)) for file in system.seeds.values()]
        if any(unjudged):
            count = f"{'up to ' if len(set(unjudged)) > 1 else ''}{max(unjudged):,}"
            yield f"{system.title} did not judge {count} of the rows. They count as wrong, and as a class for Bowker."
    for first, second in pairs:
        if len(_paired_seeds(first, second)) < max(len(first.seeds), len(second.seeds)):
            yield f"{first.title} and {second.title} are compared only on the seeds that both have."
