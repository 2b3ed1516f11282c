"""What the residuals allow a model to say of itself: its standard errors and its intervals."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gradserve.features.cells import cells_of
from gradserve.features.design import filled_and_logged
from gradserve.fitting import advice
from gradserve.fitting.judging.covariance import Choice, covariance_of
from gradserve.fitting.judging.influence import Influence, influence_of
from gradserve.fitting.judging.validation import HeldOut, held_out
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.fitting.solvers.estimate import Estimate
from gradserve.model.fitted import Sample, Statistics
from gradserve.regression.design import Floats, Observations
from gradserve.regression.families import Quantile
from gradserve.regression.judging import diagnostics, sandwich
from gradserve.regression.judging.inference import Covariance
from gradserve.regression.judging.intervals import Calibration
from gradserve.regression.optima.objective import Objective
from gradserve.schemas.base import Note
from gradserve.schemas.training import TrainOptions

PLOTTED_ROWS = 2000
MATERIAL = 0.1  # of a standard error. One too small by this much makes a 5% test err 8% of the time

_NO_SIGN = Choice("classical", "the residuals show no sign against them")


@dataclass(frozen=True)
class _Signs:
    """What a sample's residuals show."""

    leverage: Floats
    errors: Choice  # if the rows are independent
    uneven: bool = False
    normal: bool = True


def assess(
    table: Summarised, estimate: Estimate, options: TrainOptions, report: Report
) -> tuple[Statistics, HeldOut, list[Note]]:
    assert estimate.metrics
    objective, rows, asked = estimate.objective, table.sample.rows, options.standard_errors
    influence, local = influence_of(table, estimate, report)
    leverage = influence.leverage(rows)
    if exact := not estimate.optimum and estimate.metrics.log_likelihood is None:
        signs = _Signs(leverage, Choice("classical", "the fit is exact but for rounding"))
    elif table.reader.encoding.outcome.classes:
        signs = _Signs(leverage, Choice("classical", "a label's variance follows from its chance"))
    else:
        signs = _signs(influence, rows, leverage)
    if rows.weights is not None and not influence.family.has_dispersion:
        why = "classical errors would take each weight for a count of rows"
        signs = replace(signs, errors=Choice("hc3", why))

    parameters, notes = round(objective.parameters), []
    if why_not := advice.no_inference(estimate, table.summary.rows - parameters):
        covariance = Covariance("classical" if asked == "auto" else asked, why_not, 0, 0)
    else:
        errors = partial(covariance_of, table, influence, parameters, signs.errors, report)
        if estimate.root is not None:
            why = "a category with so many levels allows only those of a random intercept"
            covariance = replace(errors("classical"), root=estimate.root, why=why)
        elif exact and asked == "auto":  # rounding tells nothing of times or groups
            covariance = replace(errors("classical"), why=signs.errors.why)
        else:
            covariance = errors(asked)
        separating = estimate.optimum.separating if estimate.optimum else []
        withheld = objective.terms[separating].tolist()
        if asked == "auto" and not exact and (confounded := _confounded(table, objective)):
            notes.append(advice.confounded(table.reader.encoding, confounded, table.reader.split))
            withheld = sorted({*withheld, *confounded})
        covariance = replace(covariance, withheld=withheld)

    unseen = held_out(table, estimate, signs.leverage)
    calibration = _calibration(table, estimate, unseen, signs, covariance, asked == "classical")
    sample = _sample(table, influence, unseen if estimate.folds else None)
    statistics = Statistics(objective, table.summary.weight, covariance, calibration, sample)
    std_devs = {block.name: block.std_dev for block in estimate.shrunk if block.std_dev}
    return replace(statistics, local=local, std_devs=std_devs), unseen, notes


def _confounded(table: Summarised, objective: Objective) -> list[int]:
    """Terms whose effects cannot be told from those of the groups."""
    split, sample = table.reader.split, table.sample
    if not split.groups or split.copies > 1 or len(split.groups) > objective.parameters:
        return []
    assert sample.groups is not None
    groups = np.unique(sample.groups, return_inverse=True)[1]
    return diagnostics.confounded(sample.rows.design, groups, objective)


