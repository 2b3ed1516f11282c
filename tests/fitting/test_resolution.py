"""Large offsets and extreme weights: right by exact arithmetic, or refused with the cause."""

import numpy as np
import pytest
from pytest import approx

from gradserve.errors import Invalid
from tests.harness.fits import codes, estimates_of, fitted, summary
from tests.harness.tables import columns, problem
from tests.regression.exact import least_squares

# Seconds, milliseconds, microseconds and nanoseconds since 1970, and other counters.
OFFSETS = [(1.7e9, 1e-6), (1.7e12, 1), (1.7e15, 1), (1.7e18, 1000), (8e15, 1), (-1e14, 0.5)]


def assert_exact(done, x, y, weights=None, intercept=True):
    assert done.result.training.converged
    exact = least_squares(x.T, y, weights, intercept)
    assert estimates_of(done) == approx(exact, rel=1e-12, abs=0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [10, 100])
@pytest.mark.parametrize(("offset", "step"), OFFSETS)
def test_a_counter_far_from_zero_is_fitted(offset, step, rows, intercept):
    x, y = problem(rows, rows, 2)
    x[:, 0], y = offset + step * np.arange(rows), y + np.arange(rows)
    assert_exact(fitted(columns(x, y), fit_intercept=intercept), x, y, intercept=intercept)


def test_an_offset_changes_no_error_and_brings_no_note():
    count = np.arange(100)
    y = 0.7 * count + 0.1 * np.random.default_rng(0).normal(size=100)
    near, far = (fitted({"t": t, "y": y}) for t in (count, count + 1.7e15))
    assert far.result.metrics.rmse == approx(near.result.metrics.rmse, rel=1e-9)
    assert summary(far).terms[1].std_error == approx(summary(near).terms[1].std_error, rel=1e-9)
    assert codes(far).keys() == codes(near).keys()


def test_a_target_far_from_zero_is_fitted():
    x, y = problem(0, 50, 2)
    y = 1.7e15 + np.round(5 * y)
    done = fitted(columns(x, y))
    assert_exact(done, x, y)
    assert not {"constant_target", "exact_fit"} & codes(done).keys()


@pytest.mark.parametrize("intercept", [True, False])
def test_exact_counters_still_determine_their_difference(intercept):
    random = np.random.default_rng(0)
    start, length = 1.7e15 + np.arange(100), random.integers(0, 200, 100)
    data = {"start": start, "end": start + length, "length": length, "y": random.random(100)}
    done = fitted(data, fit_intercept=intercept)
    assert codes(done)["dependent"].columns[0] == "length"


@pytest.mark.parametrize("digits", [15, 17])
@pytest.mark.parametrize("total", [1, 100, 0.3, 1.7e9])
def test_a_total_that_only_rounding_moves_is_still_constant(total, digits):
    x, y = problem(0, 200, 1)
    shares = np.random.default_rng(0).dirichlet(np.ones(40), 200) * total
    sums = [float(f"{value:.{digits}g}") for value in shares.cumsum(axis=1)[:, -1]]
    assert codes(fitted(columns(x, y, total=sums)))["constant"].columns == ["total"]


@pytest.mark.parametrize("seed", range(80))
def test_any_weights_give_the_exact_fit_or_are_refused(seed):
    random = np.random.default_rng(seed)
    x, y = problem(seed, 30, 3)
    weights, power = random.uniform(0.5, 2, 30), random.choice([6, 12, 16, 20, 30, 40, 99, 300])
    if seed % 4:
        weights[: random.choice([1, 2, 4, 12])] *= 10.0 ** (power * random.choice([1, 1, -1]))
    else:
        weights *= np.logspace(0, -power, 30)
    x[0] *= random.integers(2)  # a heavy row at zero has no size for its rounding to be judged by
    x[:, 1] += random.choice([0, 1e6])
    intercept = bool(seed % 3)
    try:
        done = fitted(columns(x, y, w=weights), weights="w", fit_intercept=intercept)
    except Invalid as refusal:
        if refusal.code != "extreme_weights" or power <= 12:
            raise
    else:
        assert_exact(done, x, y, weights, intercept)


@pytest.mark.parametrize("penalty", [None, {"strength": 0.1, "l1_ratio": 1}])
@pytest.mark.parametrize("heavy", [1e30, 1e40])
def test_the_refusal_names_the_weights_and_what_they_hide(api, heavy, penalty):
    data = columns(*problem(0, 20, 2), w=[heavy] + [1] * 19)
    error = api.train(data, weights="w", penalty=penalty)["error"]
    assert error["code"] == "extreme_weights"
    assert all(name in error["detail"] for name in ("'w'", "'x1'", f"{heavy:g}"))


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_weights_whose_squares_are_no_floats_are_refused(size):
    with pytest.raises(Invalid, match="Rescale it"):
        fitted(columns(*problem(0), w=[size] * 80), weights="w", standard_errors="hc3")


def test_weights_that_fade_to_nothing_are_not_blamed_for_a_dependent_column():
    x, y = problem(0, 400, 2)
    weights = 0.8 ** np.arange(400)
    done = fitted(columns(x, y, twice=2 * x[:, 0], w=weights), weights="w")
    assert codes(done)["dependent"].columns == ["twice", "x1"]
    assert_exact(done, x, y, weights)
