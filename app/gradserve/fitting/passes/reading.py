"""How a piece becomes rows to learn from."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gradserve.features.design import observations
from gradserve.features.encoding import Encoding
from gradserve.features.selection import Selection
from gradserve.fitting.rows import Readable
from gradserve.fitting.splits import Split
from gradserve.regression.design import Floats, Indices, Observations
from gradserve.regression.sums.moments import Basis, Moments, moments


@dataclass(frozen=True)
class Encoded:
    rows: Observations
    numbers: Indices  # in the dataset
    cells: Indices  # of the split
    times: Indices | None  # the split's bins
    groups: Indices | None

    def among(self, cells: list[int] | None) -> Observations:
        return self.rows if cells is None else self.rows[np.flatnonzero(np.isin(self.cells, cells))]

    def moments(self, basis: Basis, cells: int) -> list[Moments]:
        """Of each cell."""
        groups = (
            [np.flatnonzero(self.cells == cell) for cell in range(cells)] if cells > 1 else None
        )
        return moments(self.rows, basis, groups)


@dataclass(frozen=True)
class Reader:
    selection: Selection
    encoding: Encoding
    split: Split

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.selection.columns, *self.split.columns]))

    def usable(self, piece: Readable) -> tuple[pl.DataFrame, Indices]:
        """The rows that are not dropped, and their numbers."""
        table = piece.read()
        numbers = piece.first_row + np.arange(table.height)
        if not self.selection.drops_rows:
            return table, numbers
        usable = self.selection.usable(table)
        return table.filter(usable), numbers[usable.to_numpy()]

    def holding(self, effects: Floats | None, own: Encoded) -> Encoded:
        """With the effects of large pools as an offset, or for squared error off the target."""
        if effects is None:
            return own
        rows, design = own.rows, own.rows.design
        pooled = design.pooled(effects).sum(axis=1)
        if self.encoding.outcome.name == "gaussian":
            return replace(own, rows=replace(rows, target=rows.target - pooled))
        offset = pooled if design.offset is None else pooled + design.offset
        return replace(own, rows=replace(rows, design=replace(design, offset=offset)))

    def encode(self, table: pl.DataFrame, numbers: Indices) -> Encoded:
        split = self.split
        times = split.times.of(table, numbers) if split.times else None
        groups = split.groups.of(table, numbers) if split.groups else None
        rows = observations(self.encoding, table, self.selection.options.weights)
        return Encoded(rows, numbers, split.cells_of(numbers, times, groups), times, groups)
