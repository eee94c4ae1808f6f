"""`multicheck predict`: a verdict for every row of a table."""

from pathlib import Path
from typing import Annotated

import typer

from multicheck.cli.options import Columns, Model, Overwrite
from multicheck.console import say
from multicheck.errors import MultiCheckError


def predict(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="CSV, TSV, JSON Lines, Parquet or xlsx.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="A .jsonl, .csv or .parquet file.")],
    model: Model = None,
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Judge every row of a table. After an interruption, the same command carries on where it stopped."""
    from multicheck import batch
    from multicheck.data.tables import Mapping

    outcome = batch.predict(table, out, model, Mapping.parse(columns), overwrite=overwrite)
    resumed = f" ({outcome.resumed:,} from an earlier run)" if outcome.resumed else ""
    say(f"Judged {outcome.rows - outcome.unjudged:,} of {outcome.rows:,} rows{resumed}, and wrote {out}.")
    if outcome.labels:
        say("  " + ", ".join(f"{count:,} {label}" for label, count in outcome.labels.most_common()))
        say(f"  {outcome.to_review:,} to review, {outcome.warned:,} with warnings")
    if outcome.unjudged:
        examples = "".join(f"\n  id {verdict.id!r}: {verdict.error}" for verdict in outcome.first_errors)
        raise MultiCheckError(
            f"{outcome.unjudged:,} of {outcome.rows:,} rows could not be judged; each has its `error` in {out}. "
            f"Run this again with --overwrite to retry only those.{examples}"
        )
