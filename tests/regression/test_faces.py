"""Lassos that steps of one rate would need millions of iterations for."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog

from tests.harness.fits import fitted
from tests.harness.tables import columns
from tests.regression.exact import rational, solved


def lasso(x, y, strength, l1_ratio=1, **options):
    return fitted(columns(x, y), penalty={"strength": strength, "l1_ratio": l1_ratio}, **options)


def assert_quickly_converged(done):
    training, costs = done.result.training, done.trajectory.figures[:, 1]
    assert training.converged
    assert training.iterations < 3000
    assert costs[-1] == approx(costs.min(), rel=1e-7)  # means of 1e12 leave it no more digits
    assert done.trajectory.path[-1, 2:].tolist() == done.model.slopes.tolist()


def assert_optimal(slopes, x, y, strength, l1_ratio=1, intercept=True):
    """In exact arithmetic, the best slopes of these signs are these, and no zero is pulled away."""
    scales, x, y = rational(x.std(axis=0)), rational(x), rational(y)
    if intercept:
        x, y = x - x.mean(axis=0), y - y.mean()
    l1, l2 = rational([strength * l1_ratio, strength * (1 - l1_ratio)])
    hessian, linear = x.T @ x / len(y) + np.diag(l2 * scales**2), x.T @ y / len(y)
    free, signs = slopes != 0, rational(np.sign(slopes))
    best = solved(hessian[free][:, free], (linear - l1 * scales * signs)[free])
    assert slopes[free] == approx(best.astype(float), rel=1e-5, abs=0)
    assert (abs(hessian[:, free] @ best - linear) <= l1 * scales)[~free].all()


def wide(seed, rows, terms):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, terms))
    return x, x[:, :5].sum(axis=1) + random.normal(size=rows)


@pytest.mark.parametrize("strength", [1e-9, 1e-13])
def test_a_faint_penalty_on_a_wide_table_picks_the_exact_fit_of_least_size(strength):
    x, y = wide(0, 50, 200)
    standardized = (x - x.mean(axis=0)) / x.std(axis=0)
    both_signs = np.hstack([standardized, -standardized])[1:]  # centred, one row is redundant
    up, down = np.split(linprog(np.ones(400), A_eq=both_signs, b_eq=(y - y.mean())[1:]).x, 2)
    done = lasso(x, y, strength)
    assert_quickly_converged(done)
    assert done.model.slopes * x.std(axis=0) == approx(up - down, abs=1e-6)
    assert np.count_nonzero(done.model.slopes) == 49


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("seed", range(4))
def test_more_terms_than_rows(seed, l1_ratio):
    x, y = wide(seed, 8, 16)
    done = lasso(x, y, strength := 10.0 ** (-2 - 3 * seed), l1_ratio)
    assert_quickly_converged(done)
    assert_optimal(done.model.slopes, x, y, strength, l1_ratio)


@pytest.mark.parametrize("strength", [1e-2, 1e-7, 1e-11])
@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_columns_that_are_nearly_identical(gap, strength):
    random = np.random.default_rng(1)
    x = random.normal(size=(60, 1)) + gap * random.normal(size=(60, 5))
    y = x[:, 0] + random.normal(size=60)
    done = lasso(x, y, strength)
    assert_quickly_converged(done)
    assert_optimal(done.model.slopes, x, y, strength)


def test_copies_of_a_column_share_the_slope_that_one_would_have():
    x, y = wide(0, 40, 6)
    done = lasso(x[:, [0, 1, 2, 3, 4, 5, 0, 1]], y, 1e-3)
    assert_quickly_converged(done)
    assert_optimal(np.bincount([0, 1, 2, 3, 4, 5, 0, 1], done.model.slopes), x, y, 1e-3)


@pytest.mark.parametrize("strength", [0.3, 1e-6])
@pytest.mark.parametrize("mean", [1e3, 1e6, 1e9, 1e12])
def test_through_the_origin_with_huge_means(mean, strength):
    x, y = wide(2, 60, 7)
    x += mean * np.linspace(1, 2, 7)
    done = lasso(x, y, strength, fit_intercept=False)
    assert_quickly_converged(done)
    assert_optimal(done.model.slopes, x, y, strength, intercept=False)


@pytest.mark.parametrize("options", [{"max_iterations": 600}, {"learning_rate": 1e-3}])
def test_a_descent_that_options_hold_back_is_not_called_converged(options):
    training = lasso(*wide(0, 50, 200), 1e-9, **{"max_iterations": 2000} | options).result.training
    assert (training.converged, training.stop_reason) == (False, "max_iterations")
