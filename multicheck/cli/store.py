"""`multicheck promote` and `multicheck ui`: the commands that concern the MLflow store."""

from typing import Annotated

import typer

from multicheck.cli.waiting import wait_for_stop
from multicheck.console import say


def promote(version: Annotated[str, typer.Argument(metavar="VERSION", help="Such as 3, or multicheck/3.")]) -> None:
    """Make a registered version the champion. A running service keeps its model until `deploy`."""
    from multicheck import registry

    number = version.removeprefix("models:/").removeprefix(f"{registry.MODEL_NAME}/")
    name = registry.resolve(f"models:/{registry.MODEL_NAME}/{number}").name
    registry.promote(number)
    print(f"The champion is now {name}.")


def ui(port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 5001) -> None:
    """Open the MLflow UI on the store that holds your runs, until Ctrl-C."""
    from multicheck.training.ui import mlflow_ui

    say("Starting the MLflow UI...")
    with mlflow_ui(port) as url:
        wait_for_stop(f"The MLflow UI is at {url}")
