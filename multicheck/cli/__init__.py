"""The `multicheck` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import sys
from collections.abc import Callable

import typer

from multicheck import environment
from multicheck.cli import compare, data, predict, serve
from multicheck.console import say
from multicheck.errors import MultiCheckError

app = typer.Typer(
    help="Judge a claim (text and image) against evidence (text and image).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(compare.compare)
app.command()(predict.predict)
app.add_typer(data.app, name="data")
app.command()(serve.serve)
app.command()(serve.deploy)


def run(program: Callable[[], object]) -> None:
    """Run a command line, turning an error that the user can fix into one line and exit status 1."""
    environment.configure()
    try:
        program()
    except (MultiCheckError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)


def main() -> None:
    run(app)
