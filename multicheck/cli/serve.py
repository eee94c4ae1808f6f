"""`multicheck serve` and `multicheck deploy`."""

import signal
import time
from contextlib import suppress
from typing import Annotated

import typer

from multicheck.cli.options import Model, Verbose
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
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # after Ray has started, which sets its own
        with suppress(KeyboardInterrupt):
            print(f"Serving at {url}", flush=True)
            say(f"The page is there, and the API is described at {url}/docs. Ctrl-C stops the service.")
            while True:
                time.sleep(60)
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
