"""Decoding Parquet in a process of its own.

One wrong byte in a Parquet file can make polars ask for exabytes, which aborts the process rather
than raising. The child runs this file as a script, so it must import nothing from `app`.
"""

import errno
import io
import os
import resource
import subprocess
import sys
from typing import BinaryIO

import polars as pl

_TOO_LARGE = 3  # an exit status


def parquet_to_arrow(file: BinaryIO, arrow: BinaryIO, max_bytes: int) -> bool:
    """Writes the table to `arrow`, uncompressed. False if that would pass `max_bytes`."""
    content = file.getvalue() if isinstance(file, io.BytesIO) else None
    child = subprocess.run(
        [sys.executable, "-P", __file__, str(max_bytes)],
        input=content,
        stdin=file if content is None else None,
        stdout=arrow,
        stderr=subprocess.PIPE,
        check=False,
    )
    if child.returncode not in (0, _TOO_LARGE):
        last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if os.strerror(errno.ENOSPC) in last_line:  # no fault of the file's
            raise OSError(errno.ENOSPC, last_line)
        raise ValueError(last_line if child.returncode > 0 else "its Parquet cannot be decoded")
    return child.returncode == 0


def _decode(max_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    file = sys.stdin.buffer
    table = pl.scan_parquet(file if file.seekable() else file.read())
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
        _decode(int(sys.argv[1]))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        sys.exit(str(error).partition("\n")[0])
