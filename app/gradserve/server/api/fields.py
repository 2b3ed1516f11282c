"""Options that arrive as text, in a query or a form."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel, ValidationError

from gradserve.errors import Invalid, TooLarge, quoted, repeats
from gradserve.server.api.problems import invalid
from gradserve.tables import parse_json

Options = TypeVar("Options", bound=BaseModel)

# Pydantic keeps a finding for every faulty value, so 10 MB of them would take gigabytes.
OPTION_VALUES = 200_000


def parse_query(query: bytes) -> dict[str, str]:
    try:
        text = query.decode()
        if "%" in text or "+" in text:
            return once_each(parse_qsl(text, keep_blank_values=True, errors="strict"))
    except UnicodeDecodeError as error:
        raise Invalid("bad_query", "The query is not UTF-8. Percent-encode it as that.") from error
    # With nothing to unquote, this is five times as quick, which a one-row prediction notices.
    return once_each([pair.partition("=")[::2] for pair in text.split("&") if pair])


def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        twice = repeats(name for name, _ in pairs)
        raise Invalid("repeated_parameter", f"{quoted(*twice)} is given twice. Give it once.")
    return fields


async def refuse_repeats(request: Request) -> None:
    parse_query(request.scope["query_string"])


def validated(schema: type[Options], values: object) -> Options:
    for place in islice(_option_values(values, ()), OPTION_VALUES, None):
        detail = f"Options may hold {OPTION_VALUES:,} values, which {quoted(*place[:1])} passes."
        raise TooLarge("too_large", f"{detail} Rows go in data, or as lists in X.")
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise invalid(error.errors(include_input=False)) from error


def take(schema: type[BaseModel], fields: dict[str, str]) -> dict[str, Any]:
    """Remove a schema's fields from some text, and decode those that hold lists or objects."""
    shapes = _shapes(schema)
    return {n: _decoded(n, fields.pop(n), shapes[n]) for n in list(fields) if n in shapes}


def take_options(schema: type[Options], fields: dict[str, str]) -> Options:
    return validated(schema, take(schema, fields))


def refuse_rest(fields: Iterable[str]) -> None:
    if unknown := list(fields):
        raise Invalid("invalid_request", f"There is no option {quoted(*unknown)} here. See /docs.")


def _option_values(value: object, place: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The place of every value that is not a row or a cell, which the table reader checks."""
    yield place
    if place in (("data",), ("y",), ("inputs", "data")):
        return
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _option_values(inner, (*place, name))
    elif isinstance(value, list):
        for inner in value:
            if not (place == ("X",) and isinstance(inner, list)):
                yield from _option_values(inner, place)


def _decoded(name: str, text: str, shapes: set[str]) -> object:
    """JSON, or for a list `a,b`, or for an object `a:b,c:d`."""
    if shapes & {"array", "object"} and text.lstrip().startswith(("[", "{")):
        try:
            return parse_json(text.encode())
        except Invalid as problem:
            raise Invalid(problem.code, f"{quoted(name)}: {problem.detail}") from problem
    if "array" in shapes:
        return [item.strip() for item in text.split(",") if item.strip()]
    if "object" in shapes and "string" not in shapes and ":" in text:
        pairs = (item.rpartition(":") for item in text.split(","))
        return {key.strip(): value.strip() for key, _, value in pairs}
    return text


@cache
def _shapes(schema: type[BaseModel]) -> Mapping[str, set[str]]:
    """The JSON types that each field may have."""
    return {
        name: {choice.get("type", "object") for choice in field.get("anyOf", [field])}
        for name, field in schema.model_json_schema()["properties"].items()
    }