def _signs(influence: Influence, rows: Observations, leverage: Floats) -> _Signs:
    family, telling = influence.family, np.flatnonzero(leverage < 1 - 1e-6)
    rows = rows[telling] if len(telling) < len(rows) else rows
    fitted = influence.coefficients.linear(rows.design)
    scores = influence.scores(rows)[:, 0]
    if family.robust:
        uneven = diagnostics.uneven(rows.target - fitted, fitted, leverage[telling], rows.design)
        return _Signs(leverage, Choice("hc3", "the loss is not squared error"), uneven, False)
    # Each of these has the errors' own variance, if they have but one.
    weights, errors = influence.weights(rows), _NO_SIGN
    residuals = scores / np.sqrt(weights * (1 - leverage[telling]))
    uneven = diagnostics.uneven(residuals, fitted, leverage[telling], rows.design)
    if not family.has_dispersion:
        if diagnostics.not_poisson(residuals, weights):
            errors = Choice("hc3", "the counts' variance is not Poisson's")
    elif uneven:
        errors = Choice("hc3", "the residuals' spread clearly varies")
        if sandwich.largest_change(residuals, weights, rows.design, influence.whitener) < MATERIAL:
            errors = Choice("classical", "the residuals' spread varies too little to change them")
    if family.link == "identity":
        return _Signs(leverage, errors, uneven, not diagnostics.far_from_normal(residuals))
    return _Signs(leverage, errors, True, False)


def _calibration(
    table: Summarised,
    estimate: Estimate,
    unseen: HeldOut,
    signs: _Signs,
    covariance: Covariance,
    classical: bool,
) -> Calibration | None:
    """None where Student's t is right, or is all that there is."""
    assert estimate.metrics
    rows, metrics = len(unseen.targets), estimate.metrics
    if table.reader.encoding.outcome.classes or not estimate.training.converged or rows < 3:
        return None
    expected = (metrics.rmse or 0) / max(1 - signs.leverage.mean(), 1e-9)
    split, family = table.reader.split, table.reader.encoding.outcome.family
    drifts = split.by == "time" and (metrics.cv_rmse or 0) > 1.25 * expected
    dependent = drifts or covariance.kind in ("cluster", "hac")
    regular = signs.normal and not (signs.uneven or dependent)
    has_t = covariance.freedom and not estimate.optimum and estimate.root is None
    if has_t and (classical or regular or rows < diagnostics.FEWEST / 2):
        return None
    misses = (unseen.targets - unseen.predictions) * np.sqrt(unseen.weights)
    same_groups = split.few_groups and not (drifts or covariance.kind == "hac")
    draws = _draws(table, unseen, misses) if dependent and not same_groups else None
    calibration = Calibration.of(unseen.predictions, misses, signs.uneven, draws)
    if isinstance(family, Quantile):
        calibration = replace(calibration, quantile=family.level)
    by_log = family.link == "log"
    return calibration.with_zeros(unseen.predictions, unseen.targets) if by_log else calibration


def _draws(table: Summarised, unseen: HeldOut, misses: Floats) -> float:
    """How many independent rows some held-out ones are worth."""
    sample = table.sample
    own = np.searchsorted(sample.numbers, unseen.numbers)
    if sample.times is None:
        return max(len(np.unique(own if sample.groups is None else sample.groups[own])), 2)
    series = np.bincount(np.unique(sample.times[own], return_inverse=True)[1], misses).astype(float)
    # This errs low, since a short series hides how long its memory is.
    return max(len(series) * (1 - max(diagnostics.autocorrelation(series), 0)) / 4, 2)


def _sample(table: Summarised, influence: Influence, unseen: HeldOut | None) -> Sample:
    """For labels, whose plots judge the model, the rows and chances are held-out ones."""
    rows, random = table.sample.rows, np.random.default_rng(0)
    if unseen and table.reader.encoding.outcome.classes:
        shown = np.sort(random.permutation(len(unseen.targets))[:PLOTTED_ROWS])
        chances = unseen.predictions[shown]
        places = np.searchsorted(table.sample.numbers, unseen.numbers[shown])
    else:
        chances, places = None, np.sort(random.permutation(len(rows))[:PLOTTED_ROWS])
    encoding, rows = table.reader.encoding, rows[places]
    fitted = influence.family.mean(influence.coefficients.linear(rows.design))
    if not (numbers := rows.design.dense).size:  # a curve has no term that is its number
        numbers = filled_and_logged(
            encoding.layout, cells_of(encoding, table.sampled[places]).numbers
        )
    return Sample(rows.target, fitted, numbers[:, :1].ravel(), chances)
