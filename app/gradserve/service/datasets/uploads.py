"""From the rows in a request to a stored dataset."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import BinaryIO

import polars as pl
import sqlalchemy as sa

from gradserve.errors import Unavailable
from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.service.backend import Backend, repeating
from gradserve.service.datasets.appending import Earlier
from gradserve.service.datasets.contents import Contents, folder_of
from gradserve.store import queue, records
from gradserve.store.pieces import Piece, write_piece
from gradserve.store.tables import datasets
from gradserve.tables import (
    NO_CONVENTIONS,
    Conventions,
    Keep,
    Table,
    conformed,
    merge_profiles,
    profile,
    read_file,
    read_json,
)


@dataclass(frozen=True)
class Upload:
    """A file, or parsed JSON records or columns."""

    file: BinaryIO | None
    data: object
    options: ReadOptions
    name: str | None = None

    def read(self, keep: Keep, max_bytes: int, like: Conventions) -> Table:
        if self.file is None:
            return read_json(self.data, self.options, keep, like)
        return read_file(self.file, self.options, keep, max_bytes=max_bytes, like=like)


@dataclass(frozen=True)
class Copy:
    """A stored dataset's rows, to be added to another."""

    pieces: list[Piece]
    types: dict[str, ColumnType]
    options: ReadOptions = field(default_factory=ReadOptions)
    name: str | None = None

    def read(self, keep: Keep, _max_bytes: int, like: Conventions) -> Table:
        types = {n: like.columns[n].type if n in like.columns else t for n, t in self.types.items()}
        profiles = []
        for number, piece in enumerate(self.pieces):
            keep(number, table := conformed(piece.read(), types, like))
            profiles.append(profile(table))
        return Table([p.rows for p in self.pieces], reduce(merge_profiles, profiles), [], like)


@dataclass(frozen=True)
class Received:
    """Pieces that are on disk, and become a dataset only if a transaction accepts them."""

    id: str
    contents: Contents
    accept: Callable[[sa.Connection], object]


@contextmanager
def receive(
    backend: Backend, upload: Upload | Copy, earlier: Earlier | None = None
) -> Iterator[Received]:
    """Store an upload's pieces, after any `earlier` ones, and remove them unless they are accepted.

    A hidden, leased row comes first. If this process dies, that row leads a sweep to the files.
    """
    began, seconds = time.monotonic(), backend.settings.lease_seconds
    with backend.database.write() as connection:
        options = {"name": upload.name, "appended_to": earlier and earlier.id}
        row = records.insert(connection, datasets, status=queue.UPLOAD.running, options=options)
        queue.renew(connection, lease := queue.Lease(queue.UPLOAD, row.id, row.attempt), seconds)
        if earlier:
            earlier.lend(connection, row.id)

    def key(number: int) -> str:
        return f"{folder_of(row.id)}/{number}.parquet"

    def keep(number: int, piece: pl.DataFrame) -> None:
        write_piece(backend.storage, key(number), piece)

    def accept(connection: sa.Connection) -> None:
        values = contents.record(notes)
        if not queue.finish(connection, lease, time.monotonic() - began, None, **values):
            raise Unavailable("upload_lost", "The server stalled during the upload. Send it again.")

    def renew() -> None:
        with backend.database.write() as connection:
            queue.renew(connection, lease, seconds)

    try:
        with repeating(renew, seconds / 4):
            like = earlier.conventions if earlier else NO_CONVENTIONS
            table = upload.read(keep, backend.settings.max_upload_bytes, like)
            piece_rows = {key(number): rows for number, rows in enumerate(table.piece_rows)}
            contents = Contents(
                piece_rows=piece_rows, profiles=table.profiles, conventions=table.conventions
            )
            notes = table.notes
            if earlier:
                contents = earlier.followed_by(contents, upload.options, backend.storage)
                notes = [*earlier.notes(contents), *notes]
            yield Received(row.id, contents, accept)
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
