"""Bringing a database's schema up to date, one process at a time."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from gradserve.errors import Conflict
from gradserve.store.database import Database

VERSION_TABLE = "gradserve_version"

# The first release kept its revision under Alembic's default name, as other applications do.
_SHARED_TABLE, _FIRST = "alembic_version", "0001"
_FIRST_TABLES = {"datasets", "models", "names", "parts", "tallies"}


def migrate(database: Database) -> None:
    with database.alone() as connection:
        upgrade(connection)


def upgrade(connection: sa.Connection, to: str = "head") -> None:
    config = _config()
    config.attributes |= {"connection": connection, "version_table": VERSION_TABLE}
    if revision(connection) and VERSION_TABLE not in sa.inspect(connection).get_table_names():
        command.stamp(config, _FIRST)
        connection.exec_driver_sql(f"DELETE FROM {_SHARED_TABLE} WHERE version_num = '{_FIRST}'")
        if not _revisions(connection, _SHARED_TABLE):
            connection.exec_driver_sql(f"DROP TABLE {_SHARED_TABLE}")
    command.upgrade(config, to)


def revision(connection: sa.Connection) -> str | None:
    """That of the database's schema, if it has one. A newer release's is refused."""
    tables = set(sa.inspect(connection).get_table_names())
    if VERSION_TABLE not in tables:
        ours = tables >= {_SHARED_TABLE, *_FIRST_TABLES}
        return _FIRST if ours and _FIRST in _revisions(connection, _SHARED_TABLE) else None
    [found] = _revisions(connection, VERSION_TABLE)
    if found not in {s.revision for s in ScriptDirectory.from_config(_config()).walk_revisions()}:
        detail = f"The database's schema ({found}) is from a newer release. Upgrade gradserve."
        raise Conflict("newer_schema", detail)
    return found


def _revisions(connection: sa.Connection, table: str) -> list[str]:
    return list(connection.scalars(sa.text(f"SELECT version_num FROM {table}")))


def _config() -> Config:
    """The scripts are inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    scripts = next(
        p for root in (package, package.parents[1]) if (p := root / "migrations").is_dir()
    )
    config = Config()
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config
