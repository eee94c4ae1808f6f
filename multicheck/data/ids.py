"""Finding the rows of a table whose id is missing or repeated."""

import sqlite3
from collections.abc import Iterator

from multicheck.data.formats import Problem


class Ids:
    """Kept in a temporary database, since a set of them would grow with the table."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE ids (id BLOB, number INTEGER)")

    def add(self, identifier: str, number: int) -> None:
        self._database.execute("INSERT INTO ids VALUES (?, ?)", (identifier.encode(errors="replace"), number))

    def problems(self) -> Iterator[Problem]:
        faulty = self._database.execute(
            "SELECT * FROM (SELECT id, number, MIN(number) OVER (PARTITION BY id) AS first FROM ids)"
            " WHERE number > first OR id = x'' ORDER BY number"
        )
        advice = "To number the rows instead, set the column aside with --column THEIRS=ignore."
        for identifier, number, first in faulty:
            if identifier:
                yield Problem(number, "repeated id", f"row {first} also has {identifier.decode()[:60]!r}. {advice}")
            else:
                yield Problem(number, "no id", f"other rows have one. {advice}")

    def close(self) -> None:
        self._database.close()
