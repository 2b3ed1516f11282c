"""What the client's calls share: sending rows, following jobs, paging, and passing on notes."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import httpx

from gradserve.client.connection import Answer, Connection, path_of
from gradserve.client.outcomes import JobFailed
from gradserve.client.progress import uploading, working
from gradserve.client.rows import Options, Payload
from gradserve.errors import Invalid, Problem
from gradserve.limits import MIB
from gradserve.schemas.base import Note, Page
from gradserve.schemas.datasets import Dataset
from gradserve.schemas.models import Model

Job = TypeVar("Job", bound=Model | Dataset)

LARGE_UPLOAD = 8 * MIB
PAGE = 100


@dataclass(frozen=True)
class Session:
    connection: Connection
    on_note: Callable[[Note], object]
    shows_progress: bool

    @contextmanager
    def send(
        self, path: str, payload: Payload, options: Options, query: Options, **headers: str
    ) -> Iterator[httpx.Response]:
        """POST some rows. The answer's body is still to be read."""
        with ExitStack() as answer:
            with ExitStack() as upload:
                if payload.file:
                    if payload.file.seek(0, os.SEEK_END) > LARGE_UPLOAD:
                        self._check_access(path)
                    file = upload.enter_context(uploading(payload.file, self.shows_progress))
                    payload = replace(payload, file=file)
                parts = payload.parts(options, query)
                parts["headers"] = parts.get("headers", {}) | headers
                response = answer.enter_context(self.connection.stream("POST", path, **parts))
            yield response

    def post(
        self, schema: type[Answer], path: str, payload: Payload, options: Options, query: Options
    ) -> Answer:
        """One key covers all the attempts, so that a retry makes nothing twice."""
        options = dict(options)
        key = options.pop("idempotency_key", None)
        makes_job = issubclass(schema, Model | Dataset)
        headers = {"Idempotency-Key": key or str(uuid.uuid4())} if makes_job else {}
        with self.send(path, payload, options, query, **headers) as response:
            response.read()
        return self.connection.parsed(schema, response)

    def follow(self, job: Job, timeout: float | None = None, *, owned: bool = False) -> Job:
        """The job once it is ready. Ctrl-C cancels one that is `owned`."""
        path = path_of("datasets" if isinstance(job, Dataset) else "models", job.id)
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        try:
            with working(self.shows_progress and not job.ended) as show:
                while not job.ended:
                    show(job.status, job.progress)
                    left = max(deadline - time.monotonic(), 0)
                    wait = min(left, 0.2 if self.shows_progress else 30)
                    job = self.connection.get(type(job), path, wait=round(wait, 3))
                    if not (left or job.ended):
                        raise TimeoutError(f"The job {job.id} is still {job.status}.")
        except KeyboardInterrupt:
            if owned:
                with suppress(Problem), self.connection.without_retries() as connection:
                    connection.request("POST", f"{path}/cancel")
            raise
        if job.status != "ready":
            raise JobFailed(job)
        self.tell(job.notes)
        return job

    def pages(self, schema: type[Answer], path: str, **query: Any) -> Iterator[Answer]:
        page_of: Any = Page.__class_getitem__(schema)
        cursor = None
        while True:
            page = self.connection.get(page_of, path, limit=PAGE, cursor=cursor, **query)
            yield from page.items
            if (cursor := page.next) is None:
                return

    def tell(self, notes: list[Note]) -> None:
        for note in notes:
            self.on_note(note)

    def _check_access(self, path: str) -> None:
        """A wrong key or name is found before a long upload, by a request that changes nothing."""
        if path.startswith("/models/"):
            with suppress(Invalid):  # it gives no features
                path = path if path.endswith("/predict") else path.rpartition("/")[0]
                self.connection.request("GET", path)
        else:
            self.connection.request("GET", "/datasets", params={"limit": 1})
