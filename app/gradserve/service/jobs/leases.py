"""A worker's dealings with the queue. Every write is conditional on still holding the lease."""

from gradserve.service.backend import Backend
from gradserve.service.jobs.heartbeat import HELD_SHARE
from gradserve.service.jobs.job import Ending, Job
from gradserve.store import queue, records
from gradserve.store.database import Hindsight
from gradserve.store.records import Record
from gradserve.store.signals import CHANGE, WORK


def claim(backend: Backend, kind: queue.Kind, hindsight: Hindsight) -> Record | None:
    seconds = backend.settings.lease_seconds * HELD_SHARE
    # If a claim is undone, two workers may fit one model, and only one can publish it. Two that
    # import would remove each other's files.
    with backend.database.write(synced=kind is not queue.TRAINING) as connection:
        return queue.claim(connection, kind, seconds, hindsight.time(connection))


def hand_back(backend: Backend, job: Job) -> None:
    with backend.database.write((WORK, job.lease.kind.name)) as connection:
        queue.hand_back(connection, job.lease)


def publish(backend: Backend, record: Record, job: Job, ending: Ending, seconds: float) -> bool:
    """Store a job's whole result in one transaction."""
    changed = f"{record.id} {getattr(record, 'name', None) or ''}"
    with backend.database.write((CHANGE, changed)) as connection:
        ending = ending.settle(connection) if ending.settle else ending
        held = queue.finish(connection, job.lease, seconds, ending.error, **ending.values)
        if held and ending.parts:
            records.put_parts(connection, record.id, ending.parts)
    return held
