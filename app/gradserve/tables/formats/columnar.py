"""Parquet and Arrow."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import BinaryIO

import polars as pl

from gradserve.errors import Invalid, quoted
from gradserve.tables.formats.source import Batch, Load, Request, Source, rows_per_piece
from gradserve.tables.formats.unpacking import Form, unpack
from gradserve.tables.refusals import (
    check_expanded_size,
    check_width,
    no_rows,
    refusing_damage,
    too_large,
)
from gradserve.tables.rows.names import clean_name
from gradserve.tables.values.cells import DATETIME

_CELL_BYTES = 8
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
# A read decodes every record batch that it touches, so one read serves several pieces.
_PIECES_PER_READ = 4
# What polars raises, besides its own errors, when metadata is damaged.
_DAMAGE = (OSError, ValueError, TypeError, OverflowError)


def columnar_source(file: BinaryIO, form: Form, request: Request) -> Source:
    with tempfile.TemporaryFile() as arrow:  # polars keeps a descriptor of its own
        with refusing_damage(ValueError):
            if form == "arrow stream":
                _check_end(file)
            if not unpack(file, form, arrow, request.max_bytes):
                raise too_large(request.max_bytes)
        arrow.seek(0)
        with refusing_damage(*_DAMAGE):
            return _source(pl.scan_ipc(arrow), request)


def _check_end(stream: BinaryIO) -> None:
    """polars would give the batches before a cut."""
    stream.seek(max(stream.seek(0, os.SEEK_END) - len(_END_OF_STREAM), 0))
    if stream.read() != _END_OF_STREAM:
        raise EOFError("the Arrow stream has no end marker")
    stream.seek(0)


def _source(table: pl.LazyFrame, request: Request) -> Source:
    header = table.collect_schema().names()
    check_width(len(header))
    height: int = table.select(pl.len()).collect().item()
    if not height or not header:
        raise no_rows()
    row_bytes = _CELL_BYTES * len(header)
    check_expanded_size(height * row_bytes, request.max_bytes)
    step = rows_per_piece(len(header), row_bytes, request.piece_bytes)

    def loads() -> Iterator[Load]:
        size = 0
        for start in range(0, height, step * _PIECES_PER_READ):
            with refusing_damage(*_DAMAGE):
                rows = table.slice(start, step * _PIECES_PER_READ).collect()
            size += int(rows.estimated_size())
            check_expanded_size(size, request.max_bytes)
            for offset in range(0, max(rows.height, 1), step):
                yield partial(_batch, rows.slice(offset, step), start + offset + 1, request)

    return Source(header, loads, "row", decimal=".", has_schema=True)


def _batch(rows: pl.DataFrame, first: int, request: Request, decimals: Mapping[int, str]) -> Batch:
    columns = [_cells(column, request) for column in rows.get_columns()]
    return Batch(columns, range(first, first + rows.height))


def _cells(column: pl.Series, request: Request) -> pl.Series:
    """A column as numbers, datetimes or text."""
    name, dtype, column = column.name, column.dtype, column.rename("")
    if dtype.is_numeric():
        return column
    if dtype.is_nested():
        wrapped = column.to_frame("cell").to_struct("").struct.json_encode()
        return wrapped.str.strip_prefix('{"cell":').str.strip_suffix("}").replace("null", None)
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype not in (pl.Date, pl.Datetime):
        return column.cast(pl.String)
    if dtype == pl.Datetime:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    moments = column.cast(DATETIME, strict=False)
    possible = moments.is_between(datetime.min, datetime.max)
    if possible.sum() < column.count() and request.reads(clean_name(name)):
        raise Invalid(
            "unreadable_cell",
            f"Column {quoted(name)} holds a date outside the years 1 to 9999. Make it a blank.",
        )
    return moments.set(~possible.fill_null(True), None)
