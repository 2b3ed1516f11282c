"""The rows behind names. A name's live version is the pinned one, or else the newest promoted."""

from functools import cache

import sqlalchemy as sa

from gradserve.store.database import upsert
from gradserve.store.records import Record
from gradserve.store.tables import models, names


def next_version(connection: sa.Connection, name: str) -> int:
    first = upsert(connection, names).values(name=name, last_version=1)
    later = first.on_conflict_do_update(
        index_elements=["name"], set_={"last_version": names.c.last_version + 1}
    )
    version: int = connection.execute(later.returning(names.c.last_version)).scalar_one()
    return version


def lock(connection: sa.Connection, name: str) -> int | None:
    """Keep others from changing which version is live, and return the pinned one."""
    pinned: int | None = connection.scalar(_pinned(name).with_for_update())
    return pinned


def pinned(connection: sa.Connection, name: str) -> int | None:
    version: int | None = connection.scalar(_pinned(name))
    return version


def pin(connection: sa.Connection, name: str, version: int | None) -> None:
    connection.execute(names.update().where(names.c.name == name).values(pinned_version=version))


def numbered(connection: sa.Connection, name: str, version: int) -> Record | None:
    return _newest(connection, name, models.c.version == version)


def newest(connection: sa.Connection, name: str) -> Record | None:
    return _newest(connection, name, sa.true())


def after(connection: sa.Connection, name: str, version: int) -> list[Record]:
    """Newest first."""
    later = models.select().where(models.c.name == name, models.c.version > version)
    return list(connection.execute(later.order_by(models.c.version.desc())))


def live(connection: sa.Connection, name: str) -> Record | None:
    pin = _pinned(name).scalar_subquery()
    eligible = (models.c.version == pin) | (pin.is_(None) & models.c.promoted)
    return _newest(connection, name, eligible)


def standing(connection: sa.Connection, name: str) -> tuple[int | None, int | None]:
    """The numbers of the live version and of the pinned one."""
    promoted, pin = connection.execute(_standing(), {"name": name}).one()
    return pin or promoted, pin


@cache
def _standing() -> sa.Executable:
    name = sa.bindparam("name", type_=sa.Text)
    newest = sa.select(sa.func.max(models.c.version)).where(
        models.c.name == name, models.c.promoted
    )
    pin = sa.select(names.c.pinned_version).where(names.c.name == name)
    return sa.select(newest.scalar_subquery(), pin.scalar_subquery())


def _pinned(name: str) -> sa.Select[int | None]:
    return sa.select(names.c.pinned_version).where(names.c.name == name)


def _newest(
    connection: sa.Connection, name: str, condition: sa.ColumnElement[bool]
) -> Record | None:
    versions = models.select().where(models.c.name == name, condition)
    return connection.execute(versions.order_by(models.c.version.desc()).limit(1)).first()
