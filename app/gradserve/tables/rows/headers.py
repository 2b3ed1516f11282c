"""Finding the header among the first rows of a text file or a sheet."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from gradserve.errors import Invalid, quoted, repeats
from gradserve.schemas.base import Note
from gradserve.tables.formats.source import ReadRequest
from gradserve.tables.refusals import check_width, no_rows
from gradserve.tables.rows.lines import Row, left_out, usual_width
from gradserve.tables.rows.names import name_key, numbered_name
from gradserve.tables.rows.subheaders import SUBHEADERS, continues_names, joined_names
from gradserve.tables.rows.titles import is_header, top_row
from gradserve.tables.values.cells import as_text

HEAD_ROWS = 50
_MOST_SUBHEADERS = 3


@dataclass(frozen=True)
class Header:
    cells: list[str]  # one for each column
    first_index: int  # of the first data row, among the rows given
    first_line: int
    notes: list[Note]


def find_header(rows: list[Row], request: ReadRequest, unit: str) -> Header:
    """With `header_row`, the rows must start there."""
    if not any(row.filled for row in rows):
        raise no_rows()
    width = usual_width([row.cells for row in rows])
    check_width(width)
    top, headed = _start(rows, width, request)
    row, guessed = rows[top], request.options.header is None and not request.options.header_row
    cells, first, notes = row.cells, top + 1, []
    if not headed:
        notes += [_no_header_note(row, unit)] if guessed else []
        empty = _empty_last_columns(rows[top:], width)
        cells = [numbered_name(p) for p in range(width - empty)] + [""] * empty
        first = top
    elif rows[first:] and continues_names(row, rows[first], rows[first + 1 :]):
        cells, first = joined_names(row, rows[first]), first + 1
    elif top and _needs_groups(rows[top - 1], row, rows[first:]):
        cells, top = joined_names(rows[top - 1], row), top - 1
    elif guessed and row.has_values:
        message = f"Took {unit} {row.line} as the header. If it is data, set `header` to false."
        notes.append(Note(code="header", message=message))

    if titles := [title for title in rows[:top] if title.filled]:
        notes.insert(0, left_out("title_rows", titles, unit, "above the table"))
    if headed:
        skipped, more = _subheaders(rows[first:], unit)
        first, notes = first + skipped, notes + more
        cells = _fitted(cells, rows[first:], width)
        check_width(len(cells))
    return Header(cells, first, rows[first].line if rows[first:] else rows[-1].line + 1, notes)


def header_copies(columns: Sequence[pl.Series], header: Sequence[str]) -> pl.Series | None:
    """Marks the rows that repeat the header, as where files were joined. None if there are none."""
    named = [(cells, name) for cells, name in zip(columns, header, strict=True) if name]
    if len(named) < 2 or any(cells.dtype not in (pl.String, pl.Struct) for cells, _ in named):
        return None
    copies = as_text(named[-1][0]).str.contains(named[-1][1], literal=True).fill_null(False)
    for cells, name in named:
        if not copies.any():
            return None
        copies &= as_text(cells).str.strip_chars(' \t"\ufeff').eq_missing(name)
    return copies if copies.any() else None


def ragged_row(line: int, cells: int, width: int) -> Invalid:
    advice = "Quote cells that hold the separator" if cells > width else "Add the missing cells"
    return Invalid(
        "ragged_row",
        f"The row in line {line} has {cells:,} cell{'s' * (cells != 1)}, but the table has "
        f"{width:,} column{'s' * (width != 1)}. {advice}, or set `separator` or `header_row`.",
    )


def _start(rows: list[Row], width: int, request: ReadRequest) -> tuple[int, bool]:
    """The table's first row, and whether it holds names."""
    headed = request.options.header
    if request.options.header_row:
        return next(n for n, row in enumerate(rows) if row.filled), headed is not False
    if request.features and headed is not False:
        # The row that names all of a model's features leaves nothing to guess.
        for n, row in enumerate(rows):
            if request.feature_keys <= set(map(name_key, row.cells)):
                return n, True
    if headed is None:
        headed = request.like.header
    top = top_row(rows, width, headed)
    below = [row for row in rows[top + 1 :] if row.filled]
    return top, is_header(rows[top], below) if headed is None else headed


def _needs_groups(upper: Row, lower: Row, below: Sequence[Row]) -> bool:
    """A row of groups is a mere title, unless the names are incomplete without it."""
    gaps = any(above and not name for above, name in zip(upper.cells, lower.cells, strict=False))
    return bool(gaps or repeats(lower.filled)) and continues_names(upper, lower, below)


def _subheaders(rows: list[Row], unit: str) -> tuple[int, list[Note]]:
    """How many of the rows below the header are no data."""
    found: dict[tuple[str, str], list[Row]] = {}
    for n, row in enumerate(rows[:_MOST_SUBHEADERS]):
        kinds = ((code, reason) for test, code, reason in SUBHEADERS if test(row, rows[n + 1 :]))
        if not (kind := next(kinds, None)):
            break
        found.setdefault(kind, []).append(row)
    notes = [left_out(code, some, unit, reason) for (code, reason), some in found.items()]
    return sum(map(len, found.values())), notes


def _fitted(cells: list[str], below: list[Row], width: int) -> list[str]:
    """The header's cells, allowing for separators that end only it, or only the other lines."""
    data = [row for row in below if row.filled]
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
        "column_1, column_2 and so on. If it is a header, set `header` to true or `header_row`.",
    )
