"""Accepting a training job. Whatever can be refused from the columns alone is refused here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

from gradserve.errors import Invalid, quoted
from gradserve.fitting import check
from gradserve.schemas.models import Model, Result
from gradserve.schemas.training import TrainOptions, WarmStart
from gradserve.service.backend import Backend
from gradserve.service.datasets.appending import Earlier
from gradserve.service.datasets.stored import find_dataset, get_contents
from gradserve.service.datasets.uploads import Copy, Received, Upload, receive
from gradserve.service.idempotency import NO_RETRY, Retry, once
from gradserve.service.jobs.job import check_room
from gradserve.service.jobs.passes import local_rows
from gradserve.service.registry.models import model_of, ready_model
from gradserve.service.training.naming import with_own_names
from gradserve.store import queue, records, versions
from gradserve.store.records import Record
from gradserve.store.signals import WORK
from gradserve.store.tables import models


def submit(
    backend: Backend, rows: Upload | str, options: TrainOptions, retry: Retry = NO_RETRY
) -> Model:
    """Queue a job on an upload, or on a stored dataset by its id."""
    record = once(backend, models, retry, lambda: _queue(backend, rows, options, retry))
    with backend.database.read() as connection:
        return model_of(connection, record)


def _queue(backend: Backend, rows: Upload | str, options: TrainOptions, retry: Retry) -> Record:
    with stored(backend, rows) as dataset:
        return insert_job(backend, dataset, options, retry, Result())


@contextmanager
def stored(
    backend: Backend, rows: Upload | Copy | str, earlier: Earlier | None = None
) -> Iterator[Received]:
    """The dataset for a job. Accepting one that is stored already keeps it from being deleted."""
    if isinstance(rows, str):
        lock = partial(find_dataset, dataset_id=rows, lock=True)
        yield Received(rows, get_contents(backend, rows), lock)
    else:
        with receive(backend, rows, earlier) as received:
            yield received


def insert_job(
    backend: Backend, dataset: Received, options: TrainOptions, retry: Retry, known: Result
) -> Record:
    """What is `known` already stays in the job's result."""
    if options.name and records.is_id(options.name):
        raise Invalid("bad_name", f"The name {quoted(options.name)} would be taken for an id.")
    warm_start = None
    if isinstance(options.init, WarmStart):  # copied now, in case that model is deleted
        earlier = ready_model(backend, options.init.model)
        warm_start = {
            "intercept": earlier.intercept or 0,
            "coefficients": earlier.coefficients or {},
        }
    named = with_own_names(options, dataset.contents)
    encoding = check(local_rows(backend, dataset.contents), named)
    planned = {"features": list(encoding.types), "family": encoding.outcome.name}
    with backend.database.write((WORK, "training")) as connection:
        check_room(backend, connection, queue.TRAINING)
        dataset.accept(connection)
        return records.insert(
            connection,
            models,
            status="queued",
            dataset_id=dataset.id,
            name=options.name,
            version=options.name and versions.next_version(connection, options.name),
            options=named.model_dump(),
            warm_start=warm_start,
            result=known.model_dump() | planned,
            **asdict(retry),
        )
