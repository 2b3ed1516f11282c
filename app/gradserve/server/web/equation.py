"""/models/{id}/equation"""

from fastapi import APIRouter

from gradserve.model.equation import equation_of
from gradserve.schemas.plans import Equation
from gradserve.server.api.context import App, Reference
from gradserve.server.api.documentation import answers

router = APIRouter(prefix="/models/{id}", tags=["Models"])

_EQUATION = {"intercept": 95.6, "terms": [{"term": "area", "coefficient": 10.1}], "more": 0}


@router.get("/equation", summary="Get the equation, for print", responses=answers(_EQUATION))
def get_equation(reference: Reference, app: App) -> Equation:
    _, fitted = app.cache.whole(app.cache.find(reference))
    return equation_of(fitted)
