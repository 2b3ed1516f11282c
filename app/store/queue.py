"""The queue is the tables themselves: a job is a row, and a worker holds a lease on it."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from app.schemas.base import Failure
from app.store.database import clock, upsert
from app.store.tables import datasets, models, tallies

SECONDS_BUCKETS = (0.01, 0.1, 1, 10, 60, 600, 3600)


@dataclass(frozen=True)
class Kind:
    name: str
    table: sa.Table
    running: str  # the status of a job that is leased


TRAINING = Kind("training", models, "training")
IMPORT = Kind("import", datasets, "importing")
UPLOAD = Kind("upload", datasets, "receiving")  # leased by an API process, and never queued


@dataclass(frozen=True)
class Lease:
    kind: Kind
    id: str
    attempt: int


def claim(connection: sa.Connection, kind: Kind, seconds: float) -> sa.Row[Any] | None:
    """Take the oldest job that is waiting, or whose worker has gone quiet."""
    table, now = kind.table, clock(connection)
    abandoned = (table.c.status == kind.running) & (table.c.lease_until < now)

    def oldest(condition: sa.ColumnElement[bool]) -> sa.ScalarSelect[Any]:
        first = sa.select(table.c.serial).where(condition).order_by(table.c.serial).limit(1)
        return first.with_for_update(skip_locked=True).correlate(None).scalar_subquery()

    chosen = sa.func.coalesce(oldest(abandoned), oldest(table.c.status == "queued"))
    taken = table.update().where(table.c.serial == chosen)
    taken = taken.values(
        status=kind.running,
        progress=0,
        attempt=table.c.attempt + 1,
        crashes=table.c.crashes + sa.case((table.c.status == kind.running, 1), else_=0),
        lease_until=now + seconds,
    )
    return connection.execute(taken.returning(table)).first()


def renew(connection: sa.Connection, lease: Lease, seconds: float, progress: float = 0) -> bool:
    return _if_held(connection, lease, lease_until=clock(connection) + seconds, progress=progress)


def hand_back(connection: sa.Connection, lease: Lease) -> bool:
    return _if_held(connection, lease, status="queued", progress=0, lease_until=None)


def finish(
    connection: sa.Connection, lease: Lease, seconds: float, error: Failure | None, **values: Any
) -> bool:
    """End a job, unless it was cancelled, deleted or taken over: so it ends at most once."""
    if error:
        values |= {"status": "failed", "error": error.model_dump()}
    else:
        values |= {"status": "ready", "progress": 1}
    if held := _if_held(connection, lease, lease_until=None, **values):
        _tally(connection, lease.kind, error.code if error else "ready", seconds)
    return held


def cancel(connection: sa.Connection, kind: Kind, job_id: str) -> bool:
    table = kind.table
    job = table.update().where(table.c.id == job_id, unfinished(kind))
    return bool(connection.execute(job.values(status="cancelled", lease_until=None)).rowcount)


def unfinished(kind: Kind) -> sa.ColumnElement[bool]:
    return (kind.table.c.status == "queued") | (kind.table.c.status == kind.running)


def count(connection: sa.Connection, kind: Kind, status: str) -> int:
    jobs = sa.select(sa.func.count()).where(kind.table.c.status == status)
    return connection.execute(jobs).scalar_one()


def tallied(connection: sa.Connection) -> list[sa.Row[Any]]:
    return list(connection.execute(tallies.select()))


def _if_held(connection: sa.Connection, lease: Lease, **values: Any) -> bool:
    table = lease.kind.table
    held = table.update().where(
        table.c.id == lease.id,
        table.c.status == lease.kind.running,
        table.c.attempt == lease.attempt,
    )
    return bool(connection.execute(held.values(values)).rowcount)


def _tally(connection: sa.Connection, kind: Kind, outcome: str, seconds: float) -> None:
    key = {"kind": kind.name, "outcome": outcome, "bucket": bisect_left(SECONDS_BUCKETS, seconds)}
    same = tallies.update().filter_by(**key)
    one_more = {"jobs": tallies.c.jobs + 1, "seconds": tallies.c.seconds + seconds}
    if not connection.execute(same.values(one_more)).rowcount:
        first = upsert(connection, tallies).values(**key, jobs=1, seconds=seconds)
        connection.execute(first.on_conflict_do_update(index_elements=list(key), set_=one_more))
