"""What the plots and the form are drawn from, against the rows and against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import ElasticNet

from gradserve.model.packing import unpack
from gradserve.model.plots import quality
from gradserve.model.plots import surface as cost_surface
from gradserve.service.backend import Backend
from gradserve.service.registry.cache import ModelCache
from gradserve.service.registry.models import get_part
from gradserve.settings import Settings
from tests.harness.tables import B, columns, problem, with_ones


@pytest.fixture
def cache(api):
    backend = Backend.open(Settings(data_dir=api.data_dir, database_url=None))
    yield ModelCache(backend)
    backend.database.engine.dispose()


def surface_of(cache, model_id, x, y):
    path = unpack(get_part(cache.backend, model_id, "path"))["rows"][:, 1:]
    return cost_surface.surface_of(*cache.whole(cache.find(model_id)), path, x, y)


def line_of(cache, model_id, level):
    return quality.line_of(quality.points_of(*cache.whole(cache.find(model_id))), level)


def effects_of(cache, model_id, level):
    return quality.effects_of(*cache.whole(cache.find(model_id)), level)


def test_contours_of_a_simple_regression_have_the_cost_of_the_rows(api, cache):
    start = {"intercept": 9, "coefficients": {"x": -1}}
    surface = surface_of(cache, api.train(B, scaling="none", init=start)["id"], None, None)
    assert surface.terms == ["(intercept)", "x"]
    assert surface.path[0] == pytest.approx([9, -1])
    assert surface.optimum == pytest.approx([2.2, 0.6])
    assert surface.least == pytest.approx(0.24)
    for cost, curve in surface.contours():
        errors = curve @ with_ones(np.array(B["x"])).T - B["y"]
        assert (errors**2).mean(axis=1) / 2 == pytest.approx(cost)


def test_a_scaled_descent_is_shown_with_the_intercept_that_it_moved(api, cache):
    surface = surface_of(cache, api.train(B)["id"], None, None)
    assert surface.centred
    assert surface.optimum == pytest.approx([4, 0.6])
    assert surface.path[-1] == pytest.approx([4, 0.6])


def test_the_optimum_is_exact_though_descent_stopped_short(api, cache):
    model = api.train(B, features=[], init="zeros", learning_rate=0.5, max_iterations=2)
    surface = surface_of(cache, model["id"], None, None)
    assert surface.path.ravel() == pytest.approx([0, 2, 3])
    assert surface.optimum == pytest.approx([4])
    assert surface.least + surface.rise(np.zeros(1)) == pytest.approx(86 / 10)


@pytest.mark.parametrize("ratio", [0.01, 0.5, 1])
def test_contours_of_a_penalised_model_include_the_penalty(api, cache, ratio):
    x, y = problem(3)
    model = api.train(columns(x, y), penalty={"strength": 0.4, "l1_ratio": ratio})
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    best = ElasticNet(alpha=0.4, l1_ratio=ratio, tol=1e-13).fit(z, y).coef_
    surface = surface_of(cache, model["id"], "x4", "x1")
    assert surface.optimum == pytest.approx((best / x.std(axis=0))[[3, 0]])
    for cost, curve in surface.contours():
        w = np.tile(best, (len(curve), 1))
        w[:, [3, 0]] = curve * x.std(axis=0)[[3, 0]]
        penalty = 0.4 * (ratio * abs(w) + (1 - ratio) * w**2 / 2).sum(axis=1)
        assert ((w @ z.T + y.mean() - y) ** 2).mean(axis=1) / 2 + penalty == pytest.approx(cost)


def test_the_line_and_its_interval_are_in_original_units(api, cache, kinds):
    options = kinds["logs and powers"]
    x, y = np.array(options["data"]["x"]), np.array(options["data"]["y"])
    line = line_of(cache, api.train(**options)["id"], 0.9)
    peer = sm.OLS(np.log(y), np.vander(np.log(x), 3)).fit()
    frame = np.exp(peer.get_prediction(np.vander(np.log(line.grid), 3)).summary_frame(0.1))
    assert line.sampled == pytest.approx(x)
    assert line.predictions == pytest.approx(frame["mean"].to_numpy())
    assert line.bounds[0] == pytest.approx(frame["obs_ci_lower"].to_numpy())
    assert line.bounds[1] == pytest.approx(frame["obs_ci_upper"].to_numpy())


def test_rows_are_never_placed_by_a_column_that_was_left_out(api, cache):
    model = api.train({"same": [7] * 5, **B})
    line = line_of(cache, model["id"], 0.95)
    assert line.sampled.tolist() == B["x"]


def test_coefficients_are_those_of_the_standardised_table(api, cache):
    x, y = problem(4)
    effects = effects_of(cache, api.train(columns(x, y))["id"], 0.8)
    peer = sm.OLS(y / y.std(), with_ones(x / x.std(axis=0))).fit()
    order = 1 + np.argsort(-abs(peer.params[1:]))
    assert effects.terms == [f"x{place}" for place in order]
    assert effects.values == pytest.approx(peer.params[order])
    assert effects.limits == pytest.approx(peer.conf_int(0.2)[order])


def test_features_are_described_though_the_dataset_is_gone(api):
    days = ["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-05", "2024-01-09"]
    model = api.train({**B, "kind": ["b", "a", "b", None, "b"], "day": days})
    assert api.http.delete(f"/datasets/{model['dataset_id']}").is_success
    x, kind, day = api.get(f"/models/{model['id']}/features")["features"]
    assert x == {"name": "x", "type": "number", "typical": 3, "min": 1, "max": 5, "levels": None}
    assert (kind["typical"], set(kind["levels"])) == ("b", {"a", "b", None})
    assert (day["typical"], day["max"]) == ("2024-01-04T00:00:00", "2024-01-09T00:00:00")
