"""Bringing a database's schema up to date, one process at a time."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from gradserve.errors import Conflict, Invalid
from gradserve.store.database import Database

ADVISORY_LOCK = 0x6772616473657276  # "gradserv"


def migrate(database: Database) -> None:
    config = Config()
    config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with _alone(database) as connection:
        found = MigrationContext.configure(connection).get_current_revision()
        if found is not None and found not in known:
            detail = f"The database's schema ({found}) is from a newer release. Upgrade gradserve."
            raise Conflict("newer_schema", detail)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


@contextmanager
def _alone(database: Database) -> Iterator[sa.Connection]:
    if not database.on_sqlite:
        with database.write() as connection:
            _check_encoding(connection)
            # A migration may be long, and so may the wait for another process's.
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(ADVISORY_LOCK)))
            yield connection
        return
    # The switch to WAL does not wait for SQLite's own lock, so it needs this one.
    with Path(f"{database.engine.url.database}-migration").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with database.write() as connection:
            yield connection
        with database.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def _check_encoding(connection: sa.Connection) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):
        detail = f"A database in {encoding} cannot hold every column name. Create it in UTF8."
        raise Invalid("bad_setting", detail)


def _scripts() -> Path:
    """Inside the package in a wheel; beside it in a checkout."""
    package = Path(__file__).parents[1]
    return next(
        path for root in (package, package.parents[1]) if (path := root / "migrations").is_dir()
    )
