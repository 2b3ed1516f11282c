"""The solvers alone, on problems that are built from their answers."""

import numpy as np
import pytest
from pytest import approx

from gradserve.regression.descent.loop import descend, judge
from gradserve.regression.descent.plan import plan_descent
from gradserve.regression.design import triangular
from gradserve.regression.optima.lasso import solve_lasso
from gradserve.regression.optima.objective import Objective
from gradserve.schemas.training import DescentOptions


@pytest.mark.parametrize("seed", range(20))
def test_the_lasso_finds_a_planted_optimum(seed):
    random = np.random.default_rng(seed)
    root = random.normal(size=(30, 12))
    best = random.normal(size=12) * (random.random(12) < 0.5)
    l1 = random.uniform(0.1, 2, 12)
    subgradient = np.where(best, np.sign(best), random.uniform(-0.9, 0.9, 12))
    hessian = root.T @ root
    found = solve_lasso(hessian, hessian @ best + l1 * subgradient, l1, random.normal(size=12))
    assert found == approx(best, abs=1e-6)
    assert ((found == 0) == (best == 0)).all()


@pytest.mark.parametrize("scaling", ["none", "standardize", "whiten"])
@pytest.mark.parametrize("optimizer", ["batch", "momentum"])
def test_every_descent_reaches_a_planted_optimum(optimizer, scaling):
    random = np.random.default_rng(0)
    x, best = random.normal(size=(50, 3)) * [1, 2, 0.5], np.array([2, -1, 4])
    means = np.array([1, 0, -1, 7 + np.dot([1, 0, -1], best)])
    factor = triangular(np.column_stack([x, x @ best])) / 50**0.5
    objective = Objective(np.arange(3), True, means, factor, x.std(axis=0))
    plan = plan_descent(objective, DescentOptions(optimizer=optimizer, scaling=scaling))
    *_, last = descend(plan, np.zeros(4))
    solution = judge(plan, last)
    assert solution.converged
    assert (solution.intercept, *solution.slopes) == approx((7, *best))
