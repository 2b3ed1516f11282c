"""What a model predicts as one feature varies, and every other stays at its average."""

from dataclasses import dataclass, replace

import numpy as np

from gradserve.errors import Invalid, quoted
from gradserve.features.cells import UNSEEN, Cells
from gradserve.features.encoding import Encoding
from gradserve.features.origins import name_of
from gradserve.features.terms import Category, Curve, Quantity
from gradserve.features.terms.category import BLANK_LEVEL
from gradserve.model.fitted import FittedModel
from gradserve.model.plots.quality import LARGEST, LINE_POINTS, nothing_to_plot
from gradserve.model.prediction import Predictor
from gradserve.regression.design import Floats
from gradserve.schemas.predictions import PredictOptions
from gradserve.tables import iso

MOST_LEVELS, MOST_LINES = 30, 8


@dataclass(frozen=True)
class Effect:
    feature: str
    values: Floats  # its own, or the codes of its levels
    is_date: bool
    labels: list[str] | None  # of a category's levels
    levels: int  # that it has, shown or not
    lines: dict[str, Floats]  # by a class, or by a value of another feature; else one, with no name
    bounds: tuple[Floats, Floats] | None  # for the mean, where there is one line


def effect_of(fitted: FittedModel, feature: str, by: str | None, level: float) -> Effect:
    fitted = _among_known_levels(fitted)
    encoding = fitted.encoding
    variable = _variable(encoding, feature)
    values, labels = _grid(encoding, variable, MOST_LEVELS, LINE_POINTS)
    predictor = Predictor(fitted, PredictOptions(_interval=level, _interval_of="mean"))
    scores = predictor.score(_cells(encoding, [(variable, values)]))
    lines, bounds = {"": scores.predictions}, scores.bounds
    if fitted.slopes.ndim > 1:
        assert scores.probabilities is not None
        if by is not None:
            raise nothing_to_plot("A multinomial model has a line for each class. Leave out 'by'.")
        shown = np.sort(np.argsort(-scores.probabilities.max(axis=0))[:MOST_LINES])
        lines = {encoding.outcome.classes[n]: scores.probabilities[:, n] for n in shown}
    elif by is not None:
        other, lines, bounds = _variable(encoding, by), {}, None
        if other is variable:
            raise nothing_to_plot("'by' must be another feature.")
        held, names = _grid(encoding, other, MOST_LINES, 3)
        is_date = encoding.types[other.column] == "date"
        for place, value in enumerate(held):
            name = names[place] if names else iso(value, "D") if is_date else f"{value:.4g}"
            cells = _cells(encoding, [(variable, values), (other, np.full(len(values), value))])
            lines[f"{by} = {name}"] = Predictor(fitted).score(cells).predictions
    if not (abs(np.array(list(lines.values()))) < LARGEST).all():
        raise nothing_to_plot("The model's predictions are too large to draw.")
    drawable = bounds is not None and (np.abs(bounds) < LARGEST).all()
    return Effect(
        feature=name_of((variable.column, variable.part)),
        values=values,
        is_date=not labels and encoding.types[variable.column] == "date",
        labels=labels,
        levels=len(variable.levels) if isinstance(variable, Category) else 0,
        lines=lines,
        bounds=bounds if drawable else None,
    )


def _among_known_levels(fitted: FittedModel) -> FittedModel:
    """A pooled category's average is then that of its rows, and not a level that is new."""
    assert fitted.statistics
    encoding = fitted.encoding
    variables = [
        each.model_copy(update={"pooled": index in encoding.pools})
        if isinstance(each, Category)
        else each
        for index, each in enumerate(encoding.variables)
    ]
    statistics = replace(fitted.statistics, std_devs={})
    return replace(fitted, encoding=encoding.changed(variables=variables), statistics=statistics)


def _variable(encoding: Encoding, name: str) -> Quantity | Category:
    """A date with no trend stands for its first part."""
    every: list[Quantity | Category] = [*encoding.layout.quantities, *encoding.layout.categories]
    known = {name_of((variable.column, variable.part)): variable for variable in every}
    if found := known.get(name) or next((v for v in every if v.column == name), None):
        return found
    choices = f" It has {quoted(*known)}." if known else ""
    raise Invalid("unknown_feature", f"The model has no feature {quoted(name)}.{choices}")


def _grid(
    encoding: Encoding, variable: Quantity | Category, levels: int, points: int
) -> tuple[Floats, list[str] | None]:
    if isinstance(variable, Category):
        codes = np.sort(np.argsort(-np.array(variable.shares), kind="stable")[:levels])
        return codes.astype(float), [variable.levels[code] or BLANK_LEVEL for code in codes]
    if points == 3:
        return np.unique([variable.low, variable.mean, variable.high]), None
    grid = (np.geomspace if variable.log else np.linspace)(variable.low, variable.high, points)
    if isinstance(variable, Curve):  # most rows, and so most knots, may lie in a small part of it
        count = len(variable.knots)
        between = np.interp(np.arange(6 * count) / 6, np.arange(count), variable.knots)
        grid = np.union1d(grid, np.exp(between) if variable.log else between)
    return grid.clip(variable.low, variable.high), None


def _cells(encoding: Encoding, given: list[tuple[Quantity | Category, Floats]]) -> Cells:
    layout, rows = encoding.layout, len(given[0][1])
    numbers = np.tile(layout.means, (rows, 1))
    average = [0 if category.part == "blank" else UNSEEN for category in layout.categories]
    codes = np.tile(np.array(average, dtype=np.intp), (rows, 1))
    for variable, values in given:
        among = layout.categories if variable.coded else layout.quantities
        slot = [each is variable for each in among].index(True)
        (codes if variable.coded else numbers)[:, slot] = values
    return Cells(numbers, codes)
