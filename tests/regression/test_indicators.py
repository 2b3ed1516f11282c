"""Folds over many levels, which are solved as a sparse system."""

import numpy as np
from pytest import approx

from gradserve.regression.optima import folds
from gradserve.regression.optima.folds import fold_of
from tests.harness.fits import fitted


def test_the_held_out_error_is_that_of_fitting_each_fold(monkeypatch):
    random, rows, solved, solve = np.random.default_rng(0), 3000, [], folds.solve_sparse
    monkeypatch.setattr(folds, "solve_sparse", lambda *given: solved.append(1) or solve(*given))
    level, x = np.arange(rows) // 8, random.normal(100, 3, rows)
    y = 2 * x + random.normal(size=rows // 8)[level] + random.normal(size=rows)
    data = {"x": x.tolist(), "level": [f"v{n}" for n in level], "y": y.tolist()}
    metrics = fitted(data, validation="rows").result.metrics
    design, fold = np.column_stack([x, np.eye(rows // 8)[level]]), fold_of(np.arange(rows), 5, 0)
    misses = [
        y[own] - design[own] @ np.linalg.lstsq(design[~own], y[~own])[0]
        for own in (fold == number for number in range(5))
    ]
    assert len(solved) == 5
    assert metrics.cv_rmse == approx(np.sqrt(np.mean(np.concatenate(misses) ** 2)), rel=1e-8)
