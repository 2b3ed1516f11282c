"""Counting what kinds of cell a column holds.

Tallies add up across pieces, so a column's type rests on all of its cells, however they were cut.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gradserve.schemas.datasets import ReadOptions
from gradserve.tables.conventions import Style
from gradserve.tables.values.cells import (
    BLANK_WORDS,
    DATETIME,
    as_text,
    split,
    stripped,
    value_text,
    where,
)
from gradserve.tables.values.dates import DAY_FIRST, MONTH_FIRST, date_format_of, spelled_dates
from gradserve.tables.values.numbers import (
    CURRENCY,
    LEDGER_DASH,
    LEDGER_STYLE,
    numbers_among,
    plain_numbers,
    read_numbers,
    spelled_numbers,
)
from gradserve.tables.values.scales import is_scaled
from gradserve.tables.values.units import clocks, measures

Tally = Counter[str]

# Besides these kinds there is one for each convention, counting the cells that only it can read:
# "." for 0.5, "," for 0,5, DAY_FIRST for 31/01/2024 and MONTH_FIRST for 1/31/2024.
NUMBER = "number"  # the same under either decimal mark
CODE = "code"  # digits with a leading zero: 02134
POINT_OR_THOUSANDS = "1.234"
COMMA_OR_THOUSANDS = "1,234"
DATE = "date"  # the same in either order
EITHER_ORDER = "01/02/2024"
WORDY = "wordy"  # a number and some text that is no unit: about 12
BLANK_WORD = "blank word"
TEXT = "text"
# A cell may count as any of these too.
SIGN = "currency "  # followed by the sign
UNIT = "unit "  # followed by the unit
DASH = "dash"  # as the accounting format writes a zero
LEDGER = "ledger"  # what only the accounting format writes
PERCENT = "percent"
ZERO = "zero"  # or a listed blank: a plain number that is the same on any scale
LARGEST = "largest "  # followed by a decimal mark, and the size that it gives to the largest cell
RATIO = "ratio"  # a time that may be a dilution: 1:20
MONTH = "in month "  # followed by a month, and its year or its day: jan-21
LOST = "lost"  # the file does not hold the cell's value

FRACTIONS = (".", ",", POINT_OR_THOUSANDS, COMMA_OR_THOUSANDS)
NUMBERS = (NUMBER, CODE, *FRACTIONS)
DATES = (DATE, DAY_FIRST, MONTH_FIRST, EITHER_ORDER)

_CODE = "^0[0-9]+$"
_POINT_OR_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
# Plain numbers that only the decimal mark # can explain, unlike 1#234.
_PROOF = r"-?(?:[0-9]{1,15}[#](?:[0-9]{1,2}|[0-9]{4,20})|(?:0|[0-9]{4,15})[#][0-9]{3})"
_WORDY = r"^(?:[<>~≈≤≥]=? ?|(?:about|approx\.?|ca\.?) )?-?[0-9][0-9.,]*(?: ?[^0-9 ]{1,10}[23]?)?$"
# Wider than any number or date, and far quicker to rule out.
_OPENING = rf"{CURRENCY}|[A-Za-z]{{2,9}}\.? |[JFMASOND][A-Za-z]{{2}}-|Q"
_MAYBE_VALUE = f"^[^0-9A-Za-z]*(?:{_OPENING})?[^0-9A-Za-z]*[0-9]"
_BLANK_WORD = "|".join(re.escape(word) for word in BLANK_WORDS if word[0].isalpha())
_MAYBE_NO_WORD = rf"^(?:$|[^A-Za-z]|(?i:{_BLANK_WORD})\W*$)|{_MAYBE_VALUE}"
_RATIO = "^1:(?:[1-5]0|16|25|32)$"
_AND = "\t"  # between the kinds of one cell


def tally(columns: Sequence[pl.Series], style: Style | None, options: ReadOptions) -> list[Tally]:
    """Counts each column's cells of each kind. Given a style, only its type is tried.

    Telling kinds has a large fixed cost, so the columns share it.
    """
    counts, spelt = [Tally() for _ in columns], []
    for place, cells in enumerate(columns):
        text = _count_quickly(cells, counts[place], style, options)
        if text is not None and text.count():
            spelt.append((place, text.rename("cell").value_counts()))
    if spelt:
        places = np.repeat([place for place, _ in spelt], [len(some) for _, some in spelt])
        cells, rows = pl.concat(some for _, some in spelt).get_columns()
        found = pl.DataFrame(
            {"place": places, "kinds": _kinds(cells, style, options), "rows": rows}
        )
        for place, kinds, count in found.drop_nulls().group_by("place", "kinds").sum().iter_rows():
            counts[place].update(dict.fromkeys(kinds.split(_AND), count))
    for cells, own in zip(columns, counts, strict=True):
        if style and changes_writing(own, style):
            for mark in ".,":
                read = read_numbers(cells, replace(style, convention=mark), options.missing_values)
                own[f"{LARGEST}{mark}{read.values.abs().max() or 0!r}"] = 1
    return counts


def total(counts: Tally, kinds: Iterable[str]) -> int:
    return sum(counts.get(kind, 0) for kind in kinds)


def filled_cells(counts: Tally) -> int:
    return total(counts, (*NUMBERS, *DATES, WORDY, TEXT))


def plain_cells(counts: Tally) -> int:
    """The numbers other than zero that are no percentages or times, and have no unit."""
    return (
        total(counts, NUMBERS) - total(counts, (PERCENT, ZERO)) - sum(named(counts, UNIT).values())
    )


def changes_writing(counts: Tally, earlier: Style) -> bool:
    """Whether plain numbers follow percentages or times, or percentages follow plain numbers."""
    return bool(plain_cells(counts) if is_scaled(earlier) else counts[PERCENT])


def named(counts: Tally, prefix: str) -> dict[str, int]:
    """The kinds that have this prefix, with their cells, the commonest first."""
    kinds = sorted(
        (kind for kind in counts if kind.startswith(prefix)), key=lambda k: (-counts[k], k)
    )
    return {kind.removeprefix(prefix): counts[kind] for kind in kinds}


def _count_quickly(
    cells: pl.Series, counts: Tally, style: Style | None, options: ReadOptions
) -> pl.Series | None:
    """Counts real values, plain numbers and plain words, and returns the other cells."""
    if cells.dtype == DATETIME:
        counts[DATE] = cells.count()
        return None
    if style and style.type == "date":
        return as_text(cells)
    real, text = split(cells)
    counts[NUMBER] = 0 if real is None else real.count()
    if cells.dtype.is_integer():
        counts[ZERO] = int((cells == 0).sum())
    elif real is not None and text is not None:
        counts[ZERO] = int(real.is_in([0.0, *numbers_among(options.missing_values, ".")]).sum())
    if text is None or options.missing_values:
        return text
    text = _count_plain_numbers(text, counts)
    if options.date_format or not text.count():
        return text
    others = text.filter(text.str.contains(_MAYBE_NO_WORD))
    counts[TEXT] = text.count() - len(others)
    return others


def _count_plain_numbers(text: pl.Series, counts: Tally) -> pl.Series:
    """Counts the commonest cells the quick way, and returns the others."""
    opening = text.head(20).drop_nulls().to_list()
    for mark in ".,":
        if any(map(re.compile(_PROOF.replace("#", mark)).fullmatch, opening)):
            # The mark is proven, and the kinds of the other numbers no longer matter.
            values = plain_numbers(text, mark)
            counts.update({mark: values.count(), ZERO: int((values == 0).sum())})
            return text.filter(values.is_null())
    values = plain_numbers(text, ".")
    if not (plain := values.is_not_null()).any():
        return text
    counts[ZERO] += int((values == 0).sum())
    numbers = text if plain.all() else text.filter(plain)
    pointed = _matches(numbers, r"\.")
    torn = _matches(numbers, _POINT_OR_THOUSANDS) if pointed else 0
    codes = _matches(numbers, _CODE) if pointed < len(numbers) else 0
    others = len(numbers) - pointed - codes
    counts.update({".": pointed - torn, POINT_OR_THOUSANDS: torn, CODE: codes, NUMBER: others})
    return text.filter(~plain)


def _kinds(cells: pl.Series, style: Style | None, options: ReadOptions) -> pl.Series:
    """The kinds of each cell. Null for an empty one."""
    bare = stripped(cells, options.missing_values)
    text, dash = value_text(bare), cells.str.contains(LEDGER_DASH) & bare.is_not_null()
    kinds = _first(
        {BLANK_WORD + _AND + DASH: dash, TEXT: text.is_not_null(), BLANK_WORD: bare != ""}
    )
    date_format = options.date_format or (date_format_of(style) if style else None)
    rows = text.str.contains("[0-9]" if date_format else _MAYBE_VALUE).arg_true()
    if not len(rows) and not dash.any():
        return kinds
    rules = {
        "number": _number_kinds,
        "date": lambda some: _date_kinds(some, date_format, style),
        "number with a unit": _measure_kinds,
    }
    for reads, rule in rules.items():
        if len(rows) and (style is None or reads.startswith(style.type)):
            found = rule(text.gather(rows))
            kinds = kinds.scatter(rows, found.fill_null(TEXT))
            rows = rows.filter(found.is_null())
    return _joined(kinds, _first({LEDGER: cells.str.contains(LEDGER_STYLE)}))


def _number_kinds(text: pl.Series) -> pl.Series:
    point, comma = spelled_numbers(text, "."), spelled_numbers(text, ",")
    kinds = {
        CODE: text.str.contains(_CODE),
        NUMBER: point == comma,
        POINT_OR_THOUSANDS: point.abs() < comma.abs(),
        COMMA_OR_THOUSANDS: point.abs() > comma.abs(),
        ".": point.is_not_null(),
        ",": comma.is_not_null(),
    }
    found = _first(kinds)
    found = _joined(found, SIGN + where(found.is_not_null(), text).str.extract(CURRENCY, 0))
    return _joined(found, _first({PERCENT: text.str.ends_with("%"), ZERO: point == 0}))


def _date_kinds(text: pl.Series, date_format: str | None, style: Style | None) -> pl.Series:
    clear = spelled_dates(text, date_format, style.epoch if style else None).is_not_null()
    months = MONTH + text.str.extract("^([A-Za-z]{3,9}-[0-9]{2})$").str.to_lowercase()
    if clear.all():
        return _joined(_first({DATE: clear}), months)
    rest = where(~clear, text)
    day, month = (spelled_dates(rest, order).is_not_null() for order in (DAY_FIRST, MONTH_FIRST))
    found = _first({DATE: clear, EITHER_ORDER: day & month, DAY_FIRST: day, MONTH_FIRST: month})
    return _joined(found, months)


def _measure_kinds(text: pl.Series) -> pl.Series:
    (sizes, units), forms = measures(text), clocks(text)[1]
    numbers = _number_kinds(sizes).str.strip_suffix(_AND + ZERO).replace(CODE, NUMBER)
    measured = _joined(numbers, UNIT + units)
    timed = _joined(NUMBER + _AND + UNIT + forms, _first({RATIO: text.str.contains(_RATIO)}))
    return measured.fill_null(timed).fill_null(_first({WORDY: text.str.contains(_WORDY)}))


def _first(kinds: dict[str, pl.Series]) -> pl.Series:
    """For each cell, the first kind that marks it."""
    choices = (pl.when(marked).then(pl.lit(kind)) for kind, marked in kinds.items())
    return pl.select(pl.coalesce(choices)).to_series()


def _joined(kinds: pl.Series, more: pl.Series) -> pl.Series:
    return (kinds + _AND + more).fill_null(kinds) if more.count() else kinds


def _matches(text: pl.Series, pattern: str) -> int:
    return int(text.str.contains(pattern).sum())
