"""Tables for tests."""

import numpy as np

# Worked by hand: y = 2.2 + 0.6x, with a squared error of 2.4.
B = {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]}
# The same line from too many rows to be kept in the database, so that they have a file.
FILED = {name: values * 2000 for name, values in B.items()}


def problem(seed, rows=80, features=4, noise=1.0):
    """Correlated columns in unequal units, and a target that depends on them."""
    random = np.random.default_rng(seed)
    unit = random.normal(size=(rows, features)) + 0.7 * random.normal(size=(rows, 1))
    y = 3 + unit @ random.normal(size=features) + noise * random.normal(size=rows)
    return (unit + random.normal(size=features)) * 10 ** random.uniform(-1, 1, features), y


def columns(x, y, **more):
    named = {f"x{i + 1}": column for i, column in enumerate(x.T)} | more | {"y": y}
    return {name: np.asarray(column).tolist() for name, column in named.items()}


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


def estimates(model):
    return np.array([model["intercept"], *model["coefficients"].values()], dtype=float)


def outcomes(family, seed, rows=300):
    """Three correlated columns in unequal units, and a target of this family."""
    random = np.random.default_rng(seed)
    unit = random.normal(size=(rows, 3)) + 0.5 * random.normal(size=(rows, 1))
    eta = 0.3 + unit @ [0.8, -0.5, 0.2]
    draws = {
        "binomial": lambda: eta + random.logistic(size=rows) > 0,
        "multinomial": lambda: (np.outer(eta, [0, 1, -1]) + random.gumbel(size=(rows, 3))).argmax(
            axis=1
        ),
        "poisson": lambda: random.poisson(np.exp(eta)),
        "gamma": lambda: random.gamma(2, np.exp(eta) / 2),
        "tweedie": lambda: random.gamma(random.poisson(np.exp(eta / 2)), np.exp(eta / 2)),
        "gaussian": lambda: eta + random.normal(size=rows),
    }
    y = draws.get(family, lambda: eta + random.standard_t(3, rows))()
    return (unit + np.array([1, -2, 5])) * [1, 10, 0.1], y.astype(float)
