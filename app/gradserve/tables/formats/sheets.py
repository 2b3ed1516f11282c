"""Choosing a workbook's sheet, and loading it if that is affordable."""

import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from gradserve import limits
from gradserve.errors import Invalid, TooLarge, quoted
from gradserve.schemas.base import Note
from gradserve.tables.formats import xlsx
from gradserve.tables.formats.archives import ZIP_DAMAGE
from gradserve.tables.formats.source import ReadRequest
from gradserve.tables.formats.trial import loads_within
from gradserve.tables.refusals import check_expanded_size, is_too_sparse, no_rows, refusing_damage

CELL_BYTES = 32  # in the library's grid, which spans from the first filled cell to the last
_SOUGHT = 50  # the sheets among which a table is looked for
DAMAGE = (*ZIP_DAMAGE, ParseError, StopIteration, KeyError)


@dataclass(frozen=True)
class Sheet:
    cells: CalamineSheet
    merges: list[tuple[tuple[int, int], tuple[int, int]]]
    uncalculated: dict[int, list[int]]


def open_sheet(
    file: BinaryIO, archive: zipfile.ZipFile | None, request: ReadRequest
) -> tuple[Sheet, list[Note]]:
    """xlsx and ods files are archives, and xls files are not."""
    with refusing_damage(*DAMAGE):
        parts = archive.infolist() if archive else []
        size = sum(part.file_size for part in parts) or file.seek(0, os.SEEK_END)
        check_expanded_size(size, min(request.max_bytes, limits.WORKBOOK_BYTES))
        # A part that runs past its stated size fails its checksum. Sheets are read in their survey.
        for part in parts:
            if archive and not part.filename.startswith("xl/worksheets/"):
                archive.read(part)
        memory = min(limits.SHEET_BYTES + 10 * size, 2 * limits.WORKBOOK_BYTES)
        if archive and "content.xml" in archive.namelist():
            archive, has_merges = None, False
        else:
            has_merges = True
        if not archive:  # all its sheets are laid out on opening
            _try_loading(file, 0, memory)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)

        def load(name: str) -> Sheet:
            survey = xlsx.survey(archive, name) if archive else xlsx.Survey()
            _check_span(name, survey)
            if archive and (survey.unplaced or survey.filled * xlsx.longest_text(archive) > memory):
                _try_loading(file, book.sheet_names.index(name), memory)
            cells = book.get_sheet_by_name(name, load_merged_cells=has_merges)
            return Sheet(cells, cells.merged_cell_ranges if has_merges else [], survey.uncalculated)

        return _choose(book, load, request)


def _check_span(name: str, survey: xlsx.Survey) -> None:
    span = survey.height * survey.width
    if is_too_sparse(span, survey.filled) or span * CELL_BYTES > limits.WORKBOOK_BYTES:
        corner = xlsx.cell_name(survey.width - 1, survey.height)
        raise TooLarge(
            "sheet_too_large",
            f"The sheet {quoted(name)} reaches to {corner}, so its {survey.filled:,} filled cells "
            f"span {span:,}. Clear any stray cells far from the table, or save it as CSV.",
        )


def _try_loading(file: BinaryIO, sheet: int, memory: int) -> None:
    if not loads_within(file, sheet, memory):
        raise TooLarge(
            "sheet_too_large",
            f"The workbook is damaged, or takes more than {memory:,} bytes to open. Clear any "
            "stray cells far from the table, or save it as CSV.",
        )


def _choose(
    book: CalamineWorkbook, load: Callable[[str], Sheet], request: ReadRequest
) -> tuple[Sheet, list[Note]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    every = [sheet.name for sheet in sheets]
    if (wanted := request.options.sheet) is not None:
        if wanted not in every:
            raise Invalid(
                "unknown_sheet",
                f"The workbook has no sheet {quoted(wanted)}. "
                f"Set `sheet` to one of {quoted(*every)}.",
            )
        return load(wanted), []

    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    chosen = None
    for sheet in map(
        load, [name for name in every if name == request.like.sheet] or visible[:_SOUGHT]
    ):
        if sheet.cells.height > 1 and sheet.cells.width > 1:  # more than a cover or some remarks
            chosen = sheet
            break
        if chosen is None or sheet.cells.height > chosen.cells.height:
            chosen = sheet
    if chosen is None:
        raise no_rows()
    if not (others := [name for name in visible if name != chosen.cells.name]):
        return chosen, []
    message = f"Read the sheet {quoted(chosen.cells.name)}, not {quoted(*others)}. See `sheet`."
    return chosen, [Note(code="sheet", message=message)]
