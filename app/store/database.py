"""Transactions on SQLite or Postgres, and all that differs between the two."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa
import structlog
from sqlalchemy import exc
from sqlalchemy.dialects import postgresql, sqlite

from app.errors import Invalid, Unavailable
from app.settings import Settings
from app.store import signals
from app.store.signals import Topic


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.on_sqlite = url.get_backend_name() == "sqlite"
        self.engine = sa.create_engine(
            url,
            connect_args={"timeout": 30} if self.on_sqlite else _POSTGRES_PATIENCE,
            pool_pre_ping=not self.on_sqlite,
            max_overflow=-1 if self.on_sqlite else 10,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        self._pipes = settings.data_dir / "signals"
        # SQLite's own wait for its one writer is a sleep and a retry, which can starve a thread.
        self._turn: AbstractContextManager[Any] = nullcontext()
        if self.on_sqlite:
            self._turn = threading.Lock()
            sa.event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            structlog.get_logger().warning("database unavailable", cause=cause)
            detail = "The database is away or cannot be written to. Try again shortly."
            raise Unavailable("database_unavailable", detail) from error

    @contextmanager
    def write(self, signal: tuple[Topic, str] | None = None) -> Iterator[sa.Connection]:
        """A transaction that is on disk when it ends, and then tells those who listen."""
        with self._turn, self.read() as connection:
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
        return signals.listen_to_postgres(args, {**kwargs, **_POSTGRES_PATIENCE}, topic, hear)


def clock(connection: sa.Connection) -> sa.ColumnElement[float]:
    """Seconds since 1970 by the database's clock, the one clock that all machines share."""
    if connection.dialect.name == "sqlite":
        return sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Double)
    return sa.literal_column("extract(epoch FROM clock_timestamp())::float8", sa.Double)


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]


# A server that vanished without closing its connections must not hold a request for minutes.
_POSTGRES_PATIENCE = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5}


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir / "gradserve.db"))
    scheme, _, rest = settings.database_url.get_secret_value().partition("://")
    if scheme.partition("+")[0] in ("postgres", "postgresql"):
        return sa.make_url(f"postgresql+psycopg://{rest}")
    if scheme == "sqlite" and Path(rest).name not in ("", ":memory:"):
        return sa.make_url(f"sqlite://{rest}")
    detail = "GRADSERVE_DATABASE_URL must be postgresql://… or sqlite:///path/to/file."
    raise Invalid("bad_setting", detail)


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
