"""A fit with large pools: their effects are found, then held while the usual solver descends."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from gradserve.fitting.passes.reading import Encoded
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.fitting.shrinking.pool_effects import Pooled, pooled_optimum, with_own_effects
from gradserve.fitting.solvers.estimate import Estimate
from gradserve.fitting.solvers.least_squares import cross_validated
from gradserve.regression.design import Coefficients, Floats
from gradserve.regression.judging.metrics import finite
from gradserve.regression.optima.folds import Folds, Trial
from gradserve.regression.optima.objective import Objective, over_terms
from gradserve.regression.sums.moments import Basis
from gradserve.schemas.models import Metrics, Shrunk


def with_pools(
    table: Summarised,
    objective: Objective,
    null: Coefficients,
    solve: Callable[[Summarised, Objective], Estimate],
    report: Report,
) -> Estimate:
    encoding, pooled = table.reader.encoding, pooled_optimum(table, objective, null, report)
    held, own = _held(table, pooled.effects, report), objective
    if gaussian := encoding.outcome.name == "gaussian":
        own = over_terms(held.summary, objective.intercept, objective.terms)
    spared = -sum(pool.effective_terms for pool in pooled.pools)
    estimate = solve(held, replace(own, bounds=objective.bounds, spared=spared))
    if estimate.metrics is None:
        return estimate
    folds = with_own_effects(table, pooled, estimate.folds, report) if estimate.folds else {}
    metrics = (
        _of_target(table, objective, estimate, folds, report) if gaussian else estimate.metrics
    )
    described = [
        Shrunk(
            name=category.name,
            terms=len(category.levels),
            effective_terms=pool.effective_terms,
            std_dev=pool.std_dev,
        )
        for category, pool in zip(encoding.pooled, pooled.pools, strict=True)
    ]
    return replace(
        estimate,
        coefficients=estimate.coefficients._replace(effects=pooled.effects),
        metrics=metrics,
        folds=folds,
        shrunk=[*estimate.shrunk, *described],
        root=_root(pooled, estimate.objective),
    )


def _held(table: Summarised, effects: Floats, report: Report) -> Summarised:
    """The same rows with the effects taken for granted. Squared error needs a new summary."""
    held = replace(table, effects=effects)
    held = replace(held, sample=table.reader.holding(effects, table.sample))
    if table.reader.encoding.outcome.name != "gaussian":
        return held

    sums = partial(Encoded.moments, cells=len(table.cells))
    basis = Basis(table.basis.order, table.basis.shift)
    return held.again(sums, basis, report, bool(table.reader.encoding.shrunk))


def _of_target(
    table: Summarised,
    objective: Objective,
    estimate: Estimate,
    folds: dict[int, Coefficients],
    report: Report,
) -> Metrics:
    """The scores of the target itself, where the solver's are of what the effects leave of it."""
    assert estimate.metrics
    share = (estimate.objective.spreads[-1] / (objective.spreads[-1] or np.nan)) ** 2
    explained = {
        name: None if value is None else finite(1 - (1 - value) * share)
        for name, value in estimate.metrics.model_dump(include={"r2", "adjusted_r2"}).items()
    }
    metrics = estimate.metrics.model_copy(update=explained)
    if not folds:
        return metrics
    errors, weights = table.reduce(partial(_errors, folds), add, report)
    pairs = [pair for pair in table.reader.split.pairs if pair[1] in folds]
    trial = Trial(list(folds.values()), errors / weights.sum())
    return cross_validated(
        metrics,
        Folds(table.cells, table.basis, pairs, {}),
        trial,
        objective,
        table.summary.means[-1],
    )


def _errors(folds: dict[int, Coefficients], own: Encoded) -> Floats:
    sums = np.zeros((2, len(folds)))
    for place, (test, fit) in enumerate(folds.items()):
        rows = own.among([test])
        misses = rows.target - fit.linear(rows.design)
        sums[:, place] = rows.each_weight @ misses**2, rows.each_weight.sum()
    return sums


def _root(pooled: Pooled, objective: Objective) -> Floats:
    """Of the covariance in whitened coordinates. It allows for the effects being estimates too."""
    upper = np.linalg.cholesky(pooled.information, upper=True)
    whiten = block_diag(np.eye(1, int(objective.intercept)), objective.smooth_factor[:-1, :-1])
    return solve_triangular(upper, whiten.T, trans="T").T
