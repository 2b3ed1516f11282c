"""The database of a server under test, seen from inside."""

import sqlalchemy as sa

from gradserve.settings import Settings
from gradserve.store.database import Database


def database_of(process):
    given = {name: value for name, value in process.settings.items() if not name.isupper()}
    database = Database(Settings(**given))
    sa.event.listen(database.engine, "checkin", lambda _, record: record.invalidate())
    return database


def query(process, statement, **values):
    with database_of(process).read() as connection:
        return connection.execute(sa.text(statement), values).all()


def job_row(process, model):
    [row] = query(process, "SELECT * FROM models WHERE id = :id", id=model["id"])
    return row
