"""How rows are held out: as the model will meet new ones, at a later time or in a new group."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from gradserve import limits
from gradserve.errors import Invalid, quoted
from gradserve.features.cells import numbers_in
from gradserve.features.selection import Selection, is_identifier
from gradserve.fitting.rows import Rows, sample_numbers
from gradserve.regression.design import Floats, Indices
from gradserve.regression.optima.folds import fold_of
from gradserve.schemas.training import ByGroup, ByTime, TrainOptions
from gradserve.tables import Profile

KEY_ROWS = 100_000  # the sample from which times and groups are learnt
BIN_NUMBERS = 2_000_000  # robust errors hold a number for each bin and term
FEWEST = 4  # times or groups that `auto` holds out; a fit to one or two tells nothing of the next
AMPLE_GROUPS = 8  # an identifier with fewer may be only a kind of row, such as `status_id`
REPEATS = 1.1  # rows for each value, from which an identifier counts as repeating


@dataclass(frozen=True)
class Bins:
    """Rows that share a time or a group share a bin. Past a limit, so do neighbouring ones."""

    columns: list[str]  # with none, a row's time is its number
    seed: int | None  # of the hash that makes a group a number; None for times
    edges: Floats
    shares: Floats  # of the rows

    @classmethod
    def learn(
        cls, columns: list[str], seed: int | None, table: pl.DataFrame, numbers: Indices, most: int
    ) -> "Bins":
        keys = np.sort(_keys(columns, seed, table, numbers))
        edges = np.unique(keys)
        if len(edges) > most:
            edges = np.unique(keys[np.arange(most) * len(keys) // most])
        starts = np.searchsorted(keys, edges)
        return cls(columns, seed, edges, np.diff([*starts, len(keys)]) / len(keys))

    def __len__(self) -> int:
        return len(self.edges)

    def of(self, table: pl.DataFrame, numbers: Indices) -> Indices:
        keys = _keys(self.columns, self.seed, table, numbers)
        return np.searchsorted(self.edges[1:], keys, side="right")


@dataclass(frozen=True)
class Split:
    """Gives each row a cell. A fold is fitted to some cells, and scored on another."""

    by: Literal["rows", "time", "group"]
    column: str | None
    folds: int
    seed: int
    times: Bins | None = None
    groups: Bins | None = None
    copies: float = 1  # rows for each different row, where `groups` are the copies of a row
    other_groups: tuple[Bins, ...] = ()  # of further identifiers, whose rows may be alike too

    @property
    def columns(self) -> list[str]:
        every = (self.times, self.groups, *self.other_groups)
        return [name for bins in every if bins for name in bins.columns]

    @property
    def few_groups(self) -> Bins | None:
        """Groups too few to hold out. What the model says of new rows is then of these groups."""
        unheld = self.by != "group" and self.copies == 1
        return self.groups if unheld and self.groups and len(self.groups) < FEWEST else None

    @property
    def cells(self) -> int:
        return int(self._cell_of_bin.max()) + 1 if self._bins else max(self.folds, 1)

    @property
    def pairs(self) -> list[tuple[list[int], int]]:
        """Each fold's training cells, and its test cell."""
        cells = list(range(self.cells))
        if self.by == "time":
            return [(cells[:test], test) for test in cells[1:]]
        return [(cells[:test] + cells[test + 1 :], test) for test in cells if cells[1:]]

    def cells_of(self, numbers: Indices, times: Indices | None, groups: Indices | None) -> Indices:
        if self._bins:
            return self._cell_of_bin[times if self.by == "time" else groups]
        return fold_of(numbers, self.folds, self.seed) if self.folds else np.zeros_like(numbers)

    @property
    def _bins(self) -> Bins | None:
        if not self.folds or (self.by == "rows" and self.copies == 1):
            return None
        return self.times if self.by == "time" else self.groups

    @cached_property
    def _cell_of_bin(self) -> Indices:
        bins = self._bins
        assert bins
        if self.by != "time":  # groups are in the order of their hashes, which is random
            return np.arange(len(bins)) % self.folds
        # The earlier half is never scored, so that each fold knows nearly as much as the model.
        middles = np.cumsum(bins.shares) - bins.shares / 2
        spans = np.floor((2 * middles - 1) * self.folds).clip(min=-1)
        spans[0] = -1
        return np.unique(spans, return_inverse=True)[1]


