import sys
from dataclasses import dataclass

import pytest

from multicheck.cli import main


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def multicheck(monkeypatch, capsys):
    """The command line, run in this process."""

    def multicheck(*arguments):
        monkeypatch.setattr(sys, "argv", ["multicheck", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code, *capsys.readouterr())

    return multicheck
