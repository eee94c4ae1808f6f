"""`multicheck train`."""

from pathlib import Path
from typing import Annotated

import typer

from multicheck.cli.options import Columns, Labels, Overwrite, Set, Verbose, Workers
from multicheck.console import say, show_table
from multicheck.errors import MultiCheckError
from multicheck.files import check_output


def train(
    table: Annotated[
        str, typer.Argument(metavar="TRAIN", help="A labelled table, or a folder with train, val and test tables.")
    ],
    val: Annotated[str | None, typer.Option(metavar="T", help="Left out: a fifth of TRAIN is held out.")] = None,
    test: Annotated[str | None, typer.Option(metavar="T", help="Scored once, at the end. May be unlabelled.")] = None,
    recipe: Annotated[
        str, typer.Option(metavar="R", help="default, paper, paper-small, baseline or a file.")
    ] = "default",
    assignments: Set = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="BUNDLE", help="Copy the model here.")] = None,
    workers: Workers = 1,
    columns: Columns = None,
    labels: Labels = None,
    overwrite: Overwrite = False,
    verbose: Verbose = False,
) -> None:
    """Train one model, and record it in MLflow. After an interruption, the same command resumes."""
    from multicheck.model.manifest import MANIFEST
    from multicheck.model.recipe import load_recipe
    from multicheck.settings import parse_assignments

    chosen = load_recipe(recipe, parse_assignments(assignments or []))
    if out:
        if out.exists() and not (out / MANIFEST).is_file() and (out.is_file() or any(out.iterdir())):
            raise MultiCheckError(f"{out} exists and is not a bundle, so it will not be replaced. Choose another name.")
        check_output(out, overwrite=overwrite or (out.is_dir() and not any(out.iterdir())))

    from multicheck.cluster import ray_cluster
    from multicheck.data import splits
    from multicheck.data.tables import Mapping

    mapping = Mapping.parse(columns, labels)
    whole_folder = Path(table).is_dir() and not val and not test
    data = splits.from_folder(table, None, mapping) if whole_folder else splits.from_tables(table, val, test, mapping)
    say("\n".join(data.roles))
    with ray_cluster(verbose=verbose):
        from multicheck import registry
        from multicheck.training import single

        trained = single.train(chosen, data, workers, out)

    models = {"trained": "", "untrained": "untrained/"}
    measures = {"weighted F1": "weighted_f1", "accuracy": "accuracy", "ECE": "ece", "flagged": "review_rate"}
    show_table(
        ["rows", "model", *measures],
        [
            [part, model, *(f"{trained.metrics[f'{prefix}{part}_{name}']:.3f}" for name in measures.values())]
            for part in ("val", "test")
            for model, prefix in models.items()
            if f"{prefix}{part}_ece" in trained.metrics
        ],
    )
    if data.unlabelled:
        predictions = registry.run_artifact(trained.run_id, "predictions/unlabelled.jsonl")
        print(f"Predictions for the unlabelled rows: {predictions}")
    uri = f"models:/{registry.MODEL_NAME}/{trained.version}"
    print(f"The model is {uri}, from MLflow run {trained.run_id}" + (f", and a copy is in {out}." if out else "."))
    print(f"Use it with --model {uri}, or make it the champion with: multicheck promote {trained.version}")
