"""How well a model fits: its rows, its line and its largest slopes."""

import math
from dataclasses import dataclass

import numpy as np

from gradserve.errors import Invalid
from gradserve.features.cells import Cells
from gradserve.features.design import outcomes_of
from gradserve.model.coefficients import summary_of
from gradserve.model.fitted import FittedModel
from gradserve.model.prediction import Predictor
from gradserve.regression.design import Floats
from gradserve.schemas.models import Model
from gradserve.schemas.predictions import PredictOptions

LINE_POINTS = 200
MOST_TERMS = 20
LARGEST = 1e300  # an axis needs room beyond its values


@dataclass(frozen=True)
class Points:
    """A model's sample of its training rows, on the scale that it was fitted on."""

    model: Model
    fitted: FittedModel
    actual: Floats
    predicted: Floats
    first: Floats  # the first term that is made of numbers alone

    @property
    def residuals(self) -> Floats:
        return self.actual - self.predicted

    @property
    def sigma(self) -> float:
        """Of the fitted normal curve. Weights put the model's own variance on another scale."""
        model = self.model
        if model.options["weights"] is None and model.metrics and model.metrics.sigma2 is not None:
            return math.sqrt(model.metrics.sigma2)
        return math.sqrt(np.mean(self.residuals**2))

    @np.errstate(over="ignore")
    def in_original_units(self) -> tuple[Floats, Floats]:
        """Actual, then predicted."""
        outcomes = outcomes_of(self.fitted.encoding, np.array([self.actual, self.predicted]))
        if abs(outcomes).max() > LARGEST:
            raise nothing_to_plot("The model's predictions are too large to draw.")
        return outcomes[0], outcomes[1]


def points_of(model: Model, fitted: FittedModel) -> Points:
    assert fitted.statistics
    sample = fitted.statistics.sample
    if model.classes:
        raise nothing_to_plot("A label has no residual. See the ROC and calibration plots.")
    return Points(model, fitted, sample.actual, sample.fitted, sample.first)


@dataclass(frozen=True)
class Line:
    """A model of one number or date, across its training range."""

    column: str
    is_date: bool  # then values are days since 1970
    sampled: Floats  # the feature in each of the sample's rows
    grid: Floats
    predictions: Floats
    bounds: tuple[Floats, Floats] | None  # for a new observation


def line_of(sample: Points, level: float) -> Line | None:
    fitted, encoding = sample.fitted, sample.fitted.encoding
    if len(encoding.variables) != 1 or not encoding.layout.quantities:
        return None
    [feature] = encoding.layout.quantities
    predictor = Predictor(fitted, PredictOptions(_interval=level))
    sampled = np.exp(sample.first) if feature.log else sample.first
    grid = (np.geomspace if feature.log else np.linspace)(feature.low, feature.high, LINE_POINTS)
    values = np.append(grid, sampled)
    scores = predictor.score(Cells(values[:, None], np.empty((len(values), 0), dtype=np.intp)))
    predictions, again = np.split(scores.predictions, [LINE_POINTS])
    actual, predicted = sample.in_original_units()
    if not np.allclose(again, predicted, atol=1e-4 * np.ptp(actual), rtol=1e-9):
        return None  # the sample's term is of a column that the model left out
    predictions[~(abs(predictions) < LARGEST)] = np.nan
    bounds = None
    if scores.bounds and (np.abs(scores.bounds) < LARGEST).all():
        bounds = scores.bounds[0][:LINE_POINTS], scores.bounds[1][:LINE_POINTS]
    is_date = encoding.types[feature.column] == "date"
    return Line(feature.column, is_date, sampled, grid, predictions, bounds)


@dataclass(frozen=True)
class Effects:
    """The largest standardised slopes, largest first."""

    terms: list[str]
    values: Floats
    limits: Floats | None  # a row of lower and upper for each term
    total: int  # slopes in the model


def effects_of(model: Model, fitted: FittedModel, level: float) -> Effects:
    objective = fitted.objective
    if not len(objective.terms):
        raise nothing_to_plot("The model has no features, so it has no slopes to compare.")
    if any(note.code == "constant_target" for note in model.notes):
        raise nothing_to_plot("The target is constant, so slopes cannot be standardised by it.")
    rows = [row for row in summary_of(model, fitted, level).terms if row.standardized is not None]
    shown = sorted(rows, key=lambda row: -abs(row.standardized or 0))[:MOST_TERMS]
    values, limits = np.array([row.standardized for row in shown], dtype=float), None
    if fitted.uncertainty:
        unit = objective.spreads[-1] if fitted.encoding.outcome.family.link == "identity" else 1
        spreads = dict(
            zip(
                (fitted.encoding.terms[t] for t in objective.terms), objective.spreads, strict=False
            )
        )
        limits = np.array([(row.lower, row.upper) for row in shown], dtype=float)
        limits *= np.array([[spreads[row.term] / unit] for row in shown])
    names = [row.term if row.label is None else f"{row.label}: {row.term}" for row in shown]
    return Effects(names, values, limits, len(rows))


def nothing_to_plot(detail: str) -> Invalid:
    return Invalid("nothing_to_plot", detail)
