"""Tensors on the wire: as JSON, or as bytes that follow the JSON."""

import io
import math
from contextlib import suppress
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import numpy as np
import simdjson
from starlette.datastructures import Headers

from gradserve import limits
from gradserve.errors import Invalid, TooLarge, quoted
from gradserve.schemas.v2 import InferenceRequest, InputTensor
from gradserve.server.api.bodies import Body
from gradserve.server.api.fields import once_each, validated
from gradserve.service.serving.requests import Tensor
from gradserve.tables import count, parse_json

JSON_LENGTH = "Inference-Header-Content-Length"
MAX_VALUES = limits.JSON_BYTES // 8  # a value takes 8 bytes in memory, however few it came in


def read_request(body: Body, headers: Headers) -> tuple[InferenceRequest, dict[str, Tensor]]:
    if body.size > limits.JSON_BYTES:
        raise _too_large()
    file = body.file or io.BytesIO()
    length = headers.get(JSON_LENGTH, str(limits.JSON_BYTES))
    if not (length.isascii() and length.isdigit() and len(length) < 10):
        raise Invalid("bad_tensor", f"{JSON_LENGTH} must be a count of bytes: {quoted(length)}.")
    asked = validated(InferenceRequest, parse_json(file.read(int(length)), decode=_decoded))
    if sum(math.prod(given.shape) for given in asked.inputs) > MAX_VALUES:
        raise _too_large()
    tensors = once_each([(given.name, _tensor(given, file)) for given in asked.inputs])
    if file.read(1):
        raise Invalid("bad_tensor", "The body goes on past the last input's binary_data_size.")
    return asked, tensors


def _decoded(text: bytes) -> object:
    """Where floats are all numbers and in even rows, they become an array, with no object each."""
    with suppress(AttributeError, KeyError, TypeError, ValueError, RuntimeError):
        request: Any = simdjson.Parser().parse(text)
        inputs = [_with_array(given) for given in request["inputs"]]
        # An array is made of lists at any depth, so every list must be accounted for.
        lists = 1 + bool(request.get("outputs")) + sum(own for _, own in inputs)
        if count(text, "[") == lists:
            return _without(request, "inputs") | {"inputs": [given for given, _ in inputs]}
    return msgspec.json.decode(text)


def _with_array(given: Any) -> tuple[dict[str, Any], int]:
    """An input, and the number of lists that it should have been made of."""
    rest, data = _without(given, "data"), given["data"]
    rows = list(map(len, data)) if isinstance(next(iter(data), None), simdjson.Array) else []
    if not rest["datatype"].startswith("FP") or (rows and [*set(rows)] != rest["shape"][1:]):
        raise ValueError
    return rest | {"data": np.frombuffer(data.as_buffer(of_type="d"))}, 2 + len(rows)


def _without(proxy: Any, key: str) -> dict[str, Any]:
    def plain(value: Any) -> object:
        if isinstance(value, simdjson.Object):
            return value.as_dict()
        return value.as_list() if isinstance(value, simdjson.Array) else value

    return {name: plain(proxy[name]) for name in proxy if name != key}


def _tensor(given: InputTensor, file: BinaryIO) -> Tensor:
    size = given.parameters.binary_data_size if given.parameters else None
    if 0 in given.shape:
        raise _refusal(given, "is empty")
    if given.data is not None and size is None:
        values = _from_json(given, given.data)
    elif given.data is None and size is not None:
        if size > limits.JSON_BYTES or len(content := file.read(size)) < size:
            raise _refusal(given, f"has a binary_data_size of {size:,}, but the body ends sooner")
        values = (_texts if given.datatype == "BYTES" else _numbers)(given, content)
    else:
        raise _refusal(given, "needs either data or a binary_data_size")
    if values.size != math.prod(given.shape):
        raise _refusal(given, f"has {values.size:,} values, but the shape {given.shape}")
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise _refusal(given, "holds an infinity. Numbers must be finite, or NaN for a blank")
    return values.reshape(given.shape)


def _from_json(given: InputTensor, data: list[Any] | Tensor) -> Tensor:
    """Anything but plain floats is left for the table reader to judge."""
    if isinstance(data, np.ndarray):
        return data
    if not isinstance(data, list):
        raise _refusal(given, "needs a list as its data")
    if data and all(type(row) is list and [len(row)] == given.shape[1:] for row in data):
        data = list(chain.from_iterable(data))
    kinds = set(map(type, data))
    if kinds & {list, dict}:
        raise _refusal(given, f"is nested in a way that does not fit the shape {given.shape}")
    plain = given.datatype.startswith("FP") and kinds <= {float, int}
    try:
        return np.fromiter(data, float if plain else object, len(data))
    except OverflowError:
        raise _refusal(given, "holds a number that is too large") from None


def _numbers(given: InputTensor, content: bytes) -> Tensor:
    dtype = np.dtype(given.datatype.lower().replace("fp", "float")).newbyteorder("<")
    if len(content) % dtype.itemsize:
        raise _refusal(given, f"has {len(content):,} bytes, which is not a whole number of values")
    return np.frombuffer(content, dtype)


def _texts(given: InputTensor, content: bytes) -> Tensor:
    """Each follows its length, in four bytes."""
    texts: list[str] = []
    end = 0
    while end < len(content):
        start = end + 4
        end = start + int.from_bytes(content[end:start], "little")
        if end > len(content):
            raise _refusal(given, f"ends in the middle of value {len(texts) + 1:,}")
        try:
            texts.append(content[start:end].decode())
        except UnicodeDecodeError:
            raise _refusal(given, f"is not UTF-8 in value {len(texts) + 1:,}") from None
    return np.array(texts, dtype=object)


def as_bytes(values: Tensor) -> bytes:
    if values.dtype != object:
        return values.astype("<f8").tobytes()
    texts = [(text or "").encode() for text in values]
    return b"".join(len(text).to_bytes(4, "little") + text for text in texts)


def _refusal(given: InputTensor, fault: str) -> Invalid:
    return Invalid("bad_tensor", f"The input {quoted(given.name)} {fault}.")


def _too_large() -> TooLarge:
    detail = f"A request may hold {limits.JSON_BYTES:,} bytes and {MAX_VALUES:,} values."
    return TooLarge("too_large", f"{detail} Send fewer rows at a time.")
