"""From the rows in a request to a stored dataset."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

import polars as pl
import sqlalchemy as sa

from gradserve.errors import Unavailable
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ReadOptions
from gradserve.service.backend import Backend, repeating
from gradserve.service.datasets.contents import Contents, folder_of
from gradserve.store import queue, records
from gradserve.store.pieces import write_piece
from gradserve.store.tables import datasets
from gradserve.tables import Keep, Table, read_file, read_json


@dataclass(frozen=True)
class Upload:
    """A file, or parsed JSON records or columns."""

    file: BinaryIO | None
    data: object
    options: ReadOptions
    name: str | None = None

    def read(self, keep: Keep, max_bytes: int) -> Table:
        if self.file is None:
            return read_json(self.data, self.options, keep)
        return read_file(self.file, self.options, keep, max_bytes=max_bytes)


@dataclass(frozen=True)
class Received:
    """Pieces that are on disk, and become a dataset only if a transaction accepts them."""

    id: str
    contents: Contents
    notes: list[Note]
    accept: Callable[[sa.Connection], None]


@contextmanager
def receive(backend: Backend, upload: Upload) -> Iterator[Received]:
    """Store an upload's pieces, and remove them again unless they are accepted.

    A hidden, leased row comes first. If this process dies, that row leads a sweep to the files.
    """
    began, seconds = time.monotonic(), backend.settings.lease_seconds
    with backend.database.write() as connection:
        options = {"name": upload.name}
        row = records.insert(connection, datasets, status=queue.UPLOAD.running, options=options)
        queue.renew(connection, lease := queue.Lease(queue.UPLOAD, row.id, row.attempt), seconds)

    def key(number: int) -> str:
        return f"{folder_of(row.id)}/{number}.parquet"

    def keep(number: int, piece: pl.DataFrame) -> None:
        write_piece(backend.storage, key(number), piece)

    def accept(connection: sa.Connection) -> None:
        values = contents.record(table.notes)
        if not queue.finish(connection, lease, time.monotonic() - began, None, **values):
            raise Unavailable("upload_lost", "The server stalled during the upload. Send it again.")

    def renew() -> None:
        with backend.database.write() as connection:
            queue.renew(connection, lease, seconds)

    try:
        with repeating(renew, seconds / 4):
            table = upload.read(keep, backend.settings.max_upload_bytes)
            piece_rows = {key(number): rows for number, rows in enumerate(table.piece_rows)}
            contents = Contents(
                piece_rows=piece_rows, profiles=table.profiles, conventions=table.conventions
            )
            yield Received(row.id, contents, table.notes, accept)
    except BaseException:
        with suppress(Unavailable):  # then a sweep will do it
            _discard(backend, row.id)
        raise


def _discard(backend: Backend, dataset_id: str) -> None:
    # A commit that seemed to fail may have succeeded, so the database says whether to go on. It is
    # only asked to read at first: on a full disk, it can write once the files are gone.
    with backend.database.read() as connection:
        if records.find(connection, datasets, dataset_id, lock=True):
            return
    backend.storage.clear(folder_of(dataset_id))
    with backend.database.write() as connection:
        records.remove(connection, datasets, dataset_id)
