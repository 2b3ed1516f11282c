"""Where a body is kept while it arrives, and a way to read it meanwhile."""

import hashlib
import io
import os
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError
from typing import Any, BinaryIO


class Spool:
    def __init__(self, file: BinaryIO, *, hashed: bool) -> None:
        self.file = file
        self.digest = hashlib.sha256() if hashed else None
        self.arrived = 0  # bytes that a follower may read
        self._whole: bool | None = None  # known when no more will come
        self._change = threading.Condition()

    def write(self, data: bytes | memoryview) -> None:
        self.file.write(data)
        if self.digest:
            self.digest.update(data)

    def writelines(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self.write(chunk)

    def publish(self) -> None:
        self.file.flush()
        with self._change:
            self.arrived = self.file.tell()
            self._change.notify_all()

    def end(self, *, whole: bool) -> None:
        with self._change:
            self._whole = whole
            self._change.notify_all()

    def wait_for(self, size: int) -> int:
        """How many bytes there are, once that is `size` or all."""
        with self._change:
            self._change.wait_for(lambda: self.arrived >= size or self._whole is not None)
            if self._whole is False:
                raise CancelledError
            return self.arrived

    def follower(self) -> BinaryIO:
        """The same bytes, as a file whose reads wait for them. It has a position of its own."""
        return io.BufferedReader(_Follower(self))


class _Follower(io.RawIOBase):
    def __init__(self, spool: Spool) -> None:
        self._spool, self._position = spool, 0
        self._descriptor = os.dup(spool.file.fileno())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            raise io.UnsupportedOperation("the end has not arrived")
        self._position = offset + (self._position if whence == os.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        there = self._spool.wait_for(self._position + len(buffer)) - self._position
        size = os.preadv(self._descriptor, [memoryview(buffer)[: max(there, 0)]], self._position)
        self._position += size
        return size

    def close(self) -> None:
        if not self.closed:
            os.close(self._descriptor)
        super().close()
