"""Rows as text, and what their cells look like. Enough to tell data from what surrounds it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gradserve.errors import quoted
from gradserve.schemas.base import Note
from gradserve.tables.values.cells import BLANK_WORDS
from gradserve.tables.values.numbers import CURRENCY

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_QUARTER = r"Q(?=[1-4][ /-]?\d{4})|(?<=\d{4})Q|(?<=\d{4}[ -])Q"
_WORDS = f"{CURRENCY}|{_MONTH}|{_QUARTER}|[AP]M|UTC|Z$"
_VALUE = rf"(?=\D*\d)(?:[\d\W]|(?<=[\d.])[eET](?=[\d+-])|{_WORDS}){{1,40}}"
_MEASURE = r"-?[0-9][0-9.,]* (?:[^\W\d]|[°/²³]){1,8}"
_RULER = r"[-+=:| ]*[-=]{3}[-+=:| ]*"


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]  # stripped

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def has_values(self) -> bool:
        return any(map(is_value, self.cells))

    @property
    def is_ruler(self) -> bool:
        """Such as psql and Markdown draw under a header."""
        return bool(self.filled) and all(re.fullmatch(_RULER, cell) for cell in self.filled)

    def __str__(self) -> str:
        return " ".join(self.filled)


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return len(cell) < 64 and re.fullmatch(_VALUE, cell) is not None


def is_label(cell: str) -> bool:
    return bool(cell) and cell.lower() not in BLANK_WORDS and not is_value(cell)


def holds_values(rows: Sequence[Row], position: int) -> bool:
    """Whether numbers and dates outnumber the labels in a column of these rows."""
    cells = [row.cells[position] for row in rows if position < len(row.cells)]
    measures = sum(is_label(cell) and bool(re.fullmatch(_MEASURE, cell)) for cell in cells)
    return sum(map(is_value, cells)) + measures > sum(map(is_label, cells)) - measures


def labels_over_values(row: Row, below: Sequence[Row]) -> list[str]:
    """The row's labels that stand above numbers or dates."""
    return [
        cell
        for position, cell in enumerate(row.cells)
        if is_label(cell)
        and not re.fullmatch(_MEASURE, cell)
        and holds_values(below[:10], position)
    ]


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells. A lone cell may be a title, so any wider row outweighs it."""
    widths = Counter(len(row) for row in rows if any(row))
    wide = [width for width in widths if width > 1]
    if not wide or widths[1] > 4 * sum(widths[width] for width in wide):
        return 1
    return max(wide, key=widths.__getitem__)


def left_out(code: str, rows: Sequence[Row], unit: str, reason: str) -> Note:
    lines = ", ".join(str(row.line) for row in rows[:20]) + (" and more" if rows[20:] else "")
    plural = "s" if rows[1:] else ""
    return Note(code=code, message=f"Left out {unit}{plural} {lines} {reason}: {quoted(*rows)}.")
