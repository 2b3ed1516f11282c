"""Text that has only one reading, such as 42 or 2024-01-31, as a program would have sent it."""

import polars as pl

from gradserve.schemas.datasets import ReadOptions
from gradserve.tables.values.dates import date_format_of, iso_dates
from gradserve.tables.values.readings import Reading


def as_values(cells: pl.Series, reading: Reading, options: ReadOptions) -> pl.Series:
    """A column as whole numbers or datetimes, if every cell is plainly that. Otherwise as it is.

    Values need no telling apart by their spelling, which is most of the cost of reading text.
    """
    if cells.dtype != pl.String or reading.fault or options.missing_values:
        return cells
    values = None
    if reading.type == "date" and not date_format_of(reading):
        values = iso_dates(cells)
    elif reading.type == "number" and not (reading.proven or reading.unit or reading.notation):
        values = _whole_numbers(cells)
    return cells if values is None else values


def _whole_numbers(text: pl.Series) -> pl.Series | None:
    values = text.cast(pl.Int64, strict=False)
    if values.null_count() > text.null_count():
        return None
    may_be_codes = text.filter(text.str.starts_with("0"))
    return values if (may_be_codes == "0").all() else None
