"""A table's rows, wherever they are: in memory, in storage, or read by a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import polars as pl

from gradserve.fitting.progress import Report
from gradserve.tables import Profile, profile
from gradserve.threads import on_threads

Result = TypeVar("Result")


class Readable(Protocol):
    """Some columns of a piece."""

    @property
    def first_row(self) -> int: ...

    def read(self) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Rows:
    profiles: list[Profile]
    pieces: Callable[[list[str]], Sequence[Readable]]  # for these columns
    run: Callable[..., Any] = on_threads  # or any function like it
    # The latest summary, by what it depends on, so that trying other rates reads no rows.
    memory: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pl.DataFrame, piece_rows: int = 100_000) -> "Rows":
        """From columns that are typed as the table reader types them."""

        def pieces(names: list[str]) -> list[_InMemory]:
            chosen = pl.DataFrame([table.get_column(name) for name in names])
            starts = range(0, table.height, piece_rows)
            return [_InMemory(start, chosen.slice(start, piece_rows)) for start in starts]

        return cls(profile(table), pieces)

    def __len__(self) -> int:
        return self.profiles[0].rows

    def reduce(
        self,
        columns: list[str],
        work: Callable[[Readable], Result],
        merge: Callable[[Result, Result], Result],
        report: Report = lambda _: None,
    ) -> Result:
        """A pass: work on every piece, and merge the results in the pieces' order."""
        result: Result = self.run(work, self.pieces(columns), merge, report)
        return result


@dataclass(frozen=True)
class _InMemory:
    first_row: int
    table: pl.DataFrame

    def read(self) -> pl.DataFrame:
        return self.table
