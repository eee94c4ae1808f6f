"""The command line of `tune/study.py`."""

import statistics
from typing import TYPE_CHECKING, Annotated

import typer

from multicheck.cli.datasets import Data, Split, choose_splits, from_job
from multicheck.cli.options import Columns, Labels, Set, Verbose, Workers
from multicheck.cli.sweep import command
from multicheck.console import say, show_table
from multicheck.errors import MultiCheckError

if TYPE_CHECKING:
    from multicheck.training.compute import Compute
    from multicheck.training.design import Design
    from multicheck.training.study import Studied


def study(
    data: Data = None,
    split: Split = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--study", metavar="FILE", help="'paper', 'small' or a YAML file. Left out: whichever fits the cluster."
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Only these cells, such as baseline, 42 or 'deberta-*/concatenation'."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and the disk that it needs.")] = False,
    assignments: Set = None,
    workers: Workers = 1,
    columns: Columns = None,
    labels: Labels = None,
    verbose: Verbose = False,
) -> None:
    """Train every system of a study on every seed, and write one report. Finished cells are not run again."""
    from multicheck.cluster import ray_cluster
    from multicheck.settings import parse_assignments
    from multicheck.training import study as studying
    from multicheck.training.compute import Cluster, plan
    from multicheck.training.design import load_design

    splits = choose_splits(data, split, columns, labels)
    with ray_cluster(verbose=verbose):
        cluster = Cluster.connected()
        if name is None:
            name = "paper" if cluster.total("GPU") else "small"
            say(f"The cluster has {'GPUs' if cluster.total('GPU') else 'no GPU'}, so this runs the study {name!r}.")
        design = load_design(from_job(name), only or [], parse_assignments(assignments or []))
        if dry_run:
            _show_plan(design, plan(cluster, workers, len(design.cells), design.file.cpus))
            return
        studied = studying.study(design, splits, workers)
    _show_findings(studied)
    if studied.failures:
        cell, error = next(iter(studied.failures.items()))
        raise MultiCheckError(
            f"The report lacks {len(studied.failures)} failed cells; run this again to retry them. {cell}: {error}"
        )


def _show_plan(design: "Design", compute: "Compute") -> None:
    from multicheck.training.disk import footprint

    sizes = {cell.name: footprint(cell.recipe) for cell in design.cells}
    rows = [[name, *(_gigabytes(each.bundle, each.checkpoints) if each else "??")] for name, each in sizes.items()]
    show_table(["cell", "bundle", "checkpoints while it runs"], rows)
    known = [each for each in sizes.values() if each]
    largest = sorted(each.checkpoints for each in known)[-compute.concurrent :]
    kept, passing = _gigabytes(sum(each.bundle for each in known), sum(largest))
    print(f"{len(sizes)} cells and {len(design.comparisons)} comparisons, on {compute}.")
    print(
        f"MLflow keeps about {kept} of bundles. Storage needs up to {passing} of checkpoints, and a copy of the data."
    )
    if len(known) < len(sizes):
        print(f"That leaves out {len(sizes) - len(known)} cells whose models cannot be reached from here.")


def _gigabytes(*sizes: int) -> list[str]:
    return [f"{size / 1e9:.1f} GB" for size in sizes]


def _show_findings(studied: "Studied") -> None:
    from multicheck.registry import run_artifact

    rows = []
    for system in studied.findings.systems:
        scores = [seed.weighted_f1 for seed in system.seeds.values()]
        spread = f" ± {statistics.stdev(scores):.3f}" if len(scores) > 1 else ""
        rows.append([system.title, f"{statistics.mean(scores):.3f}{spread}", str(len(scores))])
    print()
    show_table(["system", "test weighted F1", "seeds"], rows)
    print(f"The report is {run_artifact(studied.run_id, 'report') / 'report.html'}")
    print(f"It is also in MLflow run {studied.run_id}:\n  {command('ui')}")
