"""Each kind of plot, from a model to SVG. Importing this imports matplotlib."""

from functools import partial

from gradserve.model.packing import unpack
from gradserve.model.plots.effect import effect_of
from gradserve.model.plots.labels import chances_of
from gradserve.model.plots.quality import effects_of, line_of, points_of
from gradserve.model.plots.surface import surface_of
from gradserve.server.web.canvas import svg
from gradserve.server.web.descent import draw_costs, draw_surface
from gradserve.server.web.effect import draw_effect
from gradserve.server.web.labels import draw_calibration, draw_roc
from gradserve.server.web.quality import (
    draw_against_actual,
    draw_effects,
    draw_line,
    draw_residuals,
)
from gradserve.service.registry.cache import ModelCache
from gradserve.service.registry.models import get_part
from gradserve.service.registry.runs import runs_of

ROW = 19  # pixels for a line of a legend, or a term


def cost(cache: ModelCache, references: list[str], width: int) -> str:
    runs = runs_of(cache.backend, references)
    height = _height(width) + ROW * (len(runs) - 1)
    return svg("Cost by iteration", width, height, partial(draw_costs, runs=runs))


def surface(cache: ModelCache, reference: str, x: str | None, y: str | None, width: int) -> str:
    model, fitted = cache.whole(cache.find(reference))
    path = unpack(get_part(cache.backend, model.id, "path"))["rows"][:, 1:]
    draw = partial(draw_surface, surface=surface_of(model, fitted, path, x, y))
    return svg("The cost's surface and the path of descent", width, _height(width), draw)


def fit(cache: ModelCache, reference: str, level: float, width: int) -> str:
    sample = points_of(*cache.whole(cache.find(reference)))
    if line := line_of(sample, level):
        draw = partial(draw_line, sample=sample, line=line, level=level)
        return svg("The fitted line", width, _height(width), draw)
    draw = partial(draw_against_actual, sample=sample)
    return svg("Predicted against actual", width, _height(width), draw)


def residuals(cache: ModelCache, reference: str, width: int) -> str:
    draw = partial(draw_residuals, sample=points_of(*cache.whole(cache.find(reference))))
    return svg("Residuals", width, _height(width), draw)


def coefficients(cache: ModelCache, reference: str, level: float, width: int) -> str:
    effects = effects_of(*cache.whole(cache.find(reference)), level)
    draw = partial(draw_effects, effects=effects, level=level, letters=width // 20)
    height = max(120 + ROW * len(effects.terms), min(100 + 40 * len(effects.terms), _height(width)))
    return svg("Standardised coefficients", width, height, draw)


def roc(cache: ModelCache, reference: str, width: int) -> str:
    draw = partial(draw_roc, classes=chances_of(cache.whole(cache.find(reference)).fitted))
    return svg("ROC curve", width, _height(width), draw)


def calibration(cache: ModelCache, reference: str, width: int) -> str:
    draw = partial(draw_calibration, classes=chances_of(cache.whole(cache.find(reference)).fitted))
    return svg("Calibration", width, _height(width), draw)


def effect(
    cache: ModelCache, reference: str, feature: str, by: str | None, level: float, width: int
) -> str:
    model, fitted = cache.whole(cache.find(reference))
    found, classes = effect_of(fitted, feature, by, level), fitted.encoding.outcome.classes
    outcome = (
        f"probability of {model.positive or 'each class'}"
        if classes
        else f"predicted {model.target}"
    )
    draw = partial(draw_effect, effect=found, outcome=outcome, level=level)
    height = max(_height(width), 120 + ROW * len(found.labels or ()))
    return svg("The effect of a feature", width, height, draw)


def _height(width: int) -> float:
    return min(max(0.65 * width, 290), 460)
