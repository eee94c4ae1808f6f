"""The `multicheck` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import sys
from collections.abc import Callable

import typer

from multicheck import environment
from multicheck.cli import compare, data, demo, evaluate, predict, serve, store, train, verify
from multicheck.console import say
from multicheck.errors import MultiCheckError

app = typer.Typer(
    help="Judge a claim (text and image) against evidence (text and image).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(verify.verify)
app.command()(predict.predict)
app.command()(evaluate.evaluate)
app.command()(train.train)
app.command()(compare.compare)
app.command()(serve.serve)
app.command()(serve.deploy)
app.command()(store.promote)
app.command()(store.ui)
app.add_typer(data.app, name="data")


def main() -> None:
    _run(app)


def run_script(function: Callable[..., None]) -> None:
    """Run one function as a command line of its own, for a Ray job."""
    script = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    script.command()(function)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # a job's log mixes both streams
    _run(script)


def _run(program: typer.Typer) -> None:
    """An error that the user can fix becomes one line and exit status 1."""
    environment.configure()
    atexit.register(gc.freeze)  # or Python spends half a second collecting torch's objects on its way out
    try:
        program()
    except (MultiCheckError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
