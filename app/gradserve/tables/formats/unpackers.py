"""The processes that unpack Parquet and Arrow, so that a damaged file can end only them.

Starting one takes fifty times as long as unpacking a small file, so one is kept for the next.
"""

import errno
import io
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import weakref
from collections import deque
from contextlib import ExitStack, suppress
from functools import cache
from typing import BinaryIO

from gradserve.tables.formats import unpacking
from gradserve.tables.formats.unpacking import TOO_LARGE, Form

_ENVIRONMENT = {
    "POLARS_MAX_THREADS": "4",  # each takes a share of the memory limit
    "POLARS_IGNORE_TIMEZONE_PARSE_ERROR": "1",  # for a zone such as +05:30; the values are UTC
    "RUST_BACKTRACE": "0",
}


def unpack(
    file: BinaryIO, form: Form, arrow: BinaryIO, max_bytes: int, max_text: int, far_dates: bool
) -> bool:
    """Writes the table to `arrow`, uncompressed. False if that or its text would be too large.

    Without `far_dates`, INT96 timestamps stop at the ends of what nanoseconds can count.
    """
    if isinstance(file, io.BytesIO):
        with tempfile.TemporaryFile() as copy:
            copy.write(file.getvalue())
            copy.seek(0)
            return unpack(copy, form, arrow, max_bytes, max_text, far_dates)
    unpacker = _any_unpacker()
    order = json.dumps([form, max_bytes, max_text, far_dates]).encode()
    socket.send_fds(unpacker.line, [order], [file.fileno(), arrow.fileno()])
    with suppress(ConnectionResetError):
        if unpacker.line.recv(1):
            _idle().append(unpacker)
            return True
    status = unpacker.process.wait()
    unpacker.complaints.seek(0)
    complaints = unpacker.complaints.read().decode(errors="replace")
    # Any larger allocation is damage.
    if status == TOO_LARGE or re.search(r"memory allocation of \d{1,12} ", complaints):
        return False
    last_line = complaints.strip().rpartition("\n")[2]
    if os.strerror(errno.ENOSPC) in last_line:  # no fault of the file's
        raise OSError(errno.ENOSPC, last_line)
    raise ValueError(last_line if status > 0 else "it cannot be decoded")


class _Unpacker:
    """Its process ends when it is let go of, or when ours ends."""

    def __init__(self) -> None:
        ending = ExitStack()
        weakref.finalize(self, ending.close)
        self.complaints = ending.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.line, far_end = socket.socketpair()
        ending.enter_context(self.line)
        with far_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", unpacking.__file__],
                stdin=far_end.fileno(),
                stderr=self.complaints,
                env=os.environ | _ENVIRONMENT,
            )
        ending.enter_context(self.process)
        ending.callback(self.process.kill)


def _any_unpacker() -> _Unpacker:
    with suppress(IndexError):
        if (unpacker := _idle().pop()).process.poll() is None:
            return unpacker
    return _Unpacker()


@cache
def _idle() -> deque[_Unpacker]:
    return deque(maxlen=1)
