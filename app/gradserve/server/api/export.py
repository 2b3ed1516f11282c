"""GET /models/{id}/export"""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse

from gradserve.features.terms.dialects import DIALECTS, SqlDialectName
from gradserve.model.export.document import export_of
from gradserve.model.export.sql import sql_of
from gradserve.schemas.export import Export
from gradserve.server.api import examples
from gradserve.server.api.context import App, Reference
from gradserve.server.api.documentation import answers
from gradserve.server.api.fields import refuse_rest

router = APIRouter(tags=["Models"])

_EXAMPLE = {
    "format": 1,
    "model_id": examples.MODEL["id"],
    "name": "example",
    "version": 1,
    "target": "rent",
    "log_target": False,
    "features": {"area": "number"},
    "fills_blanks": True,
    "variables": [
        {"kind": "number", "column": "area", "mean": 75, "low": 50, "high": 100, "log": False}
    ],
    "intercept": 108.0,
    "terms": [{"name": "area", "coefficient": 13.3, "factors": [{"variable": 0, "power": 1}]}],
    "notes": [],
}


@router.get(
    "/models/{id}/export",
    summary="Export a model as JSON or SQL",
    response_model=Export,
    responses=answers(_EXAMPLE, text="text/plain"),
)
def export_model(
    reference: Reference,
    request: Request,
    app: App,
    format: Literal["json", "sql"] = "json",
    dialect: Annotated[SqlDialectName, Query(description="For `sql`.")] = "postgres",
) -> Export | Response:
    """Either is enough to predict from. `sql` is one expression over the raw columns."""
    refuse_rest(request.query_params.keys() - {"format", "dialect"})
    model, fitted = app.cache.find(reference)
    if format == "sql":
        return PlainTextResponse(sql_of(fitted, DIALECTS[dialect]))
    return export_of(model, fitted)
