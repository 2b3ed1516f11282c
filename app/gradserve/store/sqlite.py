"""What is particular to SQLite: one writer at a time, and a file that is ours to look after."""

import fcntl
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from gradserve.errors import Invalid, Unavailable
from gradserve.store import disks, faults, signals
from gradserve.store.signals import Signal, Topic

OLDEST = (3, 35)  # the first with RETURNING
CHECKPOINT_PAGES = 1000  # SQLite's default
FREED_PER_PAGE = 400  # pages that a delete can free for each that it adds to the log


class Sqlite:
    def __init__(self, path: Path, pipes: Path, patience: float, **options: Any) -> None:
        if sqlite3.sqlite_version_info < OLDEST:
            detail = f"This Python has SQLite {sqlite3.sqlite_version}, and gradserve needs 3.35."
            raise Invalid("old_sqlite", f"{detail} Upgrade it, or use Postgres.")
        self.path, self._pipes, self._patience = path, pipes, patience
        self._reserve = self._beside("reserve")
        url = sa.URL.create("sqlite", database=str(path))
        self.engine = sa.create_engine(
            url, connect_args={"timeout": patience}, max_overflow=-1, **options
        )
        sa.event.listen(self.engine, "connect", _configure)
        self._writer = threading.Lock()
        self._inspection = _Inspection(path)

    @contextmanager
    def write(
        self, signal: Signal | None, freeing: bool, synced: bool = True
    ) -> Iterator[sa.Connection]:
        with self._turn(self._patience), self._transaction(freeing, synced) as connection:
            yield connection
        if signal:
            signals.send_by_pipe(self._pipes, *signal)

    @contextmanager
    def alone(self) -> Iterator[sa.Connection]:
        with self._turn(math.inf):
            with self._transaction(freeing=True) as connection:
                yield connection
            with self._connection(freeing=True) as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            disks.fill(self._reserve)

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        with self._locked("backup", math.inf), self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def has_snapshot(self) -> bool:
        with self._beside("backup").open("a") as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)

    def listen(self, topic: Topic, hear: Callable[[str], None]) -> AbstractContextManager[None]:
        return signals.listen_to_pipe(self._pipes, topic, hear)

    def tend(self) -> None:
        """Keep the reserve whole, and give a full disk the pages that deletes have emptied."""
        if disks.size_of(self._reserve) >= disks.RESERVE and not self._on_full_disk:
            return
        with self._turn(self._patience):
            while self._on_full_disk and self._shrink():
                pass
            disks.fill(self._reserve)

    def check(self) -> None:
        if damage := self._inspection.finding():
            raise faults.damaged(damage)
        if self._on_full_disk:
            raise disks.disk_full()

    def fault(self, error: BaseException) -> Unavailable | None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            self._inspection.damage = str(error)
            return faults.damaged(error)
        # A log or its index that cannot grow is reported as a plain failure to open or write.
        vague = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
        if code == sqlite3.SQLITE_FULL or (vague and self._on_full_disk):
            return faults.full(error)
        return None

    @property
    def _on_full_disk(self) -> bool:
        return self.path.parent.is_dir() and disks.is_full(self.path.parent)

    @contextmanager
    def _turn(self, patience: float) -> Iterator[None]:
        """One writer in all processes, until its commit has returned.

        A commit may go on to checkpoint once it has let go of SQLite's own lock. Up to 3.51.2,
        another commit at that instant can corrupt the database: sqlite.org/wal.html#walresetbug
        """
        if not self._writer.acquire(timeout=min(patience, threading.TIMEOUT_MAX)):
            raise faults.away("database is locked")
        try:
            with self._locked("lock", patience):
                yield
        finally:
            self._writer.release()

    @contextmanager
    def _locked(self, name: str, patience: float) -> Iterator[None]:
        deadline = time.monotonic() + patience
        with self._beside(name).open("ab", buffering=0) as file:
            while not _try_lock(file.fileno(), fcntl.LOCK_EX):  # flock has no timeout
                if time.monotonic() > deadline:
                    raise faults.away("database is locked")
                time.sleep(0.001)
            yield

    @contextmanager
    def _transaction(self, freeing: bool, synced: bool = True) -> Iterator[sa.Connection]:
        with self._connection(freeing) as connection:
            driver: Any = connection.connection.driver_connection
            driver.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            # Taking the lock later, after a read, would fail at once if another had written.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def _connection(self, freeing: bool) -> Iterator[sa.Connection]:
        """Even a delete needs room, so on a full disk it borrows the reserve."""
        if not (freeing and self._on_full_disk):
            with self.engine.connect() as connection:
                yield connection
            return
        stored = disks.size_of(self.path) + disks.size_of(self._beside("wal"))
        loan = disks.LOAN + stored // FREED_PER_PAGE
        with disks.lent(self._reserve, loan), self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            with self._room_to_checkpoint(driver) as has_room:
                # After a checkpoint, the log's room is used again.
                driver.execute(f"PRAGMA wal_autocheckpoint = {has_room:d}")
                try:
                    yield connection
                finally:
                    driver.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")

    def _shrink(self) -> bool:
        """Cut some empty pages off the file, and empty the log. False if no more can go."""
        with closing(sqlite3.connect(self.path, timeout=0)) as driver, suppress(sqlite3.Error):
            _configure(driver)
            driver.execute("PRAGMA wal_autocheckpoint = 0")
            empty = _pragma(driver, "auto_vacuum") and _pragma(driver, "freelist_count")
            if empty or self._beside("wal").stat().st_size > disks.FULL_BELOW:
                if empty and disks.size_of(self._reserve) > 2 * disks.LOAN:  # one is for a delete
                    with disks.lent(self._reserve):  # moving pages takes room too
                        driver.executescript("PRAGMA incremental_vacuum(100)")
                with self._room_to_checkpoint(driver) as has_room:
                    if has_room:
                        driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                return _pragma(driver, "freelist_count") < empty
        return False

    @contextmanager
    def _room_to_checkpoint(self, driver: sqlite3.Connection) -> Iterator[bool]:
        """Lend what the file would grow by, unless that leaves too little for later deletes."""
        whole = _pragma(driver, "page_count") * _pragma(driver, "page_size")
        growth = max(whole - self.path.stat().st_size, 0)
        has_room = growth <= disks.size_of(self._reserve) / 2
        with disks.lent(self._reserve, growth if has_room else 0):
            yield has_room

    def _beside(self, name: str) -> Path:
        return Path(f"{self.path}-{name}")


