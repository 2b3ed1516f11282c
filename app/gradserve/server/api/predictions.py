"""Predicting."""

import io
import json
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from typing import Any, BinaryIO

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Scope

from gradserve.limits import MIB
from gradserve.model.prediction import Predictor
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ReadOptions
from gradserve.schemas.models import Model
from gradserve.schemas.predictions import ARROW, Prediction, Predictions, PredictOptions
from gradserve.schemas.training import Inline, RowsRequest
from gradserve.server.api import examples
from gradserve.server.api.bodies import Body, received
from gradserve.server.api.context import App, Context, Reference
from gradserve.server.api.documentation import answers, parameters, takes_rows
from gradserve.server.api.fields import parse_query, refuse_rest, take_options
from gradserve.server.api.usage import reporting
from gradserve.service.backend import disk_errors
from gradserve.service.idempotency import NO_RETRY
from gradserve.service.serving.files import Output, as_arrow, as_csv, write_scored
from gradserve.service.serving.requests import (
    predict_record,
    predict_rows,
    predictor_for,
    refuse_bare_options,
)

router = APIRouter(prefix="/models/{id}", tags=["Prediction"])

JSON = "application/json"
NOTES_HEADER_BYTES = 3000  # proxies commonly allow 4 KB for all the headers of an answer

_FEATURES = {
    "name": "features",
    "in": "query",
    "description": "Each feature is a parameter of its own: `?area=75&rooms=2`.",
    "schema": {"type": "object", "additionalProperties": {"type": ["string", "number"]}},
    "style": "form",
    "explode": True,
    "example": examples.ROW,
}


def to_json(answer: dict[str, Any]) -> bytes:
    """NaN becomes null."""
    return orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)


@router.get(
    "/predict",
    summary="Predict one row",
    response_model=Prediction,
    responses=answers(examples.PREDICTION),
    openapi_extra={"parameters": [_FEATURES, *parameters(PredictOptions)]},
)
async def predict_one(reference: Reference, request: Request, app: App) -> Response:
    return await app.predictions.run(partial(_predict_one, app, reference, request))


def _predict_one(app: Context, reference: str, request: Request) -> Response:
    record = parse_query(request.scope["query_string"])
    model, predictor = predictor_for(app.cache, reference, take_options(PredictOptions, record))
    return Response(answer_record(request.scope, model, predictor, record), media_type=JSON)


def answer_record(
    scope: Scope, model: Model, predictor: Predictor, record: dict[str, str]
) -> bytes:
    report, features = reporting(scope, model), predictor.model.encoding.types
    if others := record.keys() - features.keys():
        refuse_rest(sorted(name for name in others if name.startswith("_")))
        refuse_bare_options(others)
    return to_json(predict_record(predictor, record, report) | {"model_id": model.id})


def answer_json(
    scope: Scope, model: Model, predictor: Predictor, fields: dict[str, str], text: bytes
) -> bytes:
    refuse_bare_options(fields)
    refuse_rest(fields)

    def parse() -> RowsRequest:
        return Body(io.BytesIO(text), len(text), None, {}, True, NO_RETRY).request(Inline).source()

    answer = predict_rows(predictor, text, parse, reporting(scope, model))
    return to_json(answer | {"model_id": model.id})


@router.post(
    "/predict",
    summary="Predict many rows, or score a file",
    response_model=Predictions,
    responses=answers(examples.PREDICTIONS, text="text/csv"),
    openapi_extra=takes_rows(Inline, {"data": [examples.ROW]}, *parameters(PredictOptions)),
)
async def predict_many(reference: Reference, request: Request, app: App) -> Response:
    """JSON gets JSON. A file gets CSV, with the notes as JSON in the header `Gradserve-Notes`.

    With `Accept: application/vnd.apache.arrow.stream`, a file gets the added columns as Arrow.
    """
    # A wrong name is refused before the upload.
    find = partial(app.cache.find, reference)
    ready = app.cache.at_hand(reference) or await app.predictions.run(find)
    request.scope["about"]["model_id"] = ready.model.id
    async with received(request, app) as body:
        predict = partial(_predict_many, app, reference, request, body)
        return await app.predictions.read(request, body, predict)


def _predict_many(app: Context, reference: str, request: Request, body: Body) -> Response:
    model, predictor = predictor_for(
        app.cache, reference, take_options(PredictOptions, body.fields)
    )
    if body.is_json or body.file is None:
        answer = answer_json(request.scope, model, predictor, body.fields, body.text())
        return Response(answer, media_type=JSON)
    report = reporting(request.scope, model)
    refuse_bare_options(body.fields)
    options = take_options(ReadOptions, body.fields)
    refuse_rest(body.fields)
    with disk_errors(), ExitStack() as stack:
        output = stack.enter_context(app.backend.scratch_file())
        limit = app.backend.settings.max_upload_bytes
        form = ARROW if ARROW in request.headers.get("accept", "") else "text/csv"
        scored = Output(output, as_arrow if form == ARROW else as_csv)
        notes = write_scored(model, predictor, body.file, options, scored, limit, report)
        headers = {
            "Content-Length": str(output.seek(0, 2)),
            "Gradserve-Model": model.id,
            "Gradserve-Notes": _header_of(notes),
        }
        stack.pop_all()
    return StreamingResponse(_contents(output), headers=headers, media_type=form)


def _header_of(notes: list[Note]) -> str:
    """As many as fit, as JSON in which all but printable ASCII is escaped."""
    texts = [json.dumps(note.model_dump()).replace("\x7f", "\\u007f") for note in notes]
    fitting = sum(size <= NOTES_HEADER_BYTES for size in accumulate(map(len, texts)))
    if more := len(texts) - fitting:
        rest = Note(code="more_notes", message=f"{more:,} more notes did not fit in this header.")
        texts[fitting:] = [rest.model_dump_json()]
    return f"[{','.join(texts)}]"


def _contents(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, MIB), b"")
