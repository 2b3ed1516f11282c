"""Transactions, the same on SQLite and on Postgres."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import orjson
import sqlalchemy as sa
from sqlalchemy import exc
from sqlalchemy.dialects import postgresql, sqlite

from gradserve.errors import Invalid
from gradserve.settings import Settings
from gradserve.store import disks, faults
from gradserve.store.signals import Signal, Topic
from gradserve.store.sqlite import Sqlite

if TYPE_CHECKING:
    from gradserve.store.postgres import Postgres

# psycopg counts a session that idled too long, and a read-only standby, as internal errors.
_AWAY = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.InternalError,
    exc.TimeoutError,
    sqlite3.OperationalError,
)


class Database:
    def __init__(self, settings: Settings) -> None:
        self._kind = _open(settings)
        self.engine = self._kind.engine
        self.on_sqlite = isinstance(self._kind, Sqlite)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._faults(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(
        self, signal: Signal | None = None, *, freeing: bool = False, synced: bool = True
    ) -> Iterator[sa.Connection]:
        """A transaction that is on disk when it ends, and then tells those who listen.

        One that is `freeing` is a step towards making room, so it must work on a full disk. One
        that is not `synced` reaches the disk with the next that is, and a power cut may undo it.
        """
        with self._faults(), self._kind.write(signal, freeing, synced) as connection:
            yield connection

    @contextmanager
    def alone(self) -> Iterator[sa.Connection]:
        """A transaction that may be long, and waits for any other such: to migrate or restore."""
        with self._faults(), self._kind.alone() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """The database as it is at one moment, for one backup at a time."""
        with self._faults(), self._kind.snapshot() as connection:
            yield connection

    def has_snapshot(self) -> bool:
        """If not, no backup can need the files of what has been deleted so far."""
        with self._faults():
            return self._kind.has_snapshot()

    def load_dump(self, dump: Path) -> None:
        if isinstance(self._kind, Sqlite):
            raise Invalid("bad_backup", "A backup made with pg_dump restores only into Postgres.")
        self._kind.load_dump(dump)

    def listen(self, topic: Topic, hear: Callable[[str], None]) -> AbstractContextManager[None]:
        """Call `hear` from a thread. A signal may be lost, so every listener also polls."""
        return self._kind.listen(topic, hear)

    def tend(self) -> None:
        with self._faults():
            self._kind.tend()

    def check(self) -> None:
        """That it is there, sound, and can be written to."""
        with self._faults():
            self._kind.check()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)
            if fault := self._kind.fault(cause):
                raise fault from error
            if isinstance(error, _AWAY):
                raise faults.away(cause) from error
            raise
        except OSError as error:  # from the files beside SQLite's
            raise (faults.full if disks.for_lack_of_room(error) else faults.away)(error) from error


def clock(dialect: str) -> sa.ColumnElement[float]:
    """Seconds since 1970 by the database's clock, the one clock that all machines share."""
    if dialect == "sqlite":
        return sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Double)
    return sa.literal_column("extract(epoch FROM clock_timestamp())::float8", sa.Double)


class Hindsight:
    """The database's time as it was read at least `seconds` ago.

    An outage lets every lease run out. One that had run out by this time, and still has, belongs
    to a holder who has since had a database to renew it in.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._settled = self._latest = 0.0
        self._due = 0.0

    def time(self, connection: sa.Connection) -> float:
        if time.monotonic() >= self._due:
            now = connection.execute(sa.select(clock(connection.dialect.name))).scalar_one()
            self._settled, self._latest = self._latest, now
            self._due = time.monotonic() + self._seconds
        return self._settled


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]


def _open(settings: Settings) -> "Sqlite | Postgres":
    lease, pipes = settings.lease_seconds, settings.data_dir / "signals"
    patience = lease + 10  # for a lock: longer than a stalled process may keep it
    options = {
        "hide_parameters": True,
        "json_serializer": lambda value: orjson.dumps(value).decode(),
        "json_deserializer": orjson.loads,
    }
    if settings.database_url is None:
        return Sqlite(settings.data_dir / "gradserve.db", pipes, patience, **options)
    scheme, _, rest = settings.database_url.get_secret_value().partition("://")
    if scheme.partition("+")[0] in ("postgres", "postgresql"):
        from gradserve.store import postgres  # psycopg is slow to import

        if parameters := postgres.parameters_of(rest):
            return postgres.Postgres(parameters, lease, patience, **options)
    if scheme == "sqlite" and rest.startswith("/") and Path(rest).name not in ("", ":memory:"):
        path = Path(str(sa.make_url(f"sqlite://{rest}").database))
        if not path.parent.is_dir():
            raise Invalid("bad_setting", f"GRADSERVE_DATABASE_URL needs the folder {path.parent}.")
        return Sqlite(path.resolve(), pipes, patience, **options)
    detail = "GRADSERVE_DATABASE_URL must be postgresql://… or sqlite:////absolute/path."
    raise Invalid("bad_setting", detail)
