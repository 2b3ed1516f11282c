"""Telling a file's format from its content."""

import gzip
import os
import re
from dataclasses import replace
from typing import BinaryIO, cast

from app.schemas.base import Note
from app.tabular.columnar import arrow_source, arrow_stream_source, parquet_source
from app.tabular.decoding import not_a_table, open_text
from app.tabular.delimited import delimited_source
from app.tabular.documents import json_source
from app.tabular.refusals import refusing_damage
from app.tabular.source import Request, Source
from app.tabular.workbooks import workbook_source

# After a comment or a code fence it is not valid JSON, but still less is it CSV.
_JSON = rb"""\s*(?:(?:#|//|/\*|```)[^\n]*\n\s*)*(?:\{\s*["'}]|\[\s*(?:[\[{]|\]\s*$))"""
_NOT_A_TABLE = rb"(?i)\s*(?:%PDF-|<!doctype|<html|<\?xml|\{\\rtf)"
_CONTROL = rb"[\x00-\x08\x0e-\x1a]"


def open_source(file: BinaryIO, request: Request) -> Source:
    file.seek(0)
    magic = file.read(8)
    # polars moves the descriptor behind Python's back, which is safe only with an empty buffer.
    file.seek(0, os.SEEK_END)
    file.seek(0)
    with refusing_damage():
        if magic.startswith(b"PAR1\x15"):
            return parquet_source(file, request)
        if magic.startswith(b"ARROW1\0"):
            return arrow_source(file, request)
        if magic.startswith(b"\xff\xff\xff\xff"):
            return arrow_stream_source(file, request)
        if magic.startswith(b"PK\x03\x04"):
            return workbook_source(file, request)
        if magic.startswith(b"\x1f\x8b"):
            file = cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb"))
        return _text_source(file, request)


def _text_source(file: BinaryIO, request: Request) -> Source:
    text = open_text(file, request)
    start = next(text.chunks(4096), b"")
    # Fixed-width exports leave a few NULs in text; binary formats are full of control bytes.
    if re.match(_NOT_A_TABLE, start) or len(re.findall(_CONTROL, start)) > 2 + len(start) / 16:
        raise not_a_table()
    source = (json_source if re.match(_JSON, start) else delimited_source)(text, request)
    if text.encoding == "cp1252" and not request.options.encoding:
        message = "The file is not UTF-8, and was read as Windows-1252. If not, set `encoding`."
        return replace(source, notes=[Note(code="encoding", message=message), *source.notes])
    return source
