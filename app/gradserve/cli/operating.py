"""The commands that run the service."""

from typing import Annotated

import typer

from gradserve.cli.output import show, tell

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


@commands.command()
def check() -> None:
    """Make the checks of /ready, where there is no API to ask."""
    from gradserve.server import processes

    processes.prepare(migrating=False).check()


@commands.command()
def backup(to: Annotated[str, typer.Argument(help="A new folder, or s3://bucket/prefix.")]) -> None:
    """Copy the database and the datasets, even while serving, and check the copy."""
    from gradserve.server.processes import prepare
    from gradserve.service.backups import back_up

    show(f"Backed up and checked {back_up(prepare(migrating=False), to)}.")


@commands.command()
def restore(backup: Annotated[str, typer.Argument(help="A backup's folder or prefix.")]) -> None:
    """Fill an empty database and its storage from a backup, and check them."""
    from gradserve.server.processes import prepare
    from gradserve.service.backups import restore

    restored = restore(prepare(migrating=False), backup)
    for dataset_id in restored.lost:
        tell(f"note: the backup lacks files of {dataset_id}, so it is marked as failed.")
    show(f"Restored and checked {restored}.")


@commands.command(hidden=True)
def api(descriptor: int, parent: Parent = 0) -> None:
    from gradserve.server import processes

    processes.api(descriptor, parent)
