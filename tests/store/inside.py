"""The database of a server under test, seen from inside."""

from contextlib import contextmanager

import sqlalchemy as sa

from gradserve.service.backend import Backend
from gradserve.settings import Settings
from gradserve.store.database import Database


def settings_of(process):
    return Settings(**{name: value for name, value in process.settings.items() if name.islower()})


@contextmanager
def opened(process):
    backend = Backend.open(settings_of(process))
    try:
        yield backend
    finally:
        backend.database.engine.dispose()


def database_of(process):
    database = Database(settings_of(process))
    sa.event.listen(database.engine, "checkin", lambda _, record: record.invalidate())
    return database


def query(process, statement, **values):
    with database_of(process).read() as connection:
        return connection.execute(sa.text(statement), values).all()


def job_row(process, model):
    [row] = query(process, "SELECT * FROM models WHERE id = :id", id=model["id"])
    return row
