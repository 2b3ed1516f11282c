"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from gradserve.errors import Invalid, quoted
from gradserve.schemas.base import Note
from gradserve.tables.formats.source import Request
from gradserve.tables.refusals import check_width, no_rows
from gradserve.tables.rows.names import clean_name, numbered_name
from gradserve.tables.values.cells import BLANK_WORDS
from gradserve.tables.values.numbers import CURRENCY

HEAD_ROWS = 50

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_VALUE = rf"(?=\D*\d)(?:[\d\W]|(?<=[\d.])[eET](?=[\d+-])|{CURRENCY}|{_MONTH}|[AP]M|UTC|Z$){{1,40}}"
_UNIT = (
    rf"\[\D.*\]|\(\D.*\)|{CURRENCY}|%|°[CF]?|[kcmµ]?m[23²³]?|[kmµ]?g|m?[sl]|min|h|k?Wh?|k?Hz|"
    "km/h|m/s|lbs?|ft|sq ?ft|years|days"
)


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]  # stripped

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def __str__(self) -> str:
        return " ".join(self.filled)


@dataclass(frozen=True)
class Header:
    cells: list[str]  # one for each column
    first_index: int  # of the first data row, among the rows given
    first_line: int
    notes: list[Note]


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date. Good enough to tell data from labels."""
    return len(cell) < 64 and re.fullmatch(_VALUE, cell) is not None


def is_label(cell: str) -> bool:
    return bool(cell) and cell.lower() not in BLANK_WORDS and not is_value(cell)


def holds_values(rows: Sequence[Row], position: int) -> bool:
    """Whether numbers and dates outnumber the labels in a column of these rows."""
    cells = [row.cells[position] for row in rows if position < len(row.cells)]
    return sum(map(is_value, cells)) > sum(map(is_label, cells))


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells. A lone cell may be a title, so any wider row outweighs it."""
    widths = Counter(len(row) for row in rows if any(row))
    wide = [width for width in widths if width > 1]
    if not wide or widths[1] > 4 * sum(widths[width] for width in wide):
        return 1
    return max(wide, key=widths.__getitem__)


def find_header(rows: list[Row], request: Request, unit: str) -> Header:
    if not any(row.filled for row in rows):
        raise no_rows()
    width = usual_width([row.cells for row in rows])
    check_width(width)
    top = _row_of_features(rows, request)
    headed = top is not None
    if top is None:
        top = _top_row(rows, width, request.options.header)
        below = [row for row in rows[top + 1 :] if row.filled]
        given = request.options.header
        headed = _is_header(rows[top], below) if given is None else given

    notes = []
    if titles := [row for row in rows[:top] if row.filled]:
        notes.append(left_out("title_rows", titles, unit, "above the table"))
    if not headed:
        if request.options.header is None:
            notes.append(_no_header_note(rows[top], unit))
        empty = _empty_last_columns(rows[top:], width)
        cells = [numbered_name(position) for position in range(width - empty)] + [""] * empty
        return Header(cells, top, rows[top].line, notes)

    row = rows[top]
    if request.options.header is None and any(map(is_value, row.cells)):
        message = f"Took {unit} {row.line} as the header. If it is data, set `header` to false."
        notes.append(Note(code="header", message=message))
    cells = _fitted(row, rows[top + 1 :], width)
    check_width(len(cells))
    first = top + 1
    if _holds_units(rows[first:]):
        notes.append(left_out("unit_row", [rows[first]], unit, "as units"))
        first += 1
    return Header(cells, first, rows[first].line if rows[first:] else row.line + 1, notes)


def left_out(code: str, rows: Sequence[Row], unit: str, reason: str) -> Note:
    lines = ", ".join(str(row.line) for row in rows)
    plural = "s" if rows[1:] else ""
    return Note(code=code, message=f"Left out {unit}{plural} {lines} {reason}: {quoted(*rows)}.")


def ragged_row(line: int, cells: int, width: int) -> Invalid:
    advice = "Quote cells that hold the separator" if cells > width else "Add the missing cells"
    return Invalid(
        "ragged_row",
        f"The row in line {line} has {cells:,} cell{'s' * (cells != 1)}, but the table has "
        f"{width:,} column{'s' * (width != 1)}. {advice}, or set `separator` or `header`.",
    )


def _row_of_features(rows: list[Row], request: Request) -> int | None:
    """The row that names all of a model's features leaves nothing to guess."""
    if not request.features or request.options.header is False:
        return None
    features = set(request.features)
    named = (n for n, row in enumerate(rows) if features <= set(map(clean_name, row.cells)))
    return next(named, None)


