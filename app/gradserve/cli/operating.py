"""The commands that run the service."""

from typing import Annotated

import typer

commands = typer.Typer()

Parent = Annotated[int, typer.Option(hidden=True)]


@commands.command()
def serve(
    host: Annotated[
        str, typer.Option(help="Any but a loopback address needs a key.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    processes: Annotated[int, typer.Option(min=1, help="API processes.")] = 1,
    workers: Annotated[int, typer.Option(min=0, help="Training processes; 0 for none.")] = 1,
) -> None:
    """Migrate the database, then serve."""
    from gradserve.server import processes as run

    run.serve(host, port, processes, workers)


@commands.command()
def worker(parent: Parent = 0) -> None:
    """Train only. Any number of workers may share a database."""
    from gradserve.server import processes

    processes.work(parent or None)


@commands.command()
def migrate() -> None:
    """Upgrade the database's schema, and exit."""
    from gradserve.server import processes

    processes.prepare()


@commands.command(hidden=True)
def api(descriptor: int, parent: Parent = 0) -> None:
    from gradserve.server import processes

    processes.api(descriptor, parent)
