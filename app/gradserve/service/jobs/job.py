"""What all background jobs share: room in the queue, a way to report, and an ending."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from gradserve.errors import Busy
from gradserve.fitting import Progress
from gradserve.model.packing import trajectory_parts
from gradserve.schemas.base import Failure
from gradserve.service.backend import Backend
from gradserve.store import queue

JOB_SECONDS = queue.SECONDS_BUCKETS


@dataclass
class Job(Progress):
    """Shared by the thread that does a job and the one that keeps its lease."""

    lease: queue.Lease
    began: float = field(default_factory=time.monotonic)
    next_showing: float = 0

    def parts_to_show(self) -> dict[str, bytes]:
        """The history so far, ever less often: it can be megabytes, and a job can last hours."""
        so_far, now = self.history, time.monotonic()
        if so_far is None or now < self.next_showing:
            return {}
        self.next_showing = now + min((now - self.began) / 20, 5)
        return trajectory_parts(so_far())


@dataclass(frozen=True)
class Ending:
    """What to store when a job is over."""

    error: Failure | None = None
    values: dict[str, Any] = field(default_factory=dict)
    parts: dict[str, bytes] = field(default_factory=dict)
    # Decides, in the transaction that stores it, whatever depends on other jobs.
    settle: Callable[[sa.Connection], "Ending"] | None = None


def check_room(backend: Backend, connection: sa.Connection, kind: queue.Kind) -> None:
    if queue.count(connection, kind, "queued") >= (limit := backend.settings.max_queued):
        raise Busy("queue_full", f"{limit:,} jobs are waiting. Try again later, or add workers.")


@dataclass(frozen=True)
class Figures:
    queued: int
    running: int
    outcomes: Counter[str]  # "ready", or the code of a failure
    within: list[int]  # jobs that took at most each of JOB_SECONDS, then all
    seconds: float


def job_figures(backend: Backend) -> dict[str, Figures]:
    figures = {}
    with backend.database.read() as connection:
        tallies = queue.tallied(connection)
        for kind in (queue.TRAINING, queue.IMPORT):
            own = [tally for tally in tallies if tally.kind == kind.name]
            figures[kind.name] = Figures(
                queue.count(connection, kind, "queued"),
                queue.count(connection, kind, kind.running),
                sum((Counter({tally.outcome: tally.jobs}) for tally in own), Counter()),
                [sum(t.jobs for t in own if t.bucket <= i) for i in range(len(JOB_SECONDS) + 1)],
                sum(tally.seconds for tally in own),
            )
    return figures
