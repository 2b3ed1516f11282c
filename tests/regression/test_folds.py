"""Cross-validation and penalties, against refitting with NumPy and scikit-learn."""

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge

from gradserve.regression.optima.folds import fold_of
from tests.harness.server import notes
from tests.harness.tables import B, columns, estimates, problem, with_ones


def reference(x, y, strength=0, l1_ratio=0, weights=None, intercept=True):
    """scikit-learn's intercept and slopes, with the penalty on standardised columns."""
    weights = np.ones(len(y)) if weights is None else weights
    mean = np.average(x, axis=0, weights=weights)
    scale = np.sqrt(np.average((x - mean) ** 2, axis=0, weights=weights))
    if not strength:
        learner = LinearRegression(fit_intercept=intercept)
    elif not l1_ratio:
        learner = Ridge(strength * weights.sum(), fit_intercept=intercept)
    else:
        exact = {"tol": 1e-13, "max_iter": 10**6, "fit_intercept": intercept}
        learner = ElasticNet(strength, l1_ratio=l1_ratio, **exact)
    learner.fit(x / scale, y, weights)
    return np.array([learner.intercept_, *(learner.coef_ / scale)])


def refitted_rmse(x, y, weights, folds=5, seed=0, **how):
    fold, errors = fold_of(np.arange(len(y)), folds, seed), np.empty(len(y))
    for held in (fold == number for number in range(folds)):
        fitted = reference(x[~held], y[~held], weights=weights[~held], **how)
        errors[held] = y[held] - with_ones(x[held]) @ fitted
    return np.average(errors**2, weights=weights) ** 0.5


@pytest.mark.parametrize("folds", [2, 5, 7])
def test_folds_are_even_and_do_not_follow_a_period(folds):
    fold = fold_of(np.arange(7000), folds, seed=3)
    assert np.bincount(fold).tolist() == [7000 // folds] * folds
    assert np.bincount(fold[::folds]) == approx([7000 / folds**2] * folds, rel=0.25)
    assert (fold_of(np.arange(100, 200), folds, seed=3) == fold[100:200]).all()


@pytest.mark.parametrize("penalty", [{}, {"strength": 0.1}, {"strength": 0.1, "l1_ratio": 0.7}])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [43, 70_000])
def test_cross_validation_equals_refitting_on_the_same_folds(api, rows, intercept, penalty):
    x, y = problem(rows, rows)
    weights = np.random.default_rng(0).uniform(0.5, 3, rows)
    options = {"cv_folds": 4, "seed": 9, "fit_intercept": intercept, "penalty": penalty or None}
    model = api.train(columns(x, y, w=weights), weights="w", **options)
    expected = refitted_rmse(x, y, weights, 4, 9, intercept=intercept, **penalty)
    assert model["metrics"]["cv_rmse"] == approx(expected, rel=1e-8)
    assert estimates(model) == approx(
        reference(x, y, **penalty, weights=weights, intercept=intercept)
    )


def test_five_rows_are_each_held_out_once(api):
    # Leave-one-out errors are e/(1 - h), and the mean's are 5/4 of the deviations.
    errors = np.array([-0.8, 0.6, 1, -0.6, -0.2]) / [0.4, 0.7, 0.8, 0.7, 0.4]
    metrics = api.train(B)["metrics"]
    assert metrics["cv_rmse"] == approx(np.mean(errors**2) ** 0.5)
    assert metrics["baseline_rmse"] == approx(1.25 * 1.2**0.5)


def test_a_level_that_the_other_folds_lack_is_predicted_as_the_average(api):
    data = {"g": ["a"] * 10 + ["b"] * 10 + ["rare"], "y": [10] * 10 + [20] * 10 + [36]}
    assert api.train(data)["metrics"]["cv_rmse"] == approx((21**2 / 21) ** 0.5, rel=1e-6)


