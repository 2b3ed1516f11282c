"""Squared error: descent and every fold run on the summary, with no further pass."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from gradserve.fitting import advice
from gradserve.fitting.passes.reading import Encoded
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Progress, Report
from gradserve.fitting.shrinking.squared import shrink
from gradserve.fitting.solvers.descending import descend_on
from gradserve.fitting.solvers.estimate import Estimate
from gradserve.fitting.solvers.first_order import over_rows
from gradserve.fitting.solvers.penalties import penalty_of
from gradserve.fitting.spec import Spec, too_few_to_search
from gradserve.regression.descent.loop import Solution
from gradserve.regression.descent.plan import Plan
from gradserve.regression.design import Coefficients
from gradserve.regression.judging.metrics import finite, fit_metrics
from gradserve.regression.optima.folds import PATH_LENGTH, Folds, Trial, unflattered
from gradserve.regression.optima.objective import Objective, Penalty
from gradserve.regression.sums.moments import Basis, Moments, moments
from gradserve.regression.sums.summary import Summary
from gradserve.schemas.models import FittedPenalty, Metrics, PathPoint, Training
from gradserve.schemas.training import TrainOptions

# A fold whose rows hold less than this share of a term's variance is lost in the others' rounding.
NARROW = 1e-4


def least_squares(
    table: Summarised, objective: Objective, spec: Spec, progress: Progress
) -> Estimate:
    options, terms = spec.options, table.reader.encoding.terms
    folds = _folds(table, objective, options.penalised, progress.stage(0.6, 0.6))
    trial = None
    shrunk = []
    if table.reader.encoding.shrunk:
        found = shrink(table.reader.encoding, objective, folds, None, progress.stage(0.6, 0.6))
        objective, shrunk = found.on(objective, table.summary.weight), found.blocks
        trial = found.trial if objective.bounds is None else None
    penalty, tuning = penalty_of(
        options, partial(_tune, objective, folds, progress.stage(0.6, 0.7))
    )
    if penalty:
        trial = tuning
        objective = replace(objective, penalty=Penalty(penalty.strength, penalty.l1_ratio))
    # A stochastic descent is measured against the optimum, which the default one finds.
    exact = Spec(TrainOptions(target=options.target)) if options.stochastic else spec
    plan, solution, trajectory = descend_on(table, objective, exact, progress)

    def in_full(own: Coefficients) -> Coefficients:
        return own.among(objective.terms, len(terms))

    coefficients = in_full(Coefficients(solution.intercept, solution.slopes))
    estimate = Estimate(coefficients, objective, training_of(plan, solution), trajectory, [])
    if plan.diverges:
        return replace(estimate, error=advice.diverged(plan))
    notes = [] if solution.converged else [advice.not_converged(plan, solution)]
    if options.stochastic:
        unit = float(objective.spreads[-1]) or 1
        estimate = over_rows(table, estimate, coefficients, unit, spec, progress)
        if estimate.error:
            return estimate
        (intercept, slopes, _), notes = estimate.coefficients, estimate.notes
        solution = replace(solution, intercept=intercept, slopes=slopes[objective.terms], mse=None)
    metrics, fits = fit_metrics(table.summary, objective, solution), {}
    if trial := trial or (folds.trial(objective) if folds.pairs else None):
        metrics = cross_validated(metrics, folds, trial, objective, table.summary.means[-1])
        fits = {test: in_full(own) for (_, test), own in zip(folds.pairs, trial.fits, strict=True)}
    notes += [advice.scored_at_optimum()] if notes and fits else []
    return replace(
        estimate, notes=notes, metrics=metrics, penalty=penalty, folds=fits, shrunk=shrunk
    )


def training_of(plan: Plan, solution: Solution) -> Training:
    return Training(
        iterations=solution.iterations,
        stop_reason=solution.stop_reason,
        converged=solution.converged,
        distance_to_optimum=finite(solution.distance),
        optimizer=plan.optimizer,
        scaling=plan.coordinates.scaling,
        learning_rate=plan.learning_rate,
        max_learning_rate=plan.max_learning_rate,
        seconds=0,
    )


def _folds(table: Summarised, objective: Objective, penalised: bool, report: Report) -> Folds:
    shrunk = len(table.reader.encoding.shrunk)
    pairs = table.pairs(1 if penalised else len(objective.terms) - shrunk + objective.intercept)
    if shrunk:
        return Folds(table.cells, table.basis, pairs, {})
    design = table.sample.rows.design
    dense = design.order[design.sparse_width :]
    variances = np.linalg.norm(table.summary.factor[:, dense], axis=0) ** 2
    apart = {}
    for training, test in pairs:
        own = design.dense[np.isin(table.sample.cells, training)]
        if len(own) and np.ptp(own[:, own.var(axis=0) < NARROW * variances], axis=0).any():
            basis = Basis(table.basis.order, np.append(own.mean(axis=0), table.basis.shift[-1]))
            apart[test] = _summary_of_cells(table, training, basis, report)
    return Folds(table.cells, table.basis, pairs, apart)


def _summary_of_cells(table: Summarised, cells: list[int], basis: Basis, report: Report) -> Summary:
    def sums(own: Encoded, basis: Basis) -> list[Moments]:
        return moments(own.among(cells), basis)

    return table.again(sums, basis, report).summary


def _tune(
    objective: Objective, folds: Folds, report: Report, ratio: float
) -> tuple[FittedPenalty, Trial]:
    if not folds.pairs:
        raise too_few_to_search()
    trials, path = [], []
    for strength, trial, nonzero in folds.search(objective, ratio):
        trials.append(trial)
        path.append(PathPoint(strength=strength, cv_rmse=math.sqrt(trial.error), nonzero=nonzero))
        report(len(path) / PATH_LENGTH)
    best = min(path, key=lambda point: point.cv_rmse)
    return FittedPenalty(strength=best.strength, l1_ratio=ratio, path=path), unflattered(trials)


def cross_validated(
    metrics: Metrics, folds: Folds, trial: Trial, objective: Objective, mean: float
) -> Metrics:
    baseline, variance = folds.baseline(mean, objective.intercept)
    scores = {
        "cv_rmse": finite(math.sqrt(trial.error)),
        "cv_r2": finite(1 - trial.error / variance) if objective.spreads[-1] and variance else None,
        "baseline_rmse": finite(math.sqrt(baseline)),
    }
    return metrics.model_copy(update=scores)
