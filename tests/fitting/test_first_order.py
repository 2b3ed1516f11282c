"""Descents over the rows: the textbook's loop, and stochastic ones."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit

from gradserve.fitting.passes import shuffling
from tests.harness.fits import codes, estimates_of, fitted
from tests.harness.tables import columns, outcomes, with_ones

FAMILIES = [
    "gaussian",
    "binomial",
    "multinomial",
    "poisson",
    "gamma",
    "tweedie",
    "huber",
    "quantile",
]


@pytest.mark.parametrize("scaling", ["none", "standardize"])
@pytest.mark.parametrize(("family", "mean"), [("binomial", expit), ("poisson", np.exp)])
def test_a_given_rate_takes_the_textbooks_steps(family, mean, scaling):
    x, y = outcomes(family, 0)
    z = with_ones(x if scaling == "none" else (x - x.mean(axis=0)) / x.std(axis=0))
    how = {"optimizer": "batch", "learning_rate": 0.001, "init": "zeros", "max_iterations": 50}
    done, theta, costs = (
        fitted(columns(x, y), family=family, scaling=scaling, **how),
        np.zeros(4),
        [],
    )
    for _ in range(51):
        last, mu = theta, mean(z @ theta)
        if family == "binomial":
            costs.append(-np.mean(y * np.log(mu) + (1 - y) * np.log(1 - mu)))
        else:
            costs.append(np.mean(y * np.log(np.maximum(y, 1) / mu) - y + mu))
        theta = theta - 0.001 * z.T @ (mu - y) / len(y)
    assert done.trajectory.figures[:, 1] == approx(costs, rel=1e-9)
    assert with_ones(x) @ estimates_of(done) == approx(z @ last, abs=1e-9)
    assert not done.result.training.converged


@pytest.mark.parametrize("optimizer", ["batch", "momentum"])
@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "gamma"])
def test_a_batch_descent_with_its_default_rate_converges(family, optimizer):
    data = columns(*outcomes(family, 1))
    done = fitted(data, family=family, optimizer=optimizer, cv_folds=0)
    assert done.result.training.converged
    assert done.model.slopes == approx(fitted(data, family=family).model.slopes, abs=1e-5)


@pytest.mark.parametrize("optimizer", ["sgd", "minibatch", "adam"])
@pytest.mark.parametrize("family", FAMILIES)
def test_thirty_epochs_end_within_two_percent_of_the_least_cost(family, optimizer):
    data = columns(*outcomes(family, 2))
    least = fitted(data, family=family, cv_folds=0).result.metrics.cost
    done = fitted(data, family=family, optimizer=optimizer, cv_folds=0)
    training, cost = done.result.training, done.result.metrics.cost
    assert (training.passes, training.converged) == (30, False)
    assert least < cost < 1.02 * least
    assert done.trajectory.figures[-1, 1] == approx(cost)
    assert training.excess_cost == approx(cost / least - 1, abs=1e-7)
    assert "above the least" in codes(done)["not_converged"].message


@pytest.mark.parametrize("schedule", ["constant", "inverse"])
@pytest.mark.parametrize("optimizer", ["minibatch", "adam"])
def test_other_schedules_have_default_rates_that_suit_them(optimizer, schedule):
    for family in ("gaussian", "binomial"):
        how = {"optimizer": optimizer, "schedule": schedule, "cv_folds": 0}
        assert fitted(columns(*outcomes(family, 3, 1000)), **how).result.training.excess_cost < 0.02


def test_a_sorted_table_too_large_to_hold_is_shuffled_as_one_in_memory_is(monkeypatch):
    x, y = outcomes("gaussian", 4, 9000)
    data, how = columns(x[y.argsort()], np.sort(y)), {"optimizer": "minibatch", "epochs": 3}
    whole = fitted(data, **how)
    monkeypatch.setattr(shuffling, "HELD_NUMBERS", 7000)
    cut, other = (fitted(data, piece_rows=1000, seed=seed, **how) for seed in (0, 1))
    assert estimates_of(cut) == approx(estimates_of(whole), rel=1e-9)
    assert estimates_of(other) != approx(estimates_of(whole), rel=1e-5)
    assert cut.result.training.excess_cost < 0.02
    assert len(cut.trajectory.figures) == cut.result.training.iterations + 1


def test_a_stochastic_descent_keeps_its_bounds_and_its_penalty():
    data = columns(*outcomes("gaussian", 5))
    how = {"bounds": {"x2": [0, None]}, "penalty": {"strength": 0.1, "l1_ratio": 0.5}}
    done = fitted(data, optimizer="minibatch", **how)
    assert done.result.coefficients["x2"] >= 0
    assert done.model.slopes == approx(fitted(data, **how).model.slopes, rel=0.1, abs=0.05)


@pytest.mark.parametrize(("family", "optimizer"), [("gaussian", "sgd"), ("poisson", "batch")])
def test_a_rate_that_is_too_large_diverges(family, optimizer):
    done = fitted(
        columns(*outcomes(family, 6)), family=family, optimizer=optimizer, learning_rate=9
    )
    assert done.error.code == "diverged"
    assert np.isfinite(done.trajectory.figures).all()