class _Inspection:
    """Reads every page in the background when asked, for at most a fiftieth of the time."""

    def __init__(self, path: Path) -> None:
        self._path, self._due = path, 0.0
        self.damage: str | None = None

    def finding(self) -> str | None:
        if time.monotonic() >= self._due:
            self._due = math.inf
            thread = threading.Thread(target=self._inspect, daemon=True)
            thread.start()
            thread.join(1)  # a larger file's finding is for a later caller
        return self.damage

    def _inspect(self) -> None:
        began = time.monotonic()
        try:
            with closing(sqlite3.connect(self._path)) as connection:  # new, so with nothing cached
                [verdict] = connection.execute("PRAGMA quick_check(1)").fetchone()
            self.damage = None if verdict == "ok" else verdict.splitlines()[-1]  # past a heading
        except sqlite3.OperationalError:
            pass  # locked or out of reach, which says nothing of its pages
        except sqlite3.DatabaseError as error:
            self.damage = str(error)
        finally:
            self._due = began + 50 * (time.monotonic() - began)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _pragma(driver: sqlite3.Connection, name: str) -> int:
    return int(driver.execute(f"PRAGMA {name}").fetchone()[0])


def _configure(connection: sqlite3.Connection, _record: object = None) -> None:
    connection.isolation_level = None  # transactions are begun by hand
    if _pragma(connection, "page_count") == 0:
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # only a new file can take this
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
    # Some builds zero what is deleted, and that takes as much room in the log as it frees.
    connection.execute("PRAGMA secure_delete = FAST")
    connection.execute(f"PRAGMA journal_size_limit = {disks.RESERVE // 3}")
