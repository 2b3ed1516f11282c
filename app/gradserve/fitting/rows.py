"""A table's rows, wherever they are: in memory, in storage, or read by a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

from gradserve.fitting.progress import Report
from gradserve.regression.design import Indices
from gradserve.tables import NO_CONVENTIONS, Conventions, Profile, profile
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
    conventions: Conventions = NO_CONVENTIONS
    run_rows: int | None = None  # the most that work is given at once, if not a whole piece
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
        if self.run_rows:
            work = partial(_in_runs, work, merge, self.run_rows)
        result: Result = self.run(work, self.pieces(columns), merge, report)
        return result

    def take(self, columns: list[str], numbers: Indices) -> pl.DataFrame:
        """The rows with these numbers, which must be in order."""

        def taken(piece: Readable) -> list[pl.DataFrame]:
            table = piece.read()
            return [table[places_of(numbers, piece.first_row + np.arange(table.height))]]

        return joined(self.reduce(list(dict.fromkeys(columns)), taken, add))


def _in_runs(
    work: Callable[[Readable], Result],
    merge: Callable[[Result, Result], Result],
    size: int,
    piece: Readable,
) -> Result:
    table = piece.read()
    starts = range(0, max(table.height, 1), size)
    runs = (_InMemory(piece.first_row + start, table.slice(start, size)) for start in starts)
    return reduce(merge, map(work, runs))


def sample_numbers(rows: int, size: int) -> Indices:
    """Random row numbers in order, the same however the rows are cut into pieces."""
    if size >= rows:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False, shuffle=False))


def places_of(wanted: Indices, numbers: Indices) -> Indices:
    """Where among some rows' numbers the wanted ones are. Both are in order."""
    if not len(numbers):
        return numbers
    near = wanted[np.searchsorted(wanted, numbers[0]) : np.searchsorted(wanted, numbers[-1] + 1)]
    places = np.searchsorted(numbers, near)
    return places[numbers[places] == near]  # type: ignore[no-any-return]


def add_each(first: list[Any], second: list[Any]) -> list[Any]:
    """A merge for results that are lists of sums."""
    return list(map(add, first, second))


def joined(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables, rechunk=True)


@dataclass(frozen=True)
class _InMemory:
    first_row: int
    table: pl.DataFrame

    def read(self) -> pl.DataFrame:
        return self.table
