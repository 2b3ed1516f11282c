"""The command line. Each command imports what it needs, so that --help is quick."""

import sys

import typer

from app.cli import operating
from app.errors import Problem


def main() -> None:
    commands = typer.Typer(
        help="Linear regression by gradient descent, behind a REST API.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    commands.add_typer(operating.commands)
    try:
        commands(prog_name="gradserve")
    except (Problem, OSError) as error:
        sys.exit(f"gradserve: {error}")