def test_too_few_rows_train_without_cross_validation(api):
    model = api.train({"x": [1, 2, 3], "y": [2, 4, 7]})
    assert (model["status"], model["metrics"]["cv_rmse"]) == ("ready", None)
    assert "too_few_rows" in notes(model)


def test_noise_is_called_overfit_and_no_better_than_the_mean(api):
    x, _ = problem(0, 40, 20)
    model = api.train(columns(x, np.random.default_rng(1).normal(size=40)))
    assert {"overfit", "no_better_than_mean"} <= notes(model).keys()


@pytest.mark.parametrize(("l1_ratio", "slope"), [(0, 2), (0.5, 7 / 3), (1, 3)])
def test_penalties_are_those_worked_by_hand(api, l1_ratio, slope):
    data = {"x": [-1, -1, 1, 1], "y": [-4, -4, 4, 4]}
    model = api.train(data, penalty={"strength": 1, "l1_ratio": l1_ratio})
    penalised = (4 - slope) ** 2 / 2 + l1_ratio * slope + (1 - l1_ratio) * slope**2 / 2
    assert model["coefficients"]["x"] == approx(slope)
    assert api.get(f"/models/{model['id']}/history")["cost"][-1] == approx(penalised)


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize(("rows", "features"), [(100, 8), (25, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_penalised_fits_equal_scikit_learn_with_exact_zeros(api, seed, rows, features, l1_ratio):
    x, y = problem(seed, rows, features)
    model = api.train(columns(x, y), penalty={"strength": 0.3, "l1_ratio": l1_ratio})
    expected = reference(x, y, 0.3, l1_ratio)
    assert model["training"]["converged"]
    assert estimates(model) == approx(expected, rel=1e-6, abs=0)


def test_a_lasso_that_stops_short_is_not_certified(api):
    x, y = problem(0, 25, 60)
    model = api.train(columns(x, y), penalty={"strength": 0.3, "l1_ratio": 1}, max_iterations=20)
    scaled = (estimates(model) - reference(x, y, 0.3, 1))[1:] * x.std(axis=0) / y.std()
    assert model["training"]["distance_to_optimum"] == approx(np.linalg.norm(scaled), rel=1e-3)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_dependent_terms_stay_under_a_penalty(api, l1_ratio):
    data = {**B, "twin": B["x"]}
    model = api.train(data, penalty={"strength": 0.1, "l1_ratio": l1_ratio})
    together = 0.6 - 0.1 / 2**0.5 if l1_ratio else 0.6 / 1.05
    assert model["training"]["converged"]
    assert sum(model["coefficients"].values()) == approx(together)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_an_automatic_strength_is_the_best_on_its_path(api, l1_ratio):
    x, y = problem(2, 40, 12, noise=3)
    model = api.train(columns(x, y), penalty={"strength": "auto", "l1_ratio": l1_ratio})
    path, chosen = model["penalty"]["path"], model["penalty"]["strength"]
    errors = [
        refitted_rmse(x, y, np.ones(40), strength=point["strength"], l1_ratio=l1_ratio)
        for point in path
    ]
    assert [point["cv_rmse"] for point in path] == approx(errors)
    assert (
        path[0]["strength"] > chosen == path[np.argmin(errors)]["strength"] > path[-1]["strength"]
    )
    assert estimates(model) == approx(reference(x, y, chosen, l1_ratio))


@pytest.mark.parametrize("seed", range(8))
def test_momentum_does_not_stop_at_a_zero_that_it_is_only_passing(api, seed):
    penalty = {"strength": 0.5, "l1_ratio": 1}
    model = api.train({**B, "twin": B["x"]}, penalty=penalty, optimizer="momentum", seed=seed)
    assert sum(model["coefficients"].values()) == approx(0.6 - 0.5 / 2**0.5)


def test_a_model_with_nothing_to_fit_is_still_scored(api):
    metrics = api.train(B, features=[], fit_intercept=False)["metrics"]
    assert metrics["cv_rmse"] == approx(17.2**0.5)
