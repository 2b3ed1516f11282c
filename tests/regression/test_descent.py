"""Descent, against a plain loop over the rows and against answers worked by hand."""

import math

import numpy as np
import pytest
from pytest import approx

from tests.harness.server import notes, refused
from tests.harness.tables import B, columns, estimates, problem, with_ones

PLAIN = {"scaling": "none", "init": "zeros"}


def history(api, model, **params):
    return api.get(f"/models/{model['id']}/history", **params)


def test_the_fit_and_its_metrics_are_those_worked_by_hand(each_api):
    model = each_api.train(B)
    assert estimates(model) == approx([2.2, 0.6], rel=1e-14)
    expected = {"sse": 2.4, "cost": 0.24, "sigma2": 0.48, "log_likelihood": -5.259770, "r2": 0.6}
    assert {name: model["metrics"][name] for name in expected} == approx(expected)
    assert model["training"]["stop_reason"] == "small_step"


def test_two_steps_are_those_worked_by_hand(api):
    model = api.train(B, **PLAIN, learning_rate=0.1, max_iterations=2)
    assert history(api, model)["cost"] == approx([8.6, 0.8232, 0.552336])
    assert estimates(model) == approx([0.364, 1.068])
    assert model["status"] == "ready"
    assert model["training"]["stop_reason"] == "max_iterations"
    assert not model["training"]["converged"]
    assert "not_converged" in notes(model)
    assert "not_converged" in notes(api.predict(model, x=3))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("scaling", ["none", "standardize", "whiten"])
@pytest.mark.parametrize("seed", range(3))
def test_the_iterates_are_those_of_a_plain_loop(api, seed, scaling, intercept):
    x, y = problem(seed)
    centre = x.mean(axis=0) if intercept and scaling != "none" else np.zeros(4)
    transform = {
        "none": np.eye(4),
        "standardize": np.diag(1 / x.std(axis=0)),
        "whiten": np.linalg.inv(np.linalg.cholesky((x - centre).T @ (x - centre) / 80).T),
    }[scaling]
    design = with_ones((x - centre) @ transform) * [intercept, 1, 1, 1, 1]
    rate = 0.3 / np.linalg.eigvalsh(design.T @ design / 80)[-1]
    theta, costs = np.zeros(5), [y @ y / 160]
    for _ in range(40):
        theta -= rate * design.T @ (design @ theta - y) / 80
        costs.append(np.sum((y - design @ theta) ** 2) / 160)
    slopes = transform @ theta[1:]

    options = {"scaling": scaling, "learning_rate": rate, "fit_intercept": intercept}
    model = api.train(columns(x, y), **options, init="zeros", max_iterations=40, tolerance=0)

    assert history(api, model)["cost"] == approx(costs, rel=1e-9)
    assert estimates(model) == approx([theta[0] - centre @ slopes, *slopes], rel=1e-9)


def test_momentum_is_nesterovs(api):
    x, y = problem(1)
    design = with_ones((x - x.mean(axis=0)) / x.std(axis=0))
    root = math.sqrt(np.linalg.cond(design.T @ design))
    momentum = max(0.5, (root - 1) / (root + 1))
    theta, before, costs = np.zeros(5), np.zeros(5), [y @ y / 160]
    for _ in range(20):
        ahead = theta + momentum * (theta - before)
        theta, before = ahead - 0.1 * design.T @ (design @ ahead - y) / 80, theta
        costs.append(np.sum((y - design @ theta) ** 2) / 160)
    options = {"optimizer": "momentum", "learning_rate": 0.1, "max_iterations": 20}
    assert history(api, api.train(columns(x, y), init="zeros", **options))["cost"] == approx(costs)


@pytest.mark.parametrize("seed", range(25))
def test_defaults_converge_and_the_cost_never_rises(api, seed):
    random = np.random.default_rng(seed)
    features = int(random.integers(1, 9))
    x, y = problem(seed, int(random.integers(12, 300)), features, noise=random.choice([0, 1e-9, 1]))
    units = 10.0 ** random.integers(-12, 12, features)
    model = api.train(columns(x * units, y))
    costs = history(api, model)["cost"]
    assert model["training"]["converged"]
    assert costs == sorted(costs, reverse=True)
    assert estimates(model) * [1, *units] == approx(np.linalg.lstsq(with_ones(x), y)[0], rel=1e-9)


@pytest.mark.parametrize("optimizer", ["batch", "momentum"])
@pytest.mark.parametrize("scaling", ["none", "standardize", "whiten"])
def test_the_stated_limit_separates_converging_from_diverging(api, optimizer, scaling):
    how = {"optimizer": optimizer, "scaling": scaling}
    limit = api.train(B, **how)["training"]["max_learning_rate"]
    assert api.train(B, **how, learning_rate=0.99 * limit)["training"]["converged"]
    above = api.train(B, **how, learning_rate=1.01 * limit)
    costs = history(api, above)["cost"]
    assert above["error"]["code"] == "diverged"
    assert costs[-1] > 1e6 * costs[0]


