"""`multicheck serve` and `multicheck deploy`."""

from typing import Annotated

import typer

from multicheck.cli.options import Model, Verbose
from multicheck.cli.waiting import wait_for_stop
from multicheck.console import say


def serve(
    model: Model = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs MULTICHECK_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    verbose: Verbose = False,
) -> None:
    """Serve the web page and the HTTP API, until Ctrl-C or SIGTERM."""
    from multicheck.serving import service

    say("Starting the service...")
    with service.running(model, host, port, verbose=verbose) as url:
        say(f"The page is at the address below, and the API is described at {url}/docs. Ctrl-C stops the service.")
        wait_for_stop(f"Serving at {url}")
        say("Finishing the requests under way...")


def deploy(
    model: Annotated[
        str | None,
        typer.Argument(metavar="[M]", help="A bundle folder, an MLflow URI or 'default'. Left out: the champion."),
    ] = None,
    port: Annotated[int | None, typer.Option(help="Which service, if several run on this machine.")] = None,
    verbose: Verbose = False,
) -> None:
    """Roll a model out to the running service, or back to an earlier one. No request fails meanwhile."""
    from multicheck.serving import service

    say(f"Now serving {service.deploy(model, port, verbose=verbose)}.")
