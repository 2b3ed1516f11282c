"""OpenAPI for the handlers that read their own bodies and queries."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from gradserve.schemas.base import ProblemDetails
from gradserve.schemas.datasets import ReadOptions
from gradserve.schemas.models import Pin
from gradserve.schemas.training import (
    DatasetRequest,
    Inline,
    RetrainRequest,
    RowsRequest,
    TrainRequest,
)
from gradserve.schemas.v2 import InferenceRequest
from gradserve.server.api import examples
from gradserve.server.api.problems import MEDIA_TYPE

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_FILE = {"type": "string", "format": "binary"}
_BODIES = (
    ProblemDetails,
    DatasetRequest,
    InferenceRequest,
    Inline,
    Pin,
    RetrainRequest,
    RowsRequest,
    TrainRequest,
)

IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A retry with the same key and body returns what the first request made.",
    "schema": {"type": "string", "maxLength": 255},
}


def parameters(schema: type[BaseModel]) -> list[Json]:
    """A schema's fields as query parameters, with lists and objects as text."""
    described = []
    for name, field in schema.model_json_schema()["properties"].items():
        shape = {key: value for key, value in field.items() if key not in ("default", "title")}
        shape |= shape.pop("anyOf", [{}])[0]
        about = shape.pop("description", "")
        if shape.get("type") in ("array", "object"):
            shape, about = {"type": "string"}, f"{about} As JSON."
        described.append({"name": name, "in": "query", "description": about, "schema": shape})
    return described


def beside_a_file(schema: type[BaseModel], *names: str) -> list[Json]:
    """In the query, since that goes with a raw file too, and Swagger UI fills a form with words."""
    return [
        option | {"description": f"With a file. {option['description']}"}
        for option in parameters(schema)
        if option["name"] in names
    ]


def takes_json(schema: type[BaseModel], example: Json) -> Json:
    content = {"schema": {"$ref": _SCHEMAS + schema.__name__}, "example": example}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def takes_rows(schema: type[BaseModel], example: Json, *more: Json) -> Json:
    """An operation whose rows come as JSON, as a raw file, or as a file in a form."""
    fields = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
    operation = takes_json(schema, example)
    operation["requestBody"]["content"] |= {
        "multipart/form-data": {"schema": fields},
        "text/csv": {"schema": {"type": "string"}, "example": examples.CSV},
    }
    return operation | {"parameters": [*more, *parameters(ReadOptions)]}


def answers(example: object, status: int = 200, *, text: str = "") -> dict[int | str, Json]:
    """`text` is the media type of another form that the answer may take."""
    others = {text: {"schema": {"type": "string"}}} if text else {}
    return {status: {"content": {"application/json": {"example": example}, **others}}}


def complete(app: FastAPI) -> None:
    """Add what no handler's signature shows: the bodies' schemas, the errors and the key."""
    generate = app.openapi

    def openapi() -> Json:
        if app.openapi_schema is None:
            app.openapi_schema = _completed(generate())
        return app.openapi_schema

    app.openapi = openapi  # type: ignore[method-assign]


def _completed(document: Json) -> Json:
    schemas = document["components"]["schemas"]
    for body in _BODIES:
        schema = body.model_json_schema(ref_template=_SCHEMAS + "{model}")
        schemas |= {**schema.pop("$defs", {}), body.__name__: schema}
    for stock in ("HTTPValidationError", "ValidationError"):
        schemas.pop(stock, None)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {
                "4XX": _error(path, "Refused, with the cause.", examples.PROBLEM),
                "503": _error(path, "The database or storage is away.", _AWAY),
            }
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}, {}]
    return document


def _error(path: str, description: str, example: Json) -> Json:
    problem = {"schema": {"$ref": _SCHEMAS + "ProblemDetails"}, "example": example}
    content = {"application/json": _V2_ERROR} if path.startswith("/v2") else {MEDIA_TYPE: problem}
    return {"description": description, "content": content}


_AWAY = {
    "title": "Service Unavailable",
    "status": 503,
    "code": "database_unavailable",
    "detail": "The database is away or cannot be written to. Try again shortly.",
}
_V2_ERROR = {
    "schema": {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
}
