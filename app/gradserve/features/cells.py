"""Cells as arrays: quantities as numbers, categories as level codes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from gradserve.features.encoding import Encoding
from gradserve.features.terms.category import FILLED_LEVEL, Category
from gradserve.regression.design import Floats, Indices
from gradserve.schemas.training import Part
from gradserve.tables import MICROSECONDS_A_DAY, cell_label

UNSEEN = -1
BLANK = -2  # in a category that had no blanks in training


class Cells(NamedTuple):
    numbers: Floats  # (rows, quantities); NaN is a blank
    codes: Indices  # (rows, categories)
    piece: pl.DataFrame | None = None  # what they were read from, if a level may be unseen

    def rows(self, chosen: Indices | slice) -> "Cells":
        return Cells(self.numbers[chosen], self.codes[chosen])


def cells_of(encoding: Encoding, piece: pl.DataFrame) -> Cells:
    layout = encoding.layout
    numbers = np.empty((len(layout.quantities), piece.height))
    for row, quantity in zip(numbers, layout.quantities, strict=True):
        row[:] = numbers_in(piece.get_column(quantity.column))
    codes = np.empty((len(layout.categories), piece.height), dtype=np.intp)
    for slot, category in enumerate(layout.categories):
        codes[slot] = codes_in(piece, category)
    return Cells(numbers.T, codes.T, piece)


def numbers_in(column: pl.Series) -> Floats:
    if column.dtype == pl.Float64:
        return column.to_numpy()
    days: Floats = column.alias("date").cast(pl.Int64).to_numpy() / MICROSECONDS_A_DAY
    return days


def labels_in(column: pl.Series, part: Part | None) -> pl.Series:
    """A column as a category: its own text, its numbers spelt out, or one part of its cells."""
    column = column.alias("label")  # polars would read a name such as ^a$ as a pattern
    if part == "blank":
        return column.is_null().replace_strict({False: FILLED_LEVEL}, default=None)
    if part:
        parts = {"month": column.dt.month, "weekday": column.dt.weekday, "hour": column.dt.hour}
        return parts[part]().cast(pl.String)
    if column.dtype == pl.String:
        return column
    values = column.drop_nulls().unique()
    labels = [cell_label(value) for value in values]
    return column.replace_strict(values, labels, default=None, return_dtype=pl.String)


def codes_in(piece: pl.DataFrame, category: Category) -> Indices:
    labels = labels_in(piece.get_column(category.column), category.part)
    if 3 * len(labels) < len(category.levels):  # a cast takes time for every level
        codes: Indices = np.array([category.codes.get(label, UNSEEN) for label in labels], np.intp)
    else:
        places = labels.cast(category.labels, strict=False).to_physical()
        codes = places.cast(pl.Int64).fill_null(UNSEEN).to_numpy(writable=True)
    if labels.has_nulls():
        codes[labels.is_null().to_numpy()] = (
            len(category.levels) - 1 if category.levels[-1] is None else BLANK
        )
    return codes
