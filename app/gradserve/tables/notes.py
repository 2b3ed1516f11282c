"""Telling the user what the reader decided about their columns."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from gradserve.errors import quoted
from gradserve.schemas.base import Note
from gradserve.tables.batches import Task, Verdict
from gradserve.tables.profiles import Profile
from gradserve.tables.rows.footers import STATISTIC, TOTAL
from gradserve.tables.values import tallies
from gradserve.tables.values.readings import Reading, filled_cells, holds_codes, total
from gradserve.tables.values.tallies import Tally

_CODE_NAME = r"(?i)(?:\b|_)(?:zip|zip_?code|post(?:al)?[ _]?code|plz|phone)(?:\b|_)"
_MESSAGES = {
    "decimal_comma": "Read {} with a decimal comma, so 1,5 is 1.5. To change that, set `decimal`.",
    "presumed_decimal": (
        "The marks in {} may start the decimals or group thousands, and were read in the likelier "
        "way. Check the range, and set `decimal` if it is wrong."
    ),
    "presumed_date_order": (
        "The dates in {} may have the day or the month first, and were read like the file's other "
        "dates. To change that, set `date_format`."
    ),
    "leading_zeros": "Read {} as a category, to keep its leading zeros. See `types`.",
    "numbers_with_text": (
        "Read {} as a category, because the numbers there come with units or other text. Remove "
        "the text to use them as numbers."
    ),
}


def reading_notes(task: Task, verdict: Verdict) -> list[Note]:
    columns: dict[str, list[str]] = {}
    for position in verdict.plan.positions:
        reading, counts = verdict.plan.readings[position], verdict.counts[position]
        if code := _code(reading, counts, task):
            columns.setdefault(code, []).append(task.names[position])
    notes = [
        Note(code=code, message=_MESSAGES[code].format(quoted(*names)), columns=names)
        for code, names in columns.items()
    ]
    if verdict.empty_rows:
        rows = "1 empty row" if verdict.empty_rows == 1 else f"{verdict.empty_rows:,} empty rows"
        notes.append(Note(code="empty_rows", message=f"Left out {rows}."))
    return [*verdict.notes, *notes]


def table_notes(profiles: Sequence[Profile]) -> Iterator[Note]:
    """Warnings about what was kept."""
    for column in profiles:
        if column.problem:
            yield Note(code="unreadable_column", message=column.problem, columns=[column.name])
        elif levels := _total_labels(column):
            yield Note(
                code="possible_totals",
                message=f"Rows with {quoted(*levels)} in {quoted(column.name)} were kept as data. "
                "Remove them if they add up other rows.",
                columns=[column.name],
            )
        elif levels := _alike_levels(column):
            yield Note(
                code="similar_levels",
                message=f"In {quoted(column.name)}, {quoted(*levels)} differ only in letter case, "
                "and are separate levels. If they mean the same, spell them alike.",
                columns=[column.name],
            )
        elif column.type == "number" and re.search(_CODE_NAME, column.name):
            yield Note(
                code="possible_codes",
                message=f"Read {quoted(column.name)} as numbers, but its name suggests codes. To "
                "give each its own effect, name it in `categorical`.",
                columns=[column.name],
            )
        elif _may_straddle_centuries(column):
            yield Note(
                code="possible_century",
                message=f"{quoted(column.name)} has dates before 2000 and far in the future. "
                "Two-digit years are read as 1950 to 2049; for earlier ones, write four digits.",
                columns=[column.name],
            )
        elif _holds_serial_days(column):
            yield Note(
                code="possible_dates",
                message=f"Read {quoted(column.name)} as numbers, which may be a spreadsheet's day "
                "counts. To use them as dates, format them as dates and save the file again.",
                columns=[column.name],
            )
    summed = [column.name for column in profiles if _holds_own_total(column)]
    if summed[1:] or (summed and profiles[0].rows >= 10):  # in a few rows, one may be chance
        yield Note(
            code="possible_totals",
            message=f"In {quoted(*summed)}, the largest value is the sum of all the others. "
            "Remove that row if it is a total.",
            columns=summed,
        )


def _code(reading: Reading, counts: Tally, task: Task) -> str | None:
    if reading.fault:
        return None
    if reading.presumed:
        return "presumed_decimal" if reading.type == "number" else "presumed_date_order"
    if reading.convention == "," and not task.options.decimal and total(counts, tallies.FRACTIONS):
        return "decimal_comma"
    if reading.type == "category" and holds_codes(counts):
        return "leading_zeros"
    numeric = total(counts, (*tallies.NUMBERS, tallies.MEASURE))
    if reading.type == "category" and 2 * numeric > filled_cells(counts):
        return "numbers_with_text"
    return None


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


def _holds_serial_days(column: Profile) -> bool:
    named = re.search(r"(?i)(?:\b|_)(?:date|datum|timestamp)(?:\b|_)|(?-i:[a-z]Date)", column.name)
    if not named or column.type != "number" or column.low is None or column.high is None:
        return False
    return column.low >= 20_000 and column.high <= 60_000  # 1954 to 2064


def _holds_own_total(column: Profile) -> bool:
    count = column.rows - column.missing
    if column.type != "number" or column.mean is None or not column.high or count < 5:
        return False
    # Two small counts among zeros pass the test of the sum, but are no total.
    return (column.low != 0 or column.high > count) and math.isclose(
        column.mean * count, 2 * column.high, rel_tol=1e-6
    )
