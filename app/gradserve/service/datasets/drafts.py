"""A dataset in the making, of which nothing stays unless a transaction accepts it."""

import threading
from base64 import b64encode
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, Self

import polars as pl
import sqlalchemy as sa

from gradserve.errors import Unavailable
from gradserve.service.backend import Backend, repeating
from gradserve.service.datasets.appending import Earlier
from gradserve.service.datasets.contents import Contents, folder_of
from gradserve.store import queue, records
from gradserve.store.pieces import as_parquet
from gradserve.store.tables import datasets
from gradserve.tables import Table

INLINE_BYTES = 128 * 1024  # a first piece up to this size travels in the dataset's own row


class Draft:
    """Before its first file it gets a hidden, leased row, which leads a sweep to the files if this
    process dies. A small table needs neither."""

    def __init__(self, backend: Backend, earlier: Earlier | None = None) -> None:
        self.id = records.new_id(datasets)
        self._backend, self._earlier = backend, earlier
        self._inline: dict[str, str] = {}
        self._lease: queue.Lease | None = None
        self._leasing, self._renewing = threading.Lock(), ExitStack()
        self._syncer = ThreadPoolExecutor(1)  # so that no reader holds its piece while it waits
        self._syncs: list[Future[None]] = []

    def __enter__(self) -> Self:
        if self._earlier:  # its pieces must stay from now on
            self._hold()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(accepted=kind is None)

    def keep(self, number: int, piece: pl.DataFrame) -> None:
        key, content = self._key(number), as_parquet(piece)
        if number == 0 and not self._lease and len(content) <= INLINE_BYTES:
            self._inline[key] = b64encode(content).decode()
        else:
            self._inline.pop(key, None)  # from an earlier reading
            self._hold()
            self._backend.storage.add(key, content)
            self._syncs.append(self._syncer.submit(self._backend.storage.sync, key))

    def contents(self, table: Table) -> Contents:
        """Once the last piece has been kept. All are then on disk."""
        for sync in self._syncs:
            sync.result()
        if self._lease:
            self._backend.storage.settle(folder_of(self.id))
        return Contents(
            piece_rows={self._key(number): rows for number, rows in enumerate(table.piece_rows)},
            profiles=table.profiles,
            conventions=table.conventions,
            inline=self._inline,
        )

    def accept(self, connection: sa.Connection, **values: Any) -> None:
        if not self._lease:
            records.insert(connection, datasets, id=self.id, status="ready", progress=1, **values)
        elif not queue.finish(connection, self._lease, 0, None, **values):
            raise Unavailable("upload_lost", "The server stalled during the upload. Send it again.")

    def close(self, *, accepted: bool) -> None:
        self._syncer.shutdown(cancel_futures=True)
        self._renewing.close()
        if self._lease and not accepted:
            with suppress(Unavailable):  # then a sweep will do it
                self._discard()

    def _key(self, number: int) -> str:
        return f"{folder_of(self.id)}/{number}.parquet"

    def _hold(self) -> None:
        seconds = self._backend.settings.lease_seconds
        with self._leasing:
            if self._lease:
                return
            with self._backend.database.write() as connection:
                status = queue.UPLOAD.running
                row = records.insert(connection, datasets, id=self.id, status=status, options={})
                lease = queue.Lease(queue.UPLOAD, row.id, row.attempt)
                queue.renew(connection, lease, seconds)
                if self._earlier:
                    self._earlier.lend(connection, row.id)

            def renew() -> None:
                with self._backend.database.write(synced=False) as connection:
                    queue.renew(connection, lease, seconds)

            self._lease = lease
            self._renewing.enter_context(repeating(renew, seconds / 4))

    def _discard(self) -> None:
        # A commit that seemed to fail may have succeeded, so the database says whether to go on. It
        # is only asked to read at first: on a full disk, it can write once the files are gone.
        with self._backend.database.read() as connection:
            if records.find(connection, datasets, self.id, lock=True):
                return
        self._backend.storage.clear(folder_of(self.id))
        with self._backend.database.write() as connection:
            records.remove(connection, datasets, self.id)
