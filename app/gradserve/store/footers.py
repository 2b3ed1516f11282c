"""Where a Parquet file keeps each column. Its footer says, and polars does not pass that on.

polars could fetch the columns from S3 itself, but not with the patience of `s3`.
"""

import io
from typing import Any

# Fields, as parquet.thrift numbers them.
_ROW_GROUPS, _CHUNKS, _ABOUT = 4, 1, 3
_PATH, _SIZE, _FIRST_PAGE, _DICTIONARY = 3, 7, 9, 11
# Types in Thrift's compact protocol.
_TRUE, _FALSE, _BYTE, _BINARY, _LIST, _STRUCT = 1, 2, 3, 8, 9, 12
_INTEGERS = (4, 5, 6)


def footer_size(tail: bytes) -> int:
    """With the eight bytes that end the file."""
    return int.from_bytes(tail[-8:-4], "little") + 8


def column_spans(footer: bytes, names: set[str]) -> list[range]:
    """The bytes of these columns, in order."""
    groups = _value(io.BytesIO(footer), _STRUCT)[_ROW_GROUPS]
    spans = []
    for about in (chunk[_ABOUT] for group in groups for chunk in group[_CHUNKS]):
        if about[_PATH][0].decode() in names:
            start = about.get(_DICTIONARY) or about[_FIRST_PAGE]
            spans.append(range(start, start + about[_SIZE]))
    return sorted(spans, key=lambda span: span.start)


def _value(stream: io.BytesIO, kind: int) -> Any:
    if kind in _INTEGERS:
        zigzag = _varint(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == _STRUCT:
        fields, number = {}, 0
        while head := stream.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else _value(stream, _INTEGERS[0])
            fields[number] = _value(stream, head & 15)
        return fields
    if kind == _LIST:
        count, inner = divmod(stream.read(1)[0], 16)
        return [_value(stream, inner) for _ in range(_varint(stream) if count == 15 else count)]
    if kind in (_BINARY, _BYTE):
        return stream.read(_varint(stream) if kind == _BINARY else 1)
    return {_TRUE: True, _FALSE: False}[kind]


def _varint(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) >= 128:
        value, shift = value | (byte - 128) << shift, shift + 7
    return value | byte << shift
