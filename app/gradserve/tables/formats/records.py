"""Cutting delimited text into blocks of whole records.

polars parses quickly, but only text that follows RFC 4180. Anything else, such as an inch mark in
an unquoted cell, is first rewritten by the csv module, line for line.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import numpy.typing as npt

from gradserve import limits
from gradserve.errors import Invalid, TooLarge
from gradserve.tables.formats.decoding import count
from gradserve.tables.refusals import long_cell
from gradserve.tables.rows.footers import TAIL_ROWS

Positions = npt.NDArray[np.intp]
Bits = npt.NDArray[np.uint64]

CHUNKS_A_BLOCK = 8
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'


@dataclass(frozen=True)
class TextBlock:
    """Whole records in RFC 4180 form, each with its line end."""

    data: bytes
    first_line: int
    lines: int
    last: bool = False


@dataclass(frozen=True)
class TextRecord:
    line: int
    cells: list[str]
    text: str  # as the file has it


def read_records(text: str, separator: str, first_line: int, whole: bool) -> Iterator[TextRecord]:
    """Parses as leniently as a spreadsheet does. Unless `whole`, the last record may be partial."""
    lines = list(io.StringIO(text, newline=""))
    fed = (line.rstrip(" \r\n") + "\n" for line in lines) if separator == " " else lines
    reader = csv.reader(fed, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            own = lines[start : reader.line_num]
            runs_on = len(own) > 1 or (cells and cells[-1].endswith(("\n", "\r")))
            if runs_on and (whole or reader.line_num < len(lines)):
                _check_quotes(own, separator, first_line + start)
            yield TextRecord(first_line + start, cells, "".join(own))
            start = reader.line_num
    except csv.Error:
        raise long_cell(f"Line {first_line + start}") from None


def blocks(chunks: Iterable[bytes], separator: str, first_line: int) -> Iterator[TextBlock]:
    """The last block holds at least the last TAIL_ROWS records, so that a footer is all in it.

    The first is of one chunk, since it is read alone and as text.
    """
    held: list[bytes] = []
    for number, (chunk, last) in enumerate(_marking_last(chunks)):
        held.append(chunk)
        if last:
            data = b"".join(held)
            data += b"\n" if data and not data.endswith(b"\n") else b""
            if not _is_regular(data, len(data), separator):
                records = read_records(data.decode(), separator, first_line, whole=True)
                data = _rewritten(records, separator)
            yield TextBlock(data, first_line, count(data, "\n"), last=True)
            return
        if number % CHUNKS_A_BLOCK:
            continue
        data, rest = _cut(held, separator, first_line)
        held = [rest]
        if len(rest) > limits.TAIL_BYTES:
            raise TooLarge(
                "line_too_long",
                f"The rows from line {first_line} on are too long to read. "
                "Look for a quote that is never closed, or for missing line ends.",
            )
        if data:
            block = TextBlock(data, first_line, count(data, "\n"))
            first_line += block.lines
            yield block


def unquoted(data: bytes, character: str) -> Positions:
    """Where a character stands outside quotes, in regular text."""
    codes = np.frombuffer(data, np.uint8)
    found = np.flatnonzero(codes == ord(character))
    if b'"' in data:
        found = found[np.searchsorted(np.flatnonzero(codes == _QUOTE), found) % 2 == 0]
    return found


def _cut(chunks: list[bytes], separator: str, first_line: int) -> tuple[bytes, bytes]:
    """Regular records, and the rest as it was."""
    plain = separator != " " and not any(mark in text for text in chunks for mark in b'"\r')
    if plain and (cut := start_of_tail(last := chunks[-1])):  # the commonest case, in one copy
        return b"".join((*chunks[:-1], memoryview(last)[:cut])), last[cut:]
    data = b"".join(chunks)
    # A return at the very end may be half of a line end.
    end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
    if _is_regular(data, end, separator):
        cut = start_of_tail(data)
        return data[:cut], data[cut:]
    records = list(read_records(data[:end].decode(), separator, first_line, whole=False))
    held = "".join(record.text for record in records[-TAIL_ROWS - 1 :])
    return _rewritten(records[: -TAIL_ROWS - 1], separator), held.encode() + data[end:]


def start_of_tail(data: bytes) -> int:
    """Where the last TAIL_ROWS whole records of regular text begin."""
    end = len(data)
    for _ in range(TAIL_ROWS + 1):
        end = data.rfind(b"\n", 0, max(end, 0))
    if b'"' not in data:
        return end + 1
    # These lines are the records, unless one of them starts or ends within quotes.
    lines = data[end + 1 :].split(b"\n")
    before = count(data, '"') - data.count(b'"', end + 1)
    if before % 2 == 0 and not any(line.count(b'"') % 2 for line in lines[:-1]):
        return end + 1
    ends = unquoted(data, "\n")
    return int(ends[-TAIL_ROWS - 1]) + 1 if len(ends) > TAIL_ROWS else 0


def _is_regular(data: bytes, end: int, separator: str) -> bool:
    """Whether, up to a line end, quotes only surround cells and returns only precede newlines."""
    codes = np.frombuffer(data, np.uint8, count=end)
    if separator == " " or not end:  # any run of spaces is one separator
        return not end
    if b"\r" in data:
        lone_returns = (codes[:-1] == _RETURN) & (codes[1:] != _NEWLINE)
        if codes[-1] == _RETURN or lone_returns.any():
            return False
    if b'"' not in data:
        return True
    quotes = _marks(codes, b'"')
    inside = _odd_so_far(quotes)
    bare = ~(inside | quotes | _marks(codes, f"\n\r{separator}".encode()))
    closed = not inside[-1] >> 63 or end < len(data)
    # The text ends with a newline, so the bits that pad the last word touch no quote.
    return closed and not _precedes(bare, quotes) and not _precedes(quotes, bare)


def _marks(codes: npt.NDArray[np.uint8], characters: bytes) -> Bits:
    """A bit for each byte, set at these characters. Words of 64 are then worked on at once."""
    words = np.zeros(-(-len(codes) // 64), "<u8")
    packed, step = words.view(np.uint8), 1 << 18  # a slice's marks stay in the cache
    for start, character in product(range(0, len(codes), step), characters):
        bits = np.packbits(codes[start : start + step] == character, bitorder="little")
        packed[start // 8 : start // 8 + len(bits)] |= bits
    return words


def _odd_so_far(bits: Bits) -> Bits:
    """Set wherever an odd number of bits are, up to and with that one."""
    odd = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << shift
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> 63)  # minus one is all ones
    return odd


def _precedes(first: Bits, second: Bits) -> bool:
    return bool((first << 1 & second).any() or (first[:-1] >> 63 & second[1:]).any())


def _rewritten(records: Iterable[TextRecord], separator: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    for record in records:
        writer.writerow(record.cells)
    return text.getvalue().encode()


def _check_quotes(lines: list[str], separator: str, line: int) -> None:
    """A cell may span lines only if properly quoted, or a stray quote could swallow rows."""
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise Invalid(
            "unclosed_quote",
            f"A quote opens a cell in line {line} and is never properly closed. "
            "Close it, and double any quote inside the cell.",
        ) from None


def _marking_last(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    held = None
    for chunk in chunks:
        if held is not None:
            yield held, False
        held = chunk
    yield held or b"", True
