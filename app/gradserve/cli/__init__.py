"""The command line. Each command imports what it needs, so that --help is quick."""

import sys

import typer

from gradserve.cli import operating, using
from gradserve.cli.output import tell
from gradserve.errors import Problem


def main() -> None:
    commands = typer.Typer(
        help="Regression by gradient descent, behind a REST API.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # importing rich would take longer than the rest of --help
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    commands.add_typer(operating.commands)
    commands.add_typer(using.commands)
    try:
        sys.exit(commands(sys.argv[1:] or ["--help"], "gradserve", standalone_mode=False))
    except typer.TyperException as error:
        tell(f"gradserve: {error.format_message()}")
        sys.exit(error.exit_code)
    except (Problem, OSError, UnicodeError) as error:
        tell(f"gradserve: {error}")
        sys.exit(1)
