"""Excel workbooks."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import BinaryIO

import polars as pl
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from gradserve import limits
from gradserve.errors import Invalid, TooLarge, Unsupported, quoted
from gradserve.schemas.base import Note
from gradserve.tables.formats.source import Batch, Load, Request, Source, rows_per_piece
from gradserve.tables.refusals import check_expanded_size, check_width, no_rows, refusing_damage
from gradserve.tables.rows.footers import TAIL_ROWS, find_footer
from gradserve.tables.rows.headers import HEAD_ROWS, Row, find_header
from gradserve.tables.values.cells import cell_text, from_values

_CELL_BYTES = 32  # in calamine's grid, which spans from the first filled cell to the last
_FILLED_CELL = r"""<(?:\w+:)?c\s[^>]*?\br\s*=\s*["'][A-Za-z]+[0-9]+["'](?:[^>]*[^/>])?>"""
# What zipfile raises, besides its own errors, for a damaged or encrypted archive.
_DAMAGE = (OSError, ValueError, RuntimeError, OverflowError)


def workbook_source(file: BinaryIO, request: Request) -> Source:
    with refusing_damage(*_DAMAGE):
        _check_archive(file, min(request.max_bytes, limits.WORKBOOK_BYTES))
        file.seek(0)
        sheet, notes = _choose_sheet(CalamineWorkbook.from_filelike(file), request.options.sheet)
    if sheet.start is None or sheet.end is None:
        raise no_rows()
    check_width(sheet.width)
    end = sheet.end[0] + 2  # rows count from 1
    head = _text_rows(islice(_rows(sheet), HEAD_ROWS), sheet.start[0] + 1)
    header = find_header(head, request, "row")
    step = rows_per_piece(sheet.width, _CELL_BYTES * sheet.width, request.piece_bytes)

    def loads() -> Iterator[Load]:
        start = header.first_line
        rows = _unmerged(sheet, islice(_rows(sheet), start - head[0].line, None), start - 1)
        while end - start >= step + TAIL_ROWS:
            yield partial(_batch, list(islice(rows, step)), start, len(header.cells), [])
            start += step
        last = list(rows)
        tail = _text_rows(iter(last[-TAIL_ROWS:]), max(start, end - TAIL_ROWS))
        footer = find_footer(tail, len(header.cells), "row")
        last = last[: len(last) - footer.rows]
        yield partial(_batch, last, start, len(header.cells), footer.notes)

    return Source(header.cells, loads, "row", notes=[*notes, *header.notes])


def _check_archive(file: BinaryIO, most: int) -> None:
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        if not any(part.filename.endswith("workbook.xml") for part in parts):
            raise Unsupported(
                "unsupported_format",
                "The file is a zip archive, but no xlsx workbook. Send the table itself.",
            )
        # The sizes can be trusted: a part that runs past its own fails its checksum below.
        check_expanded_size(sum(part.file_size for part in parts), most)
        for part in parts:
            with archive.open(part) as content:
                cells = _grid_cells(iter(partial(content.read, 4 * limits.MIB), b""))
            if cells * _CELL_BYTES > limits.WORKBOOK_BYTES:
                raise TooLarge(
                    "sheet_too_large",
                    f"A sheet of the workbook spans {cells:,} cells. Clear any stray cells far "
                    "from the table, or save it as CSV.",
                )


def _grid_cells(chunks: Iterator[bytes]) -> int:
    """The area that a sheet's XML spans. One stray cell can make it too large to allocate."""
    height = width = 0
    rest = b""
    for chunk in chunks:
        xml = pl.Series([(rest + chunk).decode("latin-1")])
        rest = chunk[-1024:]
        tags = xml.str.extract_all(_FILLED_CELL)[0]
        places = tags.str.extract(r"""\br\s*=\s*["']([A-Za-z]+[0-9]+)""").str.to_uppercase()
        rows = places.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").str.head(12)
        height = max([height, *rows.cast(pl.Int64).top_k(1)])
        letters = places.str.strip_chars_end("0123456789").str.head(8).unique()
        width = max([width, *map(_column_number, letters)])
    return height * width


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> tuple[CalamineSheet, list[Note]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    if wanted is not None:
        if wanted not in (names := [sheet.name for sheet in sheets]):
            raise Invalid(
                "unknown_sheet",
                f"The workbook has no sheet {quoted(wanted)}. Set `sheet` to one of "
                f"{quoted(*names)}.",
            )
        return load(wanted), []

    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    chosen = None
    for sheet in map(load, names):
        if sheet.height > 1 and sheet.width > 1:  # more than a cover or a column of remarks
            chosen = sheet
            break
        if chosen is None or sheet.height > chosen.height:
            chosen = sheet
    if chosen is None:
        raise no_rows()
    if not (others := [name for name in names if name != chosen.name]):
        return chosen, []
    message = f"Read the sheet {quoted(chosen.name)}, not {quoted(*others)}. See `sheet`."
    return chosen, [Note(code="sheet", message=message)]


def _rows(sheet: CalamineSheet) -> Iterator[list[object]]:
    """The rows from the first that holds anything, as wide as the filled area."""
    assert sheet.start is not None
    rows = sheet.iter_rows(preserve_errors=True, empty_as_none=True)
    with refusing_damage(*_DAMAGE):
        for row in islice(rows, sheet.start[0], None):
            yield [cell.value if type(cell) is CellError else cell for cell in row[-sheet.width :]]


def _unmerged(
    sheet: CalamineSheet, rows: Iterator[list[object]], first: int
) -> Iterator[list[object]]:
    """A cell that is merged down a column shows in all its rows, but is saved in the first."""
    assert sheet.start is not None
    starting = defaultdict(list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if left == right and 0 <= (position := left - sheet.start[1]) < sheet.width:
            starting[top].append((position, bottom))
    carried: dict[int, tuple[object, int]] = {}
    for number, row in enumerate(rows, first):
        for position, (value, bottom) in carried.items():
            if number <= bottom:
                row[position] = value
        carried |= {at: (row[at], bottom) for at, bottom in starting.get(number, ())}
        yield row


def _text_rows(rows: Iterator[list[object]], first: int) -> list[Row]:
    return [
        Row(line, [cell_text(cell).strip() for cell in row]) for line, row in enumerate(rows, first)
    ]


def _batch(
    rows: list[list[object]], first: int, width: int, notes: list[Note], decimals: Mapping[int, str]
) -> Batch:
    columns = ([row[position] for row in rows] for position in range(width))
    cells = [from_values(values, set(map(type, values))) for values in columns]
    return Batch(cells, range(first, first + len(rows)), notes)
