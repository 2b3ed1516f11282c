"""Reading one column of one batch in a given way."""

from dataclasses import dataclass

import polars as pl

from gradserve import limits
from gradserve.errors import quoted
from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.tables.refusals import long_cell
from gradserve.tables.values.cells import as_text, labels, stripped
from gradserve.tables.values.dates import DAY_FIRST, MONTH_FIRST, read_dates
from gradserve.tables.values.numbers import read_numbers
from gradserve.tables.values.readings import Reading
from gradserve.tables.values.tallies import currency_tally


@dataclass(frozen=True, slots=True)
class Converted:
    values: pl.Series
    culprit: int | None = None  # the first row that the reading cannot account for
    counts: dict[str, int] | None = None  # the tally, where converting has already given it


def convert(cells: pl.Series, reading: Reading, options: ReadOptions) -> Converted:
    """The typed values. A column with a fault stays text, so that nothing in it is lost."""
    if reading.type == "category":
        return Converted(labels(cells, options.missing_values))
    values, misfits, signs = _read(cells, reading.type, reading.convention, options)
    culprit = None if misfits is None else misfits[0]
    if reading.fault == "ambiguous":
        other = "," if reading.type == "number" else MONTH_FIRST
        culprit = (values != _read(cells, reading.type, other, options)[0]).arg_true().first()
    if reading.fault:
        return Converted(stripped(as_text(cells), options.missing_values), culprit)
    if culprit is None and reading.proven and reading.convention:
        counts = {reading.convention: values.count(), **currency_tally(signs)}
        return Converted(values, counts=counts)
    return Converted(values, culprit)


def check_cell_length(names: list[str], values: pl.Series) -> None:
    """`values` are the columns of `names`, end to end."""
    if values.dtype == pl.String:
        too_long = values.str.len_chars() > limits.CELL_CHARACTERS
        if too_long.any():
            name = names[too_long.arg_true()[0] * len(names) // len(values)]
            raise long_cell(f"Column {quoted(name)}")


def quote_cell(cells: pl.Series, row: int, place: str) -> str:
    """A cell for a message: '12 approx' on line 7."""
    return f"{quoted(as_text(cells[row : row + 1])[0].strip())} {place}"


def describe_fault(
    name: str, reading: Reading, cell: str | None, signs: list[str], *, scoring: bool
) -> str:
    """Why a column cannot be used, and the way out. `cell` comes from `quote_cell`."""
    column = f"Column {quoted(name)}"
    if reading.fault == "currencies":
        return f"{column} mixes the currencies {quoted(*signs)}. Convert the amounts to one."
    if reading.fault == "ambiguous" and reading.type == "number":
        return (
            f"{column} is ambiguous: in {cell}, the mark may start the decimals or group "
            "thousands. Set `decimal` to '.' or ','."
        )
    if reading.fault == "ambiguous":
        return (
            f"{column} is ambiguous: {cell or 'each date'} may have the day or the month first. "
            "Set `date_format`, for example to %d/%m/%Y or %m/%d/%Y."
        )
    if reading.type == "number":
        expected, override = f"a number with the decimal mark '{reading.convention}'", "decimal"
    else:
        expected, override = f"a date{_order_in_words(reading.convention)}", "date_format"
    last_resort = "" if scoring else ", or make the column a category with `types`"
    return (
        f"{column} holds {reading.type}s, but {cell or 'one cell'} is not {expected}. Correct it, "
        f"list it in `missing_values`, set `{override}`{last_resort}."
    )


def _order_in_words(order: str | None) -> str:
    if order in (DAY_FIRST, MONTH_FIRST):
        return f" with the {order}"
    return f" in the format {order}" if order else ""


def _read(
    cells: pl.Series, type: ColumnType, convention: str | None, options: ReadOptions
) -> tuple[pl.Series, pl.Series | None, list[str]]:
    if type == "number":
        return read_numbers(cells, convention or ".", options.missing_values)
    return *read_dates(cells, convention, options.missing_values), []
