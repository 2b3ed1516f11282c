"""/datasets"""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from gradserve.errors import Invalid
from gradserve.schemas.base import Page
from gradserve.schemas.datasets import Dataset, Preview, ReadOptions
from gradserve.schemas.training import DatasetRequest
from gradserve.server.api import examples
from gradserve.server.api.bodies import Body, received
from gradserve.server.api.context import App, Context, Cursor, Limit, Wait
from gradserve.server.api.documentation import IDEMPOTENCY_KEY, answers, takes_rows
from gradserve.server.api.fields import refuse_rest, take_options
from gradserve.server.api.rows import rows_of
from gradserve.service.datasets import preview, stored
from gradserve.service.datasets.imports import submit_import
from gradserve.service.datasets.uploads import Upload

router = APIRouter(prefix="/datasets", tags=["Datasets"])

DatasetId = Annotated[str, Path(alias="id", examples=[examples.DATASET["id"]])]

_APPEND_TO = {
    "name": "append_to",
    "in": "query",
    "description": "A dataset's id. The new dataset has its rows, and then these.",
    "schema": {"type": "string"},
}


@router.post(
    "",
    summary="Upload or import a table",
    status_code=201,
    responses=answers(examples.DATASET, 201)
    | {202: {"model": Dataset, "description": "An import by `path` is under way."}},
    openapi_extra=takes_rows(
        DatasetRequest, {"data": examples.COLUMNS}, _APPEND_TO, IDEMPOTENCY_KEY
    ),
)
async def create_dataset(request: Request, response: Response, app: App, wait: Wait = 0) -> Dataset:
    async with received(request, app) as body:
        dataset = await app.uploads.read(request, body, partial(_create, app, body))
    request.scope["about"]["dataset_id"] = dataset.id
    if wait and not dataset.ended:
        dataset = await get_dataset(dataset.id, app, wait)
    response.headers["Location"] = f"/datasets/{dataset.id}"
    response.status_code = 201 if dataset.ended else 202
    return dataset


def _create(app: Context, body: Body) -> Dataset:
    asked = body.request(DatasetRequest)
    if asked.path is not None:
        options = take_options(ReadOptions, body.fields)
        refuse_rest(body.fields)
        if asked.data or asked.X or (body.file and not body.is_json):
            raise Invalid("no_data", "Send either a path or rows, not both.")
        return submit_import(
            app.backend, asked.path, asked.name, options, body.retry, asked.append_to
        )
    upload = rows_of(body, asked.source(), name=asked.name)
    refuse_rest(body.fields)
    assert isinstance(upload, Upload)  # this request has no dataset_id
    return stored.create_dataset(app.backend, upload, body.retry, asked.append_to)


@router.get(
    "",
    summary="List datasets, newest first",
    responses=answers({"items": [examples.DATASET], "next": None}),
)
def list_datasets(app: App, limit: Limit = 50, cursor: Cursor = None) -> Page[Dataset]:
    return stored.list_datasets(app.backend, limit, cursor)


@router.get("/{id}", summary="Get a dataset and its columns", responses=answers(examples.DATASET))
async def get_dataset(dataset_id: DatasetId, app: App, wait: Wait = 0) -> Dataset:
    look = partial(stored.get_dataset, app.backend, dataset_id)
    return await app.waiters.until_ended(dataset_id, look, wait)


@router.get(
    "/{id}/rows",
    summary="Read rows as they were understood",
    responses=answers({"rows": [{**examples.ROW, "rent": 1050}]}),
)
def read_rows(
    dataset_id: DatasetId,
    app: App,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=0, le=10_000)] = 100,
) -> Preview:
    with stored.unless_deleted(app.backend, dataset_id):
        return preview.read_rows(app.backend, dataset_id, offset, limit)


@router.post(
    "/{id}/cancel",
    summary="Cancel an import",
    responses=answers({**examples.DATASET, "status": "cancelled"}),
)
def cancel_import(dataset_id: DatasetId, app: App) -> Dataset:
    return stored.cancel_import(app.backend, dataset_id)


@router.delete("/{id}", summary="Delete a dataset; its models keep predicting", status_code=204)
def delete_dataset(dataset_id: DatasetId, app: App) -> None:
    stored.delete_dataset(app.backend, dataset_id)