@pytest.mark.parametrize(("rate", "iterations"), [(10, None), (10, 1), (1e300, None)])
def test_too_large_a_rate_fails_and_names_the_limit(each_api, rate, iterations):
    model = each_api.train(B, scaling="none", learning_rate=rate, max_iterations=iterations)
    costs = history(each_api, model, coefficients=True)["cost"]
    assert (model["status"], model["error"]["code"]) == ("failed", "diverged")
    assert "0.169048" in model["error"]["detail"]
    assert model["training"]["stop_reason"] == "diverged"
    assert costs[0] < costs[-1] < math.inf
    refused(each_api.http.get(f"/models/{model['id']}/predict?x=1"), 409, "0.169048")


@pytest.mark.parametrize("tolerance", [None, 1e-6])
def test_a_tiny_rate_is_never_called_converged(api, tolerance):
    model = api.train(B, learning_rate=1e-15, tolerance=tolerance)
    assert not model["training"]["converged"]
    assert "a learning rate of" in notes(model)["not_converged"]["message"]


def test_the_suggested_iterations_are_enough(api):
    short = api.train(B, **PLAIN, learning_rate=0.1, max_iterations=50)
    advice = notes(short)["not_converged"]["message"]
    enough = int(advice.split("max_iterations of ")[1].split()[0].replace(",", ""))
    assert api.train(B, **PLAIN, learning_rate=0.1, max_iterations=enough)["training"]["converged"]


def test_a_huge_target_cannot_hide_a_wrong_slope(api):
    data = {**B, "y": [y + 1.7e12 for y in B["y"]]}
    start = {"intercept": 1.7e12 + 2.5, "coefficients": {"x": 0.5}}
    stuck = api.train(data, init=start, learning_rate=1e-9, max_iterations=1)
    assert not stuck["training"]["converged"]
    assert api.train(data)["coefficients"]["x"] == approx(0.6, rel=1e-13)


def test_a_long_history_is_thinned_and_keeps_both_ends(api):
    whole = history(api, api.train(B, max_iterations=10_000, tolerance=0))
    thinned = history(api, api.train(B, max_iterations=30_001, tolerance=0), coefficients=True)
    assert whole["iteration"] == list(range(10_001))
    assert len(thinned["iteration"]) <= 10_001
    assert thinned["iteration"][:2] + thinned["iteration"][-1:] == [0, 1, 30_001]
    assert thinned["coefficients"]["x"][-1] == approx(0.6)


def test_the_seed_alone_decides_the_start(api):
    first, again, other = (history(api, api.train(B, seed=seed))["cost"] for seed in (5, 5, 6))
    assert first == again
    assert first[0] != other[0]


def test_a_warm_start_carries_on_where_a_model_ended(api):
    how = {"scaling": "none", "learning_rate": 0.1, "max_iterations": 1}
    first = api.train(B, **how, init="zeros")
    second = api.train(B, **how, init={"model": first["id"]})
    assert history(api, second)["cost"] == approx([0.8232, 0.552336])


def test_no_features_fit_the_mean_and_its_variance(api):
    model = api.train(B, features=[])
    assert (model["intercept"], model["metrics"]["sigma2"]) == approx((4, 1.2))
    assert api.predict(model)["prediction"] == approx(4)
    assert api.post(f"/models/{model['id']}/predict", [{}, {}])["predictions"] == approx([4, 4])


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (
            {"area": [800, 1200, 1500, 2100, 2600], "y": [170e3, 230e3, 275e3, 365e3, 440e3]},
            [50000, 150],
        ),
        (
            {
                "revenue": [1e7, 2e7, 3e7, 4e7, 5e7, 6e7],
                "discount": [0.3, 0.1, 0.2, 0.2, 0.1, 0.3],
                "y": [45, 35, 55, 65, 65, 95],
            },
            [5, 1e-6, 100],
        ),
        ({"x": [1e-18, 2e-18, 3e-18, 4e-18], "y": [3, 5, 7, 9]}, [1, 2e18]),
        ({"y": B["y"], "x": B["x"]}, [2.2, 0.6]),
    ],
)
def test_units_and_column_order_do_not_matter(api, data, expected):
    assert estimates(api.train(data)) == approx(expected, rel=1e-12)


def test_timestamps_extrapolate_exactly(api):
    times = [1_700_000_000_000 + 86_400_000 * k for k in range(6)]
    model = api.train({"t": times[:5], "y": [10, 12, 14, 16, 18]})
    assert api.predict(model, t=times[5])["prediction"] == approx(20, rel=1e-11)


def test_a_constant_target_has_no_slope_and_no_r2(api):
    model = api.train({"x": [1, 2, 3, 4], "y": [7] * 4})
    assert estimates(model).tolist() == [7, 0]
    assert model["metrics"]["r2"] is None


def test_through_the_origin_r2_is_uncentred(api):
    model = api.train({"x": [1, 2, 3, 4], "y": [101, 100, 102, 101]}, fit_intercept=False)
    assert [*estimates(model), model["metrics"]["r2"]] == approx([0, 33.7, 0.834943])


def test_through_the_origin_a_column_of_ones_stays(api):
    model = api.train({"one": [1] * 5, **B}, fit_intercept=False)
    assert model["coefficients"] == approx({"one": 2.2, "x": 0.6})
