"""Terms that others determine, and terms that only nearly are."""

import numpy as np
import pytest
from pytest import approx

from tests.harness.server import notes
from tests.harness.tables import columns, estimates, problem, with_ones


def dropped(model):
    return [term for term, value in model["coefficients"].items() if value is None]


def test_a_column_in_other_units_is_left_out_and_not_asked_for(api):
    data = {"C": [0, 10, 20, 30, 40], "F": [32, 50, 68, 86, 104], "y": [5, 25, 45, 65, 85]}
    model = api.train(data)
    assert model["coefficients"] == {"C": approx(2), "F": None}
    assert notes(model)["dependent"]["columns"] == ["F", "C"]
    assert api.predict(model, C=15)["prediction"] == approx(35)


@pytest.mark.parametrize("features", [None, ["c", "x"]])
def test_a_constant_is_noted_although_its_computed_spread_is_not_zero(api, features):
    data = {"c": [0.1] * 6, "x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 7, 9, 11, 13]}
    model = api.train(data, features=features)
    assert (model["intercept"], model["coefficients"]["x"]) == approx((1, 2))
    assert notes(model)["constant"]["columns"] == ["c"]
    assert model["features"] == (features or ["x"])


def test_a_target_that_is_a_sum_is_noted(api):
    data = {"a": [1, 5, 2, 8, 3], "b": [4, 4, 9, 1, 7], "c": [3, 1, 4, 1, 5]}
    model = api.train({**data, "total": [5, 9, 11, 9, 10]}, "total")
    assert notes(model)["exact_fit"]["columns"] == ["total", "a", "b"]


@pytest.mark.parametrize("rows", [30, 50_000])
@pytest.mark.parametrize("seed", range(3))
def test_columns_saved_by_a_spreadsheet_are_found_dependent(api, seed, rows):
    x, y = problem(seed, rows, 3)
    start = 1.7e9 + 1e3 * x[:, 2]
    saved = np.vectorize(lambda value: float(f"{value:.15g}"))
    data = {
        "a": x[:, 0],
        "b": x[:, 1],
        "sum": x[:, 0] + x[:, 1] / 3,
        "start": start,
        "end": start + x[:, 2] ** 2,
        "duration": x[:, 2] ** 2,
        "last": np.sin(y),
    }
    model = api.train({**{name: saved(v).tolist() for name, v in data.items()}, "y": y.tolist()})
    assert dropped(model) == ["sum", "duration"]
    assert model["training"]["converged"]


@pytest.mark.parametrize("cities", [12, 300])
@pytest.mark.parametrize("seed", range(3))
def test_nested_categories_lose_exactly_their_redundant_terms(api, seed, cities):
    random = np.random.default_rng(seed)
    x, y = problem(seed, 10 * cities, 2)
    city = random.permutation(np.arange(len(y)) % cities)
    income, weights = 5e4 + 1e3 * random.normal(size=cities), random.uniform(0.5, 2, len(y))
    labels = {"city": [f"c{c:03}" for c in city], "state": [f"s{c % 4}" for c in city]}
    data = columns(x, y, **labels, income=income[city], w=weights)
    design, root = with_ones(np.column_stack([x, np.eye(cities)[city][:, 1:]])), np.sqrt(weights)

    model = api.train(data, weights="w")

    assert dropped(model) == ["state=s1", "state=s2", "state=s3", "income"]
    assert estimates(model)[:-4] == approx(np.linalg.lstsq(design * root[:, None], y * root)[0])


def test_a_nearly_dependent_column_stays_beside_a_wide_category(api):
    x, y = problem(0, 2000, 2)
    group = np.arange(2000) % 100
    near = x[:, 0] + 1e-9 * np.random.default_rng(1).normal(size=2000)
    apart = np.column_stack([x, np.eye(100)[group][:, 1:], (near - x[:, 0]) * 1e9])
    model = api.train(columns(x, y, g=[f"g{g:02}" for g in group], near=near))
    assert model["coefficients"]["near"] == approx(
        np.linalg.lstsq(with_ones(apart), y)[0][-1] * 1e9, rel=1e-4
    )
