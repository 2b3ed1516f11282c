"""A dataset's rows: immutable, typed Parquet files."""

import io
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gradserve.store.storage import Storage


def stored_names(columns: Iterable[str]) -> dict[str, str]:
    """In a file a column goes by its rank, so that no library interprets a user's name."""
    return {name: str(rank) for rank, name in enumerate(sorted(columns))}


def write_piece(storage: Storage, key: str, piece: pl.DataFrame) -> None:
    storage.put(key, as_parquet(piece))


def as_parquet(piece: pl.DataFrame) -> memoryview:
    names = stored_names(piece.columns)
    piece = piece.clone()
    piece.columns = [names[name] for name in piece.columns]
    file = io.BytesIO()
    # Numbers hardly compress, and trying doubles the time of an upload.
    piece.write_parquet(file, compression="uncompressed", statistics=False)
    return file.getbuffer()


@dataclass(frozen=True)
class Piece:
    """Where some columns of a run of rows are kept."""

    storage: Storage
    key: str
    first_row: int
    rows: int
    names: Sequence[str]
    stored: Sequence[str]
    skipped: int = 0  # rows at its start, which `read` leaves out
    content: bytes | None = None  # of one that is kept in the database
    is_narrowed: bool = False  # so many columns are left out that it pays to fetch the rest apart

    def read(self) -> pl.DataFrame:
        with self._source() as source:
            piece = pl.read_parquet(source, columns=list(self.stored), glob=False)
        piece.columns = list(self.names)
        return piece.slice(self.skipped) if self.skipped else piece

    def _source(self) -> AbstractContextManager[Path | bytes]:
        if self.content:
            return nullcontext(self.content)
        if self.is_narrowed:
            return self.storage.reading_columns(self.key, set(self.stored))
        return self.storage.reading(self.key)
