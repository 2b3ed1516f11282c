"""Telling the user what the reader decided about their columns."""

import math
import re
from collections.abc import Iterator, Sequence

from app.errors import quoted
from app.schemas.base import Note
from app.tabular import tallies
from app.tabular.footers import TOTAL
from app.tabular.pieces import Job, Outcome
from app.tabular.profiles import Profile
from app.tabular.readings import Reading, filled_cells, holds_codes, total
from app.tabular.tallies import Tally

_MESSAGES = {
    "decimal_comma": "Read {} with a decimal comma, so 1,5 is 1.5. To change that, set `decimal`.",
    "presumed_decimal": (
        "The marks in {} may start the decimals or group thousands, and were read as the rest of "
        "the file suggests. Check the range, and set `decimal` if it is wrong."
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


def reading_notes(job: Job, outcome: Outcome) -> list[Note]:
    columns: dict[str, list[str]] = {}
    for position in outcome.plan.positions:
        reading, counts = outcome.plan.readings[position], outcome.counts[position]
        if code := _code(reading, counts, job):
            columns.setdefault(code, []).append(job.names[position])
    notes = [
        Note(code=code, message=_MESSAGES[code].format(quoted(*names)), columns=names)
        for code, names in columns.items()
    ]
    if outcome.empty_rows:
        rows = "1 empty row" if outcome.empty_rows == 1 else f"{outcome.empty_rows:,} empty rows"
        notes.append(Note(code="empty_rows", message=f"Left out {rows}."))
    return [*outcome.notes, *notes]


def table_notes(profiles: Sequence[Profile]) -> Iterator[Note]:
    """Warnings about what was kept."""
    for column in profiles:
        if column.problem:
            yield Note(code="unreadable_column", message=column.problem, columns=[column.name])
        elif level := next(filter(re.compile(TOTAL).fullmatch, column.levels or ()), None):
            yield Note(
                code="possible_totals",
                message=f"Rows with {quoted(level)} in {quoted(column.name)} were kept as data. "
                "Remove them if they add up other rows.",
                columns=[column.name],
            )
        elif _holds_serial_days(column):
            yield Note(
                code="possible_dates",
                message=f"Read {quoted(column.name)} as numbers, which may be a spreadsheet's day "
                "counts. To use them as dates, format them as dates and save the file again.",
                columns=[column.name],
            )
    if len(summed := [column.name for column in profiles if _holds_own_total(column)]) > 1:
        yield Note(
            code="possible_totals",
            message=f"In {quoted(*summed)}, the largest value is the sum of all the others. "
            "Remove that row if it is a total.",
            columns=summed,
        )


def _code(reading: Reading, counts: Tally, job: Job) -> str | None:
    if reading.fault:
        return None
    if reading.presumed:
        return "presumed_decimal" if reading.type == "number" else "presumed_date_order"
    if reading.convention == "," and not job.options.decimal and total(counts, tallies.FRACTIONS):
        return "decimal_comma"
    if reading.type == "category" and holds_codes(counts):
        return "leading_zeros"
    numeric = total(counts, (*tallies.NUMBERS, tallies.MEASURE))
    if reading.type == "category" and 2 * numeric > filled_cells(counts):
        return "numbers_with_text"
    return None


def _holds_serial_days(column: Profile) -> bool:
    named = re.search(r"(?i)(?:\b|_)(?:date|datum|timestamp)(?:\b|_)|(?-i:[a-z]Date)", column.name)
    if not named or column.type != "number" or column.low is None or column.high is None:
        return False
    return column.low >= 20_000 and column.high <= 60_000  # 1954 to 2064


def _holds_own_total(column: Profile) -> bool:
    count = column.rows - column.missing
    if column.type != "number" or column.mean is None or not column.high or count < 5:
        return False
    # Two ones among zeros pass the test of the sum, but are no total.
    return column.low != 0 and math.isclose(column.mean * count, 2 * column.high, rel_tol=1e-6)
