"""What is particular to Postgres: its URL, its locks, and not waiting on a silent server."""

import math
import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import psycopg
import sqlalchemy as sa
from psycopg import errors
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from gradserve.errors import Invalid, Unavailable
from gradserve.store import faults
from gradserve.store.signals import Signal, Topic

Result = TypeVar("Result")

MIGRATING = 0x6772616473657276  # an advisory lock's key: "gradserv"
BACKING_UP, CONNECTED = MIGRATING + 1, MIGRATING + 2
FAULT_SECONDS = 30  # for which a full disk or a damaged page fails the check, once it is met

# A server that vanished without closing its connections must not hold a request for minutes.
_DEFAULTS = {
    "application_name": "gradserve",
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}

_END_STALLED = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user
      AND state = 'active' AND wait_event_type = 'Client'
      AND state_change < now() - make_interval(secs => :seconds)
      AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'
                  AND (classid::bigint << 32 | objid::bigint) = {CONNECTED})
"""


def parameters_of(url: str) -> dict[str, Any] | None:
    """libpq's reading of what follows a URL's scheme, over our defaults. None if it has none."""
    # libpq wants a password's / and % escaped, and generated passwords often hold them.
    if login := re.match(r"([^:/@]*):([^@]*)@", url):
        url = f"{login[1]}:{quote(unquote(login[2]), safe='')}@{url[login.end() :]}"
    try:
        given = conninfo_to_dict(f"postgresql://{url}")
    except psycopg.ProgrammingError:  # its message may quote the password
        return None
    if not re.fullmatch(r"[0-9,]*", str(given.get("port", ""))):
        return None
    primary = {"target_session_attrs": "read-write"} if "," in str(given.get("host")) else {}
    return _DEFAULTS | primary | given | {"client_encoding": "utf8"}


class Postgres:
    def __init__(self, parameters: dict[str, Any], lease: float, patience: float, **options: Any):
        self._parameters, self._lease, self._patience = parameters, lease, patience
        self._met: tuple[Unavailable, float] | None = None
        self.engine = sa.create_engine(
            "postgresql+psycopg://",
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            pool_timeout=patience,
            max_overflow=10,
            **options,
        )
        sa.event.listen(self.engine, "do_connect", self._connect)
        sa.event.listen(self.engine, "checkout", self._wait_for_locks)
        sa.event.listen(self.engine, "checkin", self._wait_for_a_ping)

    @contextmanager
    def write(self, signal: Signal | None, freeing: bool, synced: bool) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            if not synced:
                connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
            yield connection
            if signal:
                connection.execute(sa.select(sa.func.pg_notify(*signal)))
            connection.commit()

    @contextmanager
    def alone(self) -> Iterator[sa.Connection]:
        with self._holding(MIGRATING) as connection:
            encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
            if encoding not in ("UTF8", "SQL_ASCII"):
                detail = f"A database in {encoding} cannot hold every column name."
                raise Invalid("bad_setting", f"{detail} Create it in UTF8.")
            try:
                yield connection
            except sa.exc.ProgrammingError as error:
                raise _unfit(error.orig) or error from error
            connection.commit()

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        with self._holding(BACKING_UP) as connection:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def has_snapshot(self) -> bool:
        with self.engine.connect() as connection:
            free = sa.func.pg_try_advisory_xact_lock_shared(BACKING_UP)
            return not connection.scalar(sa.select(free))

    def load_dump(self, dump: Path) -> None:
        if not (program := shutil.which("pg_restore")):
            raise Invalid("bad_backup", "A backup made with pg_dump needs pg_restore on the PATH.")
        public = dict(self._parameters)  # any user of the machine can read a command line
        secret = {"PGPASSWORD": public.pop("password")} if "password" in public else {}
        target = f"--dbname={make_conninfo(**public)}"
        command = [program, "--no-owner", "--single-transaction", target, str(dump)]
        done = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
        if done.returncode:
            raise Invalid("bad_backup", done.stderr.strip())

    @contextmanager
    def listen(self, topic: Topic, hear: Callable[[str], None]) -> Iterator[None]:
        stopped = threading.Event()

        def relay() -> None:
            while not stopped.is_set():
                with suppress(psycopg.Error), psycopg.connect(**self._parameters) as connection:
                    connection.autocommit = True
                    connection.execute(f"LISTEN {topic}")
                    while not stopped.is_set():
                        for notice in connection.notifies(timeout=0.2):
                            hear(notice.payload)
                stopped.wait(0.5)

        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join(1)

    def tend(self) -> None:
        """Postgres has no timeout for a client that stops halfway through sending a statement."""
        with self.engine.connect() as connection:
            connection.execute(sa.text(_END_STALLED), {"seconds": 2 * self._lease})

    def check(self) -> None:
        if self._met and time.monotonic() < self._met[1] + FAULT_SECONDS:
            raise Unavailable(*self._met[0].args)
        with self.engine.connect() as connection:
            if connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on":
                raise faults.away("the database is read-only")

    def fault(self, error: BaseException) -> Unavailable | None:
        if isinstance(error, errors.DiskFull):
            self._met = faults.full(error), time.monotonic()
        elif isinstance(error, errors.DataCorrupted | errors.IndexCorrupted):
            self._met = faults.damaged(error), time.monotonic()
        else:
            return None
        return self._met[0]

    @contextmanager
    def _holding(self, key: int) -> Iterator[sa.Connection]:
        """A session with this lock and no time limits, since both work and wait may be long."""
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            driver.patience = math.inf
            try:
                for limit in ("lock", "statement", "idle_in_transaction_session"):
                    connection.exec_driver_sql(f"SET {limit}_timeout = 0")
                connection.execute(sa.select(sa.func.pg_advisory_lock(key)))
                connection.commit()
                yield connection
            finally:
                connection.invalidate()

    def _connect(self, _dialect: object, _record: object, _args: object, own: Any) -> "_Impatient":
        connection = _Impatient.connect(context=own["context"], **self._parameters)
        self._wait_for_a_ping(connection)
        connection.execute(
            f"SET idle_in_transaction_session_timeout = {self._lease * 1000:.0f};"
            f"SET lock_timeout = {self._patience * 1000:.0f};"
            f"SELECT pg_advisory_lock_shared({CONNECTED})"  # tells our sessions from others'
        )
        connection.commit()
        return connection

    def _wait_for_a_ping(self, connection: "_Impatient | None", *_: object) -> None:
        if connection is not None:
            connection.patience = max(float(self._parameters["connect_timeout"]), 0) or math.inf

    def _wait_for_locks(self, connection: "_Impatient", *_: object) -> None:
        connection.patience = self._patience + 5


class _Impatient(psycopg.Connection[Any]):
    """A frozen server's machine still acknowledges every packet, so TCP never gives up on it."""

    patience = math.inf  # seconds of silence

    def wait(self, gen: PQGen[Result], *args: Any, **kwargs: Any) -> Result:
        return super().wait(self._until_silent(gen), *args, **kwargs)

    def _until_silent(self, exchange: PQGen[Result]) -> PQGen[Result]:
        heard = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                if ready := (yield awaited):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer for {self.patience:g} s")
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result


def _unfit(error: BaseException | None) -> Invalid | None:
    """What an operator must change before gradserve can have its tables."""
    own_schema = "name a schema of its own in the URL: ?options=-csearch_path%3Dgradserve"
    if isinstance(error, errors.InsufficientPrivilege | errors.InvalidSchemaName):
        remedy = f"GRANT USAGE, CREATE ON SCHEMA public TO the role, or {own_schema}"
    elif isinstance(error, errors.DuplicateTable):
        remedy = f"Give gradserve another database, or {own_schema}"
    else:
        return None
    return Invalid("bad_setting", f"Postgres says: {error.diag.message_primary}. {remedy}")