def choose_split(rows: Rows, selection: Selection, options: TrainOptions, terms: int) -> Split:
    asked, split = options.validation, Split("rows", None, options.cv_folds, options.seed)
    dates, identifiers = _candidates(rows.profiles, selection, options)
    if not (dates or identifiers or options.standard_errors == "hac"):
        return split
    numbers = sample_numbers(len(rows), KEY_ROWS)
    table = rows.take([*dates, *identifiers, *selection.deciding], numbers)
    usable = selection.usable(table)
    table, numbers = table.filter(usable), numbers[usable.to_numpy()]
    most = max(BIN_NUMBERS // (terms + 1), limits.TERMS // 10)
    if not isinstance(asked, ByTime):
        dates = _times_that_matter(table, dates, selection)
    if not isinstance(asked, ByGroup):
        identifiers = _repeating(table, identifiers, len(rows) * float(usable.to_numpy().mean()))
    if dates or options.standard_errors == "hac":
        split = replace(split, times=Bins.learn(dates[:1], None, table, numbers, most))
    if identifiers:
        first, *others = (Bins.learn([n], split.seed, table, numbers, most) for n in identifiers)
        split = replace(split, groups=first, other_groups=tuple(others))
    if dates and (asked == "auto" or isinstance(asked, ByTime)):
        return replace(split, by="time", column=dates[0])
    if split.groups and asked != "rows" and (asked != "auto" or len(split.groups) >= FEWEST):
        return replace(split, by="group", column=identifiers[0])
    return split


def keeping_copies_together(
    split: Split, selection: Selection, sample: pl.DataFrame, rows: int, terms: int
) -> Split:
    """The same split, unless a sample shows that rows were copied.

    A table of a few categories repeats rows by nature, and new rows will repeat them again. So rows
    count as copies only if they agree far more often than their columns would by chance.
    """
    features, target = list(selection.types), selection.options.target
    if not features or not (pairs := _pairs(_hashes([*features, target], 0, sample))):
        return split
    alike, possible = _hashes(features, 0, sample), sample.height * (sample.height - 1) / 2
    measured = [target] if "number" in selection.types.values() else []
    chances = [_pairs(_hashes([name], 0, sample)) / possible for name in features + measured]
    by_nature = pairs < 20 * possible * np.prod(chances) or pairs < _pairs(alike) / 2
    if by_nature or len(np.unique(alike)) <= terms + 1:
        return split
    most = max(BIN_NUMBERS // (terms + 1), limits.TERMS // 10)
    groups = Bins.learn(features, split.seed, sample, np.arange(sample.height), most)
    return replace(split, groups=groups, copies=1 + pairs / possible * (rows - 1))


def check_split(profiles: list[Profile], selection: Selection, options: TrainOptions) -> None:
    columns = {profile.name: profile for profile in profiles}
    if isinstance(options.validation, ByTime):
        column = columns[options.validation.time]
        if column.problem:
            raise Invalid("unreadable_column", column.problem)
        if column.type == "category":
            detail = f"A time must be a date or a number, but {quoted(column.name)} is a category."
            raise Invalid("wrong_column_type", detail)
    if options.standard_errors == "cluster" and not _candidates(profiles, selection, options)[1]:
        raise no_groups()


def no_groups() -> Invalid:
    detail = 'Clustered errors need two groups or more. Name them: "validation": {"group": column}.'
    return Invalid("no_groups", detail)


def _candidates(
    profiles: list[Profile], selection: Selection, options: TrainOptions
) -> tuple[list[str], list[str]]:
    """The columns that may be the rows' time, and those that may be their group."""
    asked, errors = options.validation, options.standard_errors
    others = [profile for profile in profiles if profile.name not in selection.reserved]
    dates = [p.name for p in others if p.type == "date" and not p.problem]
    # A model that has the identifier as a feature is for the groups that it knows.
    unused = [p for p in others if p.name not in selection.types and not p.is_sequence]
    identifiers = [p.name for p in unused if is_identifier(p.name)]
    if asked != "auto":
        dates, identifiers = dates * (errors == "hac"), identifiers * (errors == "cluster")
    return (
        [asked.time] if isinstance(asked, ByTime) else dates,
        [asked.group] if isinstance(asked, ByGroup) else identifiers,
    )


def _times_that_matter(table: pl.DataFrame, dates: list[str], selection: Selection) -> list[str]:
    """Those that order the rows, and then those that are features."""
    filled = {name: table.get_column(name).alias("time").drop_nulls() for name in dates}
    usable = [n for n, times in filled.items() if 2 * len(times) > table.height]
    usable = [name for name in usable if filled[name].n_unique() >= FEWEST]
    ordering = [n for n in usable if filled[n].is_sorted() or filled[n].is_sorted(descending=True)]
    return ordering + [name for name in usable if name in selection.types]


def _repeating(table: pl.DataFrame, identifiers: list[str], rows: float) -> list[str]:
    """Those whose values repeat: first the coarsest that has ample groups, or else the finest."""
    groups = {}
    for name in identifiers:
        keys = _keys([name], 0, table, np.arange(table.height))
        # Counting pairs, a sample shows repeats however few of a group's rows it holds.
        size = 1 + 2 * _pairs(keys) * (rows - 1) / max(table.height * (table.height - 1), 1)
        if size >= REPEATS and (count := len(np.unique(keys))) > 1:
            groups[name] = count
    return sorted(groups, key=lambda n: (groups[n] < AMPLE_GROUPS, abs(groups[n] - AMPLE_GROUPS)))


def _keys(columns: list[str], seed: int | None, table: pl.DataFrame, numbers: Indices) -> Floats:
    """A blank time is before all others, and a blank identifier is a group of its own."""
    if not columns:
        return numbers.astype(float)
    first = table.get_column(columns[0])
    if seed is None:
        return np.nan_to_num(numbers_in(first), nan=-np.inf)
    hashes = _hashes(columns, seed, table)
    if len(columns) == 1 and first.has_nulls():
        alone = pl.Series(numbers).hash(seed).to_numpy() >> 11
        return np.where(first.is_null().to_numpy(), alone, hashes)
    return hashes


def _hashes(columns: list[str], seed: int, table: pl.DataFrame) -> Floats:
    """Of 53 bits, which a float holds exactly."""
    chosen = pl.DataFrame([table.get_column(name).alias(str(n)) for n, name in enumerate(columns)])
    return (chosen.hash_rows(seed).to_numpy() >> 11).astype(float)  # type: ignore[no-any-return]


def _pairs(keys: Floats) -> int:
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2
