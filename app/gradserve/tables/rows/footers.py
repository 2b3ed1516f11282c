"""Finding totals and remarks among the last rows of a text file or a sheet."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from gradserve.schemas.base import Note
from gradserve.tables.rows.lines import Row, holds_values, is_label, left_out
from gradserve.tables.values.numbers import spelled_numbers

TAIL_ROWS = 40
_FOOTER_ROWS = 10  # that hold anything
UNCALCULATED = "=?"  # stands for a formula that has no value

TOTAL = (
    r"(?i)(?:grand |sub-?)?(?:totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|somme|"
    r"suma|итого|合计|合計)(?: general| général)?\s*:?"
)
STATISTIC = r"(?i)(?:average|avg|mean|median|count|min|max|mittelwert|moyenne)\s*:?"
_REMARK = r"(?i)[#*©(`]|(?:sources?|notes?|quelle|generated|exported|printed|page|end of)\b|.*:\s"


@dataclass(frozen=True)
class Footer:
    rows: int
    notes: list[Note]


def find_footer(tail: Sequence[Row], width: int, unit: str, keep_totals: bool) -> Footer:
    """The rows at the end of `tail` that are not data."""
    filled = [n for n, row in enumerate(tail) if row.filled]
    totals: list[Row] = []
    remarks: list[Row] = []
    doubtful: list[Row] = []  # labelled rows, which count only below a sure total
    start = len(tail)
    for n in reversed(filled[1:][-_FOOTER_ROWS:]):
        row, above = tail[n], [tail[m] for m in filled if m < n]
        if not doubtful and _is_remark(row, above, width, set_apart=n - 1 not in filled):
            remarks.insert(0, row)
        elif keep_totals:
            break
        elif (label := _label_position(row)) is None:
            if totals or doubtful or not _is_bare_total(row, above):
                break
            totals = [row]
        elif _is_total(row, label, above):
            totals, doubtful = [row, *doubtful, *totals], []
        else:
            doubtful.insert(0, row)
            continue
        start = max(m for m in filled if m < n) + 1
    notes = [left_out("total_rows", totals, unit, "as totals")] if totals else []
    notes += [left_out("footer_rows", remarks, unit, "below the table")] if remarks else []
    return Footer(len(tail) - start, notes)


def _is_remark(row: Row, above: Sequence[Row], width: int, set_apart: bool) -> bool:
    first = row.cells[0]
    if re.fullmatch(r"\(\d+ rows?\)", first) or (row.is_ruler and len(row.cells) < width):
        return len(row.filled) == 1
    if width == 1 or not is_label(first):
        return False
    worded = re.match(_REMARK, first + " ") is not None
    if len(row.filled) > 1:
        return worded and len(row.cells) < width
    # A label and then blanks is an ordinary row, if the first column holds such labels.
    if holds_values(above, 0):
        return worded or not first[0].isdigit()
    known = any(first == other.cells[0] for other in above)
    return not known and (worded or set_apart or (len(row.cells) == 1 and " " in first))


def _label_position(row: Row) -> int | None:
    for position, cell in enumerate(row.cells):
        if re.fullmatch(TOTAL, cell) or re.fullmatch(STATISTIC, cell):
            return position
    return None


def _is_total(row: Row, label: int, above: Sequence[Row]) -> bool:
    """A firm may be called Total, so among other labels the numbers must bear the word out."""
    if holds_values(above, label) or UNCALCULATED in row.cells:
        return len(row.cells) > 1
    if not re.fullmatch(TOTAL, row.cells[label]) or len(above) < 2:
        return False
    if any(row.cells[label] in other.cells[label : label + 1] for other in above):
        return False
    return bool(_summed(row, above))


def _is_bare_total(row: Row, above: Sequence[Row]) -> bool:
    """What AutoSum leaves: nothing but sums, and a gap in a column that has no other."""
    filled = {position for position, cell in enumerate(row.cells) if cell}
    gaps = set(range(len(row.cells))) - filled
    rows = [other.cells for other in above[1:] if len(other.cells) == len(row.cells)]
    stands_out = len(rows) >= 3 and any(all(cells[gap] for cells in rows) for gap in gaps)
    return stands_out and _summed(row, above) == filled


def _summed(row: Row, above: Sequence[Row]) -> set[int]:
    """The columns in which a row holds the sum of those above."""
    width = len(row.cells)
    cells = [cell for other in (*above, row) if len(other.cells) == width for cell in other.cells]
    readings = [spelled_numbers(pl.Series(cells), decimal).to_list() for decimal in ".,"]
    return {p for numbers in readings for p in range(width) if _adds_up(numbers[p::width])}


def _adds_up(column: list[float | None]) -> bool:
    """Whether the last number is the sum of these rows, or of these and of earlier ones."""
    total, parts = column[-1], [value for value in column[:-1] if value]
    if not total or len(parts) < 2:
        return False
    if math.isclose(total, sum(parts), rel_tol=1e-3):
        return True
    return len(column) > TAIL_ROWS // 2 and abs(total) > sum(map(abs, parts))
