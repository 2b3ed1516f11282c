"""Choosing a penalty's strength by validation, for a loss that is not squared error."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from gradserve.fitting.solvers.optimum import Solver
from gradserve.fitting.spec import too_few_to_search
from gradserve.regression.design import Floats
from gradserve.regression.families import Family, Quantile
from gradserve.regression.judging.scores import tally
from gradserve.regression.optima.folds import Trial, unflattered
from gradserve.regression.optima.objective import Penalty
from gradserve.schemas.models import FittedPenalty, PathPoint

PATH_LENGTH, PATIENCE = 30, 5


def tune(
    solver: Solver,
    family: Family,
    null: Floats,
    pairs: list[tuple[list[int], int]],
    ratio: float,
) -> tuple[FittedPenalty, Trial]:
    table = solver.landscape.table
    pairs = [pair for pair in pairs if np.isin(pair[0], table.sample.cells).any()]
    if not pairs:
        raise too_few_to_search()
    # Where it can be, the search is on the sample.
    # A ridge is a fixed prior, and a lasso's limit falls as √rows.
    shrink = (len(table.sample.rows) / table.summary.rows) ** (1 - ratio / 2)
    shrink = shrink if solver.sample_suffices else 1
    trials, path = [], []
    for strength, trial, squared, nonzero in _search(solver, family, null, pairs, ratio):
        trials.append(trial)
        figures = {"cv_rmse": math.sqrt(squared), "cv_loss": trial.error, "nonzero": nonzero}
        path.append(PathPoint(strength=strength * shrink, **figures))
        if min(t.error for t in trials[-PATIENCE:]) > 1.005 * min(t.error for t in trials):
            break
    best = path[int(np.argmin([trial.error for trial in trials]))]
    return FittedPenalty(strength=best.strength, l1_ratio=ratio, path=path), unflattered(trials)


def _search(
    solver: Solver, family: Family, null: Floats, pairs: list[tuple[list[int], int]], ratio: float
) -> Iterator[tuple[float, Trial, float, int]]:
    """Ever weaker penalties: each one's trial, held-out squared error, and count of slopes."""
    frame, sample = solver.landscape.frame, solver.landscape.table.sample
    sampled = solver.sample_suffices
    at_null = solver.among(None, sampled=sampled).landscape(family, null)
    slope = abs(at_null.gradient[1:]).max(initial=0)
    curvature = np.diag(at_null.hessian).mean()
    zeroing = (slope / at_null.weight or 1) / ratio if ratio else np.inf
    flattening = 100 * (curvature / at_null.weight or 1) / (1 - ratio) if ratio < 1 else np.inf
    strongest = min(zeroing, flattening)
    weakest = min(1e-4 * zeroing, 1e-7 * flattening)
    solvers = [solver.among(cells, sampled=sampled) for cells in (*(own for own, _ in pairs), None)]
    fits = [(family, null)] * len(solvers)
    tests = [sample.among([test]) for _, test in pairs]
    for strength in np.geomspace(strongest, weakest, PATH_LENGTH).tolist():
        penalised = replace(solver.objective, penalty=Penalty(strength, ratio))
        fits = [
            replace(own, objective=penalised).rough(_widened(last, solver.unit), position, 1e-2)
            for own, (last, position) in zip(solvers, fits, strict=True)
        ]
        *folds, whole = (frame.coefficients(position) for _, position in fits)
        tallies = [
            tally(fits[-1][0], rows.target, fold.linear(rows.design), rows.each_weight, 0)
            for fold, rows in zip(folds, tests, strict=True)
        ]
        total = reduce(add, tallies)
        family, scored = fits[-1][0], zip(pairs, fits, strict=False)
        sums = [
            solver.among([test], sampled).landscape(family, own, "none")
            for (_, test), (_, own) in scored
        ]
        losses = np.array([family.true_cost(own.loss, own.figures) for own in sums])
        trial = Trial(folds, losses / sum(own.weight for own in sums))
        yield strength, trial, total.rmse**2, int(np.count_nonzero(whole.slopes))


def _widened(family: Family, unit: float) -> Family:
    """From a sharp corner, Newton's steps would take long to find another optimum."""
    if isinstance(family, Quantile):
        return replace(family, width=min(16 * family.width, unit))
    return family
