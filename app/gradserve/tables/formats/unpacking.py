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
from collections.abc import Iterator
from itertools import count
from typing import BinaryIO, Literal

import polars as pl

Form = Literal["parquet", "arrow", "arrow stream"]

UNDECODABLE = "gradserve.undecodable"  # the extension type of a column that polars cannot decode

_TOO_LARGE = 3  # an exit status
_SHORT_TEXT = 100  # bytes of a cell that do not count as text, so that any label may be repeated
_MOST_AT_ONCE, _OWN_MEMORY = 8 * 1024**3, 1024**3  # for the table, and for polars' threads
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
    content = file.getvalue() if isinstance(file, io.BytesIO) else None
    child = subprocess.run(
        [sys.executable, "-P", __file__, form, *map(str, (max_bytes, max_text, int(far_dates)))],
        input=content,
        stdin=file if content is None else None,
        stdout=arrow,
        stderr=subprocess.PIPE,
        env=os.environ | _ENVIRONMENT,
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


def _decode(form: str, max_bytes: int, max_text: int, far_dates: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    memory = min(max_bytes, _MOST_AT_ONCE) + _OWN_MEMORY
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    file = sys.stdin.buffer
    source = file if file.seekable() else file.read()
    if form == "arrow stream":  # it has no index of its batches, so it is read whole
        table = _read_stream(source if isinstance(source, bytes) else source.read()).lazy()
    elif form == "parquet":
        table = _scan_parquet(source) if far_dates else pl.scan_parquet(source)
    else:
        table = pl.scan_ipc(source)
    schema = table.collect_schema()
    if 8 * table.select(pl.len()).collect().item() * len(schema) > max_bytes:
        sys.exit(_TOO_LARGE)
    table = table.with_columns(_mended(schema))
    # A dictionary's texts are shared while they are measured, and copied only when written.
    sizes = (
        size for n, dtype in enumerate(schema.dtypes()) for size in _text_sizes(pl.nth(n), dtype)
    )
    excess = [
        (size.cast(pl.Int64) - _SHORT_TEXT).clip(0).sum().alias(str(n))
        for n, size in enumerate(sizes)
    ]
    if sum(column.sum() for column in table.select(excess).collect(engine="streaming")) > max_text:
        sys.exit(_TOO_LARGE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
    try:
        table.sink_ipc(sys.stdout.buffer, compression="uncompressed")
    except OSError:
        if sys.stdout.buffer.seek(0, io.SEEK_END) >= max_bytes:
            sys.exit(_TOO_LARGE)
        raise


def _text_sizes(column: pl.Expr, dtype: object) -> Iterator[pl.Expr]:
    if isinstance(dtype, pl.String):
        yield column.str.len_bytes()
    elif isinstance(dtype, pl.Categorical | pl.Enum):
        yield column.cat.len_bytes()
    elif isinstance(dtype, pl.Binary):
        yield column.bin.size()
    elif isinstance(dtype, pl.List | pl.Array):
        yield from _text_sizes(column.explode(), dtype.inner)
    elif isinstance(dtype, pl.Struct):
        for position, field in enumerate(dtype.fields):
            yield from _text_sizes(column.struct[position], field.dtype)
    elif isinstance(dtype, pl.BaseExtension):
        yield from _text_sizes(column.ext.storage(), dtype.ext_storage())


def _scan_parquet(source: BinaryIO | bytes) -> pl.LazyFrame:
    """In microseconds, since nanoseconds reach only from 1677 to 2262."""
    schema = pl.scan_parquet(source).collect_schema()
    coarser = {
        name: pl.Datetime("us", dtype.time_zone)
        for name, dtype in schema.items()
        if isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns" and not dtype.time_zone
    }
    options = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
    return pl.scan_parquet(
        source, schema={**schema, **coarser} if coarser else None, cast_options=options
    )


def _read_stream(content: bytes) -> pl.DataFrame:
    try:
        return pl.read_ipc_stream(content)
    except pl.exceptions.PanicException as error:
        if "Int256" not in str(error):
            raise
    columns: list[pl.Series | pl.Expr] = []
    for position in count():  # only reading a column shows its type, or that there is one
        try:
            columns.append(pl.read_ipc_stream(content, columns=[position]).to_series())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            if "Int256" not in str(error):
                break
            columns.append(_undecodable(f"column_{position + 1}"))
    return pl.select(columns)


def _undecodable(name: str) -> pl.Expr:
    return pl.lit(None, pl.String).ext.to(pl.Extension(UNDECODABLE, pl.String)).alias(name)


def _mended(schema: pl.Schema) -> Iterator[pl.Expr]:
    for position, (name, dtype) in enumerate(schema.items()):
        if isinstance(dtype, pl.Decimal) and dtype.precision > 38:
            yield _undecodable(name)
        elif isinstance(dtype, pl.Datetime) and dtype.time_zone:
            yield pl.nth(position).dt.convert_time_zone("UTC")


if __name__ == "__main__":
    try:
        _decode(sys.argv[1], *map(int, sys.argv[2:]))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        sys.exit(str(error).partition("\n")[0])
