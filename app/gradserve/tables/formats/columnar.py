"""Parquet and Arrow."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import BinaryIO

import polars as pl

from gradserve import limits
from gradserve.errors import Invalid, TooLarge, quoted
from gradserve.tables.formats.source import Batch, Load, ReadRequest, Source, rows_per_piece
from gradserve.tables.formats.unpackers import unpack
from gradserve.tables.formats.unpacking import UNDECODABLE, Form
from gradserve.tables.refusals import (
    check_expanded_size,
    check_width,
    no_rows,
    refusing_damage,
)
from gradserve.tables.values.cells import DATETIME

_CELL_BYTES = 8
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
# A read decodes every record batch that it touches, so one read serves several pieces.
_PIECES_PER_READ = 4
# A pandas Period counts its steps from 1970.
_PERIODS = {"Y": "y", "A": "y", "Q": "q", "M": "mo", "D": "d", "h": "h", "min": "m", "s": "s"}
# What polars raises, besides its own errors, when metadata is damaged.
_DAMAGE = (OSError, ValueError, TypeError, OverflowError)


def columnar_source(file: BinaryIO, form: Form, request: ReadRequest) -> Source:
    with tempfile.TemporaryFile() as arrow:  # polars keeps a descriptor of its own
        with refusing_damage(ValueError):
            if form == "arrow stream":
                _check_end(file)
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            text = min(request.max_bytes, limits.PACKED_TEXT_BYTES + limits.PACKING * size)
            if not unpack(file, form, arrow, request.max_bytes, text, not request.as_released):
                raise TooLarge(
                    "file_too_large",
                    f"The file expands to more than {request.max_bytes:,} bytes, or to more than "
                    f"{text:,} bytes of long texts. Send fewer rows, or leave those columns out.",
                )
        arrow.seek(0)
        with refusing_damage(*_DAMAGE):
            return _source(pl.scan_ipc(arrow), os.fstat(arrow.fileno()).st_size, request)


def _check_end(stream: BinaryIO) -> None:
    """polars would give the batches before a cut."""
    stream.seek(max(stream.seek(0, os.SEEK_END) - len(_END_OF_STREAM), 0))
    if stream.read() != _END_OF_STREAM:
        raise EOFError("the Arrow stream has no end marker")
    stream.seek(0)


def _source(table: pl.LazyFrame, unpacked: int, request: ReadRequest) -> Source:
    header = table.collect_schema().names()
    check_width(len(header))
    height: int = table.select(pl.len()).collect().item()
    if not height or not header:
        raise no_rows()
    row_bytes = _CELL_BYTES * len(header)
    check_expanded_size(height * row_bytes, request.max_bytes)
    step = rows_per_piece(len(header), max(row_bytes, unpacked / height / 2), request.piece_bytes)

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


def _batch(
    rows: pl.DataFrame, first: int, request: ReadRequest, decimals: Mapping[int, str]
) -> Batch:
    found = [_cells(column, request) for column in rows.get_columns()]
    lost = {
        position: f"has the type {_type_name(dtype)}, which cannot be read. "
        "Save it as numbers, dates or text."
        for position, (cells, dtype) in enumerate(zip(found, rows.dtypes, strict=True))
        if cells is None
    }
    blank = pl.Series(dtype=pl.String).clear(rows.height)
    columns = [blank if cells is None else cells for cells in found]
    return Batch(columns, range(first, first + rows.height), lost=lost)


def _type_name(dtype: pl.DataType) -> str:
    return "decimal256" if UNDECODABLE in str(dtype) else quoted(dtype)


def _cells(column: pl.Series, request: ReadRequest) -> pl.Series | None:
    """A column as numbers, datetimes or text, if it can be."""
    name, column = column.name, column.rename("")
    if isinstance(column.dtype, pl.BaseExtension):
        if (plain := _without_extension(column, column.dtype)) is None:
            return None
        column = plain
    dtype = column.dtype
    if dtype.is_nested() and re.search(r"\b(?:Binary|Extension)\b", str(dtype)):
        return None
    if dtype.is_numeric():
        return column
    if dtype.is_nested():
        wrapped = column.to_frame("cell").to_struct("").struct.json_encode()
        return wrapped.str.strip_prefix('{"cell":').str.strip_suffix("}").replace("null", None)
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype == pl.Binary:
        return column.bin.encode("hex") if request.as_released else _as_text(column)
    if dtype not in (pl.Date, pl.Datetime):
        return column.cast(pl.String)
    if dtype == pl.Datetime:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    moments = column.cast(DATETIME, strict=False)
    possible = moments.is_between(datetime.min, datetime.max)
    if possible.sum() < column.count() and request.reads(name):
        raise Invalid(
            "unreadable_cell",
            f"Column {quoted(name)} holds a date outside the years 1 to 9999. Make it a blank.",
        )
    return moments.set(~possible.fill_null(True), None)


def _without_extension(column: pl.Series, dtype: pl.BaseExtension) -> pl.Series | None:
    stored = column.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return None if dtype.ext_name() == UNDECODABLE else stored
    frequency = re.search(r'"freq": "(\w+)(?:-DEC)?"', dtype.ext_metadata() or "")
    if not frequency or frequency[1] not in _PERIODS:
        return None
    steps = stored.cast(pl.String) + _PERIODS[frequency[1]]
    return pl.select(pl.lit(datetime(1970, 1, 1)).dt.offset_by(pl.lit(steps))).to_series()


def _as_text(binary: pl.Series) -> pl.Series:
    """Older writers do not mark their text as text. Other bytes are spelt in hexadecimal."""
    distinct = binary.drop_nulls().unique()
    texts = [value.decode(errors="replace") for value in distinct]
    text = pl.Series(texts, dtype=pl.String)
    spelt = distinct.bin.encode("hex").zip_with(text.str.contains("[\ufffd\x00-\x08]"), text)
    return binary.replace_strict(distinct, spelt, default=None, return_dtype=pl.String)
