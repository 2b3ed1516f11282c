"""Holding a request until a job ends."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol, TypeVar

from anyio import to_thread

from gradserve.errors import Unavailable

POLL = 0.5  # seconds; the net for a lost signal


class Job(Protocol):
    @property
    def ended(self) -> bool: ...


Resource = TypeVar("Resource", bound=Job)


class Waiters:
    def __init__(self) -> None:
        self.closing = False  # the server is shutting down, and must not wait for jobs
        self._events: dict[asyncio.Event, str] = {}

    def wake(self, job_id: str) -> None:
        for event, awaited in self._events.items():
            if awaited == job_id:
                event.set()

    async def until_ended(
        self, job_id: str, look: Callable[[], Resource], seconds: float
    ) -> Resource:
        deadline = time.monotonic() + seconds
        with self._listening(job_id) as event:
            resource = await to_thread.run_sync(look)
            while not (resource.ended or self.closing):
                if (left := deadline - time.monotonic()) <= 0:
                    break
                with suppress(TimeoutError):
                    await asyncio.wait_for(event.wait(), min(left, POLL))
                event.clear()
                # A 503 would hide from the caller that its job was accepted.
                with suppress(Unavailable):
                    resource = await to_thread.run_sync(look)
        return resource

    @contextmanager
    def _listening(self, job_id: str) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        self._events[event] = job_id
        try:
            yield event
        finally:
            del self._events[event]
