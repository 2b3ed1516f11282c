"""The database, the storage and the settings, which every service is given."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

from gradserve.errors import Unavailable
from gradserve.settings import Settings
from gradserve.store import disks, queue
from gradserve.store.database import Database
from gradserve.store.storage import Storage


@dataclass(frozen=True)
class Backend:
    settings: Settings
    database: Database
    storage: Storage

    @classmethod
    def open(cls, settings: Settings) -> "Backend":
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        storage = Storage.at(settings.storage_url or str(settings.data_dir))
        if storage.folder:
            storage.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(settings, Database(settings), storage)

    def scratch_file(self) -> BinaryIO:
        """A file with no name, so that no crash can leave it behind. /tmp may be memory."""
        return tempfile.TemporaryFile(dir=self.settings.data_dir)

    def check(self) -> None:
        """That it could take a job now, and store the result."""
        self.database.check()
        with self.database.read() as connection:
            queue.count(connection, queue.TRAINING, "queued")
        with disk_errors():
            if disks.is_full(self.settings.data_dir):
                raise disks.disk_full()
        self.storage.check()


@contextmanager
def repeating(chore: Callable[[], object], seconds: float) -> Iterator[None]:
    """Do a chore in the background, time and again. An outage only skips a turn."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            with suppress(Unavailable):
                chore()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def disk_errors() -> Iterator[None]:
    """For work on scratch files, which is where a full disk shows first."""
    try:
        yield
    except OSError as error:
        if disks.for_lack_of_room(error):
            raise disks.disk_full() from error
        detail = f"The server cannot write to its data folder: {error.strerror or error}."
        raise Unavailable("storage_unavailable", detail) from error
