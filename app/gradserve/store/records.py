"""Reading and writing the rows of datasets and models."""

import re
import secrets
import time
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import sqlalchemy as sa

from gradserve.store.queue import TRAINING, UPLOAD, abandoned, unfinished
from gradserve.store.tables import datasets, loans, models, parts

Record = sa.Row[Any]

_ID = re.compile(r"[dm]_[0-9a-f]{20}")
_BULKY = ("contents", "warm_start")
_HIDDEN = (UPLOAD.running, "deleted")


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def new_id(table: sa.Table) -> str:
    return f"{table.name[0]}_{secrets.token_hex(10)}"


def insert(connection: sa.Connection, table: sa.Table, **values: Any) -> Record:
    values = {"id": new_id(table), "created_at": time.time()} | values
    return connection.execute(_inserting(table), values).one()


@cache
def _inserting(table: sa.Table) -> sa.Executable:
    return table.insert().returning(table)


def find(
    connection: sa.Connection, table: sa.Table, record_id: str, *, lock: bool = False
) -> Record | None:
    if not is_id(record_id):
        return None
    found = connection.execute(_by_id(table, lock), {"id": record_id}).first()
    return None if found is None or found.status in _HIDDEN else found


@cache
def _by_id(table: sa.Table, lock: bool) -> sa.Executable:
    query = table.select().where(table.c.id == sa.bindparam("id"))
    return query.with_for_update() if lock else query


def find_by_key(connection: sa.Connection, table: sa.Table, key: str) -> Record | None:
    return connection.execute(table.select().where(table.c.idempotency_key == key)).first()


def page(
    connection: sa.Connection, table: sa.Table, limit: int, cursor: str | None, **equal: str | None
) -> tuple[list[Record], str | None]:
    """The newest records from a cursor on, and the cursor after them."""
    query = sa.select(*(column for column in table.c if column.name not in _BULKY))
    query = query.where(table.c.status.not_in(_HIDDEN))
    query = query.filter_by(**{name: value for name, value in equal.items() if value is not None})
    if cursor is not None:
        query = query.where(table.c.serial < int(cursor))
    found = list(connection.execute(query.order_by(table.c.serial.desc()).limit(limit + 1)))
    return found[:limit], str(found[limit - 1].serial) if len(found) > limit else None


def update(connection: sa.Connection, table: sa.Table, record_id: str, **values: Any) -> None:
    connection.execute(table.update().where(table.c.id == record_id).values(values))


def remove(connection: sa.Connection, table: sa.Table, record_id: str) -> None:
    connection.execute(table.delete().where(table.c.id == record_id))


def jobs_needing(connection: sa.Connection, dataset_id: str) -> list[str]:
    jobs = sa.select(models.c.id).where(unfinished(TRAINING), models.c.dataset_id == dataset_id)
    return list(connection.scalars(jobs))


def has_abandoned_uploads(connection: sa.Connection, by: float) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(abandoned(UPLOAD, by)))))


def discard_abandoned_uploads(connection: sa.Connection, by: float) -> None:
    connection.execute(datasets.update().where(abandoned(UPLOAD, by)).values(status="deleted"))


def deleted_datasets(connection: sa.Connection) -> list[str]:
    """Those whose folders no other dataset needs."""
    borrower = datasets.alias()
    on_loan = sa.exists().where(
        loans.c.lender == datasets.c.id,
        loans.c.borrower == borrower.c.id,
        borrower.c.status.not_in(("deleted", "failed", "cancelled")),
    )
    unused = sa.select(datasets.c.id).where(datasets.c.status == "deleted", ~on_loan)
    return list(connection.scalars(unused))


def lend(connection: sa.Connection, lenders: Iterable[str], borrower: str) -> None:
    connection.execute(loans.insert(), [{"lender": each, "borrower": borrower} for each in lenders])


def lenders_contents(connection: sa.Connection, dataset_id: str) -> Any:
    """Even if it is deleted: the row stays while the folder is on loan."""
    return connection.scalar(sa.select(datasets.c.contents).where(datasets.c.id == dataset_id))


def put_parts(connection: sa.Connection, model_id: str, contents: Mapping[str, bytes]) -> None:
    """Replace all of a model's parts."""
    connection.execute(parts.delete().where(parts.c.model_id == model_id))
    if contents:
        rows = [{"model_id": model_id, "name": n, "content": c} for n, c in contents.items()]
        connection.execute(parts.insert(), rows)


def get_part(connection: sa.Connection, model_id: str, name: str) -> bytes | None:
    content: bytes | None = connection.scalar(
        sa.select(parts.c.content).where(parts.c.model_id == model_id, parts.c.name == name)
    )
    return content


def get_parts(connection: sa.Connection, model_id: str) -> dict[str, bytes]:
    found = connection.execute(parts.select().where(parts.c.model_id == model_id))
    return {part.name: part.content for part in found}
