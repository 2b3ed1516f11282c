"""CSV and its relatives."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from gradserve import limits
from gradserve.errors import Invalid
from gradserve.schemas.base import Note
from gradserve.tables.formats.decoding import Text, count
from gradserve.tables.formats.dialects import Dialect, blank_word, count_in_text, parse
from gradserve.tables.formats.records import (
    CHUNKS_A_BLOCK,
    TextBlock,
    TextRecord,
    blocks,
    read_records,
    start_of_tail,
    unquoted,
)
from gradserve.tables.formats.separators import declared_separator, find_separator
from gradserve.tables.formats.source import Batch, Load, ReadRequest, Source, rows_per_piece
from gradserve.tables.rows.footers import find_footer
from gradserve.tables.rows.headers import HEAD_ROWS, find_header, ragged_row
from gradserve.tables.rows.lines import Row

_HEAD_BYTES = 4 * limits.MIB
_USUAL_DECIMAL = {",": ".", ";": ","}


def delimited_source(text: Text, request: ReadRequest) -> Source:
    options, start = request.options, request.options.header_row or 1
    head, whole = _head(text, start + 2 * HEAD_ROWS)
    declared = declared_separator(head)
    start = max(start, 2 if declared else 1)
    titles = "".join(islice(io.StringIO(head, newline=""), start - 1))
    head = head.removeprefix(titles)
    separator = options.separator or declared or find_separator(head, request.like.separator)
    records = list(islice(read_records(head, separator, start, whole), HEAD_ROWS + 1))
    records = records if whole or len(records) == 1 else records[:-1]
    if has_row_names := _has_row_names(records, separator):
        records[0] = replace(records[0], cells=["", *records[0].cells])
    header = find_header(_rows(records), request, "line")

    above = [titles, *(record.text for record in records[: header.first_index])]
    offset = len("".join(above).encode())
    cells = (cell for record in records[header.first_index :] for cell in record.cells)
    blank = None if whole else blank_word(cells, separator)
    dialect = Dialect(separator, len(header.cells), options.keep_totals, blank)
    row_bytes = sum(len(record.text) for record in records) / len(records)
    block_bytes = int(row_bytes * rows_per_piece(dialect.width, row_bytes, request.piece_bytes))

    def loads() -> Iterator[Load]:
        chunks = _body(text, offset, max(block_bytes // CHUNKS_A_BLOCK, 1))
        for block in blocks(chunks, separator, header.first_line):
            yield partial(_batch, block, dialect)

    decimal = _USUAL_DECIMAL.get(separator)
    return Source(header.cells, loads, "line", decimal, header.notes, has_row_names=has_row_names)


def _has_row_names(records: Sequence[TextRecord], separator: str) -> bool:
    """R's write.table starts each row with a name, and leaves the header one cell short."""
    rows = [record for record in records[1:] if record.cells]
    if not rows or any(len(row.cells) != len(records[0].cells) + 1 for row in rows):
        return False
    quoted = all(record.text.startswith('"') for record in (records[0], *rows))
    distinct = len({row.cells[0] for row in rows}) == len(rows)
    named = len(records[0].cells) > 1 and not _rows(records[:1])[0].has_values
    return (
        named and distinct and any(row.cells[-1] for row in rows) and (quoted or separator in " \t")
    )


def _head(text: Text, lines: int) -> tuple[str, bool]:
    """The first lines, and whether they are all."""
    head = b""
    for chunk in text.chunks(8192):
        head += chunk
        if len(head) > _HEAD_BYTES or max(count(head, "\n"), count(head, "\r")) > lines:
            end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
            return head[: end or None].decode(errors="ignore"), False
    return head.decode(), True


def _body(text: Text, offset: int, size: int) -> Iterator[bytes]:
    """The text from `offset` on."""
    for chunk in text.chunks(size):
        yield chunk[offset:]
        offset = max(offset - len(chunk), 0)


def _rows(records: Sequence[TextRecord]) -> list[Row]:
    return [Row(record.line, [cell.strip() for cell in record.cells]) for record in records]


def _batch(block: TextBlock, dialect: Dialect, decimals: Mapping[int, str]) -> Batch:
    notes: list[Note] = []
    if block.last:
        block, notes = _without_footer(block, dialect)
    # polars pads a short row without a word, but refuses a long one. So if the separators add up
    # and it accepts the block, every row is whole.
    spare = count(block.data, dialect.separator) - block.lines * (dialect.width - 1)
    quoted = b'"' in block.data
    columns = parse(block.data, dialect, decimals) if quoted or not spare else None
    if columns and (not quoted or _quotes_hold(spare, block, columns, dialect, decimals)):
        return Batch(columns, range(block.first_line, block.first_line + block.lines), notes)
    data, lines = _whole_rows(block, dialect)
    if not columns or data is not block.data:
        columns = parse(data, dialect, decimals)
    if not columns or len(columns[0]) != len(lines):
        raise Invalid(
            "damaged_file",
            f"The rows from line {block.first_line} on cannot be parsed. Save the file again.",
        )
    return Batch(columns, lines, notes)


def _quotes_hold(
    spare: int,
    block: TextBlock,
    columns: list[pl.Series],
    dialect: Dialect,
    decimals: Mapping[int, str],
) -> bool:
    """That each row is one line, and that the spare separators are all in cells of text."""
    may_be_in_numbers = dialect.separator not in ",;|" or dialect.separator in decimals.values()
    if may_be_in_numbers or len(columns[0]) != block.lines:
        return False
    return spare == count_in_text(columns, dialect.separator)


def _without_footer(block: TextBlock, dialect: Dialect) -> tuple[TextBlock, list[Note]]:
    tail = block.data[start_of_tail(block.data) :]
    line = block.first_line + block.lines - tail.count(b"\n")
    records = list(read_records(tail.decode(), dialect.separator, line, whole=True))
    footer = find_footer(_rows(records), dialect.width, "line", dialect.keep_totals)
    if not footer.rows:
        return block, []
    data = block.data[: -sum(len(record.text.encode()) for record in records[-footer.rows :])]
    return replace(block, data=data, lines=count(data, "\n")), footer.notes


def _whole_rows(block: TextBlock, dialect: Dialect) -> tuple[bytes, Sequence[int]]:
    """The block without its empty lines, and each row's line. Refuses a ragged row."""
    data, codes = block.data, np.frombuffer(block.data, np.uint8)
    ends = unquoted(data, "\n") + 1
    lengths = np.diff(ends, prepend=0)
    widths = np.diff(np.searchsorted(unquoted(data, dialect.separator), ends), prepend=0) + 1
    lines = np.arange(len(ends)) + block.first_line
    if len(ends) < block.lines:
        lines = np.searchsorted(np.flatnonzero(codes == ord("\n")), ends - lengths)
        lines += block.first_line
    whole = widths == dialect.width
    if whole.all():
        return data, lines.tolist()
    filler = f' \t\r\n"{dialect.separator}'.encode()
    for row in np.flatnonzero(~whole & (lengths > 1)):
        if data[ends[row] - lengths[row] : ends[row]].strip(filler):
            raise ragged_row(int(lines[row]), int(widths[row]), dialect.width)
    return codes[np.repeat(whole, lengths)].tobytes(), lines[whole].tolist()
