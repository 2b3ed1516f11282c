"""Cells as arrays: quantities as numbers, categories as level codes."""

from collections.abc import Mapping
from itertools import chain
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gradserve.features.encoding import Encoding
from gradserve.features.terms import Category
from gradserve.regression.design import Floats, Indices
from gradserve.schemas.training import DatePart
from gradserve.tables import MICROSECONDS_A_DAY, cell_label, typed_json

UNSEEN = -1
BLANK = -2  # in a category that had no blanks in training


class Cells(NamedTuple):
    numbers: Floats  # (rows, quantities); NaN is a blank
    codes: Indices  # (rows, categories)
    piece: pl.DataFrame | None = None  # what they were read from, if a level may be unseen

    def rows(self, chosen: Indices) -> "Cells":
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


def request_cells(encoding: Encoding, data: Any) -> Cells:
    """From records, or from columns as lists or arrays, however a request brought them."""
    if isinstance(data, dict):
        if cells := _plain_cells(encoding, data):
            return cells
        data = {name: c.tolist() if isinstance(c, np.ndarray) else c for name, c in data.items()}
    return cells_of(encoding, typed_json(data, encoding.types, encoding.conventions))


def _plain_cells(encoding: Encoding, columns: Mapping[str, Any]) -> Cells | None:
    """Bare numbers and known labels have only one reading, so they need no table reader."""
    layout = encoding.layout
    try:
        numbers = [columns[quantity.column] for quantity in layout.quantities]
        labels = [columns[category.column] for category in layout.categories]
        [rows] = {len(column) for column in chain(numbers, labels)}
        if (
            not rows
            or "date" in encoding.types.values()
            or {str, dict} & set(map(type, numbers + labels))
        ):
            return None
        codes = [
            [category.codes[label] for label in column]
            for category, column in zip(layout.categories, labels, strict=True)
        ]
        bare, sentinels = _bare_numbers(numbers), encoding.conventions.sentinels
        if sentinels and np.isin(bare, sentinels).any():
            return None
        return Cells(
            bare.reshape(len(numbers), rows).T,
            np.array(codes, dtype=np.intp).reshape(len(labels), rows).T,
        )
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _bare_numbers(columns: list[Any]) -> Floats:
    if all(isinstance(column, np.ndarray) and column.dtype.kind in "fiu" for column in columns):
        return np.array(columns, dtype=float)
    values = list(chain.from_iterable(columns))
    if (kinds := set(map(type, values))) <= {float, int, type(None)}:
        return np.array(values, dtype=float)
    # Python's float also takes 1_0, nan and the digits of any script.
    if kinds == {str} and (joined := "".join(values)).isascii() and "_" not in joined:
        numbers = list(map(float, values))
        if isfinite(sum(numbers)):
            return np.array(numbers)
    raise ValueError


def numbers_in(column: pl.Series) -> Floats:
    if column.dtype == pl.Float64:
        return column.to_numpy()
    days: Floats = column.alias("date").cast(pl.Int64).to_numpy() / MICROSECONDS_A_DAY
    return days


def labels_in(column: pl.Series, part: DatePart | None) -> pl.Series:
    """A column as a category: its own text, its numbers spelt out, or one part of its dates."""
    column = column.alias("label")  # polars would read a name such as ^a$ as a pattern
    if part:
        parts = {"month": column.dt.month, "weekday": column.dt.weekday, "hour": column.dt.hour}
        return parts[part]().cast(pl.String)
    if column.dtype == pl.String:
        return column
    values = column.drop_nulls().unique()
    labels = [cell_label(value) for value in values]
    return column.replace_strict(values, labels, default=None, return_dtype=pl.String)


def codes_in(piece: pl.DataFrame, category: Category) -> Indices:
    known = category.codes
    labels = labels_in(piece.get_column(category.column), category.part)
    spellings = [label for label in known if label is not None]
    places = labels.cast(pl.Enum(spellings), strict=False).to_physical()
    lookup = np.array([*(known[label] for label in spellings), UNSEEN])
    if places.has_nulls():
        places = places.cast(pl.Int64).fill_null(-1)
    codes: Indices = lookup[places.to_numpy()]
    if labels.has_nulls():
        codes[labels.is_null().to_numpy()] = known.get(None, BLANK)
    return codes
