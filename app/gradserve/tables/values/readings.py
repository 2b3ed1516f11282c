"""From tallies to a decision on how each column is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.tables.conventions import Style
from gradserve.tables.values import tallies
from gradserve.tables.values.dates import (
    DAY_FIRST,
    MONTH_FIRST,
    date_format_of,
    may_be_days,
    order_of,
)
from gradserve.tables.values.scales import PERCENT_SIGN, keeps_scale
from gradserve.tables.values.tallies import Tally, filled_cells, named, plain_cells, total
from gradserve.tables.values.units import CLOCK, KNOWN_UNIT, LONG_CLOCK

Fault = Literal[
    "misfit", "ambiguous", "currencies", "units", "percent", "scale", "yearless", "lost"
]

_CONVENTIONS = {"number": (".", ","), "date": (DAY_FIRST, MONTH_FIRST), "category": ()}


@dataclass(frozen=True)
class Reading(Style):
    """How to read one column. Equal readings give equal pieces."""

    fault: Fault | None = None
    # The column's own cells rule out the other convention, so further ones need no tally.
    proven: bool = field(default=False, compare=False)
    # Its cells allow both, and the rest of the file tipped the balance.
    presumed: bool = field(default=False, compare=False)
    # Its numbers are written otherwise than the earlier ones, but have their size.
    rewritten: bool = field(default=False, compare=False)


def decide(
    counts: Sequence[Tally],
    expected: Sequence[Style | None],
    options: ReadOptions,
    usual_decimal: str | None,
) -> list[Reading]:
    """An expected style fixes a column's type. Its convention settles what the file leaves open."""
    readings = [_by_own_cells(*column, options) for column in zip(counts, expected, strict=True)]
    shown = _shown(readings)
    for position, (reading, tally, style) in enumerate(
        zip(readings, counts, expected, strict=True)
    ):
        if reading.convention is None and reading.type == "number":
            earlier = style.convention if style else None
            readings[position] = _with_decimal(
                reading, tally, shown["number"], earlier, usual_decimal
            )
        elif reading.convention is None and reading.type == "date":
            readings[position] = _with_order(reading, tally, shown["date"], style)
    return list(map(_with_scale, readings, counts, expected))


def styles_of(
    readings: Sequence[Reading], counts: Sequence[Tally], options: ReadOptions
) -> list[Style]:
    """What is worth remembering: a convention counts only if something in the file bore it out."""
    shown, styles = _shown(readings), []
    for reading, tally in zip(readings, counts, strict=True):
        convention = reading.convention
        if reading.type == "number" and not total(tally, tallies.FRACTIONS):
            convention = options.decimal
        style = replace(Style(**_style(reading)), convention=convention or shown.get(reading.type))
        notation = next(iter(notations(reading, tally)), None)
        styles.append(replace(style, notation=notation, dash_is_zero=reading.dash_is_zero or None))
    return styles


def notations(style: Style, tally: Tally) -> list[str]:
    """The currencies, % or forms of time in a column of numbers, those of earlier rows first."""
    forms = [form for form in (CLOCK, LONG_CLOCK) if tally[tallies.UNIT + form]]
    forms += [PERCENT_SIGN] if tally[tallies.PERCENT] and not plain_cells(tally) else []
    found = [style.notation, *sorted(named(tally, tallies.SIGN)), *forms]
    return list(dict.fromkeys(filter(None, found))) if style.type == "number" else []


def holds_codes(tally: Tally) -> bool:
    return bool(tally[tallies.CODE]) and not total(tally, tallies.FRACTIONS)


def _holds_measures(tally: Tally) -> bool:
    """Nearly all are numbers of one unit, or of known ones that clash, unlike 1 Elm and 2 Oak."""
    units = named(tally, tallies.UNIT)
    if tally[tallies.RATIO] == sum(units.values()):
        return False
    known = sum(unit in (CLOCK, LONG_CLOCK) or bool(KNOWN_UNIT.fullmatch(unit)) for unit in units)
    return (len(units) == 1 or known > 1) and total(tally, tallies.NUMBERS) >= 0.9 * filled_cells(
        tally
    )


def _holds_ledger_zeros(tally: Tally) -> bool:
    return bool(tally[tallies.DASH] and tally[tallies.LEDGER])


def _likeliest_type(tally: Tally) -> ColumnType:
    filled = filled_cells(tally)
    wordless = not filled and tally[tallies.BLANK_WORD] and not _holds_ledger_zeros(tally)
    if holds_codes(tally) or wordless:
        return "category"
    bare = total(tally, tallies.NUMBERS) - sum(named(tally, tallies.UNIT).values())
    if 2 * bare >= filled or _holds_measures(tally):
        return "number"
    return "date" if 2 * total(tally, tallies.DATES) >= filled else "category"


