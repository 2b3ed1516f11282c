"""The commands that use a running server."""

from typing import Annotated, Literal

import typer

from gradserve.cli.options import WithBareFlags, as_typed, passing_on
from gradserve.schemas.datasets import ReadOptions
from gradserve.schemas.predictions import PredictOptions
from gradserve.schemas.training import TrainOptions

commands = typer.Typer()

LOCAL = "http://127.0.0.1:8000"

Url = Annotated[
    str, typer.Option("--url", metavar="URL", envvar="GRADSERVE_URL", help="The server.")
]
File = Annotated[str, typer.Argument(metavar="FILE", help="A table; - is standard input.")]
Reference = Annotated[str, typer.Argument(metavar="MODEL", help="An id, a name, or name@version.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the API's answer alone.")]


@commands.command(cls=WithBareFlags)
@passing_on(TrainOptions, ReadOptions)
def train(
    file: File,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    url: Url = LOCAL,
    as_json: AsJson = False,
    **options: list[str] | None,
) -> None:
    """Upload a table, train on it, and print the fit."""
    from gradserve.cli import calls

    calls.train(url, file, {"target": target, **as_typed(options)}, as_json)


@commands.command(cls=WithBareFlags)
@passing_on(TrainOptions, ReadOptions)
def retrain(
    model: Reference,
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="The new rows.")] = None,
    url: Url = LOCAL,
    as_json: AsJson = False,
    **options: list[str] | None,
) -> None:
    """Add rows to a model's dataset, and train its next version with any changed options."""
    from gradserve.cli import calls

    calls.retrain(url, model, file, as_typed(options), as_json)


@commands.command(cls=WithBareFlags)
@passing_on(PredictOptions, ReadOptions)
def predict(
    model: Reference,
    file: File,
    url: Url = LOCAL,
    explain: Annotated[bool, typer.Option("--explain", help="Adds each feature's part.")] = False,
    **options: list[str] | None,
) -> None:
    """Write a table with its predictions to standard output, as CSV."""
    from gradserve.cli import calls

    calls.predict(url, model, file, {"explain": explain, **as_typed(options)})


@commands.command(cls=WithBareFlags)
@passing_on(ReadOptions)
def evaluate(
    model: Reference,
    file: File,
    compare: Annotated[str | None, typer.Option(metavar="MODEL", help="For the same rows.")] = None,
    level: Annotated[float, typer.Option(help="Of intervals and limits.")] = 0.95,
    url: Url = LOCAL,
    as_json: AsJson = False,
    **options: list[str] | None,
) -> None:
    """Score a model on rows whose outcomes are known, or compare two."""
    from gradserve.cli import calls

    fields = {"compare": compare, "level": level, **as_typed(options)}
    calls.evaluate(url, model, file, fields, as_json)


@commands.command(cls=WithBareFlags)
@passing_on(ReadOptions)
def drift(
    model: Reference,
    file: File,
    check: Annotated[bool, typer.Option("--check", help="Exit with 3 if there is drift.")] = False,
    url: Url = LOCAL,
    as_json: AsJson = False,
    **options: list[str] | None,
) -> None:
    """Measure how far a table's rows lie from those of training."""
    from gradserve.cli import calls

    if calls.drift(url, model, file, as_typed(options), as_json) and check:
        raise typer.Exit(3)


@commands.command()
def models(
    name: Annotated[str | None, typer.Option(help="Only this name's versions.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many at most.")] = 50,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """List models, newest first."""
    from gradserve.cli import calls

    calls.list_models(url, name, limit, as_json)


@commands.command()
def show(model: Reference, url: Url = LOCAL, as_json: AsJson = False) -> None:
    """Print a model's fit."""
    from gradserve.cli import calls

    calls.show_model(url, model, as_json)


@commands.command()
def export(
    model: Reference,
    format: Literal["json", "sql"] = "json",
    dialect: Literal["postgres", "sqlite"] = "postgres",
    url: Url = LOCAL,
) -> None:
    """Write a model to standard output, as JSON or as SQL."""
    from gradserve.cli import calls

    calls.export(url, model, format, dialect)
