"""A table to a file of verdicts: find the rows that have none yet, judge them a shard at a time, write all in order."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from multicheck.batch.journal import Journal, discard_journal, open_journal
from multicheck.batch.shards import Shard, cut, judge, measure, pack
from multicheck.cache import digest
from multicheck.console import progress_bar
from multicheck.data.fetch import Fetcher
from multicheck.data.outputs import check_format, write_verdicts
from multicheck.data.tables import Mapping, Table
from multicheck.environment import asked_runtime
from multicheck.errors import MultiCheckError
from multicheck.files import check_output
from multicheck.model.manifest import read_manifest
from multicheck.ocr import Ocr
from multicheck.registry import Resolved, resolve
from multicheck.schema import Label, Pair, Verdict

_ERRORS_SHOWN = 3


@dataclass
class Outcome:
    """What a job wrote. `resumed` verdicts came from an earlier run."""

    rows: int = 0
    resumed: int = 0
    to_review: int = 0
    warned: int = 0
    labels: Counter[Label] = field(default_factory=Counter)
    first_errors: list[Verdict] = field(default_factory=list)

    @property
    def unjudged(self) -> int:
        return self.rows - self.labels.total()

    def count(self, verdict: Verdict) -> Verdict:
        self.rows += 1
        if verdict.label is not None:
            self.labels[verdict.label] += 1
            self.to_review += verdict.needs_review
            self.warned += bool(verdict.warnings)
        elif len(self.first_errors) < _ERRORS_SHOWN:
            self.first_errors.append(verdict)
        return verdict


def predict(location: str | Path, out: Path, model: str | Path | None, mapping: Mapping, *, overwrite: bool) -> Outcome:
    """Write a verdict for each row, with its id and in its place. With `RAY_ADDRESS` set, that cluster judges."""
    check_format(out)
    if out.is_dir():
        raise MultiCheckError(f"{out} is a folder. Name a file.")
    if out.exists() and Path(location).exists() and out.samefile(location):
        raise MultiCheckError(f"{out} is the table itself. Choose another name for the verdicts.")
    check_output(out, overwrite=overwrite)
    table = Table.open(location, mapping, labels=False)
    bundle = resolve(model)
    outcome = Outcome()
    with open_journal(out) as journal:
        with progress_bar() as bar:
            advance = partial(bar.advance, bar.add_task("Judging", total=table.size))
            for verdicts in _judge_all(cut(_pending(table, _settings(bundle), journal, outcome, advance)), bundle):
                journal.record(verdicts)
                advance(len(verdicts))
        if journal.wanted != table.size:
            raise MultiCheckError(f"{location} changed while it was being judged. Run this again to carry on.")
        check_output(out, overwrite=overwrite)  # hours may have passed
        write_verdicts(map(outcome.count, journal.verdicts()), out)
    if not outcome.unjudged:
        discard_journal(out)
    return outcome


def _settings(bundle: Resolved) -> str:
    """All that a verdict depends on, apart from its pair."""
    manifest = read_manifest(bundle.folder)
    ocr = Ocr(manifest.recipe.ocr.overridden(), on_disk=False)
    return digest(version("multicheck"), manifest.fingerprint, bundle.name, ocr.fingerprint, asked_runtime())


def _pending(
    table: Table, settings: str, journal: Journal, outcome: Outcome, advance: Callable[[int], None]
) -> Iterator[tuple[str, Pair, int]]:
    """Give every row its place in the journal, and yield those that are still to be judged, with key and size."""
    fetcher = Fetcher()
    for row in table.rows():
        try:
            key, size = measure(pack(row.pair, fetcher), settings)
        except MultiCheckError as error:  # settled here: a worker might find some file of its own by that name
            key = f"unreadable row {row.number}"
            journal.want(key)
            journal.record({key: Verdict(id=str(row.pair.id), error=str(error))})
            advance(1)
            continue
        journal.want(key)
        if journal.is_settled(key):
            outcome.resumed += 1
            advance(1)
        else:
            yield key, row.pair, size


def _judge_all(shards: Iterator[Shard], bundle: Resolved) -> Iterator[dict[str, Verdict]]:
    if (first := next(shards, None)) is None:
        return
    shards = chain([first], shards)
    if os.environ.get("RAY_ADDRESS"):
        from multicheck.batch.distributed import judge_on_cluster

        yield from judge_on_cluster(shards, bundle)
    else:
        from multicheck.verifier import Verifier

        yield from map(partial(judge, Verifier(bundle)), shards)
