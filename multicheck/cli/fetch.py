"""`multicheck data fetch`."""

from typing import Annotated

import typer

from multicheck.cli.options import Columns, Json, Labels
from multicheck.errors import MultiCheckError


def fetch(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="CSV, TSV, JSON Lines, Parquet or xlsx.")],
    columns: Columns = None,
    labels: Labels = None,
    as_json: Json = False,
) -> None:
    """Download a table's image URLs for train and predict to use, and report dead links by class. It resumes."""
    from multicheck.data.downloads import fetch_images
    from multicheck.data.tables import Mapping, read_rows

    fetched = fetch_images(read_rows(table, Mapping.parse(columns, labels)))
    typer.echo(fetched.model_dump_json(indent=2) if as_json else "\n".join(fetched.lines()))
    if fetched.failed and not (fetched.downloaded or fetched.already_saved):
        raise MultiCheckError("Not one link gave an image.")
