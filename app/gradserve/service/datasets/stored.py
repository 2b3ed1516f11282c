"""Making, finding and deleting datasets."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict

import sqlalchemy as sa

from gradserve.errors import Conflict, NotFound, Unavailable, quoted
from gradserve.schemas.base import Page
from gradserve.schemas.datasets import Dataset
from gradserve.service.backend import Backend, repeating
from gradserve.service.datasets.appending import Earlier
from gradserve.service.datasets.contents import Contents, folder_of
from gradserve.service.datasets.uploads import Upload, receive
from gradserve.service.idempotency import NO_RETRY, Retry, once
from gradserve.store import queue, records
from gradserve.store.database import Hindsight
from gradserve.store.records import Record
from gradserve.store.signals import CHANGE
from gradserve.store.tables import datasets


def create_dataset(
    backend: Backend, upload: Upload, retry: Retry = NO_RETRY, append_to: str | None = None
) -> Dataset:
    def make() -> Record:
        with (
            receive(backend, upload, earlier_of(backend, append_to)) as received,
            backend.database.write() as connection,
        ):
            received.accept(connection)
            if retry.idempotency_key:
                records.update(connection, datasets, received.id, **asdict(retry))
            return find_dataset(connection, received.id)

    return dataset_of(once(backend, datasets, retry, make))


def get_dataset(backend: Backend, dataset_id: str) -> Dataset:
    with backend.database.read() as connection:
        return dataset_of(find_dataset(connection, dataset_id))


def get_contents(backend: Backend, dataset_id: str) -> Contents:
    with backend.database.read() as connection:
        return contents_of(find_dataset(connection, dataset_id))


def earlier_of(backend: Backend, dataset_id: str | None) -> Earlier | None:
    return None if dataset_id is None else Earlier(dataset_id, get_contents(backend, dataset_id))


@contextmanager
def unless_deleted(backend: Backend, dataset_id: str) -> Iterator[None]:
    """For reading a dataset's pieces, which a delete may take away meanwhile."""
    try:
        yield
    except Unavailable:
        get_dataset(backend, dataset_id)
        raise


def list_datasets(backend: Backend, limit: int, cursor: str | None) -> Page[Dataset]:
    with backend.database.read() as connection:
        found, after = records.page(connection, datasets, limit, cursor)
    return Page[Dataset](items=[dataset_of(record) for record in found], next=after)


def cancel_import(backend: Backend, dataset_id: str) -> Dataset:
    with backend.database.write((CHANGE, dataset_id), freeing=True) as connection:
        record = find_dataset(connection, dataset_id, lock=True)
        if not queue.cancel(connection, queue.IMPORT, record.id) and record.status != "cancelled":
            raise Conflict("already_ended", f"The dataset is {record.status}: nothing to cancel.")
        cancelled = find_dataset(connection, dataset_id)
    with suppress(Unavailable):  # its worker may be dead, and would then never clear up
        backend.storage.clear(folder_of(dataset_id))
    return dataset_of(cancelled)


def delete_dataset(backend: Backend, dataset_id: str) -> None:
    with backend.database.write(freeing=True) as connection:
        record = find_dataset(connection, dataset_id, lock=True)
        if jobs := records.jobs_needing(connection, record.id):
            detail = f"Unfinished jobs need the dataset: {quoted(*jobs)}. Wait, or cancel them."
            raise Conflict("dataset_in_use", detail)
        records.update(connection, datasets, record.id, status="deleted", idempotency_key=None)
    with suppress(Unavailable):  # it is deleted all the same, and a later sweep takes its files
        remove_deleted(backend)


def sweeping(backend: Backend) -> AbstractContextManager[None]:
    """Every process clears up after those that died or stalled."""
    seconds = backend.settings.lease_seconds / 3
    hindsight = Hindsight(seconds)

    def sweep() -> None:
        backend.database.tend()
        with backend.database.read() as connection:
            abandoned = records.has_abandoned_uploads(connection, by := hindsight.time(connection))
        if abandoned:
            with backend.database.write(freeing=True) as connection:
                records.discard_abandoned_uploads(connection, by)
        remove_deleted(backend)

    return repeating(sweep, seconds)


def remove_deleted(backend: Backend) -> None:
    """Remove the files of deleted datasets, unless a backup is copying. The row goes last."""
    with backend.database.read() as connection:
        deleted = records.deleted_datasets(connection)
    if not deleted or backend.database.has_snapshot():  # in this order, or one could start between
        return
    for dataset_id in deleted:
        backend.storage.clear(folder_of(dataset_id))
        with backend.database.write(freeing=True) as connection:
            records.remove(connection, datasets, dataset_id)


def find_dataset(connection: sa.Connection, dataset_id: str, *, lock: bool = False) -> Record:
    if record := records.find(connection, datasets, dataset_id, lock=lock):
        return record
    detail = f"There is no dataset {quoted(dataset_id)}. GET /datasets lists them."
    raise NotFound("dataset_not_found", detail)


def contents_of(record: Record) -> Contents:
    if record.status != "ready":
        raise Conflict("dataset_not_ready", f"The dataset is {record.status}, not ready.")
    return Contents.model_validate(record.contents)


def dataset_of(record: Record) -> Dataset:
    return Dataset.model_validate({**record._mapping, **record.options, **(record.result or {})})
