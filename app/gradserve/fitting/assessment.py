"""What the residuals allow a model to say of itself: its standard errors and its intervals."""

import numpy as np

from gradserve.fitting import advice
from gradserve.fitting.covariance import Influence, covariance_of
from gradserve.fitting.estimate import Estimate
from gradserve.fitting.progress import Report
from gradserve.fitting.summarising import Summarised
from gradserve.fitting.validation import HeldOut, held_out
from gradserve.model.fitted import Sample, Statistics
from gradserve.regression import diagnostics
from gradserve.regression.design import Floats
from gradserve.regression.inference import Covariance, Whitener
from gradserve.regression.intervals import Calibration
from gradserve.schemas.training import TrainOptions

PLOTTED_ROWS = 2000


def assess(
    table: Summarised, estimate: Estimate, options: TrainOptions, report: Report
) -> tuple[Statistics, HeldOut]:
    assert estimate.metrics
    objective, summary, sample = estimate.objective, table.summary, table.sample
    sigma, asked = estimate.metrics.residual_std_error or 0, options.standard_errors
    whitener = Whitener.of(objective, len(estimate.coefficients.slopes))
    influence = Influence(estimate.coefficients, whitener, summary.weight, sigma)
    fitted, leverage = estimate.coefficients.linear(sample.rows.design), influence.leverage(sample)

    # Each of these has the errors' own variance, if they have but one.
    room = np.sqrt(sample.rows.each_weight * (1 - leverage).clip(min=1e-8))
    residuals, informative = influence.scores(sample) / room, np.flatnonzero(leverage < 1 - 1e-6)
    residuals, exact = residuals[informative], estimate.metrics.log_likelihood is None and sigma > 0
    design = sample.rows.design[informative] if len(informative) < len(room) else sample.rows.design
    uneven = not exact and diagnostics.uneven(
        residuals, fitted[informative], leverage[informative], design
    )

    freedom = summary.rows - len(objective.terms) - objective.intercept
    if why_not := advice.no_inference(options.penalised, estimate.training.converged, freedom):
        covariance = Covariance("classical" if asked == "auto" else asked, why_not, 0, 0)
    else:
        covariance = covariance_of(
            table,
            objective,
            influence,
            "classical" if exact and asked == "auto" else asked,
            uneven,
            report,
        )

    unseen, calibration = held_out(table, estimate, leverage), None
    split, metrics = table.reader.split, estimate.metrics
    drifts = split.by == "time" and (metrics.cv_rmse or 0) > 1.25 * (metrics.rmse or 0) / (
        1 - leverage.mean()
    )
    dependent = drifts or covariance.kind in ("cluster", "hac")
    irregular = not exact and (dependent or uneven or diagnostics.far_from_normal(residuals))
    enough = len(unseen.targets) >= diagnostics.FEWEST // 2
    if estimate.training.converged and (
        len(unseen.targets) > 2
        if options.penalised
        else asked != "classical" and irregular and enough
    ):
        misses = (unseen.targets - unseen.predictions) * np.sqrt(unseen.weights)
        draws = _draws(table, unseen, misses) if dependent else None
        calibration = Calibration.of(unseen.predictions, misses, uneven, draws)

    shown = np.sort(np.random.default_rng(0).permutation(len(fitted))[:PLOTTED_ROWS])
    first = sample.rows.design.dense[shown, :1].ravel()
    plotted = Sample(sample.rows.target[shown], fitted[shown], first)
    return Statistics(objective, summary.weight, covariance, calibration, plotted), unseen


def _draws(table: Summarised, unseen: HeldOut, misses: Floats) -> float:
    """How many independent rows some held-out ones are worth."""
    sample = table.sample
    own = np.searchsorted(sample.numbers, unseen.numbers)
    if sample.times is None:
        return max(len(np.unique(own if sample.groups is None else sample.groups[own])), 2)
    series = np.bincount(np.unique(sample.times[own], return_inverse=True)[1], misses).astype(float)
    rho = max(diagnostics.autocorrelation(series), 0)
    return max(
        len(series) * (1 - rho) / 4, 2
    )  # which errs low, since a short series hides its memory