def _by_own_cells(tally: Tally, expected: Style | None, options: ReadOptions) -> Reading:
    style = expected or Style(_likeliest_type(tally))
    reading = replace(Reading(**_style(style)), convention=None)
    if tally[tallies.LOST]:
        return replace(reading, fault="lost")
    if style.type == "category":
        return reading
    given = options.decimal if style.type == "number" else options.date_format
    shown = [convention for convention in _CONVENTIONS[style.type] if tally[convention]]
    convention = given or max(shown, key=tally.__getitem__, default=None)
    reading = replace(reading, convention=convention, proven=convention in shown)
    is_new = expected is None or expected.literal
    if style.type == "number":
        fitting = total(tally, tallies.NUMBERS)
        reading = _with_unit(reading, tally, is_new)
    elif given:
        fitting = tally[tallies.DATE]
    else:
        fitting = total(tally, tallies.DATES)
        reading = _with_doubts(reading, tally, order_of(style.convention), is_new)
    if fitting < filled_cells(tally) or any(other != convention for other in shown):
        return replace(reading, fault="misfit")
    return reading


def _with_doubts(reading: Reading, tally: Tally, earlier: str | None, is_new: bool) -> Reading:
    """On dates. A source that has turned its order round must be stopped when it shows: up to
    the twelfth of each month, its files would be misread with no sign."""
    if earlier and reading.convention not in (None, earlier):
        return replace(reading, convention=earlier, fault="misfit")
    if is_new and may_be_days(named(tally, tallies.MONTH)):
        return replace(reading, fault="yearless")
    return reading


def _with_unit(reading: Reading, tally: Tally, is_new: bool) -> Reading:
    """A clock is taken only by a column with no earlier numbers: those may have counted hours."""
    units, unit = named(tally, tallies.UNIT), reading.unit
    meant = [CLOCK if found == LONG_CLOCK else found for found in units]
    if unit is None and 2 * sum(units.values()) > filled_cells(tally) - tally[tallies.ZERO]:
        unit = meant[0] if (is_new and not reading.span) or meant[0] != CLOCK else None
    fault: Fault | None = None
    signs = notations(reading, tally)
    if signs[1:]:
        fault = "units" if CLOCK in (unit, *meant) or PERCENT_SIGN in signs else "currencies"
    elif unit and ((units and meant != [unit]) or (signs and unit != CLOCK)):
        fault = "units"
    elif units and not unit:
        fault = "misfit"
    elif unit == CLOCK and units and plain_cells(tally):
        fault = "scale"
    elif (is_new or reading.span) and tally[tallies.PERCENT] and plain_cells(tally):
        fault = "percent"
    zeros = _holds_ledger_zeros(tally) if reading.dash_is_zero is None else reading.dash_is_zero
    return replace(reading, unit=unit, fault=fault, dash_is_zero=zeros)


def _with_scale(reading: Reading, tally: Tally, earlier: Style | None) -> Reading:
    if reading.fault or not (earlier and earlier.span and tallies.changes_writing(tally, earlier)):
        return reading
    largest = max(map(float, named(tally, f"{tallies.LARGEST}{reading.convention}")), default=0)
    if keeps_scale(largest, earlier):
        return replace(reading, rewritten=True)
    return replace(reading, fault="scale")


def _with_decimal(
    reading: Reading, tally: Tally, shown: str | None, earlier: str | None, usual: str | None
) -> Reading:
    """Settles a column whose own cells prove neither mark."""
    points, commas = tally[tallies.POINT_OR_THOUSANDS], tally[tallies.COMMA_OR_THOUSANDS]
    money = bool(named(tally, tallies.SIGN))
    if not points and not commas:
        return replace(reading, convention=usual or ".")
    if money and tally[tallies.NUMBER] and not (points and commas):
        # Beside 990 €, 1.000 € is a thousand: money has no third decimal, or has it throughout.
        grouping = "," if points else "."
        return _presuming(reading, grouping if shown in (None, grouping) else None, otherwise=".")
    if earlier and not shown:
        return replace(reading, convention=earlier, presumed=earlier != "." or bool(commas))
    if not commas and (shown or usual or ".") == ".":
        doubtful = not shown and bool(money or (not usual and tally[tallies.NUMBER]))
        return replace(reading, convention=".", presumed=doubtful)
    if not points and shown == ",":
        return replace(reading, convention=",")
    # Semicolons part the cells of many files with decimal points, so they cannot make 1.234 a
    # thousand. Commas between cells are rare with decimal commas.
    likely = usual if usual == "." or not points else None
    return _presuming(reading, shown or likely, otherwise=".")


def _with_order(reading: Reading, tally: Tally, shown: str | None, style: Style | None) -> Reading:
    """Settles a column whose own cells prove neither order."""
    earlier = order_of(style.convention) if style else None
    if tally[tallies.EITHER_ORDER]:
        return _presuming(reading, shown or earlier, otherwise=DAY_FIRST)
    if style and date_format_of(style):
        contradicted = shown and earlier and shown != earlier
        return replace(reading, convention=shown if contradicted else style.convention)
    return reading


def _presuming(reading: Reading, convention: str | None, otherwise: str) -> Reading:
    if convention is None:
        return replace(reading, convention=otherwise, fault=reading.fault or "ambiguous")
    return replace(reading, convention=convention, presumed=True)


def _shown(readings: Sequence[Reading]) -> dict[str, str | None]:
    """For numbers and for dates, the convention on which the columns that prove one agree."""
    proven = {reading.convention for reading in readings if reading.proven and not reading.fault}
    found = {type: proven.intersection(both) for type, both in _CONVENTIONS.items()}
    return {type: some.pop() if len(some) == 1 else None for type, some in found.items()}


def _style(style: Style) -> dict[str, Any]:
    return {part.name: getattr(style, part.name) for part in fields(Style)}
