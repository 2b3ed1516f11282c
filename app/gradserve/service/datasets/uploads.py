"""From the rows in a request to a stored dataset."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import BinaryIO

import sqlalchemy as sa

from gradserve.errors import Unavailable
from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.service.backend import Backend
from gradserve.service.datasets.appending import Earlier
from gradserve.service.datasets.contents import Contents
from gradserve.service.datasets.drafts import Draft
from gradserve.store.pieces import Piece
from gradserve.tables import (
    NO_CONVENTIONS,
    Conventions,
    Keep,
    Table,
    check_alike,
    conformed,
    merge_profiles,
    profile,
    read_file,
    read_json,
)
from gradserve.threads import result_of, until_set


class HeadStart:
    """The reading of a file while it arrives, on the guess that no later option bears on it."""

    def __init__(self, backend: Backend, file: BinaryIO, options: ReadOptions) -> None:
        self.draft = Draft(backend)
        self._upload, self._most = Upload(file, None, options), backend.settings.max_upload_bytes
        self._file = file
        self._table = Future[Table]()
        self._unwanted = threading.Event()
        self._taken = threading.Lock()  # by whoever is to close the draft

    def read(self) -> None:
        reading = partial(self._upload.read, self.draft.keep, self._most, NO_CONVENTIONS)
        try:
            with self._file:
                self._table.set_result(until_set(self._unwanted, reading))
        except BaseException as error:
            self._table.set_exception(error)

    def take(self, options: ReadOptions, earlier: Earlier | None) -> Table | None:
        """The table, and the charge of its draft. None after a wrong guess, or an outage."""
        if options == self._upload.options and not earlier:
            with suppress(Unavailable):
                table = result_of(self._table)
                return table if self._taken.acquire(blocking=False) else None
        self.close()
        return None

    def close(self) -> None:
        """Stop, and remove the pieces unless they have been taken."""
        self._unwanted.set()
        self._table.exception()  # waits for the reading to end
        if self._taken.acquire(blocking=False):
            self.draft.close(accepted=False)


@dataclass(frozen=True)
class Upload:
    """A file, or parsed JSON records or columns."""

    file: BinaryIO | None
    data: object
    options: ReadOptions
    name: str | None = None
    head_start: HeadStart | None = None

    def read(self, keep: Keep, max_bytes: int, like: Conventions) -> Table:
        if self.file is None:
            return read_json(self.data, self.options, keep, like)
        return read_file(self.file, self.options, keep, max_bytes=max_bytes, like=like)


@dataclass(frozen=True)
class Copy:
    """A stored dataset's rows, to be added to another."""

    pieces: list[Piece]
    types: dict[str, ColumnType]
    conventions: Conventions
    options: ReadOptions = field(default_factory=ReadOptions)
    name: str | None = None

    def read(self, keep: Keep, _max_bytes: int, like: Conventions) -> Table:
        types = {n: like.columns[n].type if n in like.columns else t for n, t in self.types.items()}
        for name, style in self.conventions.columns.items():
            check_alike(name, style, like.columns.get(name, style))
        profiles = []
        for number, piece in enumerate(self.pieces):
            keep(number, table := conformed(piece.read(), types, like))
            profiles.append(profile(table))
        return Table([p.rows for p in self.pieces], reduce(merge_profiles, profiles), [], like)


@dataclass(frozen=True)
class Received:
    """Pieces that become a dataset only if a transaction accepts them."""

    id: str
    contents: Contents
    accept: Callable[[sa.Connection], object]


@contextmanager
def receive(
    backend: Backend, upload: Upload | Copy, earlier: Earlier | None = None
) -> Iterator[Received]:
    """Store an upload's pieces after any `earlier` ones, and remove them unless accepted."""
    early = upload.head_start if isinstance(upload, Upload) else None
    table = early.take(upload.options, earlier) if early else None
    with early.draft if early and table else Draft(backend, earlier) as draft:
        like = earlier.conventions if earlier else NO_CONVENTIONS
        table = table or upload.read(draft.keep, backend.settings.max_upload_bytes, like)
        contents, notes = draft.contents(table), table.notes
        if earlier:
            contents = earlier.followed_by(contents, upload.options, backend.storage)
            notes = [*earlier.notes(contents), *notes]
        options = {"name": upload.name, "appended_to": earlier and earlier.id}
        accept = partial(draft.accept, options=options, **contents.record(notes))
        yield Received(draft.id, contents, accept)
