"""`multicheck evaluate`."""

from typing import Annotated

import typer

from multicheck.cli.options import Columns, Json, Labels, Model
from multicheck.console import say, show_table, track


def evaluate(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A labelled table.")],
    model: Model = None,
    columns: Columns = None,
    labels: Labels = None,
    as_json: Json = False,
) -> None:
    """Score a model on a labelled table. Rows that cannot be judged count as wrong."""
    from multicheck.data.tables import Mapping, read_labelled

    rows = read_labelled(table, Mapping.parse(columns, labels))

    from multicheck.analysis.metrics import score
    from multicheck.verifier import Verifier

    verifier = Verifier.load(model)
    verdicts = list(track(verifier.stream(row.pair for row in rows), "Judging", len(rows)))
    scores = score([row.truth for row in rows if row.truth], verdicts)
    if scores.unjudged:
        row, verdict = next((row, verdict) for row, verdict in zip(rows, verdicts, strict=True) if verdict.error)
        say(f"{scores.unjudged:,} rows could not be judged, and count as wrong. Row {row.number}, {verdict.error}")
    if lost := sum(warning.startswith(("claim_image", "document_image")) for v in verdicts for warning in v.warnings):
        say(f"{lost:,} images could not be fetched, so their rows were judged without them.")
    if as_json:
        print(scores.model_dump_json(indent=2))
        return

    print(f"{verifier.name} on {scores.rows:,} rows\n")
    overall = {
        "weighted F1": scores.weighted_f1,
        "accuracy": scores.accuracy,
        "calibration error": scores.ece,
        "flagged for review": scores.review_rate,
        "accuracy of the rest": scores.unflagged_accuracy,
    }
    print("\n".join(f"  {name:<22}{value:.3f}" for name, value in overall.items() if value is not None), end="\n\n")
    show_table(
        ["class", "precision", "recall", "F1", "rows"],
        [
            [name, f"{each.precision:.3f}", f"{each.recall:.3f}", f"{each.f1:.3f}", f"{each.support:,}"]
            for name, each in scores.per_class.items()
        ],
    )
