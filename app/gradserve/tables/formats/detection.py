"""Telling a file's format from its content."""

import gzip
import os
import re
import shutil
import tempfile
import zipfile
from dataclasses import replace
from typing import BinaryIO, cast

from gradserve.tables.formats.archives import ZIP_DAMAGE, is_workbook, only_table
from gradserve.tables.formats.columnar import columnar_source
from gradserve.tables.formats.decoding import Text, not_a_table
from gradserve.tables.formats.delimited import delimited_source
from gradserve.tables.formats.documents import json_source
from gradserve.tables.formats.source import ReadRequest, Source
from gradserve.tables.formats.unpacking import Form
from gradserve.tables.formats.workbooks import workbook_source
from gradserve.tables.refusals import refusing_damage

# After a comment or a code fence it is not valid JSON, but still less is it CSV.
_JSON = rb"""\s*(?:(?:#|//|/\*|```)[^\n]*\n\s*)*(?:\{\s*["'}]|\[\s*(?:[\[{]|\]\s*$))"""
_NOT_A_TABLE = rb"(?i)\s*(?:%PDF-|<!doctype|<html|<\?xml|\{\\rtf)"
_COLUMNAR: dict[bytes, Form] = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow stream",
}
_ZIP, _XLS, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"
_CONTROL = rb"[\x00-\x08\x0e-\x1a]"


def is_read_in_order(start: bytes) -> bool:
    """Whether a file that starts so can be read before its end is there."""
    return not start.startswith((_ZIP, _XLS, *_COLUMNAR))


def open_source(file: BinaryIO, request: ReadRequest, *, zipped: bool = False) -> Source:
    file.seek(0)
    magic = file.read(8)
    # polars moves the descriptor behind Python's back, which is safe only with an empty buffer.
    if not is_read_in_order(magic):
        file.seek(0, os.SEEK_END)
    file.seek(0)
    with refusing_damage():
        for start, form in _COLUMNAR.items():
            if magic.startswith(start):
                return columnar_source(file, form, request)
        if magic.startswith(_XLS):
            return workbook_source(file, None, request)
        if magic.startswith(_ZIP):
            return _archive_source(file, request, zipped)
        if magic.startswith(_GZIP):
            file = cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb"))
        return _text_source(file, request)


def _archive_source(file: BinaryIO, request: ReadRequest, zipped: bool) -> Source:
    with refusing_damage(*ZIP_DAMAGE):
        archive = zipfile.ZipFile(file)
    if is_workbook(archive):
        return workbook_source(file, archive, request)
    if zipped:
        raise not_a_table()
    with refusing_damage(*ZIP_DAMAGE):
        table = only_table(archive, request.max_bytes)
        if is_read_in_order(table.read(8)):
            return _text_source(table, request)
    with tempfile.TemporaryFile() as copy:  # these formats are read out of order, and at once
        table.seek(0)
        shutil.copyfileobj(table, copy)
        return open_source(copy, request, zipped=True)


def _text_source(file: BinaryIO, request: ReadRequest) -> Source:
    text = Text(
        file, request.options.encoding, request.max_bytes, request.like.encoding or "Windows-1252"
    )
    start = next(text.chunks(4096), b"")
    # Fixed-width exports leave a few NULs in text; binary formats are full of control bytes.
    if re.match(_NOT_A_TABLE, start) or len(re.findall(_CONTROL, start)) > 2 + len(start) / 16:
        raise not_a_table()
    source = (json_source if re.match(_JSON, start) else delimited_source)(text, request)
    return replace(source, late_notes=text.notes)
