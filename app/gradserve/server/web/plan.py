"""/datasets/{id}/targets and /datasets/{id}/plan"""

from anyio import to_thread
from fastapi import APIRouter, Request

from gradserve.schemas.plans import Plan, Targets
from gradserve.schemas.training import TrainOptions
from gradserve.server.api.bodies import ANY_OBJECT, received
from gradserve.server.api.context import App
from gradserve.server.api.datasets import DatasetId
from gradserve.server.api.documentation import answers, takes_json
from gradserve.service.training.plan import list_targets, plan_training

router = APIRouter(prefix="/datasets/{id}", tags=["Datasets"])

_TARGETS = {"targets": [{"name": "rent", "problem": None}], "suggested": "rent"}
_PLAN = {"features": ["area"], "reasons": {"id": "its name says that it is an ID"}, "problem": None}


@router.get(
    "/targets", summary="List the columns that can be predicted", responses=answers(_TARGETS)
)
def get_targets(dataset_id: DatasetId, app: App) -> Targets:
    return list_targets(app.backend, dataset_id)


@router.post(
    "/plan",
    summary="Ask what training would do",
    responses=answers(_PLAN),
    openapi_extra=takes_json(TrainOptions, {"target": "rent"}),
)
async def get_plan(dataset_id: DatasetId, request: Request, app: App) -> Plan:
    """Takes the options of `POST /train`, and stores nothing."""
    async with received(request, app, ANY_OBJECT) as body:
        options = body.request(TrainOptions)
    return await to_thread.run_sync(plan_training, app.backend, dataset_id, options)
