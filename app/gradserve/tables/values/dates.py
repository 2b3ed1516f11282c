"""Dates as people write them, to naive datetimes. Those with a zone come out in UTC."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import polars as pl

from gradserve.tables.conventions import Epoch, Style
from gradserve.tables.values.cells import DATETIME, as_text, stripped, value_text, where

# An *order* says how to read 01/02/2024: one of these two, the user's format, or None to refuse it.
DAY_FIRST = "day first"
MONTH_FIRST = "month first"

_N, _YY, _YEAR, _MONTH = "[0-9]{1,2}", "[0-9]{2}", "[1-9][0-9]{3}", "[A-Za-z]{3,9}"
_ISO_DAY = f"{_YEAR}-{_YY}-{_YY}"
_SECONDS = rf"{_YY}:{_YY}:{_YY}(?:\.[0-9]{{1,9}})?"

# Shapes pick the format, since the parser alone would take 1-2-3 for a day in the year 1.
_ISO = {
    _ISO_DAY: "%Y-%m-%d",
    f"{_ISO_DAY} {_SECONDS}": "%Y-%m-%d %H:%M:%S%.f",
    f"{_ISO_DAY}T{_SECONDS}": "%Y-%m-%dT%H:%M:%S%.f",
    f"{_ISO_DAY}T{_SECONDS}Z": "%Y-%m-%dT%H:%M:%S%.fZ",
}
_CLEAR = {
    f"{_YEAR}-{_N}-{_N}": "%Y-%m-%d",
    f"{_YEAR}/{_N}/{_N}": "%Y/%m/%d",
    rf"{_YEAR}\.{_YY}\.{_YY}": "%Y.%m.%d",
    f"{_YEAR}年{_N}月{_N}日": "%Y年%m月%d日",
    f"{_N} {_MONTH} {_YEAR}": "%d %B %Y",
    f"{_N}-{_MONTH}-{_YEAR}": "%d-%B-%Y",
    f"{_N}/{_MONTH}/{_YEAR}": "%d/%B/%Y",
    f"{_N}-{_MONTH}-{_YY}": "%d-%B-%y",
    f"{_MONTH} {_N}, {_YEAR}": "%B %d, %Y",
    f"{_MONTH} {_N} {_YEAR}": "%B %d %Y",
    f"{_MONTH} {_YEAR}": "%B %Y",
    f"{_YEAR}-{_YY}": "%Y-%m",
    f"{_YEAR}/{_YY}": "%Y/%m",
    f"{_YY}/{_YEAR}": "%m/%Y",
    f"{_YY}-{_YEAR}": "%m-%Y",
    rf"{_YY}\.{_YEAR}": "%m.%Y",
    f"{_MONTH}-{_YEAR}": "%B-%Y",
    f"{_MONTH}-{_YY}": "%B-%y",
    "[0-9]{8}T[0-9]{6}": "%Y%m%dT%H%M%S",
    "[0-9]{8}T[0-9]{6}Z": "%Y%m%dT%H%M%SZ",
    "[0-9]{8}": "%Y%m%d",
}
_ORDERED = {
    DAY_FIRST: {
        f"{_N}/{_N}/{_YEAR}": "%d/%m/%Y",
        f"{_N}-{_N}-{_YEAR}": "%d-%m-%Y",
        f"{_N}/{_N}/{_YY}": "%d/%m/%y",
        rf"{_N}\.{_N}\.{_YEAR}": "%d.%m.%Y",
        rf"{_YY}\.{_YY}\.{_YY}": "%d.%m.%y",
    },
    MONTH_FIRST: {
        f"{_N}/{_N}/{_YEAR}": "%m/%d/%Y",
        f"{_N}-{_N}-{_YEAR}": "%m-%d-%Y",
        f"{_N}/{_N}/{_YY}": "%m/%d/%y",
    },
}
_CLOCK = (
    rf"[T ,]+(?<hour>{_N}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s?(?<half>[AaPp][Mm])?\s?(?:Z|UTC|GMT)?"
    r"(?:(?<sign>[+-])(?<zone_hour>[01][0-9]):?(?<zone_minute>[0-5][0-9])?)?$"
)
_MONTHS = "janfebmaraprmayjunjulaugsepoctnovdec"
_QUARTERS = {"Q1": "01", "Q2": "04", "Q3": "07", "Q4": "10"}
# How a count is written, the microseconds in each step, and the step at which 1970 begins.
_EPOCHS = {
    "days": (r"^[1-9][0-9]{4}(?:[.,][0-9]+)?$", 86_400e6, 25_569),
    # A shorter count is of seconds, unless it makes a round hour of early 1970.
    "milliseconds": ("^(?:0|-?[0-9]{11,14}|-?[0-9]{2,5}0{5})$", 1e3, 0),
}
_EARLIEST, _LATEST = datetime(1000, 1, 1), datetime.max


class Dates(NamedTuple):
    values: pl.Series
    misfits: pl.Series | None  # the rows that hold something other than a date or a blank


def read_dates(cells: pl.Series, style: Style, missing_values: Sequence[str]) -> Dates:
    if cells.dtype == DATETIME and not missing_values:
        return Dates(cells, None)
    text = as_text(cells)
    if not missing_values and not date_format_of(style) and (values := iso_dates(text)) is not None:
        return Dates(values, None)
    distinct = text.unique()
    filled = value_text(stripped(distinct, missing_values))
    found = spelled_dates(filled, style.convention, style.epoch)
    values = text.replace_strict(distinct, found, return_dtype=DATETIME)
    unread = distinct.filter(filled.is_not_null() & found.is_null())
    return Dates(values, text.is_in(unread.implode()).arg_true() if len(unread) else None)


def iso_dates(text: pl.Series) -> pl.Series | None:
    """If all the cells are in one of ISO's usual shapes."""
    values = _like_first(text, text, _ISO)[1]
    return values if values.null_count() == text.null_count() else None


