"""What only the page asks for: targets, a plan and an equation. They are no part of the API."""

from anyio import to_thread
from fastapi import APIRouter, Request

from gradserve.model.equation import equation_of
from gradserve.schemas.page import Equation, Targets, TrainingPlan
from gradserve.schemas.training import TrainOptions
from gradserve.server.api.bodies import ANY_OBJECT, received
from gradserve.server.api.context import App, Reference
from gradserve.server.api.datasets import DatasetId
from gradserve.service.training.plan import list_targets, plan_training

router = APIRouter(include_in_schema=False)


@router.get("/datasets/{id}/targets")
def get_targets(dataset_id: DatasetId, app: App) -> Targets:
    return list_targets(app.backend, dataset_id)


@router.post("/datasets/{id}/plan")
async def get_plan(dataset_id: DatasetId, request: Request, app: App) -> TrainingPlan:
    """Takes the options of `POST /train`, and stores nothing."""
    async with received(request, app, ANY_OBJECT) as body:
        options = body.request(TrainOptions)
    return await to_thread.run_sync(plan_training, app.backend, dataset_id, options)


@router.get("/models/{id}/equation")
def get_equation(reference: Reference, app: App) -> Equation:
    _, fitted = app.cache.whole(app.cache.find(reference))
    return equation_of(fitted)
