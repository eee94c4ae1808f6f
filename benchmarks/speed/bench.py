"""What all parts share: the data, a home of their own, and a way to run and time a program."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from multicheck.processes import end, family

MULTICHECK = (sys.executable, "-m", "multicheck")
PLAIN = (sys.executable, "-m", "benchmarks.plain")
PLAIN_BACKBONES = {"text_encoder": "FacebookAI/roberta-base", "image_encoder": "resnet50.a1_in1k"}
SMALL_BACKBONES = {"text_encoder": "sentence-transformers/all-MiniLM-L6-v2", "image_encoder": "resnet18.a1_in1k"}

Command = Sequence[str | Path | int]


class Ran(NamedTuple):
    seconds: float
    output: str


@dataclass(frozen=True)
class Bench:
    data: Path
    requests: Path
    scratch: Path
    autogluon: Path | None
    alone: bool

    @property
    def tables(self) -> list[Path]:
        return [self.data / f"{name}.csv" for name in ("train", "val", "test")]

    def run(self, command: Command, **variables: str) -> Ran:
        start = time.perf_counter()
        done = subprocess.run(list(map(str, command)), env=self._environment(variables), capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-3000:]}")
        return Ran(time.perf_counter() - start, done.stdout)

    @contextmanager
    def started(self, command: Command, log: IO[str] | int) -> Iterator["subprocess.Popen[str]"]:
        """A program that runs for the block at most."""
        streams = {"stdout": subprocess.DEVNULL, "stderr": log}
        with subprocess.Popen(list(map(str, command)), env=self._environment({}), text=True, **streams) as process:
            try:
                yield process
            finally:
                end(family([process.pid]))

    def _environment(self, variables: dict[str, str]) -> dict[str, str]:
        """Never the user's own settings, store or cluster."""
        theirs = ("MULTICHECK_", "RAY_ADDRESS", "MLFLOW_TRACKING_URI")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        return kept | {"MULTICHECK_HOME": str(self.scratch / "home")} | variables
