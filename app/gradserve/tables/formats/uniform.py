"""JSON Lines as programs write it: the same keys in the same order, each with one kind of value.

A pattern vouches for every line, so polars, which is quick but lenient, may parse them.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from gradserve.tables.formats.decoding import Text, count
from gradserve.tables.formats.parsing import check_size
from gradserve.tables.formats.source import Batch, Load, ReadRequest, Source, rows_per_piece

_MOST_KEYS = 150  # past this, the pattern outgrows its automaton and becomes slow
_VALUES = {
    # Finite, and if whole then exact as a float.
    pl.Float64: r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-]?[0-9][0-9]?)?",
    pl.String: r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-ce-fA-CE-F][0-9a-fA-F]{3})*"',
    pl.Boolean: "true|false",
}
_DTYPES = {int: pl.Float64, float: pl.Float64, str: pl.String, bool: pl.Boolean}


def uniform_source(
    text: Text, first: Sequence[Mapping[str, object]], line_bytes: int, request: ReadRequest
) -> Source | None:
    """None unless all lines are like the first records."""
    if not 0 < len(first[0]) <= _MOST_KEYS:
        return None
    schema = {key: _dtype([record.get(key) for record in first]) for key in first[0]}
    pairs = (f"{_spellings(key)}: ?(?:null|{_VALUES[dtype]})" for key, dtype in schema.items())
    pattern = rf"^(?:\{{{', ?'.join(pairs)}\}}\r?\n)+$"
    size = line_bytes * rows_per_piece(len(schema), line_bytes, request.piece_bytes // 2)
    for block in _blocks(text, size):
        if not pl.Series([block]).cast(pl.String).str.contains(pattern, strict=False)[0]:
            return None

    def loads() -> Iterator[Load]:
        line = 1
        for block in _blocks(text, size):
            lines = range(line, line := line + count(block, "\n"))
            yield partial(_batch, block, lines, pl.Schema(schema))

    return Source(list(schema), loads, "line", decimal=".")


def _dtype(values: list[object]) -> type[pl.DataType]:
    return next((_DTYPES[type(value)] for value in values if type(value) in _DTYPES), pl.Float64)


def _spellings(key: str) -> str:
    spelt = {json.dumps(key), json.dumps(key, ensure_ascii=False)}
    return f"(?:{'|'.join(map(pl.escape_regex, sorted(spelt)))})"


def _blocks(text: Text, size: int) -> Iterator[bytes]:
    """Whole lines. The last gets a line end if it has none."""
    rest = b""
    for chunk in text.chunks(size):
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(chunk)[:end]))
            rest = b""
        rest += chunk[end:]
        check_size(len(rest))
    if rest:
        yield rest + b"\n"


def _batch(block: bytes, lines: range, schema: pl.Schema, decimals: Mapping[int, str]) -> Batch:
    columns = (cells.rename("") for cells in pl.read_ndjson(block, schema=schema).get_columns())
    return Batch([c.cast(pl.String) if c.dtype == pl.Boolean else c for c in columns], lines)
