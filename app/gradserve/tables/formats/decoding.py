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

# From the strictest to the most forgiving: nearly any bytes are valid Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 256 * 1024


@dataclass
class Text:
    file: BinaryIO
    encoding: str | None  # None for as long as only ASCII has been met
    max_bytes: int
    notes: list[Note] = field(default_factory=list)

    def chunks(self, size: int) -> Iterator[bytes]:
        """The text from its start, without a byte-order mark. A chunk may end within a line."""
        self.file.seek(0)
        chunks = self._raw_chunks(size)
        if self.encoding is None:
            for chunk in chunks:
                if not chunk.isascii():
                    self.encoding = self._judge(chunk)
                    chunks = chain([chunk], chunks)
                    break
                yield chunk
        if self.encoding is not None:
            yield from _recoded(chunks, self.encoding)

    def _raw_chunks(self, size: int) -> Iterator[bytes]:
        while chunk := self.file.read(size):
            check_expanded_size(self.file.tell(), self.max_bytes)
            yield chunk

    def _judge(self, chunk: bytes) -> str:
        """By the text around the first byte outside ASCII, however late that comes."""
        resume = self.file.tell()
        first = int((np.frombuffer(chunk, np.uint8) > 127).argmax())
        self.file.seek(resume - len(chunk) + first)
        sample = self.file.read(_SAMPLE_BYTES) + self.file.readline(_SAMPLE_BYTES)
        self.file.seek(resume)
        if (encoding := _encoding_of(sample)) == "cp1252":
            message = "The file is not UTF-8, and was read as Windows-1252. If not, set `encoding`."
            self.notes.append(Note(code="encoding", message=message))
        return encoding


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


def _encoding_of(sample: bytes) -> str:
    """`sample` ends on a whole character, or on half a UTF-16 newline."""
    if b"\0" in sample[-4:]:
        sample = sample[: len(sample) // 2 * 2]
    # Tables are not prose: the library's measure of mess rejects or misranks one in ten.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    possible = {name for match in matches for name in match.could_be_from_charset}
    for encoding in _ENCODINGS:
        if encoding in possible:
            return encoding
    raise not_a_table()


def _recoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder, mark = codecs.getincrementaldecoder(encoding)(), "\ufeff"
    try:
        for chunk in chunks:
            if text := decoder.decode(chunk):
                yield text.removeprefix(mark).encode()
                mark = ""
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        cause = str(error)
        if isinstance(error, UnicodeDecodeError):
            near = error.object[max(error.start - 30, 0) : error.end + 10]
            cause = f"see {near.decode(errors='replace')!r}"
        raise Invalid(
            "wrong_encoding",
            f"The file is not {encoding} throughout: {cause}. "
            "Set `encoding`, or save the file as UTF-8.",
        ) from None
