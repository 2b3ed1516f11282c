"""Digits that conditioning cost the summary are won back from the rows."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from gradserve.fitting import Rows, Spec, fit
from gradserve.regression.sums.doubled import Doubled
from gradserve.schemas.training import TrainOptions
from tests.harness.fits import estimates_of, fitted, frame
from tests.harness.tables import columns, problem
from tests.regression.exact import least_squares, rational


def to_thirteen_digits(expected):
    return approx(expected, rel=1e-13, abs=0)


def curve(seed, rows=60):
    random = np.random.default_rng(seed)
    x = random.uniform(3, 9, rows)
    return {"x": x, "y": np.sin(x) + 0.01 * random.normal(size=rows)}


def powers(x, degree):
    return [rational(x) ** power for power in range(1, degree + 1)]


@pytest.mark.parametrize("seed", range(3))
def test_doubled_sums_of_products_keep_thirty_digits(seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, 3, 50)) * 10 ** random.uniform(-8, 8, (2, 3, 50))
    products, exact = Doubled.of(a) * Doubled.of(b), rational(a) * rational(b)
    for sums in products.sum(axis=1), products.sums_by(np.indices(a.shape)[0], 3):
        errors = rational(sums.high) + rational(sums.low) - exact.sum(axis=1)
        assert (abs(errors) < 1e-29 * abs(a * b).sum(axis=1)).all()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("degree", [3, 6, 10])
@pytest.mark.parametrize("seed", range(2))
def test_a_polynomial_has_the_coefficients_of_exact_arithmetic(seed, degree, intercept):
    data = curve(seed)
    done = fitted(data, polynomial={"x": degree}, fit_intercept=intercept)
    exact = least_squares(powers(data["x"], degree), data["y"], intercept=intercept)
    assert done.result.training.converged
    assert estimates_of(done) == to_thirteen_digits(exact)


@pytest.mark.parametrize("levels", [3, 70])
def test_so_do_products_levels_and_weights_beside_a_dropped_term(levels):
    random = np.random.default_rng(0)
    a, b, y = random.normal([[1e4], [-3e4], [0]], size=(3, 210))
    weights, level = random.uniform(0.1, 3, 210), np.arange(210) % levels
    data = {"g": [f"g{n:02}" for n in level], "a": a, "twice": 2 * a, "b": b, "w": weights, "y": y}
    done = fitted(data, weights="w", interactions=[["a", "b"]])
    # Taking each level's own mean out of the columns leaves their slopes as they are.
    dense, w = rational([a, b, rational(a) * rational(b), y]), rational(weights)
    for own in level == np.arange(levels)[:, None]:
        dense[:, own] -= (dense[:, own] @ w[own] / w[own].sum())[:, None]
    slopes = [done.result.coefficients[term] for term in ("a", "b", "a:b")]
    assert slopes == to_thirteen_digits(least_squares(dense[:-1], dense[-1], weights, False)[1:])


def test_a_large_table_in_pieces_gains_the_same_digits():
    data = curve(0)
    repeated = {name: np.tile(column, 500) for name, column in data.items()}
    done = fitted(repeated, piece_rows=7000, polynomial={"x": 9})
    assert estimates_of(done) == to_thirteen_digits(least_squares(powers(data["x"], 9), data["y"]))


@pytest.mark.parametrize("seed", range(8))
def test_the_history_is_one_descent_that_ends_at_the_model(seed):
    data = curve(seed)
    if seed % 2:
        data["y"] = data["x"] ** 3 - 7  # no error but rounding, where the summary knows least
    done = fitted(data, polynomial={"x": 4 + seed})
    (iterations, costs, *_), path = done.trajectory.figures.T, done.trajectory.path
    assert iterations.tolist() == list(range(done.result.training.iterations + 1))
    assert (np.diff(costs) <= 0).all()
    assert costs[-1] == approx(done.result.metrics.cost, rel=1e-5, abs=1e-20)
    assert path[-1, 1:].tolist() == estimates_of(done).tolist()


def test_a_limit_on_iterations_holds_for_the_whole_descent():
    whole = fitted(curve(0), polynomial={"x": 10}).result.training.iterations
    for limit in range(20, whole, 7):
        training = fitted(curve(0), polynomial={"x": 10}, max_iterations=limit).result.training
        assert (training.iterations, training.stop_reason) == (limit, "max_iterations")


def test_the_distance_is_to_the_optimum_of_the_rows():
    data = curve(0)
    done = fitted(data, polynomial={"x": 12}, tolerance=1e-17)
    exact = least_squares(powers(data["x"], 12), data["y"])
    spreads = np.array([np.std(data["x"] ** power) for power in range(1, 13)])
    error, size = np.linalg.norm([done.model.slopes - exact[1:], exact[1:]] * spreads, axis=1)
    assert done.result.training.distance_to_optimum == approx(error / size, rel=0.1)


def test_a_large_well_conditioned_table_is_read_once():
    rows, passes = Rows.of(frame(columns(*problem(0, 30_000, 6)))), []

    def counted(*arguments):
        passes.append(arguments)
        return rows.run(*arguments)

    fit(replace(rows, run=counted), Spec(TrainOptions(target="y", standard_errors="classical")))
    assert len(passes) == 1


def test_timestamps_a_millisecond_apart_converge():
    data = {"t": 1.7e12 + np.arange(10), "y": [0, 1.2, 1.9, 3.1, 4, 5.3, 5.8, 7.1, 8, 9.2]}
    done = fitted(data)
    assert done.result.training.converged
    assert estimates_of(done) == to_thirteen_digits(least_squares([data["t"]], data["y"]))
