"""Transactions on SQLite or Postgres, and all that differs between the two."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa
import structlog
from sqlalchemy import exc
from sqlalchemy.dialects import postgresql, sqlite

from gradserve.errors import Invalid, Unavailable
from gradserve.settings import Settings
from gradserve.store import signals
from gradserve.store.signals import Topic


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.on_sqlite = url.get_backend_name() == "sqlite"
        self._lease = settings.lease_seconds
        self._patience = self._lease + 10  # for a lock: longer than a stalled process may keep it
        self.engine = sa.create_engine(
            url,
            connect_args={"timeout": self._patience} if self.on_sqlite else _POSTGRES,
            isolation_level=None if self.on_sqlite else "READ COMMITTED",
            pool_pre_ping=not self.on_sqlite,
            pool_timeout=self._patience,
            max_overflow=-1 if self.on_sqlite else 10,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        self._pipes = settings.data_dir / "signals"
        self._writer = threading.Lock()
        configure = _configure_sqlite if self.on_sqlite else self._configure_postgres
        sa.event.listen(self.engine, "connect", configure)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except _AWAY as error:
            raise _unavailable(str(getattr(error, "orig", error))) from error

    @contextmanager
    def write(self, signal: tuple[Topic, str] | None = None) -> Iterator[sa.Connection]:
        """A transaction that is on disk when it ends, and then tells those who listen."""
        with self._turn(), self.read() as connection:
            if self.on_sqlite:
                # Taking the lock later, after a read, would fail at once if another had written.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            if signal and not self.on_sqlite:
                connection.execute(sa.select(sa.func.pg_notify(*signal)))
            connection.commit()
        if signal and self.on_sqlite:
            signals.send_by_pipe(self._pipes, *signal)

    def listen(self, topic: Topic, hear: Callable[[str], None]) -> AbstractContextManager[None]:
        """Call `hear` from a thread. A signal may be lost, so every listener also polls."""
        if self.on_sqlite:
            return signals.listen_to_pipe(self._pipes, topic, hear)
        args, kwargs = self.engine.dialect.create_connect_args(self.engine.url)
        return signals.listen_to_postgres(args, {**kwargs, **_POSTGRES}, topic, hear)

    def end_stalled_sessions(self) -> None:
        """Postgres has no timeout for a client that stops halfway through sending a statement."""
        if not self.on_sqlite:
            with self.read() as connection:
                connection.execute(sa.text(_END_STALLED), {"seconds": 2 * self._lease})

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """SQLite has one writer. Its own wait is a sleep and a retry, which can starve a thread."""
        turn = self._writer if self.on_sqlite else threading.Lock()
        if not turn.acquire(timeout=self._patience):
            raise _unavailable("database is locked")
        try:
            yield
        finally:
            turn.release()

    def _configure_postgres(self, connection: Any, _record: object) -> None:
        connection.execute(f"SET idle_in_transaction_session_timeout = {self._lease * 1000:.0f}")
        connection.execute(f"SET lock_timeout = {self._patience * 1000:.0f}")
        connection.commit()


def clock(dialect: str) -> sa.ColumnElement[float]:
    """Seconds since 1970 by the database's clock, the one clock that all machines share."""
    if dialect == "sqlite":
        return sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Double)
    return sa.literal_column("extract(epoch FROM clock_timestamp())::float8", sa.Double)


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]


_POSTGRES = {
    "application_name": "gradserve",
    "client_encoding": "utf8",
    # A server that vanished without closing its connections must not hold a request for minutes.
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
}

_END_STALLED = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = current_setting('application_name')
      AND datname = current_database() AND usename = session_user
      AND state = 'active' AND wait_event_type = 'Client'
      AND state_change < now() - make_interval(secs => :seconds)
"""

# psycopg counts a session that idled too long, and a read-only standby, as internal errors.
_AWAY = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)


def _unavailable(cause: str) -> Unavailable:
    structlog.get_logger().warning("database unavailable", cause=cause.strip().partition("\n")[0])
    detail = "The database is away or cannot be written to. Try again shortly."
    return Unavailable("database_unavailable", detail)


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir / "gradserve.db"))
    scheme, _, rest = settings.database_url.get_secret_value().partition("://")
    if scheme.partition("+")[0] in ("postgres", "postgresql"):
        from psycopg import ProgrammingError, conninfo

        with suppress(ValueError, ProgrammingError):  # their messages may quote the password
            url = sa.make_url(f"postgresql+psycopg://{rest}")
            conninfo.make_conninfo(**dict.fromkeys(url.query, ""))  # refuses an unknown parameter
            return url
    if scheme == "sqlite" and rest.startswith("/") and Path(rest).name not in ("", ":memory:"):
        return sa.make_url(f"sqlite://{rest}")
    detail = "GRADSERVE_DATABASE_URL must be postgresql://… or sqlite:///path/to/file."
    raise Invalid("bad_setting", detail)


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
