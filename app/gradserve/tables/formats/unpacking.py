"""Unpacking Parquet and Arrow to plain Arrow, in a process of its own.

One wrong byte can make polars ask for exabytes, which aborts the process rather than raising, and a
few compressed kilobytes can hold gigabytes. The child runs this file as a script, so it must import
nothing from `gradserve`.
"""

import errno
import io
import os
import re
import resource
import subprocess
import sys
from typing import BinaryIO, Literal

import polars as pl

Form = Literal["parquet", "arrow", "arrow stream"]

_TOO_LARGE = 3  # an exit status
_MOST_AT_ONCE, _OWN_MEMORY = 8 * 1024**3, 1024**3  # for the table, and for polars' threads


def unpack(file: BinaryIO, form: Form, arrow: BinaryIO, max_bytes: int) -> bool:
    """Writes the table to `arrow`, uncompressed. False if that would pass `max_bytes`."""
    content = file.getvalue() if isinstance(file, io.BytesIO) else None
    child = subprocess.run(
        [sys.executable, "-P", __file__, form, str(max_bytes)],
        input=content,
        stdin=file if content is None else None,
        stdout=arrow,
        stderr=subprocess.PIPE,
        env={**os.environ, "POLARS_MAX_THREADS": "4"},  # each takes a share of the memory limit
        check=False,
    )
    if child.returncode not in (0, _TOO_LARGE):
        last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if re.search(rb"memory allocation of \d{1,12} ", child.stderr):  # any more is damage
            return False
        if os.strerror(errno.ENOSPC) in last_line:  # no fault of the file's
            raise OSError(errno.ENOSPC, last_line)
        raise ValueError(last_line if child.returncode > 0 else "it cannot be decoded")
    return child.returncode == 0


def _decode(form: str, max_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    memory = min(max_bytes, _MOST_AT_ONCE) + _OWN_MEMORY
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    file = sys.stdin.buffer
    source = file if file.seekable() else file.read()
    if form == "arrow stream":  # it has no index of its batches, so it is read whole
        table = pl.read_ipc_stream(source).lazy()
    else:
        table = pl.scan_parquet(source) if form == "parquet" else pl.scan_ipc(source)
    height = table.select(pl.len()).collect().item()
    if 8 * height * len(table.collect_schema()) > max_bytes:
        sys.exit(_TOO_LARGE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
    try:
        table.sink_ipc(sys.stdout.buffer, compression="uncompressed")
    except OSError:
        if sys.stdout.buffer.seek(0, io.SEEK_END) >= max_bytes:
            sys.exit(_TOO_LARGE)
        raise


if __name__ == "__main__":
    try:
        _decode(sys.argv[1], int(sys.argv[2]))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        sys.exit(str(error).partition("\n")[0])
