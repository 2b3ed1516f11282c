"""Waking other processes. Postgres has NOTIFY for that; beside SQLite there are named pipes."""

import errno
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

# A job was queued; a model ended, was deleted or changed its standing. A change names its
# subjects, with spaces between: an id, a name or both.
Topic = Literal["gradserve_work", "gradserve_change"]
WORK: Topic = "gradserve_work"
CHANGE: Topic = "gradserve_change"
Signal = tuple[Topic, str]


def send_by_pipe(folder: Path, topic: Topic, message: str) -> None:
    for path in folder.glob(f"{topic}.*"):
        with suppress(OSError):  # a pipe that is full or gone: its listener's poll will do
            _write_or_remove(path, f"{message}\n".encode())


def _write_or_remove(path: Path, line: bytes) -> None:
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # nobody reads it: its process was killed
            path.unlink()
        return
    with os.fdopen(pipe, "wb", buffering=0) as file:
        file.write(line)


@contextmanager
def listen_to_pipe(folder: Path, topic: Topic, hear: Callable[[str], None]) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    token = secrets.token_hex(8)
    os.mkfifo(folder / token, 0o600)
    pipe = os.open(folder / token, os.O_RDWR)
    # It takes its public name only once it has a reader, or a sender would remove it.
    path = (folder / token).rename(folder / f"{topic}.{token}")

    def relay() -> None:
        with open(pipe, closefd=False) as lines:
            while message := lines.readline().strip():
                hear(message)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        os.write(pipe, b"\n")
        thread.join()
        os.close(pipe)
