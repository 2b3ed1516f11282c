"""The queue is the tables themselves: a job is a row, and a worker holds a lease on it."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa

from gradserve.schemas.base import Failure
from gradserve.store.database import clock
from gradserve.store.tables import datasets, models, tallies

SECONDS_BUCKETS = (0.01, 0.1, 1, 10, 60, 600, 3600)


@dataclass(frozen=True)
class Kind:
    name: str
    table: sa.Table
    running: str  # the status of a job that is leased

    def __reduce__(self) -> str:
        """Pickled by its name below. A copy would bring the whole schema, and miss every cache."""
        return self.name.upper()


TRAINING = Kind("training", models, "training")
IMPORT = Kind("import", datasets, "importing")
UPLOAD = Kind("upload", datasets, "receiving")  # leased by an API process, and never queued


@dataclass(frozen=True)
class Lease:
    kind: Kind
    id: str
    attempt: int


def claim(connection: sa.Connection, kind: Kind, seconds: float, by: float) -> sa.Row[Any] | None:
    """Take the oldest job that is waiting, or whose lease had run out `by` some time."""
    claiming = _claiming(kind, connection.dialect.name, seconds)
    return connection.execute(claiming, {"by": by}).first()


@cache  # as for the other statements of every job: building one takes longer than running it
def _claiming(kind: Kind, dialect: str, seconds: float) -> sa.Executable:
    table, now = kind.table, clock(dialect)

    def oldest(condition: sa.ColumnElement[bool]) -> sa.ScalarSelect[Any]:
        first = sa.select(table.c.serial).where(condition).order_by(table.c.serial).limit(1)
        return first.with_for_update(skip_locked=True).correlate(None).scalar_subquery()

    quiet = abandoned(kind, sa.bindparam("by"))
    chosen = sa.func.coalesce(oldest(quiet), oldest(table.c.status == "queued"))
    taken = table.update().where(table.c.serial == chosen)
    taken = taken.values(
        status=kind.running,
        progress=0,
        attempt=table.c.attempt + 1,
        crashes=table.c.crashes + sa.case((table.c.status == kind.running, 1), else_=0),
        lease_until=now + seconds,
    )
    return taken.returning(table)


def renew(connection: sa.Connection, lease: Lease, seconds: float, progress: float = 0) -> bool:
    later = _held(lease.kind).values(lease_until=clock(connection.dialect.name) + seconds)
    return _if_held(connection, lease, later, progress=progress)


def hand_back(connection: sa.Connection, lease: Lease) -> bool:
    update = _held(lease.kind)
    return _if_held(connection, lease, update, status="queued", progress=0, lease_until=None)


def hand_back_all(connection: sa.Connection) -> None:
    for kind in (TRAINING, IMPORT):
        running = kind.table.update().where(kind.table.c.status == kind.running)
        connection.execute(running.values(status="queued", progress=0, lease_until=None))


def finish(
    connection: sa.Connection, lease: Lease, seconds: float, error: Failure | None, **values: Any
) -> bool:
    """End a job, unless it was cancelled, deleted or taken over: so it ends at most once."""
    if error:
        values |= {"status": "failed", "error": error.model_dump()}
    else:
        values |= {"status": "ready", "progress": 1}
    held = _if_held(connection, lease, _held(lease.kind), lease_until=None, **values)
    if held and lease.kind is not UPLOAD:
        _tally(connection, lease.kind, error.code if error else "ready", seconds)
    return held


def cancel(connection: sa.Connection, kind: Kind, job_id: str) -> bool:
    table = kind.table
    job = table.update().where(table.c.id == job_id, unfinished(kind))
    return bool(connection.execute(job.values(status="cancelled", lease_until=None)).rowcount)


def unfinished(kind: Kind) -> sa.ColumnElement[bool]:
    return (kind.table.c.status == "queued") | (kind.table.c.status == kind.running)


def abandoned(kind: Kind, by: float | sa.BindParameter[float]) -> sa.ColumnElement[bool]:
    return (kind.table.c.status == kind.running) & (kind.table.c.lease_until < by)


def count(connection: sa.Connection, kind: Kind, status: str) -> int:
    jobs: int = connection.execute(_counting(kind, status)).scalar_one()
    return jobs


@cache
def _counting(kind: Kind, status: str) -> sa.Executable:
    return sa.select(sa.func.count()).where(kind.table.c.status == status)


def tallied(connection: sa.Connection) -> list[sa.Row[Any]]:
    return list(connection.execute(tallies.select()))


def _if_held(connection: sa.Connection, lease: Lease, update: sa.Update, **values: Any) -> bool:
    holder = {"held_id": lease.id, "held_attempt": lease.attempt}
    return bool(connection.execute(update, values | holder).rowcount)


@cache
def _held(kind: Kind) -> sa.Update:
    table = kind.table
    return table.update().where(
        table.c.id == sa.bindparam("held_id"),
        table.c.status == kind.running,
        table.c.attempt == sa.bindparam("held_attempt"),
    )


_ONE_MORE = """
    INSERT INTO tallies (kind, outcome, bucket, jobs, seconds)
    VALUES (:kind, :outcome, :bucket, 1, :seconds)
    ON CONFLICT (kind, outcome, bucket)
    DO UPDATE SET jobs = tallies.jobs + 1, seconds = tallies.seconds + excluded.seconds
"""


def _tally(connection: sa.Connection, kind: Kind, outcome: str, seconds: float) -> None:
    key = {"kind": kind.name, "outcome": outcome, "bucket": bisect_left(SECONDS_BUCKETS, seconds)}
    connection.execute(sa.text(_ONE_MORE), {**key, "seconds": seconds})
