"""What every format hands over: a header, and cells in batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from gradserve.limits import MIB
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType, ReadOptions

PIECE_BYTES = 16 * MIB


@dataclass(frozen=True)
class Request:
    """What the caller asks of a file. `features` are a model's columns, when scoring."""

    options: ReadOptions
    max_bytes: int
    piece_bytes: int = PIECE_BYTES
    features: Mapping[str, ColumnType] | None = None

    def reads(self, name: str) -> bool:
        return self.features is None or name in self.features


@dataclass(frozen=True)
class Batch:
    """Some rows as the file has them.

    The columns do not carry the user's names, which polars would take for patterns. `lines` numbers
    the rows for messages.
    """

    columns: list[pl.Series]
    lines: Sequence[int]
    notes: list[Note] = field(default_factory=list)


# Makes a batch, on any thread. It is told the decimal mark of each column, by position, that is
# known to hold fractions, and may deliver those columns as numbers to save time.
Load = Callable[[Mapping[int, str]], Batch]


@dataclass(frozen=True)
class Source:
    """A table that can be read any number of times."""

    header: list[str]
    loads: Callable[[], Iterator[Load]]
    unit: str  # what `Batch.lines` count: line, row or record
    decimal: str | None = None  # the mark that files of this kind mostly use
    notes: list[Note] = field(default_factory=list)
    late_notes: list[Note] = field(default_factory=list)  # may grow while the source is read
    has_schema: bool = False  # a column has the same dtype in every batch


def rows_per_piece(width: int, row_bytes: float, piece_bytes: int) -> int:
    # Every column of every piece has a fixed cost, so wide tables get more cells to a piece.
    cells = min(max(800_000, 4_000 * width), 2_000_000)
    return max(1, min(cells // max(width, 1), int(piece_bytes / max(row_bytes, 1))))
