"""JSON: records, columns and JSON Lines."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import orjson
import polars as pl

from gradserve import limits
from gradserve.errors import Invalid, Problem, TooLarge, quoted
from gradserve.tables.formats.decoding import Text, count
from gradserve.tables.formats.source import Batch, Load, Request, Source, rows_per_piece
from gradserve.tables.refusals import check_width, no_rows
from gradserve.tables.rows.names import check_features, clean_name
from gradserve.tables.values.cells import from_values

TextRecord = dict[str, object]

_SHAPES = 'Send records, as in [{"x": 1, "y": 2}], or columns, as in {"x": [1], "y": [2]}.'
_LINES_AT_ONCE = 200
_CELL_BYTES = 80  # as Python objects in a record


def parse_json(body: bytes) -> object:
    return _parse(body, first_line=1)


def json_source(text: Text, request: Request) -> Source:
    """A JSON file: one document, or a record on each line."""
    start = list(islice(_lines(text), 2))
    if len(start) > 1 and _is_record(start[0][1]):
        return _record_source(partial(_line_records, text), "line", request)
    data = parse_json(_joined(text.chunks(limits.MIB)))
    if isinstance(data, dict):
        inner = data.get("data")
        if isinstance(inner, dict) or (
            inner and isinstance(inner, list) and dict is type(inner[0])
        ):
            data = inner
        elif not any(isinstance(value, list | dict) for value in data.values()):
            data = [data]  # JSON Lines with a single line
    return document_source(data, request)


def document_source(data: object, request: Request) -> Source:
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
        records = [_with_clean_keys(record) for record in data]
        for number, record in enumerate(records, start=1):
            check_features(features, record, f"Record {number}" if data[1:] else "The input")
        return feature_values(records, features)


def nested_cell(name: str, number: int, unit: str = "record") -> Invalid:
    return Invalid(
        "nested_cell",
        f"Column {quoted(name)} holds a list or an object in {unit} {number}. "
        "A cell must be a number, text, a boolean or null.",
    )


def _parse(body: bytes, first_line: int) -> object:
    brackets = count(body, "[") + count(body, "{")
    _check_size(len(body), brackets)
    try:
        data = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        near = error.doc[max(error.pos - 10, 0) : error.pos + 20].strip()
        raise Invalid(
            "invalid_json",
            f"The JSON is not valid in line {first_line + error.lineno - 1}, near {quoted(near)}: "
            f"{error.msg}. Numbers must be finite; write null for a blank.",
        ) from None
    _check_depth(data, brackets)
    return data


def _check_depth(data: object, brackets: int) -> None:
    """Goes down only while enough brackets are unaccounted for, so a table's cells are spared."""
    level: Iterable[object] = [data]
    for depth in range(limits.JSON_DEPTH + 1):
        containers = [value for value in level if isinstance(value, list | dict)]
        brackets -= len(containers)
        if not containers or depth + 1 + brackets <= limits.JSON_DEPTH:
            return
        level = chain.from_iterable(c.values() if isinstance(c, dict) else c for c in containers)
    raise Invalid(
        "json_too_deep", f"The JSON is nested more than {limits.JSON_DEPTH} deep. {_SHAPES}"
    )


def _check_size(size: int, brackets: int = 0) -> None:
    if size > limits.JSON_BYTES or brackets > limits.JSON_CONTAINERS:
        raise TooLarge(
            "json_too_large",
            f"The JSON has more than {limits.JSON_BYTES:,} bytes or {limits.JSON_CONTAINERS:,} "
            "lists and objects. "
            "Send a table of this size as a CSV, Parquet or JSON Lines file.",
        )


def _joined(chunks: Iterable[bytes]) -> bytes:
    whole = bytearray()
    for chunk in chunks:
        whole += chunk
        _check_size(len(whole))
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
        _check_size(len(unfinished))


def _is_record(line: bytes) -> bool:
    return line.lstrip().startswith(b"{") and line.rstrip().endswith(b"}")


def _line_records(text: Text) -> Iterator[tuple[int, TextRecord]]:
    lines = _lines(text)
    while run := list(islice(lines, _LINES_AT_ONCE)):
        records: Any = []
        with suppress(Problem):  # one parse for many lines; if it fails, each line shows why
            records = _parse(b"[%b]" % b",".join(line for _, line in run), first_line=1)
        if len(records) != len(run):
            records = [_parse(line, number) for number, line in run]
        for (number, _), record in zip(run, records, strict=True):
            if not isinstance(record, dict):
                raise Invalid("not_a_table", f'Line {number} is not a record, such as {{"x": 1}}.')
            yield number, record


def _record_source(
    records: Callable[[], Iterator[tuple[int, TextRecord]]], unit: str, request: Request
) -> Source:
    keys: TextRecord = {}
    for _, record in records():  # a key may first appear in the last record
        keys |= record
        check_width(len(keys))
    step = rows_per_piece(len(keys), _CELL_BYTES * len(keys), request.piece_bytes)

    def loads() -> Iterator[Load]:
        rest = records()
        while part := list(islice(rest, step)):
            columns = _as_columns((map(record.get, keys) for _, record in part), list(keys))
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
        raise Invalid("not_a_table", f"Item {number} of the data is not a record. {_SHAPES}")


def _columns(data: object, features: list[str] | None) -> tuple[int, dict[str, list[object]]]:
    if not isinstance(data, dict):
        raise Invalid("not_a_table", f"The data is not a table. {_SHAPES}")
    columns = data
    if features is not None:
        data = _with_clean_keys(data)
        check_features(features, data, "The input")
        # A model without features still needs some column to count the rows by.
        columns = {name: data[name] for name in features or list(data)[:1]}
    first, height = next(iter(columns), ""), 0
    for name, values in columns.items():
        if not isinstance(values, list):
            raise Invalid("not_a_table", f"Column {quoted(name)} is not a list. {_SHAPES}")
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


def _with_clean_keys(record: TextRecord) -> TextRecord:
    return {clean_name(key): value for key, value in record.items()} | record


def _batch(
    columns: Mapping[str, list[object]],
    lines: Sequence[int],
    request: Request,
    decimals: Mapping[int, str],
    unit: str = "record",
) -> Batch:
    def cells(key: str, values: list[object]) -> pl.Series:
        kinds = set(map(type, values))
        if not kinds & {list, dict}:
            return from_values(values, kinds)
        nested = [isinstance(value, list | dict) for value in values]
        if request.reads(clean_name(key)):
            raise nested_cell(key, lines[nested.index(True)], unit)
        return cells(
            key,
            [
                orjson.dumps(value).decode() if is_nested else value
                for value, is_nested in zip(values, nested, strict=True)
            ],
        )

    return Batch([cells(key, values) for key, values in columns.items()], lines)
