"""Unpacking Parquet and Arrow to plain Arrow: the program that `unpackers` runs.

One wrong byte can make polars ask for exabytes, which aborts the process rather than raising, and a
few compressed kilobytes can hold gigabytes. The child runs this file as a script, so it must import
nothing from `gradserve`.
"""

import io
import json
import os
import resource
import socket
import sys
from collections.abc import Iterator
from itertools import count
from typing import BinaryIO, Literal

import polars as pl

Form = Literal["parquet", "arrow", "arrow stream"]

UNDECODABLE = "gradserve.undecodable"  # the extension type of a column that polars cannot decode

TOO_LARGE = 3  # an exit status
_SHORT_TEXT = 100  # bytes of a cell that do not count as text, so that any label may be repeated
_MOST_AT_ONCE, _OWN_MEMORY = 8 * 1024**3, 1024**3  # for the table, and for polars' threads


def _serve(parent: socket.socket) -> None:
    """Unpack one file after another, and say when each is done. Any failure ends the process."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        order, descriptors, _, _ = socket.recv_fds(parent, 1024, 2)
        if not order:
            return
        with os.fdopen(descriptors[0], "rb") as file, os.fdopen(descriptors[1], "wb") as arrow:
            _decode(file, arrow, *json.loads(order))
        parent.send(b".")


def _limit(kind: int, most: int) -> None:
    _, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))


def _decode(
    source: BinaryIO, arrow: BinaryIO, form: Form, max_bytes: int, max_text: int, far_dates: bool
) -> None:
    _limit(resource.RLIMIT_DATA, min(max_bytes, _MOST_AT_ONCE) + _OWN_MEMORY)
    if form == "arrow stream":  # it has no index of its batches, so it is read whole
        table = _read_stream(source.read()).lazy()
    elif form == "parquet":
        table = _scan_parquet(source) if far_dates else pl.scan_parquet(source)
    else:
        table = pl.scan_ipc(source)
    schema = table.collect_schema()
    if 8 * table.select(pl.len()).collect().item() * len(schema) > max_bytes:
        sys.exit(TOO_LARGE)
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
        sys.exit(TOO_LARGE)
    _limit(resource.RLIMIT_FSIZE, max_bytes)
    try:
        table.sink_ipc(arrow, compression="uncompressed")
    except OSError:
        if arrow.seek(0, io.SEEK_END) >= max_bytes:
            sys.exit(TOO_LARGE)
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


def _scan_parquet(source: BinaryIO) -> pl.LazyFrame:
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
        _serve(socket.socket(fileno=sys.stdin.fileno()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        sys.exit(str(error).partition("\n")[0])
