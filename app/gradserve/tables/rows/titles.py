"""Finding where a table starts, below any titles and export details."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from gradserve.tables.rows.lines import Row, is_label, is_value, labels_over_values
from gradserve.tables.rows.subheaders import gives_units, is_wordier

_DETAIL = r"(?i)(?:report|exported|generated|printed)\b"


def top_row(rows: list[Row], width: int, headed: bool | None) -> int:
    """The table's first row, below any titles and export details."""
    filled = [n for n, row in enumerate(rows) if row.filled]
    sample = [rows[n].cells for n in filled[len(filled) // 2 :][:5]]
    used = [p for p in range(width) if any(p < len(cells) and cells[p] for cells in sample)] or [0]
    for rule in (_row_below_details, _row_of_names) if headed is not False else ():
        if (top := rule(rows, filled, used, width)) is not None:
            return top

    top = next((n for n in filled if not _is_title(rows[n], used, width)), filled[0])
    # A lone label right above bare data is as likely a header that lacks cells.
    above = rows[top - 1]
    lone = top - 1 in filled and len(above.cells) < width and not _is_comment(above, width)
    if lone and headed is None and not is_header(rows[top], rows[top + 1 :]):
        return top - 1
    return top


def _row_below_details(
    rows: list[Row], filled: list[int], used: list[int], width: int
) -> int | None:
    """The header below titles that could pass for rows, such as `Period:;1.1.2024;31.12.2024`."""
    for place, n in enumerate(filled[1:8], start=1):
        row, above = rows[n], [rows[m] for m in filled[:place]]
        if row.has_values or len(set(row.filled)) < len(used) or gives_units(row, rows[n + 1 :]):
            continue
        if _is_keyed(row) or not (labels := labels_over_values(row, rows[n + 1 :])):
            continue
        if all(_is_detail(other, len(used)) for other in above):
            return n
        if place == 1 and is_label(above[0].cells[0]):
            two_cells = len(used) == len(labels) == 2 and not is_wordier(row, above[0])
            if two_cells or (above[0].has_values and (labels[1:] or len(used) == 2)):
                return n
    return None


def _is_detail(row: Row, columns: int) -> bool:
    first, *rest = row.filled
    worded = len(rest) <= 1 and re.match(_DETAIL, first) is not None
    short = len(row.filled) < columns and (not rest or (row.has_values and len(rest) <= 2))
    return is_label(first) and (_is_keyed(row) or worded or short)


def _is_keyed(row: Row) -> bool:
    first, *rest = row.filled
    return first.endswith(":") and not any(cell.endswith(":") for cell in rest)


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
            if apart and is_full(rows[n]) and not rows[n].has_values:
                first = n if labels_over_values(rows[n], rows[n + 1 :]) else first
    data_above = any(sum(map(is_value, row.cells)) > 1 for row in rows[:first])
    if data_above or rows[first].has_values:
        return None
    return first - 1 if _is_below_header_with_gaps(rows, first) else first


def _is_title(row: Row, used: list[int], width: int) -> bool:
    alone = len(used) > 1 and len(row.filled) == 1 and any(row.cells[: used[0] + 1])
    return _is_comment(row, width) or (alone and is_label(row.filled[0]))


def _is_comment(row: Row, width: int) -> bool:
    return row.cells[0].startswith("#") and len(row.cells) != width


def _is_below_header_with_gaps(rows: list[Row], full: int) -> bool:
    """In a table of text alone, the first full row may be data."""
    if not full or labels_over_values(rows[full], rows[full + 1 :]):
        return False
    return 2 * len(rows[full - 1].filled) > len(rows[full].filled)


def is_header(row: Row, below: Sequence[Row]) -> bool:
    values = [cell for cell in row.cells if is_value(cell)]
    if not values:
        return (
            any(map(is_label, row.cells))
            or not row.cells[0]
            or not any(r.has_values for r in below)
        )
    if labels_over_values(row, below):
        return True
    if not below or len(values) < 2:
        return False
    # Numbers can be names too: years, or the 0, 1, 2 of an array saved by pandas.
    counted = len(row.cells) > 2 and values == [str(n) for n in range(len(values))]
    if counted:
        return not all(cell.isdigit() for other in below for cell in other.filled)
    return _are_years(values) and not _are_years([c for c in below[0].cells if is_value(c)])


def _are_years(cells: list[str]) -> bool:
    years = all(re.fullmatch("(?:19|20)[0-9]{2}", cell) for cell in cells)
    return bool(cells) and years and all(a < b for a, b in pairwise(cells))
