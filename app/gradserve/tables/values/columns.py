"""Reading one column of one batch in a given way."""

from dataclasses import dataclass, replace

import polars as pl

from gradserve import limits
from gradserve.errors import quoted
from gradserve.schemas.datasets import ReadOptions
from gradserve.tables.conventions import Style
from gradserve.tables.refusals import long_cell
from gradserve.tables.values.cells import as_text, labels, stripped
from gradserve.tables.values.dates import DAY_FIRST, MONTH_FIRST, read_dates
from gradserve.tables.values.numbers import LEDGER_DASH, read_numbers
from gradserve.tables.values.readings import Reading, notations
from gradserve.tables.values.scales import PERCENT_SIGN, is_scaled, written_otherwise
from gradserve.tables.values.tallies import SIGN, UNIT, Tally, named
from gradserve.tables.values.units import CLOCK


@dataclass(frozen=True, slots=True)
class Converted:
    values: pl.Series
    culprit: int | None = None  # the first row that the reading cannot account for
    counts: dict[str, int] | None = None  # the tally, where converting has already given it


def convert(columns: list[pl.Series], reading: Reading, options: ReadOptions) -> list[Converted]:
    """Columns of one length and dtype, which share the fixed cost of being read alike.

    One with a fault stays text, so that nothing in it is lost.
    """
    height, signs = len(columns[0]), list[str]()
    cells = pl.concat(column.rename("") for column in columns) if columns[1:] else columns[0]
    if reading.type == "category":
        values = respelled(labels(cells, options.missing_values), reading)
        misfits = None
    else:
        values, misfits, signs = _read(cells, reading, options)
    if reading.fault == "ambiguous":
        other = replace(reading, convention="," if reading.type == "number" else MONTH_FIRST)
        misfits = (values != _read(cells, other, options)[0]).arg_true()
    if reading.fault == "scale":
        misfits = written_otherwise(cells, values, reading)
    if reading.fault:
        values = stripped(as_text(cells), options.missing_values)
    culprits = {} if misfits is None else _first_of_each(misfits, height)
    if columns[1:]:
        parts = (values.slice(n * height, height) for n in range(len(columns)))
        return [Converted(part, culprits.get(n)) for n, part in enumerate(parts)]
    plain = not (reading.unit or is_scaled(reading) or PERCENT_SIGN in signs)
    settled = reading.proven and plain and not (culprits or reading.fault)
    if settled and reading.convention and not _hides_dashes(cells, values):
        counts = {reading.convention: values.count(), **{SIGN + sign: 1 for sign in signs}}
        return [Converted(values, counts=counts)]
    return [Converted(values, culprits.get(0))]


def respelled(levels: pl.Series, style: Style) -> pl.Series:
    if not style.spellings:
        return levels
    strange = (label for label in levels.unique().drop_nulls() if label not in style.spellings)
    changes = {label: level for label in strange if (level := style.speller(label)) != label}
    return levels.replace(changes) if changes else levels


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
    name: str, reading: Reading, cell: str | None, counts: Tally, *, scoring: bool
) -> str:
    """Why a column cannot be used, and the way out. `cell` comes from `quote_cell`."""
    column = f"Column {quoted(name)}"
    last_resort = "" if scoring or reading.span else ", or make the column a category with `types`"
    if reading.fault == "currencies":
        signs = notations(reading, counts)
        return f"{column} mixes the currencies {quoted(*signs)}. Convert the amounts to one."
    if reading.fault == "units":
        found = [*notations(reading, counts), reading.unit != CLOCK and reading.unit]
        units = quoted(*dict.fromkeys(filter(None, [*found, *named(counts, UNIT)])))
        example = f", as in {cell}" if cell else ""
        return f"{column} mixes the units {units}{example}. Convert them to one{last_resort}."
    if reading.fault == "percent":
        return f"{column} mixes percentages with plain numbers. Write all alike{last_resort}."
    if reading.fault == "scale":
        return f"{column} {_other_scale(reading, cell or 'one cell')}{last_resort}."
    if reading.fault == "yearless":
        return (
            f"{column} is ambiguous: in a date such as Jan-21, the number may be the day or the "
            f"year. Add the year to days, set `date_format` to %b-%y for months{last_resort}."
        )
    if reading.unit == CLOCK and reading.fault == "misfit":
        return f"{column} holds times, but {cell or 'one cell'} is none. Correct it{last_resort}."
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
    return (
        f"{column} holds {reading.type}s, but {cell or 'one cell'} is not {expected}. Correct it, "
        f"list it in `missing_values`, set `{override}`{last_resort}."
    )


def _other_scale(reading: Reading, cell: str) -> str:
    if reading.unit == CLOCK:
        return (
            f"holds times, but {cell} is a plain number, which may count hours, minutes or "
            f"seconds. Write it as {reading.notation or 'a time'}"
        )
    if is_scaled(reading):
        return (
            f"holds percentages, but {cell} has no % sign, and the numbers are too large to "
            "be sure that they are fractions. Add the sign"
        )
    return (
        f"holds plain numbers, but {cell} is a percentage, and 15% would be read as 0.15, far "
        "below them. Write it without the sign"
    )


def _order_in_words(order: str | None) -> str:
    if order in (DAY_FIRST, MONTH_FIRST):
        return f" with the {order}"
    return f" in the format {order}" if order else ""


def _first_of_each(rows: pl.Series, height: int) -> dict[int, int]:
    """Of rows in columns that stand end to end, the first in each column."""
    firsts = rows.filter((rows // height).is_first_distinct())
    return dict(divmod(row, height) for row in firsts)


def _hides_dashes(cells: pl.Series, values: pl.Series) -> bool:
    if values.null_count() == cells.null_count():
        return False
    return as_text(cells.filter(values.is_null())).str.contains(LEDGER_DASH).any()


def _read(
    cells: pl.Series, style: Style, options: ReadOptions
) -> tuple[pl.Series, pl.Series | None, list[str]]:
    if style.type == "number":
        return read_numbers(cells, style, options.missing_values)
    return *read_dates(cells, style, options.missing_values), []
