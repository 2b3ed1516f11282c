"""Bytes to UTF-8 text, in chunks."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import BinaryIO

import numpy as np
from charset_normalizer import from_bytes

from gradserve.errors import Invalid, Unsupported
from gradserve.schemas.base import Note
from gradserve.tables.refusals import check_expanded_size

_SAMPLE_BYTES = 256 * 1024


@dataclass
class Text:
    file: BinaryIO
    encoding: str | None  # None for as long as only ASCII has been met
    max_bytes: int
    legacy: str  # the encoding of text that is not Unicode
    notes: list[Note] = field(default_factory=list)

    def chunks(self, size: int) -> Iterator[bytes]:
        """The text from its start, without a byte-order mark. A chunk may end within a line."""
        self.file.seek(0)
        chunks = self._raw_chunks(size)
        while self.encoding is None and (chunk := next(chunks, None)):
            if chunk.isascii():
                yield chunk
            else:
                self.encoding = self._encoding_from(chunk)
                chunks = chain([chunk], chunks)
        try:
            for number, text in enumerate(codecs.iterdecode(chunks, self.encoding or "ascii")):
                yield (text if number else text.removeprefix("\ufeff")).encode()
        except UnicodeError as error:
            raise _wrong_encoding(self.encoding, error) from None

    def _raw_chunks(self, size: int) -> Iterator[bytes]:
        while chunk := self.file.read(size):
            check_expanded_size(self.file.tell(), self.max_bytes)
            yield chunk

    def _encoding_from(self, chunk: bytes) -> str:
        """By the text from the first byte outside ASCII, however late that comes."""
        resume = self.file.tell()
        self.file.seek(resume - len(chunk.lstrip(bytes(range(128)))))
        sample = self.file.read(_SAMPLE_BYTES) + self.file.readline(_SAMPLE_BYTES)
        self.file.seek(resume)
        sample = sample[: len(sample) // 2 * 2] if b"\0" in sample[-4:] else sample
        # Tables are not prose, so the library's measure of mess must not count.
        if unicode := from_bytes(sample, cp_isolation=["utf_8", "utf_16"], threshold=1e9).best():
            return unicode.encoding
        message = f"The file is not UTF-8, and was read as {self.legacy}. If not, set `encoding`."
        self.notes.append(Note(code="encoding", message=message))
        return self.legacy


def count(data: bytes, character: str) -> int:
    """On long text, ten times quicker than `bytes.count`, and it leaves the GIL free."""
    if len(data) < 8192:
        return data.count(ord(character))
    codes, step = np.frombuffer(data, np.uint8), 1 << 19  # a slice's marks stay in the cache
    slices = (codes[start : start + step] for start in range(0, len(data), step))
    return sum(int(np.count_nonzero(part == ord(character))) for part in slices)


def not_a_table() -> Unsupported:
    return Unsupported(
        "unsupported_format",
        "The file is not a table that gradserve reads. Send CSV, JSON, xlsx, Parquet or Arrow. "
        "For text that is not UTF-8, UTF-16 or Windows-1252, set `encoding`.",
    )


def _wrong_encoding(encoding: str | None, error: UnicodeError) -> Invalid:
    cause = str(error)
    if isinstance(error, UnicodeDecodeError):
        near = error.object[max(error.start - 30, 0) : error.end + 10]
        cause = f"see {near.decode(errors='replace')!r}"
    detail = f"The file is not {encoding} throughout: {cause}."
    return Invalid("wrong_encoding", f"{detail} Set `encoding`, or save the file as UTF-8.")
