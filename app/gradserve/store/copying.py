"""Copying every row between a live database of either kind and a backup's SQLite file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from gradserve.errors import Conflict, Invalid
from gradserve.store.migrate import VERSION_TABLE

BATCH = 8  # rows held at once; one may be a model's part of many megabytes


@contextmanager
def database_file(path: Path) -> Iterator[sa.Connection]:
    """One transaction on a file that no other process uses."""
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), hide_parameters=True)
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def check_file(path: Path) -> None:
    with database_file(path) as connection:
        try:
            verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        except sa.exc.DatabaseError as error:
            verdict = error.orig
    if verdict != "ok":
        raise Invalid("bad_backup", f"The backup's database is damaged: {verdict}.")


def tables_of(file: sa.Connection) -> list[sa.Table]:
    """As they are at the file's revision, each after those that it refers to."""
    (metadata := sa.MetaData()).reflect(file)
    return [table for table in metadata.sorted_tables if table.name != VERSION_TABLE]


def count(connection: sa.Connection, table: sa.Table) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()


def copy_rows(source: sa.Connection, target: sa.Connection, table: sa.Table) -> None:
    """JSON travels as its text, so that nothing in it can change."""
    columns = [
        sa.cast(column, sa.Text).label(column.name) if isinstance(column.type, sa.JSON) else column
        for column in table.c
    ]
    insert = sa.table(table.name, *(sa.column(column.name) for column in table.c)).insert()
    with source.execute(sa.select(*columns).execution_options(yield_per=BATCH)) as rows:
        for batch in rows.partitions():
            target.execute(insert, [row._asdict() for row in batch])
    if count(source, table) != count(target, table):
        raise Conflict("bad_copy", f"The copy of the table {table.name} has other rows.")
    if target.dialect.name == "postgresql" and "serial" in table.c:
        sequence = sa.func.pg_get_serial_sequence(table.name, "serial")
        target.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.serial))))
