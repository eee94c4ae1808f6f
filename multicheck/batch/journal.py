"""The verdicts of a job so far, on disk, so that they survive a kill and take no memory."""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from multicheck.cache import digest
from multicheck.errors import MultiCheckError
from multicheck.home import home
from multicheck.schema import Pair, Verdict

KEPT_SECONDS = 14 * 24 * 3600


class Journal:
    """Verdicts by key, from this run and earlier ones, and the order in which this run wants them."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.wanted = 0
        self._database = database
        database.executescript(
            """
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA journal_mode = TRUNCATE;
            BEGIN EXCLUSIVE;
            CREATE TABLE IF NOT EXISTS verdicts (key TEXT PRIMARY KEY, verdict TEXT, settled INTEGER);
            DROP TABLE IF EXISTS wanted;
            CREATE TABLE wanted (position INTEGER PRIMARY KEY, key TEXT);
            COMMIT;
            """
        )

    def want(self, key: str) -> None:
        self._database.execute("INSERT INTO wanted VALUES (?, ?)", (self.wanted, key))
        self.wanted += 1

    def is_settled(self, key: str) -> bool:
        """Whether there is a verdict that another try would not better."""
        return bool(self._database.execute("SELECT 1 FROM verdicts WHERE key = ? AND settled", (key,)).fetchone())

    def record(self, verdicts: Mapping[str, Verdict]) -> None:
        rows = [(key, got.model_dump_json(), _is_whole(got)) for key, got in verdicts.items()]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?)", rows)

    def verdicts(self) -> Iterator[Verdict]:
        rows = self._database.execute("SELECT verdict FROM wanted LEFT JOIN verdicts USING (key) ORDER BY position")
        return (Verdict.model_validate_json(text) for (text,) in rows)


@contextmanager
def open_journal(out: Path) -> Iterator[Journal]:
    """The journal of the job that writes `out`, which one process has at a time."""
    for abandoned in home("jobs").glob("*.sqlite"):
        with suppress(FileNotFoundError):
            if time.time() - abandoned.stat().st_mtime > KEPT_SECONDS:
                _delete(abandoned)
    path = _path(out)
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            yield Journal(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise MultiCheckError(f"Another `predict` is writing {out}.") from error
        raise MultiCheckError(f"Cannot keep progress in {path}: {error}. Free some space, or delete it.") from error


def discard_journal(out: Path) -> None:
    _delete(_path(out))


def _is_whole(verdict: Verdict) -> bool:
    """A warning that starts with a field's name tells of a lost image, whose link may answer next time."""
    lost = any(warning.partition(":")[0] in Pair.model_fields for warning in verdict.warnings)
    return verdict.error is None and not lost


def _path(out: Path) -> Path:
    return home("jobs") / f"{digest(os.fsencode(out.resolve()))[:32]}.sqlite"


def _delete(path: Path) -> None:
    path.with_suffix(".sqlite-journal").unlink(missing_ok=True)
    path.unlink(missing_ok=True)