def date_format_of(style: Style) -> str | None:
    return style.convention if style.type == "date" and style.convention not in _ORDERED else None


def order_of(convention: str | None) -> str | None:
    """The order itself, or the one that a format starts with."""
    if convention in _ORDERED:
        return convention
    return {"%d": DAY_FIRST, "%e": DAY_FIRST, "%m": MONTH_FIRST}.get((convention or "")[:2])


def may_be_days(cells: Collection[str]) -> bool:
    """Whether the numbers in jan-01 … mar-30 behave like days rather than years: they outnumber
    the months, and either reach a month's end or keep to one stretch of the year."""
    months = {_MONTHS.find(cell[:3]) // 3 for cell in cells}
    numbers = {int(cell[-2:]) for cell in cells}
    if len(numbers) <= len(months) or not 1 <= min(numbers) <= max(numbers) <= 31:
        return False
    return max(numbers) >= 28 or max(months) - min(months) + 1 == len(months) < 12


def spelled_dates(text: pl.Series, order: str | None, epoch: Epoch | None = None) -> pl.Series:
    """Stripped text as dates. Null where it is none."""
    shapes = _CLEAR | _ORDERED.get(order or "", {})
    given: dict[str, str] = {}
    if order and order not in _ORDERED:
        given = {"(?s:.*)": order.replace(".%f", "%.f")}
    values = _by_shape(text, given | _ISO)
    if values.null_count() > text.null_count():
        rest = _quarters_as_months(where(values.is_null(), text))
        days = _by_shape(rest.str.replace(_CLOCK, ""), given | shapes)
        if days.count():
            values = values.fill_null(days + _time_of_day(rest))
        if epoch:
            values = values.fill_null(_counted(rest, epoch))
    # A year below 1000 is a two-digit year read by the wrong format, or a placeholder.
    return where((values >= _EARLIEST) & (values <= _LATEST), values)


def _quarters_as_months(text: pl.Series) -> pl.Series:
    if not text.str.contains("Q", literal=True).any():
        return text
    text = text.str.replace(f"^(Q[1-4])[ /-]?({_YEAR})$", "${2}${1}")
    months = text.str.replace("[ /-]?Q", "-Q").str.replace_many(_QUARTERS)
    return where(text.str.contains(f"^{_YEAR}[ /-]?Q[1-4]$"), months).fill_null(text)


def _counted(text: pl.Series, epoch: Epoch) -> pl.Series:
    shape, step, start = _EPOCHS[epoch]
    counts = where(text.str.contains(shape), text).str.replace(",", ".").cast(pl.Float64)
    milliseconds = ((counts - start) * (step / 1e3)).round().cast(pl.Int64)
    return (milliseconds * 1000).cast(DATETIME)


def _by_shape(text: pl.Series, formats: Mapping[str, str]) -> pl.Series:
    values = pl.Series(dtype=DATETIME).clear(len(text))
    untried = dict(formats)
    while untried:
        # A cell that is still unread names the next shape, so unused shapes cost nothing.
        unread = text.filter(values.is_null() & text.str.contains(f"^(?:{'|'.join(untried)})$"))
        shape, found = _like_first(text, unread, untried)
        if shape is None:
            break
        values = values.zip_with(values.is_not_null(), found)
        del untried[shape]
    return values


def _like_first(
    text: pl.Series, examples: pl.Series, formats: Mapping[str, str]
) -> tuple[str | None, pl.Series]:
    """The shape of the first example, and the dates among the cells that share it."""
    example = examples.drop_nulls().first()
    for shape, format in formats.items():
        if isinstance(example, str) and re.fullmatch(shape, example):
            cell = pl.when(pl.first().str.contains(f"^{shape}$")).then(pl.first())
            cased = cell.str.to_titlecase() if format.startswith("%B") else cell
            date = cased.str.to_datetime(format, time_unit="us", strict=False, cache=False)
            if "%y" in format:  # polars would put a birth in 1965 into 2065
                date = (
                    pl.when(date.dt.year() >= 2050).then(date.dt.offset_by("-100y")).otherwise(date)
                )
            return shape, text.to_frame().select(date.dt.replace_time_zone(None)).to_series()
    return None, pl.Series(dtype=DATETIME).clear(len(text))


def _time_of_day(text: pl.Series) -> pl.Series:
    """The time since midnight in UTC: zero where there is no clock, null for an impossible one."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    hour, half = part("hour"), pl.col("half").str.to_lowercase()
    hours = (
        pl.when(half.is_null() & (hour < 24))
        .then(hour)
        .when(half.is_not_null() & (hour <= 12))
        .then(hour % 12 + 12 * (half == "pm"))
    )
    zone = part("zone_hour") * 60 + part("zone_minute")
    minutes = hours * 60 + part("minute") + pl.when(sign="-").then(zone).otherwise(-zone)
    microseconds = ((minutes * 60 + part("second")) * 1e6).round().cast(pl.Int64)
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    return parts.select(microseconds.cast(pl.Duration("us"))).to_series()
