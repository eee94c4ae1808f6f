"""The `--data` and `--split` options of the Ray jobs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from multicheck.console import say

if TYPE_CHECKING:
    from multicheck.data.splits import Splits

Data = Annotated[
    str | None,
    typer.Option(metavar="FOLDER", help="Holds train.csv, val.csv and test.csv. Left out: the generated sample."),
]
Split = Annotated[
    Literal["paper", "given"] | None,
    typer.Option(help="Left out: 'given' if test.csv has labels, else 'paper', which tests on val.csv."),
]


def choose_splits(
    data: str | None, split: Literal["paper", "given"] | None, columns: list[str] | None, labels: list[str] | None
) -> "Splits":
    from multicheck.data.sample import sample_folder
    from multicheck.data.splits import from_folder
    from multicheck.data.tables import Mapping

    if data is None:
        say("With no --data, this uses the generated sample. Its scores say nothing about real claims.")
    splits = from_folder(from_job(data) if data else str(sample_folder()), split, Mapping.parse(columns, labels))
    say("\n".join(splits.roles))
    return splits


def from_job(location: str) -> str:
    """`--working-dir` runs a job in a temporary copy of a folder. What the copy lacks is sought where the head is."""
    import psutil

    heads = [process.cwd() for process in psutil.Process().parents() if process.name() == "raylet"]
    if Path(location).exists() or not heads or not Path(heads[0], location).exists():
        return location
    return str(Path(heads[0], location).resolve())
