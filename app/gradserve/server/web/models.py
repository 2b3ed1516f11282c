"""/models/{id}/plots and /models/{id}/features"""

from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Response
from pydantic import Field

from gradserve.errors import Invalid
from gradserve.model.inputs import features_of
from gradserve.schemas.base import Input
from gradserve.schemas.features import Features
from gradserve.server.api.context import App, Context, Reference

router = APIRouter(prefix="/models/{id}")

MOST_COMPARED = 7


class Size(Input):
    width: int = Field(640, ge=280, le=1600, description="In pixels. Text keeps its size.")


class CostOptions(Size):
    compare: str = Field("", description=f"Up to {MOST_COMPARED} more models, between commas.")


class SurfaceOptions(Size):
    x: str | None = Field(None, description="A term, or `(intercept)`.")
    y: str | None = Field(None, description="Another.")


class LevelOptions(Size):
    level: float = Field(0.95, gt=0, lt=1, description="Of the interval or the limits.")


class EffectOptions(LevelOptions):
    feature: str = Field(
        description="A feature, or a part such as `hour(sold)`.", examples=["area"]
    )
    by: str | None = Field(None, description="Another, for each of whose values there is a line.")


class Svg(Response):
    media_type = "image/svg+xml"


def _plot(kind: str, summary: str) -> Callable[..., Any]:
    example = '<svg xmlns="http://www.w3.org/2000/svg" width="480pt" height="300pt">…</svg>'
    return router.get(
        f"/plots/{kind}.svg",
        summary=summary,
        tags=["Plots"],
        response_class=Svg,
        responses={
            200: {"content": {Svg.media_type: {"schema": {"type": "string"}, "example": example}}}
        },
    )


async def _drawn(app: Context, kind: str, *arguments: object) -> Svg:
    def draw() -> str:
        # Matplotlib is slow to import and large, and many servers never draw.
        plots = import_module("gradserve.server.web.plots")
        return str(getattr(plots, kind)(app.cache, *arguments))

    headers = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
    return Svg(await to_thread.run_sync(draw, limiter=app.plotters), headers=headers)


@_plot("cost", "Plot the cost by iteration")
async def plot_cost(
    reference: Reference, app: App, options: Annotated[CostOptions, Query()]
) -> Svg:
    """Also for a job that is running, was cancelled or diverged."""
    others = [other.strip() for other in options.compare.split(",") if other.strip()]
    if len(others) > MOST_COMPARED:
        raise Invalid("invalid_request", f"'compare' may name {MOST_COMPARED} models at most.")
    return await _drawn(app, "cost", [reference, *others], options.width)


@_plot("surface", "Plot the cost's contours and the path of descent")
async def plot_surface(
    reference: Reference, app: App, options: Annotated[SurfaceOptions, Query()]
) -> Svg:
    """By default over the two largest standardised slopes. For one coefficient, a curve."""
    return await _drawn(app, "surface", reference, options.x, options.y, options.width)


@_plot("fit", "Plot the fit")
async def plot_fit(
    reference: Reference, app: App, options: Annotated[LevelOptions, Query()]
) -> Svg:
    """The line with its interval for one number or date; otherwise, predicted against actual."""
    return await _drawn(app, "fit", reference, options.level, options.width)


@_plot("residuals", "Plot the residuals")
async def plot_residuals(reference: Reference, app: App, options: Annotated[Size, Query()]) -> Svg:
    """Against fitted values, and as a histogram under the fitted normal curve."""
    return await _drawn(app, "residuals", reference, options.width)


@_plot("coefficients", "Plot the standardised coefficients")
async def plot_coefficients(
    reference: Reference, app: App, options: Annotated[LevelOptions, Query()]
) -> Svg:
    """The largest, with confidence limits where the model has them."""
    return await _drawn(app, "coefficients", reference, options.level, options.width)


@_plot("roc", "Plot the ROC curve")
async def plot_roc(reference: Reference, app: App, options: Annotated[Size, Query()]) -> Svg:
    """For a model of labels, on held-out rows."""
    return await _drawn(app, "roc", reference, options.width)


@_plot("calibration", "Plot how often predicted probabilities come true")
async def plot_calibration(
    reference: Reference, app: App, options: Annotated[Size, Query()]
) -> Svg:
    """For a model of labels, on held-out rows."""
    return await _drawn(app, "calibration", reference, options.width)


@_plot("effect", "Plot a feature's effect")
async def plot_effect(
    reference: Reference, app: App, options: Annotated[EffectOptions, Query()]
) -> Svg:
    """The prediction as one feature varies and the others stay at their average."""
    chosen = options.feature, options.by, options.level, options.width
    return await _drawn(app, "effect", reference, *chosen)


_FEATURES = {"features": [{"name": "area", "type": "number", "typical": 75, "min": 50, "max": 100}]}


@router.get(
    "/features",
    summary="Describe what a prediction needs",
    tags=["Models"],
    responses={200: {"content": {"application/json": {"example": _FEATURES}}}},
)
def get_features(reference: Reference, app: App) -> Features:
    """Each feature's type, and its range or levels in training."""
    return features_of(app.cache.find(reference).fitted.encoding)
