"""`multicheck data`: commands that look at a table before a model does."""

import json
from typing import Annotated

import typer

from multicheck.cli.fetch import fetch
from multicheck.cli.options import Columns, Json, Labels
from multicheck.errors import MultiCheckError


def check(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="CSV, TSV, JSON Lines, Parquet or xlsx.")],
    columns: Columns = None,
    labels: Labels = None,
    as_json: Json = False,
) -> None:
    """Say what was understood of a table and what is wrong with it, with row numbers."""
    from multicheck.data.check import check as check_table
    from multicheck.data.tables import Mapping

    try:
        opened, checked = check_table(table, Mapping.parse(columns, labels))
    except MultiCheckError as error:
        if as_json:
            typer.echo(json.dumps({"table": table, "usable": False, "error": str(error)}, indent=2))
        raise
    shortcuts = None
    if checked.labels:
        from multicheck.analysis.audit import audit

        shortcuts = audit({table: opened.rows()})
    if as_json:
        audited = shortcuts.model_dump(mode="json") if shortcuts else None
        typer.echo(json.dumps(checked.model_dump(mode="json") | {"audit": audited}, indent=2))
    else:
        typer.echo("\n".join([*checked.lines(), *(["", *shortcuts.lines()] if shortcuts else [])]))
    if not checked.usable:
        cause = "has rows that cannot be read or judged" if checked.errors else "has a header and no rows"
        raise MultiCheckError(f"{table} {cause}.")


app = typer.Typer(help="Check a table, or download its images.", no_args_is_help=True)
app.command()(check)
app.command()(fetch)
