"""Parsing JSON within limits."""

import json
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import orjson

from gradserve import limits
from gradserve.errors import Invalid, TooLarge, quoted, repeats
from gradserve.tables.formats.decoding import count

SHAPES = 'Send records, as in [{"x": 1, "y": 2}], or columns, as in {"x": [1], "y": [2]}.'


def parse_json(
    body: bytes, first_line: int = 1, decode: Callable[[bytes], object] = msgspec.json.decode
) -> object:
    """msgspec is the usual decoder, since it keeps every digit of a long whole number."""
    brackets = count(body, "[") + count(body, "{")
    check_size(len(body), brackets)
    body = body.removeprefix(b"\xef\xbb\xbf")
    try:
        data = decode(body)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        data = _parse_or_explain(body, first_line)
    if _count_keys(data, brackets, most := key_bound(body)) < most:
        json.loads(body, object_pairs_hook=_refuse_repeats, parse_int=len, parse_float=len)
    return data


def key_bound(body: bytes) -> int:
    """No fewer than the keys in some JSON. If as many were parsed, none of them was repeated."""
    codes, step = np.frombuffer(body, np.uint8), 1 << 18  # a slice's marks stay in the cache
    slices = (codes[start : start + step + 1] for start in range(0, len(body), step))
    # A colon after a quote, or after white space.
    return sum(int(np.count_nonzero((s[1:] == ord(":")) & (s[:-1] <= ord('"')))) for s in slices)


def check_size(size: int, brackets: int = 0) -> None:
    if size > limits.JSON_BYTES or brackets > limits.JSON_CONTAINERS:
        raise TooLarge(
            "json_too_large",
            f"The JSON has more than {limits.JSON_BYTES:,} bytes or {limits.JSON_CONTAINERS:,} "
            "lists and objects. "
            "Send a table of this size as a CSV, Parquet or JSON Lines file.",
        )


def _parse_or_explain(body: bytes, first_line: int) -> object:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        near = error.doc[max(error.pos - 10, 0) : error.pos + 20].strip()
        raise Invalid(
            "invalid_json",
            f"The JSON is not valid in line {first_line + error.lineno - 1}, near {quoted(near)}: "
            f"{error.msg}. Numbers must be finite; write null for a blank.",
        ) from None


def _count_keys(data: object, brackets: int, most: int) -> int:
    """Refuses deep nesting too. It goes down only while enough brackets or any keys are unaccounted
    for, so a table's cells are spared."""
    level: Iterable[Any] = [data]
    keys = 0
    for depth in range(limits.JSON_DEPTH + 1):
        containers = [value for value in level if type(value) in (list, dict)]
        brackets -= len(containers)
        keys += sum([len(value) for value in containers if type(value) is dict])
        if not containers or (keys == most and depth + 1 + brackets <= limits.JSON_DEPTH):
            return keys
        level = chain.from_iterable(c.values() if isinstance(c, dict) else c for c in containers)
    raise Invalid(
        "json_too_deep", f"The JSON is nested more than {limits.JSON_DEPTH} deep. {SHAPES}"
    )


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    if len(dict(pairs)) < len(pairs):
        twice = quoted(*repeats(key for key, _ in pairs))
        raise Invalid("repeated_key", f"A JSON object has the key {twice} twice. Give it once.")
