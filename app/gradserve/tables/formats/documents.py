"""JSON: records, columns and JSON Lines."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import msgspec
import polars as pl

from gradserve import limits
from gradserve.errors import Invalid, Problem, quoted
from gradserve.tables.formats.decoding import Text
from gradserve.tables.formats.parsing import SHAPES, check_size, parse_json
from gradserve.tables.formats.shapes import pandas_keys, plain_table
from gradserve.tables.formats.source import Batch, Load, ReadRequest, Source, rows_per_piece
from gradserve.tables.formats.uniform import uniform_source
from gradserve.tables.refusals import check_density, check_width, no_rows
from gradserve.tables.rows.names import find_features
from gradserve.tables.values.cells import from_values

Record = dict[str, object]

_LINES_AT_ONCE = 200
_CELL_BYTES = 80  # as Python objects in a record


def json_source(text: Text, request: ReadRequest) -> Source:
    """A JSON file: one document, or a record on each line."""
    is_list = next(text.chunks(4096)).lstrip().startswith(b"[")  # and perhaps one long line
    start = [] if is_list else list(islice(_lines(text), 2))
    if len(start) > 1 and _is_record(start[0][1]):
        first = [record for _, record in islice(_line_records(text), _LINES_AT_ONCE)]
        uniform = uniform_source(text, first, len(start[0][1]), request)
        return uniform or _record_source(partial(_line_records, text), "line", request)
    data = parse_json(_joined(text.chunks(limits.MIB)))
    if isinstance(data, dict) and not pandas_keys(data):
        inner = data.get("data")
        if isinstance(inner, dict) or (
            inner and isinstance(inner, list) and dict is type(inner[0])
        ):
            data = inner
        elif not any(isinstance(value, list | dict) for value in data.values()):
            data = [data]  # JSON Lines with a single line
    return document_source(data, request)


def document_source(data: object, request: ReadRequest) -> Source:
    data, epoch = plain_table(data, request.features or ())
    return replace(_plain_source(data, request), epoch=epoch)


def _plain_source(data: object, request: ReadRequest) -> Source:
    if isinstance(data, list):
        _check_records(data)
        return _record_source(lambda: enumerate(data, start=1), "record", request)
    height, columns = _columns(data, None)
    check_width(len(columns))
    step = rows_per_piece(len(columns), _CELL_BYTES * len(columns), 4 * request.piece_bytes)

    def loads() -> Iterator[Load]:
        for start in range(0, height, step):
            part = {key: values[start : start + step] for key, values in columns.items()}
            yield partial(_batch, part, range(1, height + 1)[start : start + step], request)

    return Source(list(columns), loads, "record", decimal=".")


def feature_values(data: object, features: list[str]) -> tuple[int, Mapping[str, list[object]]]:
    """The number of rows, and the values of each feature."""
    if not isinstance(data, list):
        return _columns(data, features)
    _check_records(data)
    try:
        if len(features) > 1:
            return len(data), _as_columns(map(itemgetter(*features), data), features)
        return len(data), {name: [record[name] for record in data] for name in features}
    except KeyError:
        records, keys, found = [], None, {}
        for number, record in enumerate(data, start=1):
            if record.keys() != keys:
                owner = f"Record {number}" if data[1:] else "The input"
                keys, found = record.keys(), find_features(features, record, owner)
            records.append({feature: record[key] for feature, key in found.items()})
        return feature_values(records, features)


def nested_cell(name: str, number: int, unit: str = "record") -> Invalid:
    return Invalid(
        "nested_cell",
        f"Column {quoted(name)} holds a list or an object in {unit} {number}. "
        "A cell must be a number, text, a boolean or null.",
    )


def _joined(chunks: Iterable[bytes]) -> bytes:
    whole = bytearray()
    for chunk in chunks:
        whole += chunk
        check_size(len(whole))
    return bytes(whole)


def _lines(text: Text) -> Iterator[tuple[int, bytes]]:
    """The lines that hold anything, with their numbers."""
    number, unfinished = 0, bytearray()
    for chunk in chain(text.chunks(limits.MIB), [b"\n"]):
        end = chunk.rfind(b"\n") + 1
        if end:
            for line in (bytes(unfinished) + chunk[:end]).splitlines():
                number += 1
                if line.strip():
                    yield number, line
            unfinished.clear()
        unfinished += chunk[end:]
        check_size(len(unfinished))


def _is_record(line: bytes) -> bool:
    return line.lstrip().startswith(b"{") and line.rstrip().endswith(b"}")


def _line_records(text: Text) -> Iterator[tuple[int, Record]]:
    lines = _lines(text)
    while run := list(islice(lines, _LINES_AT_ONCE)):
        records: Any = []
        with suppress(Problem):  # one parse for many lines; if it fails, each line shows why
            records = parse_json(b"[%b]" % b",".join(line for _, line in run))
        if len(records) != len(run):
            records = [parse_json(line, number) for number, line in run]
        for (number, _), record in zip(run, records, strict=True):
            if not isinstance(record, dict):
                raise Invalid("not_a_table", f'Line {number} is not a record, such as {{"x": 1}}.')
            yield number, record


def _record_source(
    records: Callable[[], Iterator[tuple[int, Record]]], unit: str, request: ReadRequest
) -> Source:
    keys: Record = {}
    rest, rows, filled = map(itemgetter(1), records()), 0, 0
    while run := list(islice(rest, _LINES_AT_ONCE)):  # a key may first appear in the last record
        if not all(map(set(keys).issuperset, run)):
            keys |= dict.fromkeys(chain.from_iterable(run))
        rows, filled = rows + len(run), filled + sum(map(len, run))
        check_width(len(keys))
    check_density(rows * len(keys), filled)
    step = rows_per_piece(len(keys), _CELL_BYTES * len(keys), request.piece_bytes)

    def loads() -> Iterator[Load]:
        rest = records()
        while part := list(islice(rest, step)):
            own = list(map(itemgetter(1), part))
            if len(keys) > 1 and filled == rows * len(keys):
                columns = _as_columns(map(itemgetter(*keys), own), list(keys))
            else:
                columns = _as_columns((map(record.get, keys) for record in own), list(keys))
            yield partial(_batch, columns, [number for number, _ in part], request, unit=unit)

    return Source(list(keys), loads, unit, decimal=".")


def _as_columns(rows: Iterable[Iterable[object]], names: list[str]) -> dict[str, list[object]]:
    """Row by row: going column by column would fetch each record from memory many times."""
    flat = list(chain.from_iterable(rows))
    return {name: flat[place :: len(names)] for place, name in enumerate(names)}


def _check_records(records: list[Any]) -> None:
    if not records:
        raise no_rows()
    if set(map(type, records)) != {dict}:
        number = next(n for n, item in enumerate(records, start=1) if type(item) is not dict)
        raise Invalid("not_a_table", f"Item {number} of the data is not a record. {SHAPES}")


def _columns(data: object, features: list[str] | None) -> tuple[int, dict[str, list[object]]]:
    if not isinstance(data, dict):
        raise Invalid("not_a_table", f"The data is not a table. {SHAPES}")
    columns = data
    if features is not None:
        found = find_features(features, data, "The input")
        # A model without features still needs some column to count the rows by.
        columns = {name: data[key] for name, key in found.items()} or dict(islice(data.items(), 1))
    first, height = next(iter(columns), ""), 0
    for name, values in columns.items():
        if not isinstance(values, list):
            raise Invalid("not_a_table", f"Column {quoted(name)} is not a list. {SHAPES}")
        height = len(columns[first])
        if len(values) != height:
            raise Invalid(
                "ragged_columns",
                f"Column {quoted(name)} has {len(values):,} values, but {quoted(first)} has "
                f"{height:,}. Write null for a blank.",
            )
    if not height:
        raise no_rows()
    return height, columns


def _batch(
    columns: Mapping[str, list[object]],
    lines: Sequence[int],
    request: ReadRequest,
    decimals: Mapping[int, str],
    unit: str = "record",
) -> Batch:
    def cells(key: str, values: list[object]) -> pl.Series:
        kinds = set(map(type, values))
        if not kinds & {list, dict}:
            return from_values(values, kinds)
        nested = [isinstance(value, list | dict) for value in values]
        if request.reads(key):
            raise nested_cell(key, lines[nested.index(True)], unit)
        return cells(
            key,
            [
                msgspec.json.encode(value).decode() if is_nested else value
                for value, is_nested in zip(values, nested, strict=True)
            ],
        )

    return Batch([cells(key, values) for key, values in columns.items()], lines)
