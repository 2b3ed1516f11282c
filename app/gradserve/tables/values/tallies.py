"""Counting what kinds of cell a column holds.

Tallies add up across pieces, so a column's type rests on all of its cells, however they were cut.
"""

import re
from collections import Counter

import polars as pl

from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.tables.values.cells import (
    DATETIME,
    as_text,
    split,
    stripped,
    where,
    without_blank_words,
)
from gradserve.tables.values.dates import DAY_FIRST, MONTH_FIRST, spelled_dates
from gradserve.tables.values.numbers import CURRENCY, currencies_in, plain_numbers, spelled_numbers

Tally = Counter[str]

# Besides these kinds there is one for each convention, counting the cells that only it can read:
# "." for 0.5, "," for 0,5, DAY_FIRST for 31/01/2024 and MONTH_FIRST for 1/31/2024.
NUMBER = "number"  # the same under either decimal mark
CODE = "code"  # digits with a leading zero: 02134
POINT_OR_THOUSANDS = "1.234"
COMMA_OR_THOUSANDS = "1,234"
DATE = "date"  # the same in either order
EITHER_ORDER = "01/02/2024"
MEASURE = "measure"  # a number and a word: 12 kg
BLANK_WORD = "blank word"
TEXT = "text"
SIGN = "currency "  # followed by a sign that the column uses

FRACTIONS = (".", ",", POINT_OR_THOUSANDS, COMMA_OR_THOUSANDS)
NUMBERS = (NUMBER, CODE, *FRACTIONS)
DATES = (DATE, DAY_FIRST, MONTH_FIRST, EITHER_ORDER)

_CODE = "^0[0-9]+$"
_POINT_OR_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
# Plain numbers that only the decimal mark # can explain, unlike 1#234.
_PROOF = r"-?(?:[0-9]{1,15}[#](?:[0-9]{1,2}|[0-9]{4,20})|(?:0|[0-9]{4,15})[#][0-9]{3})"
_MEASURE = r"^(?:[<>~≈≤≥]=? ?|(?:about|approx\.?|ca\.?) )?-?[0-9][0-9.,]*(?: ?[^0-9 ]{1,10}[23]?)?$"
# Wider than any number or date, and far quicker to rule out.
_MAYBE_VALUE = rf"^[^0-9A-Za-z]*(?:{CURRENCY}|[A-Za-z]{{2,9}}\.? )?[^0-9A-Za-z]*[0-9]"


def tally(cells: pl.Series, wanted: ColumnType | None, options: ReadOptions) -> Tally:
    """Counts the cells of each kind. With a `wanted` type, the other types are not tried."""
    if cells.dtype == DATETIME:
        return Tally({DATE: cells.count()})
    real, text = (None, as_text(cells)) if wanted == "date" else split(cells)
    counts = Tally({NUMBER: 0 if real is None else real.count()})
    if text is not None and wanted != "date" and not options.missing_values:
        text = _count_plain_numbers(text, counts)
    if text is not None and text.count():
        _count_spellings(text, counts, wanted, options)
    return counts


def currency_tally(signs: list[str]) -> dict[str, int]:
    return {SIGN + sign: 1 for sign in signs}


def _count_plain_numbers(text: pl.Series, counts: Tally) -> pl.Series:
    """Counts the commonest cells the quick way, and returns the others."""
    opening = text.head(20).drop_nulls().to_list()
    for mark in ".,":
        if any(map(re.compile(_PROOF.replace("#", mark)).fullmatch, opening)):
            # The mark is proven, and the kinds of the other numbers no longer matter.
            plain = plain_numbers(text, mark).is_not_null()
            counts[mark] += int(plain.sum())
            return text.filter(~plain)
    plain = plain_numbers(text, ".").is_not_null()
    if not plain.any():
        return text
    numbers = text if plain.all() else text.filter(plain)
    pointed = _matches(numbers, r"\.")
    torn = _matches(numbers, _POINT_OR_THOUSANDS) if pointed else 0
    codes = _matches(numbers, _CODE) if pointed < len(numbers) else 0
    others = len(numbers) - pointed - codes
    counts.update({".": pointed - torn, POINT_OR_THOUSANDS: torn, CODE: codes, NUMBER: others})
    return text.filter(~plain)


def _count_spellings(
    text: pl.Series, counts: Tally, wanted: ColumnType | None, options: ReadOptions
) -> None:
    distinct, rows = text.rename("").value_counts().get_columns()
    distinct = stripped(distinct, options.missing_values)
    filled = without_blank_words(distinct)
    counts[BLANK_WORD] += int(rows.filter(distinct.is_not_null() & filled.is_null()).sum())
    maybe = filled.str.contains(_MAYBE_VALUE if options.date_format is None else "[0-9]")
    counts[TEXT] += int(rows.filter(~maybe).sum())
    filled, rows = filled.filter(maybe), rows.filter(maybe)

    def take(kinds: dict[str, pl.Series]) -> None:
        """Counts each cell under the first kind that marks it, and leaves the unmarked."""
        nonlocal filled, rows
        left = filled.is_not_null()
        for kind, marked in kinds.items():
            marked = left & marked.fill_null(False)
            counts[kind] += int(rows.filter(marked).sum())
            left &= ~marked
        filled, rows = filled.filter(left), rows.filter(left)

    if len(filled) and wanted != "date":
        point, comma = spelled_numbers(filled, "."), spelled_numbers(filled, ",")
        numbers = where(point.is_not_null() | comma.is_not_null(), filled)
        counts.update(currency_tally(currencies_in(numbers)))
        take(
            {
                CODE: filled.str.contains(_CODE),
                NUMBER: point == comma,
                POINT_OR_THOUSANDS: point.abs() < comma.abs(),
                COMMA_OR_THOUSANDS: point.abs() > comma.abs(),
                ".": point.is_not_null(),
                ",": comma.is_not_null(),
            }
        )
    if len(filled) and wanted != "number":
        take({DATE: spelled_dates(filled, options.date_format).is_not_null()})
    if len(filled) and wanted != "number":
        day, month = spelled_dates(filled, DAY_FIRST), spelled_dates(filled, MONTH_FIRST)
        take(
            {
                EITHER_ORDER: day.is_not_null() & month.is_not_null(),
                DAY_FIRST: day.is_not_null(),
                MONTH_FIRST: month.is_not_null(),
            }
        )
    if len(filled):
        take({MEASURE: filled.str.contains(_MEASURE), TEXT: filled.is_not_null()})


def _matches(text: pl.Series, pattern: str) -> int:
    return int(text.str.contains(pattern).sum())
