"""Options that several commands share."""

from typing import Annotated

import typer

Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        metavar="M",
        help="A bundle folder, an MLflow URI or 'default'. Left out: the champion if there is one, else 'default'.",
        show_default=False,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show Ray's logs.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="THEIRS=OURS",
        help="What a column of the table means, such as body=document or notes=ignore. Repeat it for each.",
        show_default=False,
    ),
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label",
        metavar="THEIRS=OURS",
        help="What a label in the table means, such as 0=Support. Repeat it for each.",
        show_default=False,
    ),
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe. Repeat it for each."),
]
Workers = Annotated[int, typer.Option(min=1, help="Data-parallel workers for each run. They share its batch.")]
