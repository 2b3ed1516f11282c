"""Families on tables that are hard for them: far rows, rare outcomes, wild targets, weights."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit
from sklearn import datasets

from gradserve.fitting import Rows
from gradserve.fitting.gate import Version, objection
from tests.harness.fits import codes, estimates_of, fitted, frame, scored, summary
from tests.harness.tables import columns, outcomes, with_ones


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson"])
def test_a_weight_is_no_count_of_rows(family):
    small = []
    for seed in range(25):
        random = np.random.default_rng(seed)
        data = columns(random.normal(size=(300, 3)), outcomes(family, seed + 99)[1])
        done = fitted(
            data | {"w": random.lognormal(5, 0.7, 300)}, family=family, weights="w", cv_folds=0
        )
        small += [term.p < 0.05 for term in summary(done).terms if term.term != "(intercept)"]
    assert np.mean(small) < 0.13


@pytest.mark.parametrize("rows", [300, 12_000])
@pytest.mark.parametrize("far", [1e3, 1e4, 1e6, 999_999_999])
def test_a_far_row_that_agrees_changes_nothing(far, rows):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    y = (random.random(rows) < expit(x)) * 1.0
    x[0], y[0] = far, 1
    done, peer = fitted({"x": x, "y": y}), sm.Logit(y[1:], with_ones(x[1:])).fit(disp=False)
    assert done.result.training.converged
    assert not {"separation", "no_better_than_mean"} & codes(done).keys()
    assert estimates_of(done) == approx(peer.params, rel=1e-5)
    assert summary(done).terms[1].std_error == approx(peer.bse[1], rel=1e-4)
    assert done.result.metrics.cv_auc == approx(done.result.metrics.auc, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_column_far_from_zero_converges(seed):
    x, y = outcomes("binomial", seed, 150)
    x = x.round(3)
    done = fitted(columns(x + np.array([1e9, 0, 0]), y))
    assert (done.result.training.converged, done.result.training.iterations < 15) == (True, True)
    assert done.model.slopes == approx(
        sm.Logit(y, with_ones(x)).fit(disp=False).params[1:], rel=1e-5
    )


@pytest.mark.parametrize(("rows", "events"), [(40_000, 10), (12_000, 2)])
def test_events_that_a_sample_misses_are_still_fitted(rows, events):
    random = np.random.default_rng(40012)
    x, y = random.normal(size=rows), np.zeros(rows)
    y[random.choice(rows, events, False, np.exp(1.5 * x) / np.exp(1.5 * x).sum())] = 1
    plain, tuned = (fitted({"x": x, "y": y}, penalty=penalty) for penalty in (None, {}))
    assert "separation" not in codes(plain)
    assert estimates_of(plain) == approx(sm.Logit(y, with_ones(x)).fit(disp=False).params, rel=1e-5)
    assert tuned.result.training.converged
    assert scored(tuned, {"x": x}).predictions.sum() == approx(events)


@pytest.mark.parametrize("family", ["huber", "quantile"])
@pytest.mark.parametrize("wild", [1e7, 1e9, 1e12])
def test_it_does_not_matter_how_wild_a_target_is(family, wild):
    x, y = outcomes("gaussian", 0)
    mild, done = (
        fitted(columns(x, np.append(value, y[1:])), family=family) for value in (1e3, wild)
    )
    assert done.result.training.converged
    assert estimates_of(done) == approx(estimates_of(mild), rel=1e-3)
    assert "no_better_than_mean" not in codes(done)


@pytest.mark.parametrize("family", ["huber", "quantile"])
@pytest.mark.parametrize("rows", [3, 5, 12, 40])
def test_an_exact_line_is_found(family, rows):
    for seed in range(8):
        x = np.random.default_rng(seed).normal(size=rows)
        done = fitted({"x": x, "y": 2 * x + 1}, family=family)
        assert done.result.training.converged
        assert estimates_of(done) == approx([1, 2], abs=1e-5)


def test_a_robust_model_of_a_log_gives_means_that_add_up():
    x, y = outcomes("gamma", 0)
    done = fitted(columns(x, y), family="quantile", log=["y"])
    assert scored(done, columns(x, y), estimate="mean").predictions.sum() == approx(y.sum())
    assert done.result.metrics.mae == approx(
        abs(np.log(y) - with_ones(x) @ estimates_of(done)).mean()
    )


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_a_quantiles_tests_are_not_too_eager(level):
    small = []
    for seed in range(50):
        noise = np.random.default_rng(seed).normal(size=(200, 4))
        done = fitted(
            columns(noise[:, 1:], noise[:, 0]), family="quantile", quantile=level, cv_folds=0
        )
        small += [term.p < 0.05 for term in summary(done).terms[1:]]
    assert np.mean(small) < 0.09


def test_an_interval_reaches_zero_wherever_zeros_are_common():
    x, y = outcomes("tweedie", 0, 12_000)
    done = fitted(columns(x[:3000], y[:3000]), family="tweedie")
    scores = scored(done, columns(x[3000:], y[3000:]), interval=0.9)
    inside = (scores.bounds[0] <= y[3000:]) & (y[3000:] <= scores.bounds[1])
    assert inside[scores.predictions.argsort()].reshape(10, -1).mean(axis=1).min() > 0.85


def steep_gamma(**_):
    random = np.random.default_rng(1)
    x = random.normal(size=(300, 1))
    return x, random.gamma(2, np.exp(1.5 * x[:, 0]) / 2)


@pytest.mark.parametrize("optimizer", ["sgd", "minibatch"])
@pytest.mark.parametrize(
    ("load", "family"),
    [
        (datasets.load_breast_cancer, "binomial"),
        (datasets.load_iris, "multinomial"),
        (steep_gamma, "gamma"),
    ],
)
def test_default_rates_also_suit_a_curvature_that_varies(load, family, optimizer):
    done = fitted(columns(*load(return_X_y=True)), family=family, optimizer=optimizer, cv_folds=0)
    assert done.result.training.excess_cost < 0.02


def test_a_model_with_nothing_to_fit_can_still_be_tuned():
    options = {"features": [], "fit_intercept": False, "penalty": {}}
    assert fitted(columns(*outcomes("binomial", 0)), **options).result.metrics.log_loss == approx(
        np.log(2)
    )


def verdict(live, data, **options):
    new = fitted(data, **options)
    versions = (Version(each.result, each.model) for each in (new, live))
    return objection(*versions, new.held_out, Rows.of(frame(data)))


@pytest.mark.parametrize(
    "family", ["binomial", "multinomial", "poisson", "gamma", "huber", "quantile"]
)
def test_a_version_is_judged_by_its_familys_loss(family):
    data = columns(*outcomes(family, 1, 1500))
    live = fitted(data, family=family)
    assert verdict(live, columns(*outcomes(family, 2, 1500)), family=family) is None
    assert verdict(live, data, family=family, exclude=["x1"])


def test_a_few_wild_targets_are_no_change_of_units():
    x, y = outcomes("gaussian", 0, 600)
    assert (
        verdict(fitted(columns(x, y)), columns(x, np.append([1e5] * 3, y[3:])), family="huber")
        is None
    )
