"""Each kind of plot, from a model to SVG. Importing this imports matplotlib."""

from functools import partial

from app.services.catalog import Catalog
from app.services.plots import effects_of, line_of, runs_of, sample_of
from app.services.surface import surface_of
from app.web.canvas import svg
from app.web.descent import draw_costs, draw_surface
from app.web.quality import draw_against_actual, draw_effects, draw_line, draw_residuals

ROW = 19  # pixels for a line of a legend, or a term


def cost(catalog: Catalog, references: list[str], width: int) -> str:
    runs = runs_of(catalog.backend, references)
    height = _height(width) + ROW * (len(runs) - 1)
    return svg("Cost by iteration", width, height, partial(draw_costs, runs=runs))


def surface(catalog: Catalog, reference: str, x: str | None, y: str | None, width: int) -> str:
    draw = partial(draw_surface, surface=surface_of(catalog, reference, x, y))
    return svg("The cost's surface and the path of descent", width, _height(width), draw)


def fit(catalog: Catalog, reference: str, level: float, width: int) -> str:
    sample = sample_of(catalog, reference)
    if line := line_of(catalog, sample, level):
        draw = partial(draw_line, sample=sample, line=line, level=level)
        return svg("The fitted line", width, _height(width), draw)
    draw = partial(draw_against_actual, sample=sample)
    return svg("Predicted against actual", width, _height(width), draw)


def residuals(catalog: Catalog, reference: str, width: int) -> str:
    draw = partial(draw_residuals, sample=sample_of(catalog, reference))
    return svg("Residuals", width, _height(width), draw)


def coefficients(catalog: Catalog, reference: str, level: float, width: int) -> str:
    effects = effects_of(catalog, reference, level)
    draw = partial(draw_effects, effects=effects, level=level, letters=width // 20)
    height = max(120 + ROW * len(effects.terms), min(100 + 40 * len(effects.terms), _height(width)))
    return svg("Standardised coefficients", width, height, draw)


def _height(width: int) -> float:
    return min(max(0.65 * width, 290), 460)
