"""The job loop. A job runs in a thread, while the main thread shows its progress."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

import structlog
from threadpoolctl import threadpool_limits

from gradserve import limits
from gradserve.errors import Problem, Unavailable
from gradserve.fitting import Stopped
from gradserve.schemas.base import Failure
from gradserve.server.memory import giving_back
from gradserve.service.backend import Backend
from gradserve.service.datasets.imports import run_import, tidy_import
from gradserve.service.datasets.stored import sweeping
from gradserve.service.jobs import leases
from gradserve.service.jobs.heartbeat import BEAT, POLL_SHARE, Heartbeat
from gradserve.service.jobs.job import Ending, Job
from gradserve.service.training.job import Trainer
from gradserve.store.database import Hindsight
from gradserve.store.queue import IMPORT, TRAINING, Kind, Lease
from gradserve.store.records import Record
from gradserve.store.signals import WORK

RETRY_PAUSES = (1, 3)  # for storage or a cluster that is away
LINGER = 2  # seconds that a stopped job may go on computing before it is worth a restart

log = structlog.get_logger()

Run = Callable[[Backend, Record, Job], Ending]


class Worker:
    def __init__(self, backend: Backend, heartbeat: Heartbeat, parent: int | None = None) -> None:
        """`parent` is a supervisor's process id, which this worker must not outlive."""
        self.backend, self.heartbeat, self.parent = backend, heartbeat, parent
        self._told_to_stop = False
        self._bell = SimpleQueue[object]()  # unlike an Event, safe to ring from a signal handler
        self._left_running: dict[Future[Ending | None], float] = {}  # stopped jobs, and since when

    def run(self) -> bool:
        """Work until told to stop. True asks for a restart, the one way to end a thread."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        runs: dict[Kind, Run] = {TRAINING: Trainer(), IMPORT: run_import}
        poll = min(1, self.backend.settings.lease_seconds * POLL_SHARE)
        hindsight = Hindsight(poll)
        listening = self.backend.database.listen(WORK, self._bell.put)
        # Pieces run in parallel, and a BLAS that also does is many times slower on a busy machine.
        with threadpool_limits(1), listening, sweeping(self.backend), giving_back():
            log.info("worker started", pid=os.getpid())
            while not (self._stopping or self._has_stuck_job):
                worked = False
                with suppress(Unavailable):  # logged where it happened; the next round tries again
                    for kind, run in runs.items():
                        if not self._stopping and (
                            record := leases.claim(self.backend, kind, hindsight)
                        ):
                            self._see_through(kind, record, run)
                            worked = True
                if not worked:
                    self._wait(poll)
        return not self._stopping

    def _see_through(self, kind: Kind, record: Record, run: Run) -> None:
        job = Job(Lease(kind, record.id, record.attempt))
        self.heartbeat.hold(job.lease)
        began, about = job.began, _about(job)
        log.info("job started", **about, attempt=record.attempt)
        future = Future[Ending | None]()
        future.add_done_callback(self._bell.put)

        def work() -> None:
            future.set_result(_attempt(self.backend, record, job, run))

        threading.Thread(target=work, daemon=True).start()
        outcome, next_beat = None, began + BEAT
        while outcome is None:
            self._wait(max(next_beat - time.monotonic(), 0))
            now, time_limit = time.monotonic(), self.backend.settings.job_seconds
            ending = future.result() if future.done() else None
            if not ending and now - began > time_limit:
                detail = f"The job passed its limit of {time_limit:g} s (GRADSERVE_JOB_SECONDS)."
                ending = _failure("timed_out", detail)
            try:
                if ending:
                    held = leases.publish(self.backend, record, job, ending, now - began)
                    outcome = (ending.error.code if ending.error else "ready") if held else "lost"
                elif self._stopping:
                    leases.hand_back(self.backend, job)
                    outcome = "handed_back"
                elif now >= next_beat:
                    held = self.heartbeat.beat(job.share, job.parts_to_show())
                    outcome = None if held else "lost"
                    next_beat = time.monotonic() + BEAT
            except Unavailable:
                outcome = "lost" if self._stopping else None
                next_beat = time.monotonic() + BEAT
        self.heartbeat.hold(None)
        job.stopped = True  # if the thread is still at work, it ends at its next report
        log.info("job ended", **about, outcome=outcome, seconds=round(time.monotonic() - began, 4))
        if kind is IMPORT and not self._stopping:
            future.add_done_callback(lambda _: tidy_import(self.backend, job.lease))
        elif not future.done():
            self._left_running[future] = time.monotonic()
            future.add_done_callback(self._left_running.pop)

    @property
    def _has_stuck_job(self) -> bool:
        """With thousands of terms, a job's next report can be minutes and gigabytes away."""
        return any(time.monotonic() - since > LINGER for since in [*self._left_running.values()])

    @property
    def _stopping(self) -> bool:
        return self._told_to_stop or self.parent not in (None, os.getppid())

    def _stop(self, *_signal: object) -> None:
        self._told_to_stop = True
        self._bell.put(None)

    def _wait(self, seconds: float) -> None:
        with suppress(Empty):
            self._bell.get(timeout=seconds)
            while True:  # one look at the queue answers every ring so far
                self._bell.get_nowait()


def _attempt(backend: Backend, record: Record, job: Job, run: Run) -> Ending | None:
    if record.crashes >= limits.ATTEMPTS:
        detail = f"The job's worker died {record.crashes} times, perhaps for lack of memory."
        return _failure("worker_died", detail)
    try:
        return _patiently(partial(run, backend, record, job), job)
    except Stopped:
        return None
    except Problem as problem:
        return _failure(problem.code, problem.detail)
    except MemoryError:
        return _failure("out_of_memory", "The worker ran out of memory. Try fewer terms.")
    except BaseException:  # a panic in polars is no Exception
        log.exception("job crashed", **_about(job))
        return _failure("internal_error", "The job met a fault in gradserve. Its log has more.")


def _patiently(run: Callable[[], Ending], job: Job) -> Ending:
    """Wait out the database however long it is away, since even a failure would need it."""
    pauses = iter(RETRY_PAUSES)
    while not job.stopped:
        try:
            return run()
        except Unavailable as problem:
            if not (pause := 1 if problem.code == "database_unavailable" else next(pauses, 0)):
                raise
            log.warning("job will retry", **_about(job), cause=problem.code)
            time.sleep(pause)
    raise Stopped


def _failure(code: str, detail: str) -> Ending:
    return Ending(Failure(code=code, detail=detail))


def _about(job: Job) -> dict[str, str]:
    return {"model_id" if job.lease.kind is TRAINING else "dataset_id": job.lease.id}
