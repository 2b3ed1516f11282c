"""From tallies to a decision on how each column is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.tables.values import tallies
from gradserve.tables.values.dates import DAY_FIRST, MONTH_FIRST
from gradserve.tables.values.tallies import Tally

Fault = Literal["misfit", "ambiguous", "currencies"]

_CONVENTIONS = {"number": (".", ","), "date": (DAY_FIRST, MONTH_FIRST), "category": ()}


@dataclass(frozen=True)
class Reading:
    """How to read one column. Equal readings give equal pieces."""

    type: ColumnType
    convention: str | None = None  # a number's decimal mark, or a date's order
    fault: Fault | None = None
    # The column's own cells rule out the other convention, so further ones need no tally.
    proven: bool = field(default=False, compare=False)
    # Its cells allow both, and the rest of the file tipped the balance.
    presumed: bool = field(default=False, compare=False)


def decide(
    counts: Sequence[Tally],
    wanted: Sequence[ColumnType | None],
    options: ReadOptions,
    usual_decimal: str | None,
) -> list[Reading]:
    readings = [
        _by_own_cells(tally, given or _likeliest_type(tally), options)
        for tally, given in zip(counts, wanted, strict=True)
    ]
    shown = {reading.convention for reading in readings if reading.proven and not reading.fault}
    decimal = _only(shown & {".", ","})
    order = _only(shown & {DAY_FIRST, MONTH_FIRST})
    for position, (reading, tally) in enumerate(zip(readings, counts, strict=True)):
        if reading.convention is None and reading.type == "number":
            readings[position] = _with_decimal(reading, tally, decimal, usual_decimal)
        elif reading.convention is None and tally[tallies.EITHER_ORDER] and reading.type == "date":
            readings[position] = _presuming(reading, order, otherwise=DAY_FIRST)
    return readings


def total(tally: Tally, kinds: Iterable[str]) -> int:
    return sum(tally.get(kind, 0) for kind in kinds)


def filled_cells(tally: Tally) -> int:
    return total(tally, (*tallies.NUMBERS, *tallies.DATES, tallies.MEASURE, tallies.TEXT))


def currencies(tally: Tally) -> list[str]:
    prefix = tallies.SIGN
    return sorted(kind.removeprefix(prefix) for kind in tally if kind.startswith(prefix))


def holds_codes(tally: Tally) -> bool:
    return bool(tally[tallies.CODE]) and not total(tally, tallies.FRACTIONS)


def _likeliest_type(tally: Tally) -> ColumnType:
    filled = filled_cells(tally)
    if holds_codes(tally) or (not filled and tally[tallies.BLANK_WORD]):
        return "category"
    if 2 * total(tally, tallies.NUMBERS) >= filled:
        return "number"
    return "date" if 2 * total(tally, tallies.DATES) >= filled else "category"


def _by_own_cells(tally: Tally, type: ColumnType, options: ReadOptions) -> Reading:
    if type == "category":
        return Reading(type)
    given = options.decimal if type == "number" else options.date_format
    shown = [convention for convention in _CONVENTIONS[type] if tally[convention]]
    convention = given or max(shown, key=tally.__getitem__, default=None)

    if type == "number":
        fitting = total(tally, tallies.NUMBERS)
    else:
        fitting = total(tally, [tallies.DATE] if given else tallies.DATES)
    fault: Fault | None = None
    if fitting < filled_cells(tally) or any(other != convention for other in shown):
        fault = "misfit"
    elif len(currencies(tally)) > 1:
        fault = "currencies"
    return Reading(type, convention, fault, proven=convention in shown)


def _with_decimal(reading: Reading, tally: Tally, shown: str | None, usual: str | None) -> Reading:
    """Settles a column whose own cells prove neither mark."""
    points, commas = tally[tallies.POINT_OR_THOUSANDS], tally[tallies.COMMA_OR_THOUSANDS]
    if not points and not commas:
        return replace(reading, convention=usual or ".")
    if currencies(tally) and tally[tallies.NUMBER] and not (points and commas):
        # Beside 990 €, 1.000 € is a thousand: money has no third decimal, or has it throughout.
        grouping = "," if points else "."
        return _presuming(reading, grouping if shown in (None, grouping) else None, otherwise=".")
    if not commas and (shown or usual or ".") == ".":
        doubtful = not shown and bool(currencies(tally) or (not usual and tally[tallies.NUMBER]))
        return replace(reading, convention=".", presumed=doubtful)
    if not points and shown == ",":
        return replace(reading, convention=",")
    # Semicolons part the cells of many files with decimal points, so they cannot make 1.234 a
    # thousand. Commas between cells are rare with decimal commas.
    likely = usual if usual == "." or not points else None
    return _presuming(reading, shown or likely, otherwise=".")


def _presuming(reading: Reading, convention: str | None, otherwise: str) -> Reading:
    if convention is None:
        return replace(reading, convention=otherwise, fault=reading.fault or "ambiguous")
    return replace(reading, convention=convention, presumed=True)


def _only(conventions: set[str | None]) -> str | None:
    return next(iter(conventions)) if len(conventions) == 1 else None
