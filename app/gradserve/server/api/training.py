"""POST /train"""

from functools import partial

from fastapi import APIRouter, Request, Response

from gradserve.schemas.models import Model
from gradserve.schemas.training import TrainRequest
from gradserve.server.api import examples
from gradserve.server.api.bodies import ANY_OBJECT, Body, received
from gradserve.server.api.context import App, Context, Wait
from gradserve.server.api.documentation import IDEMPOTENCY_KEY, answers, takes_rows
from gradserve.server.api.fields import refuse_rest
from gradserve.server.api.models import awaited
from gradserve.server.api.rows import rows_of
from gradserve.service.training.submission import submit

router = APIRouter(tags=["Training"])

_FORM = {name: {"type": "string"} for name in ("target", "name", "features", "exclude", "penalty")}


@router.post(
    "/train",
    summary="Train a model",
    status_code=202,
    response_description="The job is queued or running.",
    responses=answers(examples.QUEUED, 202)
    | {200: {"model": Model, "description": "The job ended within `wait`."}},
    openapi_extra=takes_rows(TrainRequest, examples.TRAIN, IDEMPOTENCY_KEY, form=_FORM),
)
async def train(request: Request, response: Response, app: App, wait: Wait = 0) -> Model:
    """Send the rows as `data`, as `X` and `y`, as a `dataset_id`, or as a file.

    With a file, options are form fields or query parameters, with lists and objects as JSON.
    """
    async with received(request, app, ANY_OBJECT) as body:
        model = await app.uploads.read(request, body, partial(_submit, app, body))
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
