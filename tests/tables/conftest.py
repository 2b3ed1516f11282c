import io
from dataclasses import dataclass

import polars as pl
import pytest
import xlsxwriter

from gradserve.errors import Problem
from gradserve.schemas.datasets import ReadOptions
from gradserve.tables import NO_CONVENTIONS, Table, read_file, read_json, score_file

MAX_BYTES = 10**9


@dataclass(frozen=True)
class Result:
    table: Table
    frame: pl.DataFrame

    @property
    def columns(self):
        return self.frame.to_dict(as_series=False)

    @property
    def profiles(self):
        return {column.name: column for column in self.table.profiles}

    @property
    def notes(self):
        return {note.code: note for note in self.table.notes}


def as_file(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


@pytest.fixture(scope="session")
def read():
    """Reads text or bytes as a file, and anything else as parsed JSON."""

    def read(content, *, piece_bytes=2**24, max_bytes=MAX_BYTES, like=NO_CONVENTIONS, **options):
        pieces, options = {}, ReadOptions(**options)
        if isinstance(content, str | bytes):
            sizes = {"max_bytes": max_bytes, "piece_bytes": piece_bytes}
            table = read_file(as_file(content), options, pieces.__setitem__, like=like, **sizes)
        else:
            table = read_json(content, options, pieces.__setitem__, like)
        kept = [pieces[number] for number in range(len(table.piece_rows))]
        assert [piece.height for piece in kept] == table.piece_rows
        return Result(table, pl.concat(kept))

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(content, **options):
        with pytest.raises(Problem) as caught:
            read(content, **options)
        return caught.value

    return refusal


@pytest.fixture(scope="session")
def column(read):
    """Reads cells as the column `x` of a tab-separated file."""

    def column(*cells, **options):
        return read("n\tx\n" + "".join(f"1\t{cell}\n" for cell in cells), **options)

    return column


@pytest.fixture(scope="session")
def score():
    """Gives a scoring file's own cells, its typed features and the notes."""

    def score(content, types, *, piece_bytes=2**24, like=NO_CONVENTIONS, **options):
        pieces = []

        def each(number, cells, typed):
            assert number in (0, len(pieces))
            pieces[number:] = [(cells, typed)]

        sizes = {"max_bytes": MAX_BYTES, "piece_bytes": piece_bytes}
        notes = score_file(
            as_file(content), ReadOptions(**options), types, each, like=like, **sizes
        )
        cells, typed = zip(*pieces, strict=True)
        return pl.concat(cells), pl.concat(typed), notes

    return score


@pytest.fixture(scope="session")
def workbook():
    """Saves lists of rows as sheets, from the cell `at`."""

    def workbook(at=(0, 0), **sheets):
        file = io.BytesIO()
        settings = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}
        with xlsxwriter.Workbook(file, settings) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(at[0] + number, at[1], row)
        return file.getvalue()

    return workbook


@pytest.fixture(scope="session")
def saved():
    """Saves a frame with one of its `write_` methods."""

    def saved(frame, format):
        file = io.BytesIO()
        getattr(frame, f"write_{format}")(file)
        return file.getvalue()

    return saved
