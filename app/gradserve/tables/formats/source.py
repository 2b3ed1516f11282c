"""What every format hands over: a header, and cells in batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import polars as pl

from gradserve.limits import MIB
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.tables.conventions import NO_CONVENTIONS, Conventions, Epoch
from gradserve.tables.rows.names import name_key

PIECE_BYTES = 16 * MIB


@dataclass(frozen=True)
class ReadRequest:
    """What the caller asks of a file. `features` are a model's columns, when scoring."""

    options: ReadOptions
    max_bytes: int
    piece_bytes: int = PIECE_BYTES
    features: Mapping[str, ColumnType] | None = None
    like: Conventions = NO_CONVENTIONS  # of earlier rows

    def reads(self, cell: str) -> bool:
        """Whether the column under this header cell may be needed."""
        return self.features is None or name_key(cell) in self.feature_keys

    @cached_property
    def feature_keys(self) -> set[str]:
        return set(map(name_key, self.features or ()))

    @property
    def as_released(self) -> bool:
        """The model is one of release 0.1.0, and must get the values that it got then."""
        return self.features is not None and not self.like.columns


@dataclass(frozen=True)
class Batch:
    """Some rows as the file has them.

    The columns do not carry the user's names, which polars would take for patterns. `lines` numbers
    the rows for messages.
    """

    columns: list[pl.Series]
    lines: Sequence[int]
    notes: list[Note] = field(default_factory=list)
    lost: dict[int, str] = field(default_factory=dict)  # by position, why values cannot be had

    def without(self, rows: pl.Series) -> "Batch":
        lines = pl.Series(self.lines, dtype=pl.Int64).filter(~rows).to_list()
        return replace(self, columns=[cells.filter(~rows) for cells in self.columns], lines=lines)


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
    epoch: Epoch | None = None  # in which files of this kind count their dates
    has_row_names: bool = False  # in its first column
    sheet: str | None = None


def with_constants(source: Source, constants: Mapping[str, str]) -> Source:
    """Adds columns that have one cell throughout, unless the source has them already."""
    own = set(map(name_key, source.header))
    added = {name: cell for name, cell in constants.items() if name_key(name) not in own}

    def widened(load: Load, decimals: Mapping[int, str]) -> Batch:
        batch = load({p: mark for p, mark in decimals.items() if p < len(source.header)})
        more = [pl.repeat(cell, len(batch.lines), eager=True) for cell in added.values()]
        return replace(batch, columns=[*batch.columns, *more])

    def loads() -> Iterator[Load]:
        return (partial(widened, load) for load in source.loads())

    return replace(source, header=[*source.header, *added], loads=loads) if added else source


def rows_per_piece(width: int, row_bytes: float, piece_bytes: int) -> int:
    # Every column of every piece has a fixed cost, so wide tables get more cells to a piece.
    cells = min(max(800_000, 4_000 * width), 2_000_000)
    return max(1, min(cells // max(width, 1), int(piece_bytes / max(row_bytes, 1))))
