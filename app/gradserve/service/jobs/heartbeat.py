"""A worker's heartbeat, in a process of its own.

A call into LAPACK can hold the interpreter's lock for longer than a lease. A thread could then
neither renew the lease, nor finish a transaction that others are waiting for.
"""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

import structlog

from gradserve.errors import Problem, Unavailable
from gradserve.service.backend import Backend, repeating
from gradserve.settings import Settings
from gradserve.store import queue, records

BEAT = 0.25  # seconds; also how soon a cancel is noticed

# A lease runs out early, since it takes up to three polls to be sure of that and take the job over.
HELD_SHARE, POLL_SHARE = 0.7, 0.1


@dataclass(frozen=True)
class _Beat:
    progress: float
    parts: dict[str, bytes]


class Heartbeat:
    """The worker's end. It forks, so it must be made before any thread or connection is."""

    def __init__(self, settings: Settings) -> None:
        self._pipe, far_end = Pipe()
        worker, self._child = os.getpid(), os.fork()
        if self._child == 0:
            try:
                self._pipe.close()
                with suppress(EOFError, OSError, Problem):  # the worker has gone, or will say why
                    _Keeper(Backend.open(settings), worker).serve(far_end)
            except Exception:
                structlog.get_logger().exception("heartbeat crashed")
            finally:
                os._exit(0)
        far_end.close()

    def hold(self, lease: queue.Lease | None) -> None:
        """Have this lease renewed for as long as the worker is neither paused nor dead."""
        with _talking():
            self._pipe.send(lease)

    def beat(self, progress: float, parts: dict[str, bytes]) -> bool:
        """Show the job's progress. False if it is no longer this worker's."""
        with _talking():
            self._pipe.send(_Beat(progress, parts))
            answer: bool | Unavailable = self._pipe.recv()
        if isinstance(answer, Unavailable):
            raise answer
        return answer

    def close(self) -> None:
        os.kill(self._child, signal.SIGKILL)
        os.waitpid(self._child, 0)


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise Problem("heartbeat_lost", "The worker's heartbeat process has died.") from None


class _Keeper:
    def __init__(self, backend: Backend, worker: int) -> None:
        self._backend, self._worker = backend, worker
        self._lease: queue.Lease | None = None
        self._progress = self._began = self._renewed = 0.0

    def serve(self, pipe: Connection) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):  # it ends with the worker, not before
            signal.signal(number, signal.SIG_IGN)
        with repeating(self._stand_in, BEAT):
            while True:
                message = pipe.recv()
                if isinstance(message, _Beat):
                    pipe.send(self._answer(message))
                else:
                    self._began = self._renewed = time.monotonic()
                    self._lease, self._progress = message, 0

    def _answer(self, beat: _Beat) -> bool | Unavailable:
        self._progress = beat.progress
        try:
            return self._renew(beat.parts)
        except Unavailable as problem:
            return problem

    def _stand_in(self) -> None:
        settings, now = self._backend.settings, time.monotonic()
        overdue = now > self._renewed + settings.lease_seconds * HELD_SHARE / 3
        if overdue and now < self._began + settings.job_seconds and not _is_paused(self._worker):
            self._renew({})

    def _renew(self, parts: dict[str, bytes]) -> bool:
        if (lease := self._lease) is None:
            return False
        seconds, now = self._backend.settings.lease_seconds * HELD_SHARE, time.monotonic()
        with self._backend.database.write(synced=False) as connection:
            held = queue.renew(connection, lease, seconds, self._progress)
            if held and parts:
                records.put_parts(connection, lease.id, parts)
        self._renewed = now
        return held


def _is_paused(process: int) -> bool:
    with suppress(OSError):
        state = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]
        return state.upper() == "T"
    return False
