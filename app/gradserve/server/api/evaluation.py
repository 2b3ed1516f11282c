"""Judging a model on other rows."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request

from gradserve.features.encoding import Encoding
from gradserve.schemas.drift import Drift
from gradserve.schemas.predictions import Evaluation, PredictOptions
from gradserve.schemas.training import RowsRequest
from gradserve.server.api import examples
from gradserve.server.api.bodies import Body, received
from gradserve.server.api.context import App, Context, Reference
from gradserve.server.api.documentation import answers, takes_rows
from gradserve.server.api.fields import refuse_rest, take_options
from gradserve.server.api.rows import rows_of
from gradserve.service.datasets.json_rows import array_names
from gradserve.service.datasets.uploads import Upload
from gradserve.service.serving.evaluation import compare, drift, evaluate
from gradserve.service.serving.requests import predictor_for

router = APIRouter(prefix="/models/{id}", tags=["Prediction"])


@router.post(
    "/evaluate",
    summary="Score the model on other rows, or compare two",
    responses=answers(examples.EVALUATION),
    openapi_extra=takes_rows(RowsRequest, {"data": examples.COLUMNS}),
)
async def evaluate_model(
    reference: Reference,
    request: Request,
    app: App,
    level: Annotated[float, Query(gt=0, lt=1, description="Of intervals and limits.")] = 0.95,
    compare: Annotated[str | None, Query(description="Another model, for the same rows.")] = None,
) -> Evaluation:
    async with received(request, app) as body:
        interval = body.fields.get("_interval", str(level))
        body.fields["_interval"] = body.fields.pop("level", interval)
        return await app.uploads.read(request, body, partial(_evaluate, app, reference, body))


def _evaluate(app: Context, reference: str, body: Body) -> Evaluation:
    options = take_options(PredictOptions, body.fields)
    other = body.fields.pop("compare", None)
    model, predictor = predictor_for(app.cache, reference, options)
    rows = _rows(body, predictor.model.encoding)
    if other is None:
        return evaluate(app.backend, model.id, predictor, rows)
    return compare(app.backend, model, predictor, app.cache.find(other), rows)


@router.post(
    "/drift",
    summary="Measure how far rows lie from those of training",
    responses=answers(examples.DRIFT),
    openapi_extra=takes_rows(RowsRequest, {"data": examples.COLUMNS}),
)
async def measure_drift(reference: Reference, request: Request, app: App) -> Drift:
    """The rows need no target."""
    async with received(request, app) as body:
        return await app.uploads.read(request, body, partial(_drift, app, reference, body))


def _drift(app: Context, reference: str, body: Body) -> Drift:
    ready = app.cache.find(reference)
    return drift(app.backend, ready, _rows(body, ready.fitted.encoding))


def _rows(body: Body, encoding: Encoding) -> Upload | str:
    source = body.request(RowsRequest)
    names = array_names(encoding, len(source.X[0])) if source.X else None
    rows = rows_of(body, source, names, target=encoding.target.column)
    refuse_rest(body.fields)
    return rows
