"""Telling the user what the reader decided about their columns."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from gradserve.errors import quoted
from gradserve.schemas.base import Note
from gradserve.tables.batches import Task
from gradserve.tables.conventions import Style
from gradserve.tables.passes import Verdict
from gradserve.tables.profiles import Profile
from gradserve.tables.rows.footers import STATISTIC, TOTAL
from gradserve.tables.rows.names import repeated_names
from gradserve.tables.values import tallies
from gradserve.tables.values.cells import cell_label
from gradserve.tables.values.readings import Reading, holds_codes
from gradserve.tables.values.tallies import Tally, filled_cells, named, total
from gradserve.tables.values.units import CLOCK

_CODE_NAME = r"(?i)(?:\b|_)(?:zip|zip_?code|post(?:al)?[ _]?code|plz|phone)(?:\b|_)"
_MESSAGES = {
    "decimal_comma": "Read {} with a decimal comma, so 1,5 is 1.5. To change that, set `decimal`.",
    "presumed_decimal": (
        "The marks in {} may start the decimals or group thousands, and were read in the likelier "
        "way. Check the range, and set `decimal` if it is wrong."
    ),
    "presumed_date_order": (
        "The dates in {} may have the day or the month first, and were read like the file's other "
        "dates or the earlier rows. To change that, set `date_format`."
    ),
    "leading_zeros": "Read {} as a category, to keep its leading zeros. See `types`.",
    "numbers_with_text": (
        "Read {} as a category, because the numbers there come with other text. Remove the "
        "text to use them as numbers."
    ),
    "units": "Read {} as numbers, without the unit. For a category, set `types`.",
    "times": "Read the times in {} as numbers of seconds. For a category, set `types`.",
    "same_scale": (
        "The numbers in {} are written otherwise than the earlier ones. Their size shows them to "
        "be on the same scale, on which 15% is 0.15 and a time is in seconds."
    ),
    "dashes_as_zero": (
        "Read the dashes in {} as 0, as the accounting format means them. For blanks, list - in "
        "`missing_values`."
    ),
    "repeated_names": "More than one column is named {}. The repeats are numbered, from _2.",
    "numbers_as_dates": "Read the numbers in {} as dates. To keep them as numbers, set `types`.",
    "numbers_as_codes": "Read the numbers in {} as codes, and so as a category. See `types`.",
    "sentinels": (
        "In {}, read {} as blank, since it lies far from all other values. To keep it, make the "
        "column a number with `types` in training."
    ),
    "spellings_joined": (
        "In {}, read spellings such as {} as one level. To keep them apart, make the column a "
        "category with `types`."
    ),
    "possible_totals": (
        "Rows with {1} in {0} were kept as data. Remove them if they add up other rows."
    ),
    "similar_levels": (
        "In {}, {} differ only in letter case, and were kept apart. If they mean the same, spell "
        "them alike."
    ),
    "possible_codes": (
        "Read {} as numbers, but its name suggests codes. To give each its own effect, name it in "
        "`categorical`."
    ),
    "possible_century": (
        "{} has dates before 2000 and far in the future. Two-digit years are read as 1950 to 2049; "
        "for earlier ones, write four digits."
    ),
    "possible_dates": (
        "Read {} as numbers, which may be a spreadsheet's day counts. If they are, make the column "
        "a date with `types`."
    ),
}


def reading_notes(task: Task, verdict: Verdict) -> list[Note]:
    columns: dict[str, list[str]] = {}
    for position in verdict.plan.positions:
        reading, counts = verdict.plan.readings[position], verdict.counts[position]
        for code in _codes(reading, counts, task):
            columns.setdefault(code, []).append(task.names[position])
    if not task.scoring and (repeated := repeated_names(task.source.header)):
        columns["repeated_names"] = repeated
    notes = [_note(code, names) for code, names in columns.items()]
    if verdict.empty_rows:
        rows = "1 empty row" if verdict.empty_rows == 1 else f"{verdict.empty_rows:,} empty rows"
        notes.append(Note(code="empty_rows", message=f"Left out {rows}."))
    return [*verdict.notes, *notes]


def guess_notes(guessed: Mapping[str, Style]) -> list[Note]:
    """On the columns that were read again, in these styles."""
    columns: dict[str, list[str]] = {}
    examples: dict[str, list[str]] = {}
    for name, style in guessed.items():
        code = "numbers_as_dates" if style.type == "date" else "numbers_as_codes"
        if style.sentinels:
            code = "sentinels"
            examples.setdefault(code, []).extend(map(cell_label, style.sentinels))
        elif joined := [[one, *more] for one, more in (style.spellings or {}).items() if more]:
            code = "spellings_joined"
            examples.setdefault(code, joined[0])
        columns.setdefault(code, []).append(name)
    return [_note(code, names, examples.get(code, [])) for code, names in columns.items()]


def table_notes(profiles: Sequence[Profile]) -> Iterator[Note]:
    """Warnings about what was kept."""
    for column in profiles:
        if column.problem:
            yield Note(code="unreadable_column", message=column.problem, columns=[column.name])
        elif levels := _total_labels(column):
            yield _note("possible_totals", [column.name], levels)
        elif levels := _alike_levels(column):
            yield _note("similar_levels", [column.name], levels)
        elif column.type == "number" and re.search(_CODE_NAME, column.name):
            yield _note("possible_codes", [column.name])
        elif _may_straddle_centuries(column):
            yield _note("possible_century", [column.name])
        elif _may_count_days(column):
            yield _note("possible_dates", [column.name])
    summed = [column.name for column in profiles if _holds_own_total(column)]
    if summed[1:] or (summed and profiles[0].rows >= 10):  # in a few rows, one may be chance
        yield Note(
            code="possible_totals",
            message=f"In {quoted(*summed)}, the largest value is the sum of all the others. "
            "Remove that row if it is a total.",
            columns=summed,
        )


def _note(code: str, names: list[str], examples: Sequence[str] = ()) -> Note:
    message = _MESSAGES[code].format(quoted(*names), quoted(*dict.fromkeys(examples)))
    return Note(code=code, message=message, columns=names)


def _codes(reading: Reading, counts: Tally, task: Task) -> Iterator[str]:
    if reading.fault:
        return
    if reading.presumed:
        yield "presumed_decimal" if reading.type == "number" else "presumed_date_order"
    elif (
        reading.convention == "," and not task.options.decimal and total(counts, tallies.FRACTIONS)
    ):
        yield "decimal_comma"
    if reading.unit and named(counts, tallies.UNIT):
        yield "times" if reading.unit == CLOCK else "units"
    if reading.rewritten:
        yield "same_scale"
    if reading.dash_is_zero and counts[tallies.DASH]:
        yield "dashes_as_zero"
    numeric = total(counts, (*tallies.NUMBERS, tallies.WORDY))
    if (
        reading.type == "category"
        and 2 * numeric > filled_cells(counts)
        and not holds_codes(counts)
    ):
        yield "numbers_with_text"
    if reading.type == "category" and holds_codes(counts):
        yield "leading_zeros"


def _total_labels(column: Profile) -> list[str]:
    """Such as `Total` and `East Total`, or an `Average` that occurs once."""
    total = re.compile(rf"(?i)(?:.* )?{TOTAL.removeprefix('(?i)')}")
    return [
        level
        for level, rows in sorted((column.levels or {}).items())
        if total.fullmatch(level) or (rows == 1 and re.fullmatch(STATISTIC, level))
    ]


def _alike_levels(column: Profile) -> list[str]:
    spellings = Counter(level.casefold() for level in column.levels or ())
    return sorted(level for level in column.levels or () if spellings[level.casefold()] > 1)


def _may_straddle_centuries(column: Profile) -> bool:
    """Before 2000, and from 2035 to 2049, in days since 1970."""
    low, high = column.low or 0, column.high or 0
    return column.type == "date" and low < 10_957 and 23_741 <= high < 29_220


def _may_count_days(column: Profile) -> bool:
    """From 2000 to 2036, though its name does not say so."""
    low, high = column.low or 0, column.high or 0
    return column.type == "number" and column.rows >= 10 and 36_526 <= low < high <= 50_000


def _holds_own_total(column: Profile) -> bool:
    count = column.rows - column.missing
    if column.type != "number" or column.mean is None or not column.high or count < 5:
        return False
    # Two small counts among zeros pass the test of the sum, but are no total.
    return (column.low != 0 or column.high > count) and math.isclose(
        column.mean * count, 2 * column.high, rel_tol=1e-6
    )
