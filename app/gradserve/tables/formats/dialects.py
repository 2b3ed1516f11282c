"""Parsing regular delimited text, with numbers as numbers wherever that changes nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

import polars as pl

from gradserve.tables.formats.decoding import count
from gradserve.tables.values.cells import BLANK_WORDS, filled_rows

# A dash may prove to be a zero, and the other marks would upset the counts of marks.
_PLAIN_BLANKS = {word for word in BLANK_WORDS if not set(word) & set("-–—.")}
_LONGEST = len("#N/A")  # of those that are looked for beyond the first rows


@dataclass
class Dialect:
    separator: str
    width: int
    keep_totals: bool
    blank: str | None = None  # the word, such as NA, that is expected among numbers


def parse(data: bytes, dialect: Dialect, decimals: Mapping[int, str]) -> list[pl.Series] | None:
    """The columns as text, but for those in `decimals` if they hold plain numbers and blanks."""
    decimal, blank = max(decimals.values(), default="."), dialect.blank
    numbers = {position for position, mark in decimals.items() if mark == decimal}
    if numbers and (columns := _read_csv(data, dialect, numbers, decimal, blank)):
        # With a decimal comma polars also accepts a point, and would read 1.234 as a fraction.
        has_points = decimal == "," and b"." in data
        points_in_text = not has_points or count(data, ".") == count_in_text(columns, ".")
        # A row of such words is a row, and must not be taken for an empty one.
        if points_in_text and (not blank or filled_rows(columns) is None):
            return columns
    columns = _read_csv(data, dialect, set(), ".", None)
    if columns and numbers:
        texts = (columns[position] for position in sorted(numbers))
        short = (cells.filter(cells.str.len_bytes() <= _LONGEST).head(200) for cells in texts)
        dialect.blank = blank_word(chain.from_iterable(short), dialect.separator) or blank
    return columns


def blank_word(cells: Iterable[str], separator: str) -> str | None:
    return next((c for c in cells if c.lower() in _PLAIN_BLANKS and separator not in c), None)


def count_in_text(columns: list[pl.Series], character: str) -> int:
    text = (column for column in columns if column.dtype == pl.String)
    return sum(int(column.str.count_matches(character, literal=True).sum()) for column in text)


def _read_csv(
    data: bytes, dialect: Dialect, numbers: set[int], decimal: str, blank: str | None
) -> list[pl.Series] | None:
    schema = {f"c{p}": pl.Float64() if p in numbers else pl.String() for p in range(dialect.width)}
    # Without a line before them, rows that begin like a compressed file would be inflated.
    padding = b"" if data[:1] in b'-0123456789"' else b"\n"
    try:
        return pl.read_csv(
            padding + data,
            has_header=False,
            skip_lines=len(padding),
            schema=schema,
            separator=dialect.separator,
            decimal_comma=decimal == ",",
            null_values={f"c{p}": blank for p in numbers} if blank else None,
        ).get_columns()
    except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):
        return None
