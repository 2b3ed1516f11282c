"""Training and retraining."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import create_model

from gradserve.errors import Invalid
from gradserve.schemas.models import Model
from gradserve.schemas.training import RetrainRequest, RowsRequest, TrainOptions, TrainRequest
from gradserve.server.api import examples
from gradserve.server.api.bodies import ANY_OBJECT, Body, received
from gradserve.server.api.context import App, Context, Reference, Wait
from gradserve.server.api.documentation import IDEMPOTENCY_KEY, answers, beside_a_file, takes_rows
from gradserve.server.api.fields import once_each, refuse_rest, take, validated
from gradserve.server.api.models import awaited
from gradserve.server.api.rows import rows_of
from gradserve.service.datasets.json_rows import array_names
from gradserve.service.idempotency import Retry
from gradserve.service.training.retraining import Retraining, retrain
from gradserve.service.training.submission import submit

router = APIRouter(tags=["Training"])

_USUAL = beside_a_file(TrainOptions, "target", "name", "features", "exclude", "family", "penalty")
# Changed options can be checked only together with those that stay.
_UNCHECKED: dict[str, Any] = dict.fromkeys(TrainOptions.model_fields, (Any, None))
_RowsAndChanges = create_model("RowsAndChanges", __base__=RowsRequest, **_UNCHECKED)
_JOB: dict[str, Any] = {
    "status_code": 202,
    "response_description": "The job is queued or running.",
    "responses": answers(examples.QUEUED, 202)
    | {200: {"model": Model, "description": "The job ended within `wait`."}},
}


@router.post(
    "/train",
    summary="Train a model",
    openapi_extra=takes_rows(TrainRequest, examples.TRAIN, *_USUAL, IDEMPOTENCY_KEY),
    **_JOB,
)
async def train(request: Request, response: Response, app: App, wait: Wait = 0) -> Model:
    """Send the rows as `data`, as `X` and `y`, as a `dataset_id`, or as a file.

    With a file, options are form fields or query parameters, with lists and objects as JSON.
    """
    return await _job(request, response, app, wait, partial(_submit, app))


@router.post(
    "/models/{id}/retrain",
    summary="Add rows to a model's dataset, and train its next version",
    openapi_extra=takes_rows(RetrainRequest, {"data": examples.COLUMNS}, IDEMPOTENCY_KEY),
    **_JOB,
)
async def retrain_model(
    reference: Reference, request: Request, response: Response, app: App, wait: Wait = 0
) -> Model:
    """Send only the new rows, and only the options to change."""
    return await _job(request, response, app, wait, partial(_retrain, app, reference))


async def _job(
    request: Request, response: Response, app: Context, wait: float, queue: Callable[[Body], Model]
) -> Model:
    async with received(request, app, ANY_OBJECT) as body:
        model = await app.uploads.read(request, body, partial(queue, body))
    request.scope["about"] |= {"model_id": model.id, "dataset_id": model.dataset_id}
    if wait:
        model = await awaited(app, model.id, wait)
    response.headers["Location"] = f"/models/{model.id}"
    response.status_code = 200 if wait and model.ended else 202
    return model


def _submit(app: Context, body: Body) -> Model:
    asked = body.request(TrainRequest)
    rows = rows_of(body, asked)
    refuse_rest(body.fields)
    return submit(app.backend, rows, asked.options(), body.retry)


def _retrain(app: Context, reference: str, body: Body) -> Model:
    # In a query, an empty value is what null is in JSON.
    unset = [name for name in TrainOptions.model_fields if body.fields.get(name) == ""]
    in_fields = take(TrainOptions, body.fields)
    source = body.request(_RowsAndChanges)
    rows = None
    in_json = source.model_dump(include=source.model_fields_set & _UNCHECKED.keys())
    changes = once_each([*in_json.items(), *in_fields.items()]) | dict.fromkeys(unset)
    if source.X:
        encoding = app.cache.find(reference).fitted.encoding
        names = array_names(encoding, len(source.X[0]))
        rows = rows_of(body, source, names, target=encoding.target.column)
    elif source.model_fields_set - in_json.keys() or (body.file and not body.is_json):
        rows = rows_of(body, source)
    elif not changes:
        raise Invalid("no_data", "Send new rows, or options to change, or both.")
    refuse_rest(body.fields)

    def changed(old: TrainOptions) -> TrainOptions:
        options = old.model_dump() | changes
        return validated(TrainOptions, {n: v for n, v in options.items() if v is not None})

    # The same rows for another model are another request.
    key, content = body.retry.idempotency_key, body.retry.fingerprint
    retry = Retry(key, key and f"{content} {reference!a}")
    return retrain(app.backend, app.cache, Retraining(reference, rows, changed, retry))