def _top_row(rows: list[Row], width: int, headed: bool | None) -> int:
    """The table's first row, below any titles and export details."""
    filled = [n for n, row in enumerate(rows) if row.filled]
    sample = [rows[n].cells for n in filled[len(filled) // 2 :][:5]]
    used = [p for p in range(width) if any(p < len(cells) and cells[p] for cells in sample)] or [0]
    if headed is not False and (top := _row_of_names(rows, filled, used, width)) is not None:
        return top

    top = next((n for n in filled if not _is_title(rows[n], used, width)), filled[0])
    # A lone label right above bare data is as likely a header that lacks cells.
    above = rows[top - 1]
    lone = top - 1 in filled and len(above.cells) < width and not _is_comment(above, width)
    if lone and headed is None and not _is_header(rows[top], rows[top + 1 :]):
        return top - 1
    return top


def _row_of_names(rows: list[Row], filled: list[int], used: list[int], width: int) -> int | None:
    """The row that has a name for every used column, unless data comes first."""
    needed = used[1:] or used  # the first cell is empty above a row index

    def is_full(row: Row) -> bool:
        full = all(p < len(row.cells) and row.cells[p] for p in needed)
        return full and not _is_comment(row, width)

    first = next((n for n in filled if is_full(rows[n])), None)
    if first is None:
        return None
    if len(used) == 2:
        # Details such as "Exported by,Anna" fill two columns too, but an empty line ends them.
        for n in takewhile(lambda n: is_label(rows[n].cells[0]), filled[:8]):
            apart = n > first and n - 1 not in filled and rows[n].cells != rows[first].cells
            if apart and is_full(rows[n]) and not _has_values(rows[n : n + 1]):
                first = n if _labels_values(rows[n], rows[n + 1 :]) else first
    data_above = any(sum(map(is_value, row.cells)) > 1 for row in rows[:first])
    if data_above or _has_values(rows[first : first + 1]):
        return None
    return first - 1 if _is_below_header_with_gaps(rows, first) else first


def _is_title(row: Row, used: list[int], width: int) -> bool:
    alone = len(used) > 1 and len(row.filled) == 1 and any(row.cells[: used[0] + 1])
    return _is_comment(row, width) or (alone and is_label(row.filled[0]))


def _is_comment(row: Row, width: int) -> bool:
    return row.cells[0].startswith("#") and len(row.cells) != width


def _is_below_header_with_gaps(rows: list[Row], full: int) -> bool:
    """In a table of text alone, the first full row may be data."""
    if not full or _labels_values(rows[full], rows[full + 1 :]):
        return False
    return 2 * len(rows[full - 1].filled) > len(rows[full].filled)


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    values = [cell for cell in row.cells if is_value(cell)]
    if not values:
        return any(map(is_label, row.cells)) or not row.cells[0] or not _has_values(below)
    if _labels_values(row, below):
        return True
    if not below or len(values) < 2:
        return False
    # Numbers can be names too: years, or the 0, 1, 2 of an array saved by pandas.
    counted = len(row.cells) > 2 and values == [str(n) for n in range(len(values))]
    if counted:
        return not all(cell.isdigit() for other in below for cell in other.filled)
    return _are_years(values) and not _are_years([c for c in below[0].cells if is_value(c)])


def _holds_units(rows: Sequence[Row]) -> bool:
    """Whether the first of these rows gives the units of the numbers in the others."""
    if len(rows) < 2 or len(rows[0].cells) < 2 or any(map(is_value, rows[0].cells)):
        return False
    units = (p for p, cell in enumerate(rows[0].cells) if re.fullmatch(_UNIT, cell))
    return any(holds_values(rows[1:10], position) for position in units)


def _labels_values(row: Row, below: Sequence[Row]) -> bool:
    return any(is_label(cell) and holds_values(below[:10], p) for p, cell in enumerate(row.cells))


def _has_values(rows: Sequence[Row]) -> bool:
    return any(is_value(cell) for row in rows for cell in row.cells)


def _are_years(cells: list[str]) -> bool:
    years = all(re.fullmatch("(?:19|20)[0-9]{2}", cell) for cell in cells)
    return bool(cells) and years and all(a < b for a, b in pairwise(cells))


def _fitted(header: Row, below: list[Row], width: int) -> list[str]:
    """The header's cells, allowing for separators that end only it, or only the other lines."""
    cells, data = header.cells, [row for row in below if row.filled]
    if len(cells) > width and not any(cells[width:]):
        return cells[:width]
    if len(cells) < width and data and len(data[0].cells) == width:
        spare = width - len(cells)
        if _empty_last_columns(data, width) >= spare:
            return cells + [""] * spare
    return cells


def _empty_last_columns(rows: Sequence[Row], width: int) -> int:
    """How many of the last columns hold nothing in these rows."""
    empty = 0
    while empty < width - 1 and not any(any(row.cells[width - 1 - empty :]) for row in rows):
        empty += 1
    return empty


def _no_header_note(row: Row, unit: str) -> Note:
    return Note(
        code="no_header",
        message=f"The first {unit} ({quoted(row)}) looks like data, so the columns are named "
        "column_1, column_2 and so on. If it is a header, set `header` to true.",
    )
