"""Workbooks: xlsx, xls and ods."""

import zipfile
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import BinaryIO

from python_calamine import CellError

from gradserve.schemas.base import Note
from gradserve.tables.formats.sheets import CELL_BYTES, DAMAGE, Sheet, open_sheet
from gradserve.tables.formats.source import Batch, Load, ReadRequest, Source, rows_per_piece
from gradserve.tables.formats.xlsx import cell_name
from gradserve.tables.refusals import check_width, no_rows, refusing_damage
from gradserve.tables.rows.footers import TAIL_ROWS, UNCALCULATED, find_footer
from gradserve.tables.rows.headers import HEAD_ROWS, find_header
from gradserve.tables.rows.lines import Row
from gradserve.tables.values.cells import cell_text, from_values

Cells = list[object]


def workbook_source(
    file: BinaryIO, archive: zipfile.ZipFile | None, request: ReadRequest
) -> Source:
    sheet, notes = open_sheet(file, archive, request)
    if sheet.cells.start is None or sheet.cells.end is None:
        raise no_rows()
    check_width(sheet.cells.width)
    (top, left), end = sheet.cells.start, sheet.cells.end[0] + 2  # rows count from 1
    top = max(top + 1, request.options.header_row or 0)
    head = _text_rows(islice(_rows(sheet, top, []), HEAD_ROWS), top)
    header = find_header(head, request, "row")
    step = rows_per_piece(sheet.cells.width, CELL_BYTES * sheet.cells.width, request.piece_bytes)

    def batch(rows: list[Cells], first: int, notes: list[Note], _: Mapping[int, str]) -> Batch:
        columns = ([row[position] for row in rows] for position in range(len(header.cells)))
        cells = [from_values(values, set(map(type, values))) for values in columns]
        lines = range(first, first + len(rows))
        return Batch(cells, lines, notes, _uncalculated(sheet, left, lines))

    def loads() -> Iterator[Load]:
        start = header.first_line
        rows = _rows(sheet, start, header.cells)
        while end - start >= step + TAIL_ROWS:
            yield partial(batch, list(islice(rows, step)), start, [])
            start += step
        last = list(rows)
        tail = _text_rows(last[-TAIL_ROWS:], max(start, end - TAIL_ROWS))
        footer = find_footer(tail, len(header.cells), "row", request.options.keep_totals)
        yield partial(batch, last[: len(last) - footer.rows], start, footer.notes)

    return Source(header.cells, loads, "row", notes=[*notes, *header.notes], sheet=sheet.cells.name)


def _rows(sheet: Sheet, first: int, names: Sequence[str]) -> Iterator[Cells]:
    """The rows from this one on, as wide as the filled area."""
    assert sheet.cells.start is not None
    (top, left), width = sheet.cells.start, sheet.cells.width
    lost = defaultdict(list)
    for column, lines in sheet.uncalculated.items():
        for line in lines if 0 <= column - left < width else ():
            lost[line].append(column - left)
    merges, carried = _merges(sheet, left, names), dict[int, tuple[object, int]]()
    rows = sheet.cells.iter_rows(preserve_errors=True, empty_as_none=True)
    with refusing_damage(*DAMAGE):
        for line, saved in enumerate(islice(rows, top, None), start=top + 1):
            row: Cells = [
                cell.value if type(cell) is CellError else cell for cell in saved[-width:]
            ]
            for position in lost.get(line, ()):
                row[position] = UNCALCULATED
            for positions, bottom in merges.get(line, ()):
                carried |= dict.fromkeys(positions, (row[positions[0]], bottom))
            for position, (value, bottom) in carried.items():
                if line <= bottom:
                    row[position] = value
            if line >= first:
                yield row


def _merges(
    sheet: Sheet, first: int, names: Sequence[str]
) -> dict[int, list[tuple[list[int], int]]]:
    """By its first row, the columns and the last row of each cell that is merged down the table.

    It shows in all its rows and named columns, but is saved in its corner. One that lies across
    most of the table is a title or a remark.
    """
    starting, width = defaultdict(list), sheet.cells.width
    for (top, left), (bottom, right) in sheet.merges:
        covered = range(left - first, min(right - first + 1, width))
        is_banner = len(covered) > 1 and (len(covered) == width or len(covered) > max(2, width / 2))
        if top < bottom and covered and covered[0] >= 0 and not is_banner:
            named = [
                position for position in covered[1:] if position < len(names) and names[position]
            ]
            starting[top + 1].append(([covered[0], *named], bottom + 1))
    return starting


def _uncalculated(sheet: Sheet, left: int, lines: range) -> dict[int, str]:
    lost = {}
    for column, rows in sheet.uncalculated.items():
        if (place := bisect_left(rows, lines.start)) < len(rows) and rows[place] in lines:
            cell = cell_name(column, rows[place])
            lost[column - left] = (
                f"holds formulas that were never calculated, as in {cell}. "
                "Open the workbook in a spreadsheet program, recalculate it and save it."
            )
    return lost


def _text_rows(rows: Iterable[Cells], first: int) -> list[Row]:
    return [
        Row(line, [cell_text(cell).strip() for cell in row]) for line, row in enumerate(rows, first)
    ]
