"""The command line of `tune/sweep.py`."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multicheck.cli.datasets import Data, Split, choose_splits, from_job
from multicheck.cli.options import Columns, Labels, Set, Verbose, Workers
from multicheck.console import say, show_table
from multicheck.home import home

if TYPE_CHECKING:
    from multicheck.training.sweep import Swept

_HEADINGS = {"contrastive_weight": "λ", "temperature": "τ"}


def sweep(
    data: Data = None,
    split: Split = None,
    space: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="'gpu', 'cpu' or a YAML file. Left out: whichever fits the cluster."),
    ] = None,
    trials: Annotated[int | None, typer.Option(min=1, help="How many, if not as many as the space says.")] = None,
    assignments: Set = None,
    workers: Workers = 1,
    columns: Columns = None,
    labels: Labels = None,
    verbose: Verbose = False,
) -> None:
    """Search λ, τ, learning rate and backbones with ASHA. After an interruption, the same command resumes."""
    from multicheck.cluster import ray_cluster
    from multicheck.settings import parse_assignments
    from multicheck.training import sweep as sweeping
    from multicheck.training.compute import Cluster
    from multicheck.training.space import load_space

    splits = choose_splits(data, split, columns, labels)
    with ray_cluster(verbose=verbose):
        if space is None:
            space = "gpu" if Cluster.connected().total("GPU") else "cpu"
            why = {"gpu": "GPUs, so this searches the paper's", "cpu": "no GPU, so this searches the small"}[space]
            say(f"The cluster has {why} space ({space}).")
        chosen = load_space(from_job(space), trials, parse_assignments(assignments or []))
        swept = sweeping.sweep(chosen, splits, workers)
    show_sweep(swept, chosen.search)
    print(f"\nServe it with:\n  {command('serve', '--model', f'models:/multicheck/{swept.version}')}")
    print(f"Compare the trials with:\n  {command('ui')}")


def show_sweep(swept: "Swept", searched: Iterable[str]) -> None:
    rows = [
        [
            result.name,
            *(str(attrgetter(key)(result.recipe)).rpartition("/")[2] for key in searched),
            f"{result.metrics['val_weighted_f1']:.3f}" if result.metrics else "",
            f"{result.metrics['epochs_run']:.0f}" if result.metrics else "",
            result.ending,
        ]
        for result in swept.results
    ]
    print()
    show_table(["trial", *(_HEADINGS.get(key, key) for key in searched), "val F1", "epochs", "ending"], rows)
    winner = swept.results[0]
    test = f", with a test F1 of {winner.metrics['test_weighted_f1']:.3f}" if "test_rows" in winner.metrics else ""
    print(f"The winner is {winner.name}{test}. It is registered as models:/multicheck/{swept.version}.")
    print(f"It is {'now' if swept.decision.promoted else 'not'} the champion: {swept.decision.reason}.")


def command(*arguments: str) -> str:
    """A `multicheck` command that finds this job's store from any folder and any shell."""
    installed = str(Path(sys.executable).with_name("multicheck"))
    program = "multicheck" if shutil.which("multicheck") == installed or not Path(installed).exists() else installed
    variables = {"MULTICHECK_HOME": str(home())} if os.environ.get("MULTICHECK_HOME") else {}
    if (store := os.environ.get("MLFLOW_TRACKING_URI")) and "@" not in store:  # a password stays out of the job's log
        variables["MLFLOW_TRACKING_URI"] = store
    return " ".join(
        [*(f"{name}={shlex.quote(value)}" for name, value in variables.items()), shlex.join([program, *arguments])]
    )
